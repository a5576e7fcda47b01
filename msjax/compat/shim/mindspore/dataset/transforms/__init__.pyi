# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import c_transforms as c_transforms, py_transforms as py_transforms, transforms as transforms, validators as validators, vision as vision
from msjax.dataset.transforms import *
from . import c_transforms as c_transforms, py_transforms as py_transforms, transforms as transforms, validators as validators, vision as vision
