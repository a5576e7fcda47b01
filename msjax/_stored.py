"""The private classes and functions that pickles hold. Pickles name them through this module, so a name stays here."""

from msjax.base.dtypes import Bool, Complex, Float, Int, TensorType, Type, UInt, _named
from msjax.mint.optim.groups import Group
from msjax.nn.amp.autocast import Autocast
from msjax.nn.amp.levels import _InHalf, _OutputTo32, _WithFloat32Loss
from msjax.nn.cell.hooks import HookHandle
from msjax.nn.cell.state_dict import IncompatibleKeys
from msjax.nn.layers.reductions import CosineSimilarity
from msjax.nn.loss.loss import _euclidean
from msjax.nn.optim.momentum import _not_bias_or_layer_norm
from msjax.nn.optim.optimizer import RateTable, _ScaledDecay
from msjax.nn.training.accumulation import GradientAccumulation
from msjax.nn.training.wrappers import _VirtualDatasetCell
from msjax.ops.nn.windows import Window
from msjax.transforms.autodiff.custom_gradient import TensorHook
from msjax.transforms.autodiff.forward import _jacobian_rule, _Staged
from msjax.transforms.autodiff.grad import _Grad, _Operation
from msjax.transforms.jit import Jit
from msjax.transforms.mutable import MutableDict, MutableFloat, MutableInt, MutableList, MutableTuple
from msjax.transforms.vmap import _Vmap
