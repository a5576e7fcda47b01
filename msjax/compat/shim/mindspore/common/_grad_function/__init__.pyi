# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.compat.function import *
from msjax.core.tensor import *
from msjax.compat.function import *
