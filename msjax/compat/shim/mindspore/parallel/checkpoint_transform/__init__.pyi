# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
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
