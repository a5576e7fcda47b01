# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import optim as optim
from msjax.experimental import *
from . import optim as optim
