# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import cvae as cvae, vae as vae
from msjax.nn.probability.dpn import *
from . import cvae as cvae, vae as vae
