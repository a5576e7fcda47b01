# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import init as init
from msjax.nn.cell.decorators import *
from . import init as init
