# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import variational as variational
from msjax.nn.probability.infer import *
from . import variational as variational
