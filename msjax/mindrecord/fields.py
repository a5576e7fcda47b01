"""A row's two records: a msgpack map of its scalars, and a blob of its arrays and bytes.

A blob holds its fields in the header's order, each after a big-endian 8-byte length unless it is the only one. An array
of ints is a big-endian 4-byte count, two bits for each element that choose 1, 2, 4 or 8 bytes, and the elements so cut.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgpack
import numpy as np

from msjax.mindrecord.errors import MRMInvalidSchemaError

_NUMBERS = ("int32", "int64", "float32", "float64")
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)
_BYTES = np.arange(8, dtype=np.uint8)
_ONE = np.uint8(1)


def _pack_ints(array: np.ndarray) -> bytes:
    values = array.astype("<i8").ravel()
    magnitudes = np.where(values < 0, ~values, values)
    codes = np.zeros(values.size + -values.size % 4, np.uint8)
    codes[: values.size] = np.searchsorted([1 << 7, 1 << 15, 1 << 31], magnitudes, "right")
    kept = values.view(np.uint8).reshape(-1, 8)[(_ONE << codes[: values.size, None]) > _BYTES]
    bitmap = np.bitwise_or.reduce(codes.reshape(-1, 4) << _SHIFTS, axis=1)
    return values.size.to_bytes(4, "big") + bitmap.tobytes() + kept.tobytes()


def _unpack_ints(data: memoryview) -> np.ndarray:
    count = int.from_bytes(data[:4], "big")
    start = 4 + -(-count // 4)
    if start + count > len(data):
        raise ValueError(f"an array declares {count} ints in {len(data)} bytes")
    widths = _ONE << ((np.frombuffer(data[4:start], np.uint8)[:, None] >> _SHIFTS) & 3).ravel()[:count]
    if (size := start + int(widths.sum())) != len(data):
        raise ValueError(f"an array of ints needs {size} bytes, but has {len(data)}")
    # Read eight bytes from the start of each element, then shift the next ones out and the sign in.
    windows = np.ndarray(size - start, "<i8", bytes(data[start:]) + bytes(8), strides=(1,))
    spare = 64 - 8 * widths
    return windows[widths.cumsum(dtype=np.intp) - widths] << spare >> spare


def _checked_field(name: Any, field: Any) -> dict[str, Any]:
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
        raise MRMInvalidSchemaError(f"The field name {name!r:.80} must be ASCII letters, digits and underscores.")
    if isinstance(field, dict):
        kind, shape = field.get("type"), field.get("shape")
        if field.keys() == {"type"} and kind in (*_NUMBERS, "string", "bytes"):
            return {"type": kind}
        sizes = isinstance(shape, list) and all(type(size) is int and size >= -1 for size in shape)
        if field.keys() == {"type", "shape"} and kind in _NUMBERS and sizes and field["shape"].count(-1) < 2:
            return {"shape": list(field["shape"]), "type": kind}
    raise MRMInvalidSchemaError(
        f"The field {name!r} is {field!r:.80}. Give it a 'type': 'string', 'bytes' or one of {_NUMBERS}. "
        "A number may also have a 'shape', a list of sizes with at most one -1."
    )


class Fields:
    """A schema, and the conversions between its rows and their records."""

    def __init__(self, schema: Any, blob_order: Sequence[str] | None = None, packed: bool = True) -> None:
        if not isinstance(schema, dict) or not schema:
            raise MRMInvalidSchemaError(f"A schema must be a dict with at least one field, but got {schema!r:.80}.")
        self.schema = dict(sorted((name, _checked_field(name, field)) for name, field in schema.items()))
        blobs = [name for name, field in self.schema.items() if "shape" in field or field["type"] == "bytes"]
        if blob_order is not None and sorted(blob_order) != blobs:
            raise MRMInvalidSchemaError(f"The blob fields {blob_order!r:.80} are not those of the schema.")
        self.blobs, self.packed = list(blob_order or blobs), packed
        self.scalars = sorted(self.schema.keys() - blobs)

    def select(self, columns: Sequence[str] | None) -> list[str]:
        """Return the names asked for, by default all."""
        for name in columns or ():
            if name not in self.schema:
                raise RuntimeError(f"There is no column {name!r}. The fields are {list(self.schema)}.")
        return list(columns or self.schema)

    def value(self, name: str, given: Any) -> Any:
        """Return `given` as a str, bytes, a Python number or an array of the field's type and shape."""
        kind, shape = self.schema[name]["type"], self.schema[name].get("shape")
        if kind == "string" and isinstance(given, str):
            return str(given)
        if kind == "bytes" and isinstance(given, (bytes, bytearray, memoryview)):
            return bytes(given)
        if kind in _NUMBERS:
            array = np.asarray(given)
            if not array.size or array.dtype.kind in ("biu" if kind.startswith("int") else "biuf"):
                cast = array.astype(kind)
                if kind.startswith("int") and array.dtype != cast.dtype and (cast != array).any():
                    raise ValueError(f"the field {name!r} is {kind}, which cannot hold {given!r:.80}")
                if shape is not None:
                    return self._shaped(name, cast)
                if not array.ndim:
                    return int(array) if kind.startswith("int") else float(array)
        raise ValueError(f"the field {name!r} is {self.schema[name]}, but got {type(given).__name__} {given!r:.80}")

    def _shaped(self, name: str, array: np.ndarray) -> np.ndarray:
        shape = self.schema[name]["shape"]
        known = abs(math.prod(shape))
        if array.size % known if known and -1 in shape else array.size != known:
            raise ValueError(f"the field {name!r} has shape {shape}, which {array.size} elements do not fill")
        return array.reshape(shape)

    def _is_packed(self, name: str) -> bool:
        return self.packed and self.schema[name]["type"].startswith("int")

    def encode(self, row: Mapping[str, Any]) -> tuple[bytes, bytes, int]:
        """Return a row's two records, and how many bytes the packing of ints saved."""
        if absent := self.schema.keys() - row.keys():
            raise ValueError(f"it lacks the fields {sorted(absent)}")
        parts, saved = [], 0
        for name in self.blobs:
            value = self.value(name, row[name])
            if self._is_packed(name):
                data = _pack_ints(value)
                saved += value.nbytes - len(data)
            else:
                data = value if isinstance(value, bytes) else value.tobytes()
            parts += [len(data).to_bytes(8, "big"), data] if len(self.blobs) > 1 else [data]
        scalars = {name: self.value(name, row[name]) for name in self.scalars}
        # MindSpore expects these fillers in a record that has no fields.
        return msgpack.packb(scalars or {"id": 0}), b"".join(parts) if self.blobs else bytes(4), saved

    def decode_scalars(self, record: bytes, wanted: Sequence[str]) -> dict[str, Any]:
        found = msgpack.unpackb(record)
        if not isinstance(found, dict):
            raise ValueError("its scalars are not a map")
        return {name: self._scalar(name, found.get(name)) for name in self.scalars if name in wanted}

    def _scalar(self, name: str, value: Any) -> Any:
        kind = self.schema[name]["type"]
        if type(value) is int and kind.startswith("int") and abs(value) < 1 << 31:
            return value
        return self.value(name, value)

    def decode_blob(self, record: bytes, wanted: Sequence[str]) -> dict[str, Any]:
        row, rest = {}, memoryview(record)
        for name in self.blobs:
            data = rest
            if len(self.blobs) > 1:
                end = 8 + int.from_bytes(rest[:8], "big")
                if end > len(rest):
                    raise ValueError(f"the field {name!r} declares {end} bytes, but {len(rest)} are left")
                data, rest = rest[8:end], rest[end:]
            if name in wanted:
                row[name] = self._blob_field(name, data)
        return row

    def _blob_field(self, name: str, data: memoryview) -> Any:
        kind = self.schema[name]["type"]
        if kind == "bytes":
            return bytes(data)
        array = _unpack_ints(data) if self._is_packed(name) else np.frombuffer(data, kind)
        return self._shaped(name, array.astype(kind))
