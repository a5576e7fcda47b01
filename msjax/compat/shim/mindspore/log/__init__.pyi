# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import logging as logging
from msjax.log import *
from msjax.compat.training import *
from msjax.log import *
from . import logging as logging
