# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import bijector as bijector, distribution as distribution
from msjax.nn.probability import *
from . import bijector as bijector, distribution as distribution
