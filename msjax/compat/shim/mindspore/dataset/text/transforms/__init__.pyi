# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.dataset.text import *
from msjax.compat.data_names import *
from msjax.compat.data_engine import *
from msjax.compat.data_names import *
from msjax.dataset.text import *
