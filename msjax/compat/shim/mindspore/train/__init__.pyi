# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import _utils as _utils, amp as amp, callback as callback, dataset_helper as dataset_helper, loss_scale_manager as loss_scale_manager, metrics as metrics, model as model, node_strategy_pb2 as node_strategy_pb2, serialization as serialization, summary as summary, summary_pb2 as summary_pb2, train_thor as train_thor
from msjax.train import *
from msjax import *
from msjax.compat.request_exit import *
from msjax import *
from msjax.train import *
from . import _utils as _utils, amp as amp, callback as callback, dataset_helper as dataset_helper, loss_scale_manager as loss_scale_manager, metrics as metrics, model as model, node_strategy_pb2 as node_strategy_pb2, serialization as serialization, summary as summary, summary_pb2 as summary_pb2, train_thor as train_thor
