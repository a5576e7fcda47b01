# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.compat.dtype_classes import *
from msjax.dtype import *
from msjax.compat.dtype_classes import *
