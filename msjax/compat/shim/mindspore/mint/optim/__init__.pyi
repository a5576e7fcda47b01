# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import adam as adam, adamw as adamw, sgd as sgd
from msjax.mint.optim import *
from . import adam as adam, adamw as adamw, sgd as sgd
