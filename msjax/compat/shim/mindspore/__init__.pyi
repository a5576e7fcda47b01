# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import _c_dataengine as _c_dataengine, _c_expression as _c_expression, _checkparam as _checkparam, _extends as _extends, amp as amp, boost as boost, common as common, communication as communication, compression as compression, context as context, dataset as dataset, device_context as device_context, dtype as dtype, experimental as experimental, hal as hal, log as log, mindrecord as mindrecord, mint as mint, nn as nn, numpy as numpy, onnx as onnx, ops as ops, parallel as parallel, profiler as profiler, runtime as runtime, scipy as scipy, train as train, utils as utils, version as version
from msjax import *
from msjax.compat.parameter_server import *
from msjax.compat.top_level import *
from msjax.compat.symbol import *
from msjax.compat.function import *
from msjax.compat.symbol import *
from msjax.compat.top_level import *
from msjax.compat.parameter_server import *
from msjax import *
from . import _c_dataengine as _c_dataengine, _c_expression as _c_expression, _checkparam as _checkparam, _extends as _extends, amp as amp, boost as boost, common as common, communication as communication, compression as compression, context as context, dataset as dataset, device_context as device_context, dtype as dtype, experimental as experimental, hal as hal, log as log, mindrecord as mindrecord, mint as mint, nn as nn, numpy as numpy, onnx as onnx, ops as ops, parallel as parallel, profiler as profiler, runtime as runtime, scipy as scipy, train as train, utils as utils, version as version
__version__: str
