# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import transforms as transforms, utils as utils
from msjax.dataset.audio import *
from . import transforms as transforms, utils as utils
