# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn.layers.reductions import *
from msjax.nn import *
from msjax.nn.layers.reductions import *
