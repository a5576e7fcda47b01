# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import c_transforms as c_transforms, py_transforms as py_transforms
from msjax.dataset.vision import *
from . import c_transforms as c_transforms, py_transforms as py_transforms
