"""`mindspore.nn`: Cells, layers, losses and optimizers."""

import importlib as _importlib
from types import ModuleType as _Module

from msjax.nn.activation import *
from msjax.nn.adaptive_pooling import *
from msjax.nn.arrays import *
from msjax.nn.attention import *
from msjax.nn.cell import Cell as Cell
from msjax.nn.combined import *
from msjax.nn.composite_losses import *
from msjax.nn.container import *
from msjax.nn.convolution import *
from msjax.nn.decorators import no_init_parameters as no_init_parameters
from msjax.nn.distributed import *
from msjax.nn.dropout import *
from msjax.nn.dynamic_lr import *
from msjax.nn.embedding import *
from msjax.nn.formulas import *
from msjax.nn.graph_cell import *
from msjax.nn.images import *
from msjax.nn.linear import *
from msjax.nn.loss import *
from msjax.nn.loss_scale import *
from msjax.nn.matrices import *
from msjax.nn.metrics import *
from msjax.nn.normalization import *
from msjax.nn.optim import *
from msjax.nn.padding import *
from msjax.nn.pooling import *
from msjax.nn.recurrent import *
from msjax.nn.reductions import *
from msjax.nn.resizing import *
from msjax.nn.schedules import *
from msjax.nn.sequences import *
from msjax.nn.sparse import *
from msjax.nn.transformer import *
from msjax.nn.wrappers import *


def __getattr__(name: str) -> _Module:
    if name == "probability":
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
