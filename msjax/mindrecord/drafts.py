"""Writing one shard and its SQLite index, under hidden names until both are whole. `shards` describes the layout."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import sqlite3
import stat
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from msjax.mindrecord.errors import MRMInvalidHeaderSizeError
from msjax.mindrecord.shards import BLOBS, PREFIX, SCALARS, Shard

_PLACES = (
    *("ROW_ID", "PAGE_ID_RAW", "PAGE_OFFSET_RAW", "PAGE_OFFSET_RAW_END"),
    *("ROW_GROUP_ID", "PAGE_ID_BLOB", "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END"),
)
_SQL_TYPES = {"string": "TEXT", "int32": "INTEGER", "int64": "INTEGER", "float32": "NUMERIC", "float64": "NUMERIC"}


def _framed(record: bytes) -> bytes:
    return len(record).to_bytes(PREFIX, "little") + record


def _remove(owner: int, *paths: str) -> None:
    if os.getpid() == owner:  # a forked child must not remove its parent's work when it exits
        for path in paths:
            with contextlib.suppress(OSError):
                os.remove(path)


def _index_rows(shard: Shard, indexed: Sequence[str], values: Iterator[dict[str, Any]]) -> Iterator[tuple[Any, ...]]:
    numbers = itertools.count()
    for group, (rows, scalars, blobs) in enumerate(shard.groups):
        spans = (itertools.pairwise(shard.bounds(run, rows)) for run in (scalars, blobs))
        for scalar_span, blob_span, row in zip(*spans, itertools.islice(values, rows), strict=True):
            keys = (item for name in indexed for item in (0, row[name]))
            yield next(numbers), scalars.page, *scalar_span, group, blobs.page, *blob_span, *keys


def _write_index(path: str, shard: Shard) -> None:
    indexed = [entry["index_field"] for entry in shard.header["index_fields"] or ()]
    columns = [f"{name} INT NOT NULL" for name in _PLACES]
    for place, name in enumerate(indexed):  # Fields lets only letters, digits and underscores into a name
        columns += [f"INC_{place} INT", f'"{name}_0" {_SQL_TYPES[shard.fields.schema[name]["type"]]}']
    key = ", ".join(["ROW_ID", *(f"INC_{place}" for place in range(len(indexed)))])
    # Both files are closed on leaving, since Windows can neither rename nor remove an open one.
    with (
        contextlib.closing(sqlite3.connect(path)) as database,
        database,
        contextlib.closing(shard.scalars(indexed)) as values,
    ):
        database.execute("PRAGMA journal_mode = OFF")
        database.execute(f"CREATE TABLE INDEXES({', '.join(columns)}, PRIMARY KEY({key}))")
        database.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        database.execute("INSERT INTO SHARD_NAME VALUES (?)", [shard.names[shard.number]])
        database.executemany(
            f"INSERT INTO INDEXES VALUES ({','.join('?' * len(columns))})", _index_rows(shard, indexed, values)
        )


class Draft:
    """A shard being written. Blobs go straight to the disk, and a group's scalars follow when it is full."""

    def __init__(self, path: str, number: int, header_size: int, page_size: int) -> None:
        self.path, self._number, self._header_size, self._page_size = path, number, header_size, page_size
        self._hidden = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.tmp")
        self._pages: dict[str, list[dict[str, Any]]] = {BLOBS: [], SCALARS: []}
        self._scalars, self._rows = bytearray(), 0
        self.discard = weakref.finalize(self, _remove, os.getpid(), self._hidden, self._hidden + ".db")
        for suffix in ("", ".db"):  # as private as MindSpore's, from the first byte. SQLite fills an empty file.
            os.close(os.open(self._hidden + suffix, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))

    def _new_page(self, kind: str) -> None:
        blobs = kind == BLOBS
        self._pages[kind].append(
            {
                "end_row_id": self._rows if blobs else 0,
                "page_id": sum(map(len, self._pages.values())),
                "page_size": 0,
                "page_type": kind,
                "page_type_id": len(self._pages[kind]),
                "row_group_ids": [{"id": 0, "offset": 0}] if blobs else [],
                "shard_id": self._number,
                "start_row_id": self._rows if blobs else 0,
            }
        )

    def _has_room(self, kind: str, size: int) -> bool:
        return bool(self._pages[kind]) and self._pages[kind][-1]["page_size"] + size <= self._page_size

    def _extend(self, file: BinaryIO, kind: str, data: bytes | bytearray) -> None:
        page = self._pages[kind][-1]
        place = self._header_size + page["page_id"] * self._page_size + page["page_size"]
        if file.tell() != place:
            file.seek(place)
        file.write(data)
        page["page_size"] += len(data)

    def _end_group(self, file: BinaryIO) -> None:
        if self._scalars:
            if not self._has_room(SCALARS, len(self._scalars)):
                self._new_page(SCALARS)
            page = self._pages[SCALARS][-1]
            page["row_group_ids"].append({"id": len(self._pages[BLOBS]) - 1, "offset": page["page_size"]})
            self._extend(file, SCALARS, self._scalars)
            self._scalars = bytearray()

    def add(self, records: Iterable[tuple[bytes, bytes]]) -> None:
        """Add rows, each as its scalars and its blob."""
        with open(self._hidden, "r+b") as file:
            for pair in records:
                scalars, blob = map(_framed, pair)
                if not self._has_room(BLOBS, len(blob)) or len(self._scalars) + len(scalars) > self._page_size:
                    self._end_group(file)
                    self._new_page(BLOBS)
                self._extend(file, BLOBS, blob)
                self._scalars += scalars
                self._rows = self._pages[BLOBS][-1]["end_row_id"] = self._rows + 1

    def finish(self, described: dict[str, Any]) -> None:
        """Write the header, which holds `described` too, and the index."""
        with open(self._hidden, "r+b") as file:
            self._end_group(file)
            pages = sorted(self._pages[BLOBS] + self._pages[SCALARS], key=lambda page: page["page_id"])
            sizes = {"header_size": self._header_size, "page_size": self._page_size}
            header = {**described, **sizes, "page": pages or None, "shard_id": self._number, "statistics": None}
            text = _framed(json.dumps(header, separators=(",", ":")).encode())
            if len(text) > self._header_size:
                raise MRMInvalidHeaderSizeError(
                    f"The header of {self.path} needs {len(text)} bytes, but has {self._header_size}. "
                    "Write it again with a larger header size or page size."
                )
            file.truncate(max(file.seek(0, os.SEEK_END), self._header_size))
            file.seek(0)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        _write_index(self._hidden + ".db", Shard(self._hidden))

    def publish(self) -> None:
        """Give the finished files their names."""
        for suffix in ("", ".db"):  # the file that readers hold open goes first, so a refusal leaves a matching pair
            if os.path.isfile(target := self.path + suffix) and not os.stat(target).st_mode & stat.S_IWUSR:
                with contextlib.suppress(OSError):  # Windows does not replace a read-only file
                    os.chmod(target, 0o600)
            os.replace(self._hidden + suffix, target)
