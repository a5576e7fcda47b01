# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import vae as vae
from msjax.nn.probability.dpn import *
from . import vae as vae
