"""Writing ONNX, with a rule for each of JAX's primitives. Only `options` can be imported without the `onnx` extra."""
