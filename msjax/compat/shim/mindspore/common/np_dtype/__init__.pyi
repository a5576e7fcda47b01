# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.compat.numpy_dtypes import *
