# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import qat as qat, quant_utils as quant_utils, quantizer as quantizer
from msjax.nn.quantization.conversion import *
from . import qat as qat, quant_utils as quant_utils, quantizer as quantizer
