# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.runtime.context import *
from msjax.runtime.parallel_context import *
from msjax.runtime.context import *
