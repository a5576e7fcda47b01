# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.ops import *
from msjax.compat.data_queue import *
from msjax.compat.overflow import *
from msjax.compat.collectives import *
from msjax.compat.mint_names import *
from msjax.compat.collectives import *
from msjax.compat.overflow import *
from msjax.compat.data_queue import *
from msjax.ops import *
