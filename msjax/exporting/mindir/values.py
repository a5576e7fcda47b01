"""Reading the tensors, attributes and declared types of a MindIR file."""

from __future__ import annotations

import enum
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from msjax.base import dtypes
from msjax.base.errors import unsupported
from msjax.core.tensor import Tensor
from msjax.exporting.mindir.schema import DTYPES, INTEGER_KINDS, Kind
from msjax.train.checkpoint.contents import Damage

Opener = Callable[[Path], BinaryIO]
_MOST_AXES = 64


class Monad(enum.Enum):
    """The token that MindSpore passes from one side effect to the next. The order of the nodes says the same."""

    TOKEN = 0


class Declared(NamedTuple):
    """What a file says of a tensor. An open size is -1, and the shape of one whose rank is open is (-2,)."""

    dtype: dtypes.Type
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}{[None if size < 0 else size for size in self.shape]}"

    def allows(self, shape: tuple[Any, ...]) -> bool:
        fit = (wanted < 0 or wanted == size for wanted, size in zip(self.shape, shape, strict=False))
        return self.shape == (-2,) or (len(shape) == len(self.shape) and all(fit))


def text(name: bytes) -> str:
    return name.decode(errors="replace")


def shown(name: bytes) -> str:
    return f"{text(name)[-80:]!r}"


def _dtype(tensor: Any) -> dtypes.Type:
    if tensor.data_type not in DTYPES:
        raise Damage(f"{shown(tensor.name)} has the unknown dtype number {tensor.data_type}")
    return DTYPES[tensor.data_type]


def _external(tensor: Any, path: Path, opener: Opener) -> bytes:
    where = tensor.external_data
    name, folder = text(where.location), path.parent
    if "\0" in name or not (source := Path(os.path.realpath(folder / name))).is_relative_to(folder):
        raise Damage(f"it asks for the weights {name!r:.200}, which are outside its folder")
    if not os.path.isfile(source):
        raise Damage(f"there is no file {str(source)!r:.300} with its weights. Keep the two together")
    with opener(source) as file:
        if min(where.offset, where.length) < 0 or where.offset + where.length > file.seek(0, os.SEEK_END):
            raise Damage(f"'{source}' lacks the {where.length} bytes at {where.offset} that hold {shown(tensor.name)}")
        file.seek(where.offset)
        return file.read(where.length)


def array_of(tensor: Any, beside: tuple[Path, Opener] | None = None) -> np.ndarray:
    """Return a tensor's elements. Those of a weight may be in a file beside one whose resolved path is given."""
    dtype, shape = dtypes.to_numpy(_dtype(tensor)), tuple(tensor.dims)
    if tensor.compression_type:
        raise unsupported("the compressed weights of MindSpore Lite")
    is_external = beside is not None and tensor.HasField("external_data") and not tensor.HasField("raw_data")
    data = b"" if is_external else tensor.raw_data
    size = tensor.external_data.length if is_external else len(data)
    is_shape = len(shape) <= _MOST_AXES and min(shape, default=0) >= 0 and math.prod(filter(None, shape)) < 2**48
    if not is_shape or math.prod(shape) * dtype.itemsize != size:
        raise Damage(f"{shown(tensor.name)} has shape {shape!r:.80} of {dtype}, but {size} bytes")
    array = np.frombuffer(_external(tensor, *beside) if beside and is_external else data, dtype).reshape(shape)
    return array.view(np.uint8) != 0 if dtype.kind == "b" else array


def _tensor_or_dtype(tensor: Any) -> Any:
    return Tensor(array_of(tensor)) if tensor.HasField("raw_data") or tensor.dims else _dtype(tensor)


def _items(attribute: Any) -> list[Any]:
    """A scalar has a field of its own, but one in a sequence is in a repeated field."""
    kind = attribute.type
    if kind in INTEGER_KINDS:
        return list(attribute.ints) or [attribute.i]
    match kind:
        case Kind.BOOL:
            return [bool(item) for item in attribute.ints or [attribute.i]]
        case Kind.FLOAT:  # the shortest decimal, so that 0.1 is 0.1 again
            return [float(str(np.float32(item))) for item in attribute.floats or [attribute.f]]
        case Kind.DOUBLE:
            return list(attribute.doubles) or [attribute.d]
        case Kind.STRING:
            return [text(item) for item in attribute.strings or [attribute.s]]
        case Kind.TENSOR | Kind.TENSORS:
            return [_tensor_or_dtype(item) for item in attribute.tensors or [attribute.t]]
    raise Damage(f"the attribute {shown(attribute.name)} is of kind {kind}, which is no plain value")


def _nested(tokens: Iterator[bytes], items: Iterator[Any], depth: int = 0) -> Iterator[Any]:
    if depth > _MOST_AXES:
        raise Damage("a constant nests too deeply")
    for token in tokens:
        if token == b"]":
            return
        yield tuple(_nested(tokens, items, depth + 1)) if token.endswith(b"[") else next(items, None)


def _old_value(attribute: Any) -> Any:
    """Before 1.7, a text such as "scalar:Tuple[value1,value2,]," gave the form of a value."""
    label, _, form = attribute.ref_attr_name.partition(b":")
    if label in (b"none", b"Monad"):
        return None if label == b"none" else Monad.TOKEN
    tokens = re.findall(rb"\w+\[|\]|\w+", form)
    items = _items(attribute) if attribute.type else []
    return next(_nested(iter(tokens or [b"value"]), iter(items)), None)


def value_of(attribute: Any) -> Any:
    if attribute.ref_attr_name:
        return _old_value(attribute)
    match attribute.type:
        case Kind.NONE | Kind.TYPE_NULL:
            return None
        case Kind.UMONAD | Kind.IOMONAD:
            return Monad.TOKEN
        case Kind.TUPLE:
            return tuple(map(value_of, attribute.values))
        case Kind.LIST:
            return list(map(value_of, attribute.values))
        case Kind.DICT:
            return {text(item.name): value_of(held) for item in attribute.values for held in item.values[:1]}
    return _items(attribute)[0]


def declared_tensor(tensor: Any) -> Declared | None:
    return Declared(DTYPES[tensor.data_type], tuple(tensor.dims)) if tensor.data_type in DTYPES else None


def declared(attribute: Any) -> Any:
    """Return a Declared for each tensor of a value, in the value's tuples, and None for anything else."""
    if attribute.type in (Kind.TUPLE, Kind.LIST):
        return tuple(map(declared, attribute.values))
    return declared_tensor(attribute.tensors[0]) if attribute.type == Kind.TENSORS and attribute.tensors else None
