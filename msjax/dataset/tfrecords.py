"""TFRecordDataset: files of `tf.train.Example` messages.

Each record is a little-endian 8-byte length, its checksum, the message and its checksum. A checksum is a CRC-32C,
turned right by 15 bits, plus a constant. A compressed file is one gzip or zlib stream of all that.
"""

from __future__ import annotations

import functools
import gzip
import io
import json
import math
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_value
from msjax.base.protobuf import message_classes
from msjax.dataset.rows import FileRow, PipelineError, Row, column_names
from msjax.dataset.samplers import Shuffle
from msjax.dataset.schema import Schema
from msjax.dataset.text_sources import Files, Piece, StreamedSource

_CHUNK, _MOST_RECORD = 1 << 22, (1 << 31) - 1  # protobuf parses no longer message
_MOST_FILLED = 1 << 26  # bytes to which spaces may fill a feature that is mostly spaces then
_TYPES = {"bytes_list": "uint8", "float_list": "float32", "int64_list": "int64"}


@functools.cache
def _example_class() -> Any:
    layout = {
        "Bytes": ["repeated bytes value"],
        "Floats": ["repeated float value"],
        "Ints": ["repeated int64 value"],
        "Feature": ["Bytes bytes_list", "Floats float_list", "Ints int64_list"],
        "Entry": ["string key", "Feature value"],  # a map is stored as a list of these
        "Features": ["repeated Entry feature"],
        "Example": ["Features features"],
    }
    return message_classes("proto3", layout)["Example"]


def _features(path: str, number: int, data: bytes) -> dict[str, tuple[str | None, Any]]:
    """Return the type and values of each feature. One that holds no list has no type."""
    from google.protobuf.message import DecodeError

    try:
        entries = _example_class().FromString(data).features.feature
    except DecodeError as error:
        raise PipelineError(f"{path}, record {number}: it is not a tf.train.Example.") from error
    lists = {entry.key: entry.value.ListFields() for entry in entries}
    return {key: (_TYPES[held[0][0].name], held[0][1].value) if held else (None, []) for key, held in lists.items()}


class _Inflated(io.RawIOBase):
    """A zlib stream, read as a file."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._stream = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._stream.eof:
            source = self._stream.unconsumed_tail or self._file.read(1 << 16)
            if data := self._stream.decompress(source, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not source:
                raise EOFError("the zlib stream has no end")
        return 0


def _checked(data: bytes, checksum: bytes, what: str) -> bytes:
    import google_crc32c

    crc = google_crc32c.value(data)
    if checksum != (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little"):
        raise ValueError(f"the checksum of its {what} is wrong or missing")
    return data


def _read(path: str, compression: str, skim: bool = False) -> Iterator[tuple[str, int, bytes]]:
    """Yield each record with its file and number. `skim` lets the messages of a plain file be stepped over."""
    number = 0
    try:
        with open(path, "rb") as plain:
            size, file = os.fstat(plain.fileno()).st_size, _decompressed(plain, compression)
            while head := file.read(12):
                length = int.from_bytes(_checked(head[:8], head[8:], "length"), "little")
                if length > _MOST_RECORD or (not compression and length + 4 > size - plain.tell()):
                    raise ValueError(f"it declares {length} bytes, which is past the end of the file or 2 GiB")
                if skim and not compression:
                    plain.seek(length + 4, os.SEEK_CUR)
                    yield path, number, b""
                else:  # in pieces, since nothing bounds what a compressed file declares
                    data = b"".join(file.read(min(_CHUNK, length - done)) for done in range(0, length, _CHUNK))
                    yield path, number, _checked(data, file.read(4), "data")
                number += 1
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PipelineError(
            f"{path}, record {number}: {error}. The file is cut short, damaged or no TFRecord file, "
            f"or compression_type={compression!r} is wrong."
        ) from error


def read_examples(path: str) -> Iterator[dict[str, tuple[str | None, Any]]]:
    """Yield the features of each record in a plain file."""
    return (_features(*record) for record in _read(path, ""))


def _decompressed(file: io.BufferedReader, compression: str) -> io.BufferedIOBase:
    if compression == "GZIP":
        return gzip.GzipFile(fileobj=file)
    return io.BufferedReader(_Inflated(file)) if compression == "ZLIB" else file


def _check_filled(values: Any, width: int) -> None:
    """An array gives all its strings one width, so a small record could ask for any amount of memory."""
    if width * len(values) > _MOST_FILLED and width * len(values) > 16 * (held := sum(map(len, values))):
        raise ValueError(f"its {held} bytes would be filled to {width * len(values)}, in rows of {width}")


class _Column(NamedTuple):
    type: str | None
    shape: list[int]
    declared: bool

    def array(self, stored: str | None, values: Any) -> np.ndarray:
        if self.type is None and stored is not None:  # the first example held no list to tell the type by
            return self._replace(type=stored).array(stored, values)
        if stored is not None and stored != self.type and not self._converts(stored):
            raise ValueError(f"it holds {stored.replace('uint8', 'bytes')}, which cannot be read as {self.type}")
        if self.type == "string":
            _check_filled(values, max(map(len, values), default=0))
            array = np.array([value.decode() for value in values], str)
        elif stored == "uint8":
            array = np.frombuffer(self._joined(values), self.type).copy()
        else:
            exact = np.array(values, stored or "int64")
            array = exact.astype(self.type or "int64", copy=False)
            if array is not exact and array.dtype.kind != "f" and (array != exact).any():
                raise ValueError(f"it holds values that {self.type} cannot")
        return array.reshape(self.shape)

    def _converts(self, stored: str) -> bool:
        if stored == "uint8":
            return self.type in ("int8", "string")
        return self.declared and self.type not in ("string", "bytes")

    def _joined(self, values: Any) -> bytes:
        """Join byte strings. As in MindSpore, spaces fill each to the longest, or to one row of a shape [-1, ...]."""
        width = longest = max(map(len, values), default=0)
        if self.declared:
            width = math.prod(self.shape[1:]) if len(self.shape) > 1 and self.shape[0] == -1 else 0
        if len(values) > 1 and 0 < width < longest:
            raise ValueError(f"a string of {longest} bytes does not fit a row of the shape {self.shape}")
        _check_filled(values, width)
        return b"".join(value.ljust(width) for value in values)


def _declared(schema: Any) -> tuple[dict[str, _Column], int]:
    """Return the columns and the count of rows in a schema, or in its file."""
    parsed = schema if isinstance(check_type("schema", schema, Schema, str, os.PathLike), Schema) else Schema(schema)
    columns = {entry["name"]: _Column(entry["type"], entry.get("shape", [-1]), True) for entry in parsed.columns}
    if parsed is not schema and isinstance(json.loads(Path(schema).read_bytes())["columns"], dict):
        columns = dict(sorted(columns.items()))  # the order in which MindSpore reads a JSON object
    return columns, Schema.get_num_rows(parsed)


class TFRecordDataset(StreamedSource):
    """The examples of TFRecord files. Without a `schema`, the first one gives the columns, each a vector.

    Shards are dealt whole files, anew after each shuffle, unless `shard_equal_rows` gives each an equal run of rows.
    """

    _window = 10_000

    def __init__(
        self,
        dataset_files: Files,
        schema: Schema | str | os.PathLike[str] | None = None,
        columns_list: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: Any = None,
        compression_type: str | None = None,
    ) -> None:
        super().__init__(dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)
        self.compression_type = check_choice("compression_type", compression_type or "", ("", "GZIP", "ZLIB"))
        self.schema, self.columns_list = schema, columns_list
        columns, declared_rows = (self._inferred(), 0) if schema is None else _declared(schema)
        self.num_samples = self.num_samples or max(declared_rows, 0)
        self.column_names = column_names("columns_list", columns_list or list(columns))
        if absent := [name for name in self.column_names if name not in columns]:
            raise RuntimeError(f"There is no column {absent[0]!r}. The features are {list(columns)}.")
        self._wanted = {name: columns[name] for name in self.column_names}
        self.shard_equal_rows = check_bool("shard_equal_rows", shard_equal_rows)
        if not shard_equal_rows and len(self.dataset_files) < self.num_shards:
            raise RuntimeError(
                f"{len(self.dataset_files)} files are too few for {num_shards} shards. Set shard_equal_rows=True."
            )

    def _inferred(self) -> dict[str, _Column]:
        for path in self.dataset_files:
            for record in self._records(path):
                if not (features := _features(*record)) or "" in features:
                    raise PipelineError(f"{path}, record 0: it has no features, or one without a name. Give a schema.")
                return {name: _Column(kind, [-1], False) for name, (kind, _) in sorted(features.items())}
        raise bad_value(f"the files hold no record: {self.dataset_files!r:.200}.")

    def _shard(self, files: list[Piece]) -> list[Piece]:
        return super()._shard(files) if self.shard_equal_rows else files[self.shard_id :: self.num_shards]

    def _count(self, path: str) -> int:
        return sum(1 for _ in _read(path, self.compression_type, skim=True))

    def _records(self, path: str) -> Iterator[tuple[str, int, bytes]]:
        return _read(path, self.compression_type)

    def _parsed(self, record: tuple[str, int, bytes]) -> Row:
        features, row = _features(*record), FileRow()
        row.path = record[0]
        for name, column in self._wanted.items():
            try:
                if name not in features:
                    raise ValueError("it is missing")
                row.append(column.array(*features[name]))
            except ValueError as error:
                schema = f"the schema {self.schema}" if isinstance(self.schema, (str, os.PathLike)) else "the schema"
                raise PipelineError(
                    f"{row.path}, record {record[1]}, feature {name!r}: {error}. Check {schema} and columns_list."
                ) from error
        return row
