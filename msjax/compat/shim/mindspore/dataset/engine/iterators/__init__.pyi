# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.dataset import *
from msjax.compat.data_names import *
from msjax.dataset.iterators import *
from msjax.compat.data_names import *
from msjax.dataset import *
