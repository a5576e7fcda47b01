# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import parse as parse
from msjax.nn.cell.decorators import *
from . import parse as parse
