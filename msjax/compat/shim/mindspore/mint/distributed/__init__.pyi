# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import distributed as distributed
from msjax.communication.distributed import *
from . import distributed as distributed
