# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from msjax.nn.transformer import *
from msjax.nn.transformer.configs import *
from msjax.nn.transformer.inputs import *
from msjax.nn.transformer.layers import *
from msjax.nn.transformer.stacks import *
from msjax.compat.validator import *
from msjax.nn.transformer.stacks import *
from msjax.nn.transformer.layers import *
from msjax.nn.transformer.inputs import *
from msjax.nn.transformer.configs import *
from msjax.nn.transformer import *
