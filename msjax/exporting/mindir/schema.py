"""MindIR's protobuf messages, and the numbers that stand for dtypes and choices in them."""

from __future__ import annotations

import enum
import functools
from typing import Any

from msjax.base import dtypes
from msjax.base.protobuf import message_classes

REFERENCE = b"REF::"  # begins the type of a node that calls a listed primitive, a function or another node's value
PRODUCER = b"msjax"
FROZEN = b"requires_grad=False"  # the note on a weight that is not trained. MindSpore ignores it
NOTE = "msjax_note"  # the attribute that tells what the failure of a node means


@functools.cache
def messages() -> dict[str, Any]:
    """A field's place gives its number. A message that msjax has no use for is declared as bytes."""
    layout = {
        "External": ["bytes location", "int64 offset", "int64 length"],
        "Tensor": [
            "repeated int64 dims", "int32 data_type", "repeated float float_data", "repeated int32 int32_data",
            "repeated bytes string_data", "repeated int64 int64_data", "bytes name", "bytes doc_string",
            "bytes raw_data", "repeated double double_data", "repeated uint64 uint64_data", "External external_data",
            "bytes ref_key", "repeated int64 min_dims", "repeated int64 max_dims", "int32 compression_type",
        ],
        "Attribute": [
            "bytes name", "float f", "int64 i", "double d", "bytes s", "Tensor t", "bytes g", "repeated float floats",
            "repeated double doubles", "repeated int64 ints", "repeated bytes strings", "repeated Tensor tensors",
            "repeated bytes graphs", "bytes doc_string", "bytes ref_attr_name", "int32 type",
            "repeated Attribute values",
        ],
        "ValueInfo": [
            "bytes name", "repeated Tensor tensor", "bytes doc_string", "bytes denotation", "Attribute attr_info",
        ],
        "Node": [
            "repeated bytes input", "repeated bytes output", "bytes name", "bytes op_type",
            "repeated Attribute attribute", "bytes doc_string", "bytes domain",
        ],
        "Graph": [
            "repeated Node node", "bytes name", "repeated Tensor parameter", "bytes doc_string",
            "repeated ValueInfo input", "repeated ValueInfo output", "bytes bprop_hash",
            "repeated Attribute attribute", "bytes bprop_filepath", "repeated bytes map_parameter",
        ],
        "Primitive": [
            "bytes name", "bytes op_type", "repeated Attribute attribute", "bytes instance_name", "int32 prim_type",
        ],
        "Model": [
            "bytes ir_version", "bytes producer_name", "bytes producer_version", "bytes domain", "bytes model_version",
            "bytes doc_string", "Graph graph", "repeated Graph functions", "bytes preprocessor", "bool little_endian",
            "bytes parallel", "repeated Primitive primitives", "int64 mind_ir_version",
        ],
    }  # fmt: skip
    return message_classes("proto2", layout)


class Kind(enum.IntEnum):
    """What an attribute holds. Each other number up to 16 is a scalar of the dtype with that code."""

    FLOAT = 1
    INT64 = 7
    STRING = 8
    BOOL = 9
    DOUBLE = 11
    TENSOR = 17
    TENSORS = 19
    TUPLE = 20
    LIST = 21
    DICT = 22
    UMONAD = 23
    IOMONAD = 24
    NONE = 25
    FUNCTION = 27
    FUNCTIONS = 29
    TYPE_NULL = 36
    SCALAR = 39


INTEGER_KINDS = (2, 3, 4, 5, 6, 7, 12, 13)

# The codes of a tensor's `data_type`.
DTYPES = {
    1: dtypes.float32, 2: dtypes.uint8, 3: dtypes.int8, 4: dtypes.uint16, 5: dtypes.int16, 6: dtypes.int32,
    7: dtypes.int64, 9: dtypes.bool_, 10: dtypes.float16, 11: dtypes.float64, 12: dtypes.uint32, 13: dtypes.uint64,
    14: dtypes.complex64, 15: dtypes.complex128, 16: dtypes.bfloat16, 17: dtypes.float64,
}  # fmt: skip

# From 2.3, most operators take a dtype or a choice as an integer input. The complex dtypes have had two numbers.
TYPE_IDS = {
    30: dtypes.bool_, 32: dtypes.int8, 33: dtypes.int16, 34: dtypes.int32, 35: dtypes.int64, 37: dtypes.uint8,
    38: dtypes.uint16, 39: dtypes.uint32, 40: dtypes.uint64, 42: dtypes.float16, 43: dtypes.float32,
    44: dtypes.float64, 45: dtypes.bfloat16, 48: dtypes.complex64, 49: dtypes.complex128, 51: dtypes.complex64,
    52: dtypes.complex128,
}  # fmt: skip
PAD_MODES = dict(enumerate(("pad", "same", "valid", "full")))
CHOICES: dict[str, dict[int, Any]] = {
    "data_format": {0: "NCHW", 1: "NHWC", 14: "NCDHW", 17: "NDHWC"},
    "pad_mode": PAD_MODES,
    "reduction": dict(enumerate(("sum", "mean", "none"))),
    "reduce": dict(enumerate(("none", "add", "multiply"))),
    "rounding_mode": {1: "trunc", 2: "floor"},
    "approximate": dict(enumerate(("none", "tanh"))),
    "indexing": dict(enumerate(("ij", "xy"))),
    "norm": dict(enumerate(("backward", "forward", "ortho"))),
    "interpolation_mode": dict(enumerate(("bilinear", "nearest", "bicubic"))),
    "padding_mode": dict(enumerate(("zeros", "border", "reflection"))),
    "coordinate_transformation_mode": dict(enumerate(("asymmetric", "align_corners", "half_pixel"))),
    "dtype": TYPE_IDS,
    "output_type": TYPE_IDS,
    "argmax_type": TYPE_IDS,
}
