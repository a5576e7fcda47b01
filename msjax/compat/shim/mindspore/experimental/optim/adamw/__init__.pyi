# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.experimental.optim import *
from msjax.experimental.optim.adam import *
from msjax.experimental.optim import *
