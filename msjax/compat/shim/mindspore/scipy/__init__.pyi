# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import fft as fft, linalg as linalg, ops as ops, ops_wrapper as ops_wrapper, optimize as optimize, sparse as sparse, utils as utils
from msjax.scipy import *
from . import fft as fft, linalg as linalg, ops as ops, ops_wrapper as ops_wrapper, optimize as optimize, sparse as sparse, utils as utils
