"""Putting large weights into a StableHLO program after it has been serialized.

On its way to bytes, JAX holds a constant six times over. So the program is exported with a stand-in for each large
weight: a constant of the same type whose elements are all one number, which takes a few bytes. The file is then written
in parts, with the weights' own memory in place of those numbers. MLIR's "Bytecode Format" describes the layout.
"""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array
from jax.export import Exported

from msjax.base.jax_internals import Primitive, ShapedArray, mlir, splat_constant

_SMALLEST = 2**16  # bytes of a weight that gets a stand-in
_MOST_STAND_INS = 2**14
_ENTRIES, _ENTRY_SIZES = 2, 3  # the sections that hold the attributes and types, and the size of each
_ALIGNED = 0x80

_stand_in_p = Primitive("msjax_stand_in")
_stand_in_p.def_abstract_eval(lambda mark, shape, dtype: ShapedArray(shape, dtype))
mlir.register_lowering(_stand_in_p, lambda context, mark, **_: [splat_constant(mark, context.avals_out[0])])


def marks_for(arrays: Sequence[Any]) -> list[bytes | None]:
    """Return for each large array the bytes of an element that no other constant is likely to be."""
    sizes = [x.dtype.itemsize if x.nbytes >= _SMALLEST else 0 for x in arrays]
    return [
        (b"\xd3\x8b" * 3 + (0x8101 + i).to_bytes(2, "big"))[-size:] if size > 1 and i < _MOST_STAND_INS else None
        for i, size in enumerate(sizes)
    ]


def stand_in(array: Any, mark: bytes) -> Array:
    """Pass the result only to a call, so that no pass of MLIR's can compute with the number."""
    return _stand_in_p.bind(mark=mark, shape=array.shape, dtype=array.dtype)


def _encoded(number: int) -> bytes:
    """The zeros at the low end of the first byte count the bytes that follow."""
    count = max(-(-number.bit_length() // 7), 1)
    return ((number << 1 | 1) << (count - 1)).to_bytes(count, "little")


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.place = data, 0

    def take(self, count: int) -> bytes:
        self.place += count
        return self.data[self.place - count : self.place]

    def number(self) -> int:
        if not (first := self.data[self.place]):
            return int.from_bytes(self.take(9)[1:], "little")
        count = (first & -first).bit_length()
        return int.from_bytes(self.take(count), "little") >> count


def _filled(module: bytes, contents: dict[bytes, np.ndarray]) -> list[Any] | None:
    """Return the parts of a module with the bytes of each weight for its mark, unless a mark is not found just once."""
    cursor, sections = _Cursor(module), dict[int, list[Any]]()
    head = cursor.take(module.index(b"\0", 5) + 1)  # a magic number, a version, and the name of the writer
    while cursor.place < len(module):
        if (kind := cursor.take(1)[0]) & _ALIGNED:
            return None
        sections[kind] = [cursor.take(cursor.number())]
    entries, sizes = (_Cursor(sections[kind].pop()) for kind in (_ENTRIES, _ENTRY_SIZES))
    sections[_ENTRY_SIZES] += [_encoded(sizes.number()), _encoded(sizes.number())]  # the counts of both kinds
    found = []
    while sizes.place < len(sizes.data):
        dialect, count = sizes.number(), sizes.number()
        sections[_ENTRY_SIZES] += [_encoded(dialect), _encoded(count)]
        for size, is_custom in [divmod(sizes.number(), 2) for _ in range(count)]:
            parts: list[Any] = [entry := entries.take(size)]
            # A tensor is a code, its type, the length of its data, and that data.
            for mark in [entry[-n:] for n in (2, 4, 8) if entry[-n - 1 : -n] == _encoded(n) and entry[-n:] in contents]:
                parts = [entry[: -len(mark) - 1], _encoded(len(contents[mark])), contents[mark]]
                found.append(mark)
            sections[_ENTRIES] += parts
            sections[_ENTRY_SIZES].append(_encoded(2 * sum(map(len, parts)) + is_custom))
    if sorted(found) != sorted(contents):
        return None
    framed = ([bytes([kind]), _encoded(sum(map(len, parts))), *parts] for kind, parts in sections.items())
    return [head, *(part for parts in framed for part in parts)]


def serialized(exported: Exported, arrays: dict[bytes, Any]) -> list[Any] | None:
    """Return the parts of `exported.serialize()`, with the array for each mark, or None if that cannot be done."""
    contents = {mark: np.ascontiguousarray(array).reshape(-1).view(np.uint8) for mark, array in arrays.items()}
    if (module := _filled(exported.mlir_module_serialized, contents)) is None:
        return None
    # The module is a vector in a FlatBuffer. It goes at the end, and the root's field is pointed there.
    token = b"\0the module of an msjax export\0"
    frame = bytearray(dataclasses.replace(exported, mlir_module_serialized=token).serialize())
    frame += bytes(-len(frame) % 4)

    def number(kind: str, place: int) -> int:
        return struct.unpack_from(f"<{kind}", frame, place)[0]

    root = number("I", 0)
    table = root - number("i", root)
    fields = [root + number("H", slot) for slot in range(table + 4, table + number("H", table), 2)]
    (field,) = {place for place in fields if place + number("I", place) == frame.index(token) - 4}
    struct.pack_into("<I", frame, field, len(frame) - field)
    return [frame, struct.pack("<I", sum(map(len, module))), *module]
