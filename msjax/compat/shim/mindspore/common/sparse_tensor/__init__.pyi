# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.core.sparse import *
from msjax.compat.internals import *
from msjax.core.sparse import *
