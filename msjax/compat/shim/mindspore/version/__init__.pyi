# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.base.versions import *
__version__: str
