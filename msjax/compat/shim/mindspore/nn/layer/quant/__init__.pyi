# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn.quantization.observers import *
from msjax.nn import *
from msjax.nn.quantization.observers import *
