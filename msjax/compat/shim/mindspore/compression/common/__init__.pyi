# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import constant as constant
from msjax.dtype import *
from . import constant as constant
