# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.core.initializer import *
from msjax.compat.initializers import *
from msjax import *
from msjax.compat.initializers import *
from msjax.core.initializer import *
