# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import functional as functional
from msjax.mint.nn import *
from . import functional as functional
