# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.compat.hardware.hal import *
from msjax.compat.hardware.streams import *
from msjax.compat.hardware.hal import *
