# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import adasum as adasum, base as base, boost as boost, boost_cell_wrapper as boost_cell_wrapper, grad_accumulation as grad_accumulation, grad_freeze as grad_freeze, less_batch_normalization as less_batch_normalization
from msjax.nn.boost import *
from . import adasum as adasum, base as base, boost as boost, boost_cell_wrapper as boost_cell_wrapper, grad_accumulation as grad_accumulation, grad_freeze as grad_freeze, less_batch_normalization as less_batch_normalization
