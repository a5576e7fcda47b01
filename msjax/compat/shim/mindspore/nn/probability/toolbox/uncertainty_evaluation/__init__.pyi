# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn.probability.toolbox import *
from msjax.compat.uncertainty import *
from msjax.nn.probability.toolbox import *
