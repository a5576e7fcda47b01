# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import _auto_parallel_context as _auto_parallel_context, _cost_model_context as _cost_model_context, _transformer as _transformer, _utils as _utils, algo_parameter_config as algo_parameter_config, auto_parallel as auto_parallel, checkpoint_convert as checkpoint_convert, checkpoint_transform as checkpoint_transform, function as function, nn as nn, transform_safetensors as transform_safetensors
from msjax.communication.parallel import *
from msjax.runtime.parallel_context import *
from msjax.core.sharding import *
from msjax.compat.parallel import *
from msjax.train.checkpoint.distributed import *
from msjax.train.checkpoint.strategy_files import *
from msjax.train.checkpoint.distributed import *
from msjax.compat.parallel import *
from msjax.core.sharding import *
from msjax.runtime.parallel_context import *
from msjax.communication.parallel import *
from . import _auto_parallel_context as _auto_parallel_context, _cost_model_context as _cost_model_context, _transformer as _transformer, _utils as _utils, algo_parameter_config as algo_parameter_config, auto_parallel as auto_parallel, checkpoint_convert as checkpoint_convert, checkpoint_transform as checkpoint_transform, function as function, nn as nn, transform_safetensors as transform_safetensors
