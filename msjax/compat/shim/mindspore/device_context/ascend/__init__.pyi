# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import op_debug as op_debug, op_precision as op_precision, op_tuning as op_tuning
from msjax.compat.hardware.ascend import *
from . import op_debug as op_debug, op_precision as op_precision, op_tuning as op_tuning
