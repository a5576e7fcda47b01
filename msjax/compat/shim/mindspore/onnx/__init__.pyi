# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import onnx_export as onnx_export
from msjax.onnx import *
from . import onnx_export as onnx_export
