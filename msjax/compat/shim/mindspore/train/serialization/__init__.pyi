# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import context as context
from msjax.train import *
from msjax.train.checkpoint.restoring import *
from msjax.compat.checkpoints import *
from msjax import *
from msjax.compat.checkpoints import *
from msjax.train.checkpoint.restoring import *
from msjax.train import *
from . import context as context
