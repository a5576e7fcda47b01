# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import amp as amp, typing as typing
from msjax.compat.native import *
from . import amp as amp, typing as typing
