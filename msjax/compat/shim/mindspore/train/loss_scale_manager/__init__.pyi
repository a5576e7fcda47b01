# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn.amp.levels import *
from msjax.compat.training import *
from msjax.nn.amp.levels import *
