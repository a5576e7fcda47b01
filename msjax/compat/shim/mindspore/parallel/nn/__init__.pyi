# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn.training.micro_batches import *
from msjax.compat.parallel import *
from msjax.nn.training.micro_batches import *
