"""Exporting to ONNX, checking the file, and running it."""

import numpy as np
import onnx
import onnxruntime

import msjax as ms


def session_of(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def exported(net, *inputs, folder):
    """Return a function from Tensors or arrays to a list of arrays."""
    ms.export(net, *inputs, file_name=folder / "net", file_format="ONNX")
    session = session_of(folder / "net.onnx")
    names = [x.name for x in session.get_inputs()]
    return lambda *given: session.run(None, dict(zip(names, map(np.asarray, given), strict=True)))
