# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import exceptions as exceptions
from msjax.mindrecord import *
from . import exceptions as exceptions
