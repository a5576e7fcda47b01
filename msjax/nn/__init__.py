"""`mindspore.nn`: Cells, layers, losses and optimizers.

A layer is built from its settings, and then called on Tensors. Begin with `Cell`, `Dense`, `Conv2d` and `Adam`.

>>> nn.Dense(3, 2)(ops.ones((5, 3))).shape
(5, 2)
"""

import importlib as _importlib
from types import ModuleType as _Module

from msjax.nn.amp.loss_scale import *
from msjax.nn.cell.cell import Cell as Cell
from msjax.nn.cell.container import *
from msjax.nn.cell.decorators import no_init_parameters as no_init_parameters
from msjax.nn.layers.activation import *
from msjax.nn.layers.adaptive_pooling import *
from msjax.nn.layers.array import *
from msjax.nn.layers.attention import *
from msjax.nn.layers.combined import *
from msjax.nn.layers.convolution import *
from msjax.nn.layers.dropout import *
from msjax.nn.layers.embedding import *
from msjax.nn.layers.formulas import *
from msjax.nn.layers.graph_cell import *
from msjax.nn.layers.image import *
from msjax.nn.layers.linalg import *
from msjax.nn.layers.linear import *
from msjax.nn.layers.normalization import *
from msjax.nn.layers.padding import *
from msjax.nn.layers.pooling import *
from msjax.nn.layers.recurrent import *
from msjax.nn.layers.reductions import *
from msjax.nn.layers.resizing import *
from msjax.nn.layers.sequences import *
from msjax.nn.layers.sparse import *
from msjax.nn.layers.thor import *
from msjax.nn.layers.transformer import *
from msjax.nn.loss.composite_losses import *
from msjax.nn.loss.loss import *
from msjax.nn.metrics import *
from msjax.nn.optim import *
from msjax.nn.optim.dynamic_lr import *
from msjax.nn.optim.schedules import *
from msjax.nn.optim.thor import *
from msjax.nn.quantization.convolutions import *
from msjax.nn.quantization.layers import *
from msjax.nn.quantization.observers import FakeQuantWithMinMaxObserver as FakeQuantWithMinMaxObserver
from msjax.nn.training.adasum import *
from msjax.nn.training.distributed import *
from msjax.nn.training.micro_batches import *
from msjax.nn.training.wrappers import *


def __getattr__(name: str) -> _Module:
    if name in ("probability", "transformer"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
