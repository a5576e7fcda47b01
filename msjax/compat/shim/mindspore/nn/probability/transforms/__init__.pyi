# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import transform_bnn as transform_bnn
from msjax.nn.probability.transforms import *
from . import transform_bnn as transform_bnn
