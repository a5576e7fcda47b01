"""TensorBoard's event files: their messages, and the frame around each."""

from __future__ import annotations

import io
import struct
import time
from typing import Any

import google_crc32c
import numpy as np
from PIL import Image

from msjax.base.protobuf import message_classes

# A field whose name begins with "skip" only takes up its number.
_MESSAGES = message_classes("proto2", {
    "Event": ["double wall_time", "int64 step", "string file_version", "bytes skip4", "Summary summary"],
    "Summary": ["repeated Value value"],
    "Value": [
        "string tag", "float simple_value", "bytes skip3", "Image image", "Histogram histo", "bytes skip6",
        "bytes skip7", "Tensor tensor", "Metadata metadata",
    ],
    "Image": ["int32 height", "int32 width", "int32 colorspace", "bytes encoded_image_string"],
    "Histogram": [
        "double min", "double max", "double num", "double sum", "double sum_squares", "repeated double bucket_limit",
        "repeated double bucket",
    ],
    "Tensor": [
        "int32 dtype", "Shape tensor_shape", "int32 skip3", "bytes tensor_content", "bytes skip5", "bytes skip6",
        "bytes skip7", "repeated bytes string_val",
    ],
    "Shape": ["bytes skip1", "repeated Dim dim"],
    "Dim": ["int64 size"],
    "Metadata": ["Plugin plugin_data"],
    "Plugin": ["string plugin_name"],
})  # fmt: skip
Event = _MESSAGES["Event"]
_FLOAT, _DOUBLE, _STRING = 1, 2, 7  # TensorFlow's numbers for dtypes
LAYOUTS = {_FLOAT: "<f4", _DOUBLE: "<f8"}
_BINS, _IMAGES_IN_A_ROW = 30, 8


def _with_checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(**fields: Any) -> bytes:
    """Return an event of this moment, as the file holds it."""
    data = Event(wall_time=time.time(), **fields).SerializeToString()
    return _with_checksum(struct.pack("<Q", len(data))) + _with_checksum(data)


def _image(images: np.ndarray) -> dict[str, Any]:
    """Lay a batch out as one picture. Values that reach outside 0 to 1 are stretched to fill that range."""
    if images.dtype != np.uint8:
        values = np.nan_to_num(images.astype(np.float32), posinf=0, neginf=0)
        low, high = values.min(), values.max()
        if low < 0 or high > 1:
            values = (values - low) / ((high - low) or 1)
        images = np.round(values * 255).astype(np.uint8)
    count, channels, height, width = images.shape
    columns = min(count, _IMAGES_IN_A_ROW)
    grid = np.pad(images, [(0, -count % columns), (0, 0), (0, 0), (0, 0)]).reshape(-1, columns, channels, height, width)
    pixels = grid.transpose(0, 3, 1, 4, 2).reshape(-1, columns * width, channels).repeat(3 // channels, 2)
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return {"height": len(pixels), "width": columns * width, "colorspace": 3, "encoded_image_string": file.getvalue()}


def _histogram(x: np.ndarray) -> dict[str, Any]:
    edges = np.linspace(x.min(), x.max(), _BINS + 1)  # NumPy's own choice fails on a range too narrow for its bins
    totals = {"min": x.min(), "max": x.max(), "num": x.size, "sum": x.sum(), "sum_squares": x @ x}
    return totals | {"bucket_limit": edges[1:].tolist(), "bucket": np.histogram(x, edges)[0].tolist()}


def encoded(kind: str, value: Any) -> dict[str, Any] | None:
    """Return the fields of a `Value`, or None for a histogram of no finite numbers."""
    if kind == "scalar":
        return {"simple_value": float(value.item())}
    if kind == "image":
        return {"image": _image(value)}
    if kind == "histogram":
        finite = (numbers := value.astype(np.float64))[np.isfinite(numbers)]
        return {"histo": _histogram(finite)} if finite.size else None
    if kind == "text":
        tensor = {"dtype": _STRING, "tensor_shape": {"dim": [{"size": 1}]}, "string_val": [value.encode()]}
        return {"tensor": tensor, "metadata": {"plugin_data": {"plugin_name": "text"}}}
    dtype = _FLOAT if value.dtype == np.float32 else _DOUBLE
    shape = {"dim": [{"size": size} for size in value.shape]}
    return {"tensor": {"dtype": dtype, "tensor_shape": shape, "tensor_content": value.astype(LAYOUTS[dtype]).tobytes()}}
