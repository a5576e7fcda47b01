# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.train import *
from msjax import *
from msjax.train import *
