"""MindSpore's type objects, and their NumPy counterparts."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from msjax.base.errors import bad_type
from msjax.base.wide_types import available

_BY_NAME: dict[str, Type] = {}
_BY_NUMPY: dict[np.dtype, Type] = {}


class Type:
    """A dtype such as `float32`, a family such as `number`, or the type of a Python value. Each exists once."""

    def __init__(self, name: str, numpy: Any = None, family: Type | None = None) -> None:
        self.name = name
        self.numpy: np.dtype | None = None if numpy is None else np.dtype(numpy)
        self.family = family
        _BY_NAME[name] = self
        if self.numpy is not None:
            _BY_NUMPY[self.numpy] = self

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"mindspore.{self.name.lower()}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


class Bool(Type):
    """The class of `bool_`, the dtype of comparisons and masks.

    >>> (Tensor([1, 2]) > 1).dtype is ms.bool_
    True
    """


class Int(Type):
    """The class of `int8`, `int16`, `int32` and `int64`. A Python int becomes `int64` in a Tensor.

    >>> Tensor(1).dtype, Tensor(1, ms.int32).dtype
    (mindspore.int64, mindspore.int32)
    """


class UInt(Type):
    """The class of the unsigned integer dtypes."""


class Float(Type):
    """The class of `float16`, `bfloat16`, `float32` and `float64`. A Python float becomes `float32` in a Tensor.

    >>> Tensor(0.5).dtype, Tensor(0.5, ms.float16).dtype
    (mindspore.float32, mindspore.float16)
    """


class Complex(Type):
    """The class of the complex dtypes."""


class TensorType(Type):
    """The type of tensors: of all of them, or of those with one dtype."""

    def __init__(self, element: Type | None = None) -> None:
        self.name = "Tensor" if element is None else f"Tensor[{element}]"
        self.numpy, self._element = None, element
        self.family = None if element is None else tensor_type

    def element_type(self) -> Type | None:
        return self._element

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorType) and other._element is self._element

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorType, (self._element,)


def _named(name: str) -> Type:
    return _BY_NAME[name]


number = Type("Number")
int_ = Int("Int", family=number)
uint = UInt("UInt", family=number)
float_ = Float("Float", family=number)
bool_ = Bool("Bool", np.bool_, number)
int8 = Int("Int8", np.int8, int_)
int16 = Int("Int16", np.int16, int_)
int32 = Int("Int32", np.int32, int_)
int64 = Int("Int64", np.int64, int_)
uint8 = UInt("UInt8", np.uint8, uint)
uint16 = UInt("UInt16", np.uint16, uint)
uint32 = UInt("UInt32", np.uint32, uint)
uint64 = UInt("UInt64", np.uint64, uint)
float16 = Float("Float16", np.float16, float_)
bfloat16 = Float("BFloat16", jnp.bfloat16, float_)
float32 = Float("Float32", np.float32, float_)
float64 = Float("Float64", np.float64, float_)
complex64 = Complex("Complex64", np.complex64, number)
complex128 = Complex("Complex128", np.complex128, number)
string = Type("String", np.str_)
list_ = Type("List")
tuple_ = Type("Tuple")
dict_ = Type("Dictionary")
function = Type("Func")
type_none = Type("None")
type_type = Type("TypeType")
tensor_type: TensorType = TensorType()

_OF_PYTHON: dict[type, Type] = {
    bool: bool_,
    int: int64,
    float: float64,
    complex: complex128,
    str: string,
    list: list_,
    tuple: tuple_,
    dict: dict_,
    type(None): type_none,
}


def from_numpy(dtype: np.dtype) -> Type:
    """Return the MindSpore dtype for a NumPy one."""
    found = _BY_NUMPY.get(dtype)
    if found is not None:
        return found
    if dtype.kind in "US":
        return string
    raise bad_type(f"NumPy's dtype {dtype} has no MindSpore dtype. Convert the data to numbers first.")


def to_numpy(dtype: Any) -> np.dtype:
    """Return the dtype of the arrays that hold `dtype`: a MindSpore, NumPy or Python type, or the name of one."""
    if isinstance(dtype, TensorType):
        dtype = dtype.element_type()
    try:
        found = dtype.numpy if isinstance(dtype, Type) else None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError):
        found = None
    if found is None or found not in _BY_NUMPY:
        raise bad_type(f"{dtype!r} is not a dtype. Pass one such as mindspore.float32.")
    return found if found.itemsize < 8 or found.kind == "U" else available(found)


@functools.cache
def is_float(dtype: Any) -> bool:
    """Whether a NumPy dtype is floating point, bfloat16 included."""
    return bool(jnp.issubdtype(dtype, jnp.floating))


@functools.cache
def is_inexact(dtype: Any) -> bool:
    """Whether a NumPy dtype is floating point or complex."""
    return bool(jnp.issubdtype(dtype, jnp.inexact))


@functools.cache
def is_integer(dtype: Any) -> bool:
    """Whether a NumPy dtype is a signed or unsigned integer."""
    return bool(jnp.issubdtype(dtype, jnp.integer))


def dtype_to_nptype(type_: Type) -> type:
    """Return NumPy's scalar type for a MindSpore dtype."""
    if not isinstance(type_, Type) or type_.numpy is None:
        raise bad_type(f"{type_!r} is not a dtype. Pass one such as mindspore.float32.")
    return type_.numpy.type


def dtype_to_pytype(type_: Type) -> type:
    """Return the Python type whose values a MindSpore type describes."""
    if isinstance(type_, (Int, UInt)):
        return int
    if isinstance(type_, (Float, Complex)):
        return float if isinstance(type_, Float) else complex
    for python, ours in _OF_PYTHON.items():
        if ours is type_:
            return python
    raise bad_type(f"{type_!r} has no Python type.")


def pytype_to_dtype(obj: Any) -> Type:
    """Return the MindSpore type for a Python or NumPy type."""
    if isinstance(obj, Type):
        return obj
    if not isinstance(obj, (type, np.dtype)):
        raise bad_type(f"the argument must be a type, but got {obj!r}. Pass type(value).")
    if obj in _OF_PYTHON:
        return _OF_PYTHON[obj]  # type: ignore[index]
    if isinstance(obj, np.dtype) or issubclass(obj, np.generic):
        return from_numpy(np.dtype(obj))
    raise NotImplementedError(f"The Python type {obj.__name__} has no MindSpore type.")


def get_py_obj_dtype(obj: Any) -> Type:
    """Return the MindSpore type of a value."""
    if isinstance(getattr(obj, "dtype", None), Type):
        return TensorType(obj.dtype)
    if isinstance(obj, Type):
        return type_type
    if isinstance(obj, type):
        return pytype_to_dtype(obj)
    if callable(obj):
        return function
    return pytype_to_dtype(next((kind for kind in _OF_PYTHON if isinstance(obj, kind)), type(obj)))


def issubclass_(type_: Any, dtype: Type) -> bool:
    """Whether `type_` is `dtype` or belongs to that family."""
    while isinstance(type_, Type):
        if type_ == dtype:
            return True
        type_ = type_.family
    return False


def type_size_in_bytes(dtype: Type) -> int:
    """Return the size of one element."""
    return np.dtype(dtype_to_nptype(dtype)).itemsize
