"""`mindspore.mint.optim`: optimizers with PyTorch's arguments."""

from msjax.mint.optim.adam import *
from msjax.mint.optim.sgd import *
