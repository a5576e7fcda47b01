# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import array_func as array_func, clip_func as clip_func, comm_func as comm_func, debug_func as debug_func, fft_func as fft_func, image_func as image_func, linalg_func as linalg_func, math_func as math_func, nn_func as nn_func, other_func as other_func, parameter_func as parameter_func, random_func as random_func, sparse_func as sparse_func, sparse_unary_func as sparse_unary_func, spectral_func as spectral_func, vmap_func as vmap_func
from msjax.ops import *
from msjax.compat.data_queue import *
from msjax.compat.overflow import *
from msjax.compat.collectives import *
from msjax.compat.overflow import *
from msjax.compat.data_queue import *
from msjax.ops import *
from . import array_func as array_func, clip_func as clip_func, comm_func as comm_func, debug_func as debug_func, fft_func as fft_func, image_func as image_func, linalg_func as linalg_func, math_func as math_func, nn_func as nn_func, other_func as other_func, parameter_func as parameter_func, random_func as random_func, sparse_func as sparse_func, sparse_unary_func as sparse_unary_func, spectral_func as spectral_func, vmap_func as vmap_func
