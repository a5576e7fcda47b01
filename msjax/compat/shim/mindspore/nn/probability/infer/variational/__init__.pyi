# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import elbo as elbo, svi as svi
from msjax.nn.probability.infer import *
from . import elbo as elbo, svi as svi
