# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import dlpack as dlpack
from msjax.core.tensor import *
from . import dlpack as dlpack
