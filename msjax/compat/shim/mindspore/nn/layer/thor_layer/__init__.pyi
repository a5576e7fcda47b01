# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn import *
from msjax.compat.layers import *
from msjax.nn.layers.recurrent import *
from msjax.compat.layers import *
from msjax.nn import *
