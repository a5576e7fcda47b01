# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import grad_accumulation as grad_accumulation
from msjax.nn.training.accumulation import *
from . import grad_accumulation as grad_accumulation
