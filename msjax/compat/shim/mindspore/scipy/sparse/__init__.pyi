# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import linalg as linalg
from msjax.scipy.sparse import *
from . import linalg as linalg
