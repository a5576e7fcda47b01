# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn.layers.flash_attention import *
