# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.compat.data_engine import *
