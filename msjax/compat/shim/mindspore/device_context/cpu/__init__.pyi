# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import op_tuning as op_tuning
from msjax.compat.hardware.cpu import *
from . import op_tuning as op_tuning
