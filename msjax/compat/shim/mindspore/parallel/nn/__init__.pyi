# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import layers as layers, loss as loss, moe as moe, op_parallel_config as op_parallel_config, transformer as transformer
from msjax.nn.training.micro_batches import *
from msjax.compat.parallel import *
from msjax.nn.transformer import *
from msjax.compat.parallel import *
from msjax.nn.training.micro_batches import *
from . import layers as layers, loss as loss, moe as moe, op_parallel_config as op_parallel_config, transformer as transformer
