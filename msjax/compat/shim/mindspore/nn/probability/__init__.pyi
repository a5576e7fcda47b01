# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import bijector as bijector, bnn_layers as bnn_layers, distribution as distribution, dpn as dpn, infer as infer, toolbox as toolbox, transforms as transforms
from msjax.nn.probability import *
from . import bijector as bijector, bnn_layers as bnn_layers, distribution as distribution, dpn as dpn, infer as infer, toolbox as toolbox, transforms as transforms
