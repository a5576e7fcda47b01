# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import c_transforms as c_transforms, py_transforms as py_transforms, py_transforms_util as py_transforms_util, transforms as transforms, utils as utils
from msjax.dataset.vision import *
from . import c_transforms as c_transforms, py_transforms as py_transforms, py_transforms_util as py_transforms_util, transforms as transforms, utils as utils
