# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import _grad_function as _grad_function, _register_for_recompute as _register_for_recompute, _stub_tensor as _stub_tensor, api as api, dtype as dtype, generator as generator, hook_handle as hook_handle, initializer as initializer, jit_config as jit_config, np_dtype as np_dtype, parameter as parameter, seed as seed, sparse_tensor as sparse_tensor, symbol as symbol, tensor as tensor
from msjax import *
from msjax.compat.function import *
from msjax import *
from . import _grad_function as _grad_function, _register_for_recompute as _register_for_recompute, _stub_tensor as _stub_tensor, api as api, dtype as dtype, generator as generator, hook_handle as hook_handle, initializer as initializer, jit_config as jit_config, np_dtype as np_dtype, parameter as parameter, seed as seed, sparse_tensor as sparse_tensor, symbol as symbol, tensor as tensor
