"""`summary_pb2`: the messages of MindSpore's summary files.

The events that msjax writes are TensorBoard's, whose fields have other numbers. `Event` reads both kinds, so that a
program finds under MindSpore's names what it has just recorded.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.protobuf import message_classes
from msjax.train import events

__all__ = ["Event", "Summary"]

# A field whose name begins with "skip" only takes up its number. Graphs and landscapes stay as bytes.
_MESSAGES = message_classes("proto2", {
    "Event": ["double wall_time", "int64 step", "string version", "bytes graph_def", "Summary summary"],
    "Summary": ["repeated Value value"],
    "Value": [
        "string tag", "bytes skip2", "float scalar_value", "Image image", "bytes skip5", "bytes skip6", "bytes skip7",
        "Tensor tensor", "Histogram histogram", "bytes loss_landscape",
    ],
    "Image": ["int32 height", "int32 width", "int32 colorspace", "bytes encoded_image"],
    "Histogram": [
        "repeated Bucket buckets", "int64 nan_count", "int64 pos_inf_count", "int64 neg_inf_count", "double max",
        "double min", "double sum", "int64 count",
    ],
    "Bucket": ["double left", "double width", "int64 count"],
    "Tensor": [
        "repeated int64 dims", "int32 data_type", "repeated float float_data", "repeated int32 int32_data",
        "repeated int64 int64_data", "repeated double double_data", "repeated uint64 uint64_data", "bytes raw_data",
    ],
})  # fmt: skip
Event, Summary = _MESSAGES["Event"], _MESSAGES["Summary"]
# Only the fields that TensorBoard's events have and MindSpore's cannot: their numbers or wire types differ.
_TELLING = message_classes("proto2", {
    "Event": ["double skip1", "int64 skip2", "bytes skip3", "bytes skip4", "Summary summary"],
    "Summary": ["repeated Value value"],
    "Value": [
        "bytes skip1", "float simple_value", "bytes skip3", "bytes skip4", "bytes histo", "bytes skip6", "bytes skip7",
        "Tensor tensor",
    ],
    "Tensor": ["int32 skip1", "bytes tensor_shape"],
})["Event"]  # fmt: skip
_FLOAT32, _STRING = 11, 13  # MindSpore's numbers for dtypes


def _histogram(histo: Any) -> dict[str, Any]:
    edges = [histo.min, *histo.bucket_limit]
    buckets = [
        {"left": edges[i], "width": edges[i + 1] - edges[i], "count": int(n)} for i, n in enumerate(histo.bucket)
    ]
    return {"buckets": buckets, "min": histo.min, "max": histo.max, "sum": histo.sum, "count": int(histo.num)}


def _tensor(tensor: Any) -> dict[str, Any]:
    """MindSpore stores every tensor as float32."""
    dims = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.string_val:
        return {"dims": dims, "data_type": _STRING, "raw_data": b"".join(tensor.string_val)}
    numbers = np.frombuffer(tensor.tensor_content, events.LAYOUTS[tensor.dtype])
    return {"dims": dims, "data_type": _FLOAT32, "float_data": numbers.tolist()}


def _translated(value: Any) -> dict[str, Any]:
    if value.HasField("simple_value"):
        return {"scalar_value": value.simple_value}
    if value.HasField("histo"):
        return {"histogram": _histogram(value.histo)}
    if value.HasField("tensor"):
        return {"tensor": _tensor(value.tensor)}
    return {"image": _MESSAGES["Image"].FromString(value.image.SerializeToString())}


def _parse(event: Any, data: bytes) -> int:
    event.Clear()
    values = _TELLING.FromString(data).summary.value
    if not any(x.HasField("simple_value") or x.HasField("histo") or x.tensor.HasField("tensor_shape") for x in values):
        return event.MergeFromString(data)
    ours = events.Event.FromString(data)
    values = [{"tag": value.tag, **_translated(value)} for value in ours.summary.value]
    event.MergeFrom(Event(wall_time=ours.wall_time, step=ours.step, summary={"value": values}))
    return len(data)


def _parsed(data: bytes) -> Any:
    _parse(event := Event(), data)
    return event


Event.ParseFromString, Event.FromString = _parse, staticmethod(_parsed)  # protobuf's classes cannot be subclassed
