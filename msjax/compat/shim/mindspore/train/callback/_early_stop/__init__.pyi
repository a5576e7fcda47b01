# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.train.callback import *
from msjax.compat.training import *
from msjax.train.callback import *
