"""`mindspore.mint.nn`: layers with PyTorch's arguments and names of Parameters."""

from msjax.mint.nn import functional as functional
from msjax.mint.nn.stateless_layers import *
from msjax.mint.nn.weighted_layers import *
from msjax.mint.nn.windowed_layers import *
from msjax.nn.cell.cell import Cell as Cell
