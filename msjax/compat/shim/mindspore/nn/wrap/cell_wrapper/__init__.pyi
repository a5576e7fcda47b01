# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn import *
from msjax.nn.training.wrappers import *
from msjax.nn.training.micro_batches import *
from msjax.nn.training.wrappers import *
from msjax.nn import *
