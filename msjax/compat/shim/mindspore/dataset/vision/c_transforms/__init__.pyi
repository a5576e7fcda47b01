# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.dataset.vision.c_transforms import *
from msjax.dataset.vision import *
from msjax.dataset.vision.c_transforms import *
