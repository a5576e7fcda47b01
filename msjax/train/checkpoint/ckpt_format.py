"""The `.ckpt` format: protobuf records one after another, each a name and a tensor or a slice of one.

protobuf would hold three copies of a record, and MindSpore's are up to 512 MiB. So the reader steps over the field
with the elements, which later go from the file straight into their tensor, and protobuf parses the rest.
"""

from __future__ import annotations

import functools
import io
import itertools
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from msjax import log
from msjax.base import dtypes
from msjax.base.errors import unsupported
from msjax.base.protobuf import message_classes
from msjax.train.checkpoint.contents import TEXT, Contents, Damage, Entry, Span, check_crc, crc_of, raw
from msjax.train.checkpoint.encryption import Cipher

SLICE_BYTES = 1 << 24
_MOST_DESCRIPTION = 1 << 16  # bytes of a record other than its elements
_CRC_MARK, _CRC_WIDTH = b"crc_num", 10
# The key byte of a length-prefixed field: a record in the file, a tensor in a record, the elements in a tensor.
_RECORD, _TENSOR, _ELEMENTS = 0x0A, 0x12, 0x1A
DTYPES: dict[bytes, Any] = {
    name.encode(): kind.numpy
    for kind in (
        dtypes.bool_, dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64, dtypes.uint8, dtypes.uint16, dtypes.uint32,
        dtypes.uint64, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64, dtypes.complex64,
        dtypes.complex128,
    )
    for name in (kind.name, repr(kind))  # mindnlp writes the second
} | {b"str": TEXT}  # fmt: skip


@functools.cache
def _messages() -> dict[str, Any]:
    layout = {
        "Tensor": ["repeated int64 dims", "bytes dtype", "bytes data"],
        "Record": ["bytes name", "Tensor tensor", "bytes map"],
        "File": ["repeated Record records"],
    }
    return message_classes("proto2", layout)


def _records(name: str, value: np.ndarray | str) -> Iterator[bytes]:
    if isinstance(value, str):
        dims, dtype, data = (0,), "str", np.frombuffer((value or "\0").encode("utf-32-le"), np.uint8)
    else:
        dims, dtype, data = value.shape, dtypes.from_numpy(value.dtype).name, raw(value)
    return sliced_records(name, dims, dtype, data)


def sliced_records(name: str, dims: Sequence[int], dtype: str, data: np.ndarray) -> Iterator[bytes]:
    """Yield the records that hold one value's bytes."""
    if not data.size:
        log.warning("'%s' has no elements, which a .ckpt file cannot express, so it is left out.", name)
    for start in range(0, data.size, SLICE_BYTES):
        message = _messages()["File"]()
        tensor = message.records.add(name=name.encode()).tensor
        tensor.dims.extend(dims)
        tensor.dtype, tensor.data = dtype.encode(), data[start : start + SLICE_BYTES].tobytes()
        yield message.SerializeToString()


def _with_crc(records: Iterable[bytes]) -> Iterator[bytes]:
    crc = 0
    for record in records:
        crc = zlib.crc32(record, crc)
        yield record
    yield _CRC_MARK + crc.to_bytes(_CRC_WIDTH, "big")


def write_records(path: str, records: Iterable[bytes], with_crc: bool, cipher: Cipher | None) -> None:
    """CBC notices no damage by itself, so it always has a CRC, which is encrypted with the records."""
    if with_crc or (cipher is not None and not cipher.authenticates):
        records = _with_crc(records)
    with open(path, "wb") as file:
        file.writelines(records if cipher is None else cipher.encrypted(records))


def write(path: str, values: Mapping[str, Any], with_crc: bool, cipher: Cipher | None = None) -> None:
    """Write strings and arrays, one record at a time."""
    each = (_records(name, value if isinstance(value, str) else np.asarray(value)) for name, value in values.items())
    write_records(path, itertools.chain.from_iterable(each), with_crc, cipher)


def decrypted(file: Any, cipher: Cipher) -> io.BytesIO:
    """Return the plain file. With `crc_check`, MindSpore puts a CRC of nothing after the encrypted blocks."""
    size, empty = file.seek(0, os.SEEK_END), _CRC_MARK + bytes(_CRC_WIDTH)
    start = file.seek(max(size - len(empty), 0))
    return io.BytesIO(cipher.decrypted(file, start if file.read() == empty else size))


def without_crc(content: bytes) -> bytes:
    """Return a file's records, which protobuf can parse."""
    start = len(content) - len(_CRC_MARK) - _CRC_WIDTH
    return content[:start] if start >= 0 and content.startswith(_CRC_MARK, start) else content


def _varint(file: Any) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            raise Damage("it ends in the middle of a record")
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise Damage(f"the number before byte {file.tell()} has no end")


def _field(file: Any, start: int, limit: int) -> tuple[int, Span]:
    """Return the key of the field at `start` and the span of its body, which must end by `limit`."""
    file.seek(start)
    key = _varint(file)
    if key & 7 not in (0, 2):
        raise Damage(f"byte {start} does not begin a field")
    number = _varint(file)
    body = file.tell()
    stop = body + number if key & 7 else body
    if stop > limit:
        raise Damage(f"the field at byte {start} declares {stop - body} bytes, but {max(limit - body, 0)} are left")
    return key, (body, stop)


def _parse_around(file: Any, span: Span, kind: str, skipped: int) -> tuple[Any, Span]:
    """Parse a message without one of its fields, and return it with the span of that field."""
    from google.protobuf.message import DecodeError

    (start, limit), rest, found = span, bytearray(), (0, 0)
    while start < limit:
        key, body = _field(file, start, limit)
        if key == skipped:
            found = body
        elif kind == "Record" and key == _ELEMENTS:
            raise unsupported("MapParameter, which this checkpoint holds")
        elif len(rest) + body[1] - start > _MOST_DESCRIPTION:
            raise Damage(f"the name and shape at byte {start} take more than {_MOST_DESCRIPTION} bytes")
        else:
            file.seek(start)
            rest += file.read(body[1] - start)
        start = body[1]
    try:
        return _messages()[kind].FromString(bytes(rest)), found
    except DecodeError:
        raise Damage(f"the record at byte {span[0]} does not parse") from None


def _record(file: Any, span: Span) -> tuple[str, Entry]:
    record, body = _parse_around(file, span, "Record", _TENSOR)
    tensor, elements = _parse_around(file, body, "Tensor", _ELEMENTS)
    try:
        name = record.name.decode()
    except UnicodeDecodeError:
        raise Damage(f"the name at byte {span[0]} is not text") from None
    if tensor.dtype == b"Int4":
        raise unsupported(f"Int4, the dtype of '{name}' in this checkpoint")
    if tensor.dtype not in DTYPES:
        raise Damage(f"'{name}' has the unknown dtype {tensor.dtype.decode(errors='replace')!r:.40}")
    shape = () if list(tensor.dims) == [0] else tuple(tensor.dims)
    return name, Entry(DTYPES[tensor.dtype], shape, [elements])


def _check_whole(name: str, entry: Entry) -> None:
    held = sum(stop - start for start, stop in entry.spans)
    if entry.dtype == TEXT:
        entry.shape = (held // TEXT.itemsize,)
    if min(entry.shape, default=0) < 0 or len(entry.shape) > 64 or held != entry.nbytes:
        raise Damage(f"'{name}' has shape {entry.shape!r:.80} of {entry.dtype}, but {held} bytes")


def index(file: Any) -> Contents:
    """List the values of a file, and check their sizes and the CRC, without keeping any elements."""
    size, start = file.seek(0, os.SEEK_END), 0
    found: list[tuple[str, Entry]] = []
    has_crc = False
    while start < size:
        file.seek(start)
        if size - start == len(_CRC_MARK) + _CRC_WIDTH and file.read(len(_CRC_MARK)) == _CRC_MARK:
            stored, has_crc = int.from_bytes(file.read(), "big"), True
            check_crc(stored, crc_of(file, [(0, start)]))
            break
        key, span = _field(file, start, size)
        if key != _RECORD:
            raise Damage(f"byte {start} does not begin a record")
        name, entry = _record(file, span)
        if found and (last := found[-1][1]) and found[-1][0] == name:
            if (last.dtype, last.shape) != (entry.dtype, entry.shape):
                raise Damage(f"the slices of '{name}' differ in shape or dtype")
            last.spans += entry.spans
        else:
            found.append((name, entry))
        start = span[1]
    for name, entry in found:
        _check_whole(name, entry)
    return Contents(file, dict(found), has_crc)
