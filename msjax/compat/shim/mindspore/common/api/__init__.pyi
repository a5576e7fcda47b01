# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax import *
from msjax.compat.internals import *
from msjax.compat.executor import *
from msjax.compat.internals import *
from msjax import *
