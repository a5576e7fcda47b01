# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import _grad_ops as _grad_ops, _inner_ops as _inner_ops, _quant_ops as _quant_ops, _rl_inner_ops as _rl_inner_ops, _sequence_ops as _sequence_ops, array_ops as array_ops, comm_ops as comm_ops, control_ops as control_ops, custom_ops as custom_ops, debug_ops as debug_ops, image_ops as image_ops, inner_ops as inner_ops, linalg_ops as linalg_ops, manually_defined as manually_defined, math_ops as math_ops, nn_ops as nn_ops, other_ops as other_ops, random_ops as random_ops, rl_ops as rl_ops, sparse_ops as sparse_ops, spectral_ops as spectral_ops
from msjax.compat.operations import *
from msjax.ops import *
from msjax.compat.data_queue import *
from msjax.compat.overflow import *
from msjax.compat.collectives import *
from msjax.compat.overflow import *
from msjax.compat.data_queue import *
from msjax.ops import *
from msjax.compat.operations import *
from . import _grad_ops as _grad_ops, _inner_ops as _inner_ops, _quant_ops as _quant_ops, _rl_inner_ops as _rl_inner_ops, _sequence_ops as _sequence_ops, array_ops as array_ops, comm_ops as comm_ops, control_ops as control_ops, custom_ops as custom_ops, debug_ops as debug_ops, image_ops as image_ops, inner_ops as inner_ops, linalg_ops as linalg_ops, manually_defined as manually_defined, math_ops as math_ops, nn_ops as nn_ops, other_ops as other_ops, random_ops as random_ops, rl_ops as rl_ops, sparse_ops as sparse_ops, spectral_ops as spectral_ops
