# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import common as common, quant as quant
from msjax.nn.quantization import *
from . import common as common, quant as quant
