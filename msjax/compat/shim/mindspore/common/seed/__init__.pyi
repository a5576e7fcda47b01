# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax import *
from msjax.compat.operator_seeds import *
from msjax import *
