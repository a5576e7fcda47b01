# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import bnn_cell_wrapper as bnn_cell_wrapper, conv_variational as conv_variational, dense_variational as dense_variational, layer_distribution as layer_distribution
from msjax.nn.probability.bnn_layers import *
from . import bnn_cell_wrapper as bnn_cell_wrapper, conv_variational as conv_variational, dense_variational as dense_variational, layer_distribution as layer_distribution
