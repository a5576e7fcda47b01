# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.dataset.vision.py_transforms_util import *
