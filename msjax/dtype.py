"""`mindspore.dtype`: the dtypes under all of their names.

They are `bool_`, `int8` to `int64`, `uint8` to `uint64`, `float16`, `bfloat16`, `float32`, `float64`, `complex64` and
`complex128`. Each exists once, and is also at the top of `mindspore`.

>>> Tensor([1, 2], ms.dtype.float16).dtype is ms.float16
True
>>> ms.dtype_to_nptype(ms.int32)
<class 'numpy.int32'>
"""

import builtins as _builtins
import enum as _enum

from msjax.base.dtypes import (
    Bool,
    Complex,
    Float,
    Int,
    TensorType,
    Type,
    UInt,
    bfloat16,
    bool_,
    complex64,
    complex128,
    dtype_to_nptype,
    dtype_to_pytype,
    float16,
    float32,
    float64,
    float_,
    function,
    get_py_obj_dtype,
    int8,
    int16,
    int32,
    int64,
    int_,
    issubclass_,
    list_,
    number,
    pytype_to_dtype,
    string,
    tensor_type,
    tuple_,
    type_none,
    type_size_in_bytes,
    type_type,
    uint,
    uint8,
    uint16,
    uint32,
    uint64,
)

byte, short, intc, intp, long = int8, int16, int32, int64, int64
ubyte, ushort, uintc, uintp = uint8, uint16, uint32, uint64
half, single, double = float16, float32, float64
cfloat, cdouble = complex64, complex128
bool, int, float = bool_, int32, float32
tensor = tensor_type

int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
float_type = (float16, float32, float64, bfloat16)
complex_type = (complex64, complex128)
signed_type = int_type + float_type + complex_type
number_type = int_type + uint_type + float_type + complex_type
all_types = (bool_, *number_type)


class QuantDtype(_enum.Enum):
    """The integer types to which quantisation rounds: `INT1` to `INT16`, and `UINT1` to `UINT16`. No Tensor has one."""

    INT1, INT2, INT3, INT4, INT5, INT6, INT7, INT8 = range(8)
    INT9, INT10, INT11, INT12, INT13, INT14, INT15, INT16 = range(8, 16)
    UINT1, UINT2, UINT3, UINT4, UINT5, UINT6, UINT7, UINT8 = range(100, 108)
    UINT9, UINT10, UINT11, UINT12, UINT13, UINT14, UINT15, UINT16 = range(108, 116)

    def __str__(self) -> str:
        return self.name

    def value(self) -> _builtins.int:  # type: ignore[override]
        """Return MindSpore's code for the type."""
        return self._value_

    @property
    def num_bits(self) -> _builtins.int:
        return self._value_ % 100 + 1

    @staticmethod
    def is_signed(dtype: "QuantDtype") -> _builtins.bool:
        return dtype.name.startswith("INT")

    @staticmethod
    def switch_signed(dtype: "QuantDtype") -> "QuantDtype":
        return QuantDtype[f"U{dtype.name}" if QuantDtype.is_signed(dtype) else dtype.name[1:]]


# `bool`, `int` and `float` stay out, so that a star import leaves the builtins alone.
__all__ = [
    "Bool", "Complex", "Float", "Int", "QuantDtype", "TensorType", "Type", "UInt",
    "bool_", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128", "string",
    "byte", "short", "intc", "intp", "long", "ubyte", "ushort", "uintc", "uintp",
    "half", "single", "double", "cfloat", "cdouble",
    "number", "int_", "uint", "float_", "list_", "tuple_", "function", "tensor_type", "type_none", "type_type",
    "dtype_to_nptype", "dtype_to_pytype", "pytype_to_dtype", "get_py_obj_dtype", "issubclass_", "type_size_in_bytes",
]  # fmt: skip
