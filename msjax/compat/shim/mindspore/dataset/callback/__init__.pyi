# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import ds_callback as ds_callback
from msjax.dataset import *
from msjax.compat.data_names import *
from msjax.dataset import *
from . import ds_callback as ds_callback
