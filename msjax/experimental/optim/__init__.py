"""`mindspore.experimental.optim`: optimizers with PyTorch's arguments, and schedulers for their rates."""

from msjax.base.public_names import publish as _publish
from msjax.experimental.optim import lr_scheduler as lr_scheduler
from msjax.experimental.optim.adam import *
from msjax.experimental.optim.adaptive import *
from msjax.experimental.optim.momentum import *
from msjax.mint.optim.optimizer import Optimizer as Optimizer

_publish(__name__)
