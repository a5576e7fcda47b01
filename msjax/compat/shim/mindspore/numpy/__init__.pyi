# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import array_creations as array_creations, array_ops as array_ops, dtypes as dtypes, fft as fft, logic_ops as logic_ops, math_ops as math_ops
from msjax.numpy import *
from . import array_creations as array_creations, array_ops as array_ops, dtypes as dtypes, fft as fft, logic_ops as logic_ops, math_ops as math_ops
