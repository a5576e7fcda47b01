# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.compat.transform_checks import *
