"""`mindspore.onnx`."""

from __future__ import annotations

from typing import Any

from msjax.exporting import formats

__all__ = ["export"]


def export(
    net: Any,
    *inputs: Any,
    file_name: Any,
    input_names: list[str] | None = None,
    output_names: list[str] | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool = False,
    dynamic_axes: dict[str, Any] | None = None,
) -> None:
    """Write a Cell or function, as it predicts, to `file_name` plus ".onnx".

    Args:
        input_names: For the first inputs. The others are named after the network's arguments.
        output_names: For the first outputs.
        export_params: If False, the weights are inputs of the model, and the file does not hold them.
        keep_initializers_as_inputs: If True, the file holds the weights, and a caller may give others.
        dynamic_axes: The sizes to leave open, as `{"x": {0: "batch"}}`. Those of the same name are equal.
    """
    formats.export(
        net, *inputs, file_name=file_name, file_format="ONNX", input_names=input_names, output_names=output_names,
        export_params=export_params, keep_initializers_as_inputs=keep_initializers_as_inputs, dynamic_axes=dynamic_axes,
    )  # fmt: skip
