# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import loss as loss
from msjax.nn import *
from msjax.nn.loss.loss import *
from msjax.nn import *
from . import loss as loss
