# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import distributed as distributed, functional as functional, linalg as linalg, nn as nn, optim as optim, special as special
from msjax.mint import *
from . import distributed as distributed, functional as functional, linalg as linalg, nn as nn, optim as optim, special as special
