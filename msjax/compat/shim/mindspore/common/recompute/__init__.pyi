# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax import *
from msjax.compat.recomputing import *
from msjax import *
