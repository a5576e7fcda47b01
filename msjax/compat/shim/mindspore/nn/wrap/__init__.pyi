# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import cell_wrapper as cell_wrapper, grad_reducer as grad_reducer, loss_scale as loss_scale
from msjax.nn import *
from . import cell_wrapper as cell_wrapper, grad_reducer as grad_reducer, loss_scale as loss_scale
