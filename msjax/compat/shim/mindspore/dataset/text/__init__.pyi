# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import transforms as transforms, utils as utils
from msjax.dataset.text import *
from msjax.compat.data_names import *
from msjax.dataset.text import *
from . import transforms as transforms, utils as utils
