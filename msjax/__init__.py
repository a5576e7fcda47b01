"""msjax: MindSpore's Python API on JAX. `import msjax as ms` offers what `import mindspore` does.

Begin with `Tensor`, `nn.Cell`, `grad` and `Model`. Operators run one by one in `PYNATIVE_MODE`; `jit` compiles a
function, and `set_context(mode=GRAPH_MODE)` every call of a Cell.

Examples in docstrings assume these imports:

>>> import numpy as np
>>> import mindspore as ms
>>> from mindspore import Tensor, nn, ops
"""

import importlib as _importlib
from types import ModuleType as _Module

from msjax import _stored as _stored
from msjax import amp as amp
from msjax import common as common
from msjax import core as core
from msjax import dtype as dtype
from msjax import log as log
from msjax import mint as mint
from msjax import nn as nn
from msjax import numpy as numpy
from msjax import onnx as onnx
from msjax import ops as ops
from msjax import profiler as profiler
from msjax import train as train
from msjax import transforms as transforms
from msjax.base.errors import MsjaxWarning as MsjaxWarning
from msjax.base.old_numpy import restore_names as _restore_numpy_names
from msjax.base.public_names import publish as _publish
from msjax.core import indexing as _indexing  # noqa: F401  Tensor's subscripts look it up when called
from msjax.core.parameter import Parameter as Parameter
from msjax.core.parameter import ParameterTuple as ParameterTuple
from msjax.core.random import Generator as Generator
from msjax.core.random import default_generator as default_generator
from msjax.core.random import get_rng_state as get_rng_state
from msjax.core.random import get_seed as get_seed
from msjax.core.random import initial_seed as initial_seed
from msjax.core.random import manual_seed as manual_seed
from msjax.core.random import seed as seed
from msjax.core.random import set_rng_state as set_rng_state
from msjax.core.random import set_seed as set_seed
from msjax.core.sharding import *
from msjax.core.sparse import COOTensor as COOTensor
from msjax.core.sparse import CSRTensor as CSRTensor
from msjax.core.sparse import RowTensor as RowTensor
from msjax.core.sparse import SparseTensor as SparseTensor
from msjax.core.tensor import Tensor as Tensor
from msjax.core.tensor import from_dlpack as from_dlpack
from msjax.core.tensor import from_numpy as from_numpy
from msjax.core.tensor import is_tensor as is_tensor
from msjax.core.tensor import tensor as tensor
from msjax.core.tensor import to_dlpack as to_dlpack
from msjax.dtype import *
from msjax.dtype import bool as bool
from msjax.dtype import float as float
from msjax.dtype import int as int
from msjax.exporting.formats import *
from msjax.nn.amp.levels import DynamicLossScaleManager as DynamicLossScaleManager
from msjax.nn.amp.levels import FixedLossScaleManager as FixedLossScaleManager
from msjax.nn.amp.levels import LossScaleManager as LossScaleManager
from msjax.nn.amp.levels import build_train_network as build_train_network
from msjax.nn.cell.decorators import lazy_inline as lazy_inline
from msjax.nn.cell.decorators import no_inline as no_inline
from msjax.nn.cell.no_grad import _no_grad as _no_grad
from msjax.ops import constexpr as constexpr
from msjax.profiler import Profiler as Profiler
from msjax.runtime import context as context
from msjax.runtime.context import *
from msjax.runtime.parallel_context import *
from msjax.train import *
from msjax.transforms.autodiff.forward import jacfwd as jacfwd
from msjax.transforms.autodiff.forward import jacrev as jacrev
from msjax.transforms.autodiff.forward import jvp as jvp
from msjax.transforms.autodiff.grad import get_grad as get_grad
from msjax.transforms.autodiff.grad import grad as grad
from msjax.transforms.autodiff.grad import value_and_grad as value_and_grad
from msjax.transforms.autodiff.grad import vjp as vjp
from msjax.transforms.jit import JitConfig as JitConfig
from msjax.transforms.jit import jit as jit
from msjax.transforms.jit import jit_class as jit_class
from msjax.transforms.jit import ms_class as ms_class
from msjax.transforms.jit import ms_function as ms_function
from msjax.transforms.mutable import mutable as mutable
from msjax.transforms.recompute import recompute as recompute
from msjax.transforms.vmap import vmap as vmap

__version__ = "0.1.0"
base = _importlib.import_module("msjax.base")  # the star import from `train` brings a module of the same name

_LOADED_ON_USE = ("communication", "dataset", "experimental", "interop", "mindrecord", "scipy")

_restore_numpy_names()
_publish("msjax.ops", "msjax.numpy", "msjax.nn", "msjax.amp", "msjax.train")
_publish("msjax.mint", "msjax.mint.linalg", "msjax.mint.nn", "msjax.mint.nn.functional", "msjax.mint.optim")
_publish(__name__, "msjax.dtype", "msjax._stored")


def __getattr__(name: str) -> _Module:
    if name in _LOADED_ON_USE:
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
