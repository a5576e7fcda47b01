"""Reading MindRecord files, each of which is one shard of a set.

A file opens with a little-endian 8-byte length and a JSON header, padded to `header_size`. Pages of `page_size` follow.
Rows come in groups. A group's blobs fill one BLOB_DATA page, and its scalars are one run in a RAW_DATA page, at an
offset that the header lists. Every record follows its own little-endian 8-byte length; `fields` describes the contents.

MindSpore finds the records through a SQLite file beside each shard. Here a group's lengths are walked when one of its
rows is first read, so that file is not needed.
"""

from __future__ import annotations

import bisect
import contextlib
import itertools
import json
import os
from array import array
from collections.abc import Generator, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.mindrecord.fields import Fields

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

PREFIX = 8
MOST_HEADER, MOST_PAGE = 1 << 27, 1 << 28
SCALARS, BLOBS = "RAW_DATA", "BLOB_DATA"


class Run(NamedTuple):
    """Neighbouring records, by their page and their offsets in it."""

    page: int
    start: int
    stop: int


class Group(NamedTuple):
    rows: int
    scalars: Run
    blobs: Run


def _whole(value: Any, low: int, high: int, what: str) -> int:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"{what} is {value!r:.40}, outside {low} to {high}")
    return value


class Shard:
    """One file. It is open only during a read, so threads and forked processes can share this object."""

    def __init__(self, path: str) -> None:
        self.path, self._bounds = path, dict[Run, Sequence[int]]()
        with self._blamed("the header"), open(path, "rb") as file:
            self._size = os.fstat(file.fileno()).st_size
            length = int.from_bytes(file.read(PREFIX), "little")
            self.header = json.loads(file.read(_whole(length, 2, min(self._size - PREFIX, MOST_HEADER), "its length")))
            self.header_size = _whole(self.header["header_size"], PREFIX + length, MOST_HEADER, "its size")
            self.page_size = _whole(self.header["page_size"], 1, MOST_PAGE, "the page size")
            if self.header["version"] not in ("2.0", "3.0"):
                raise ValueError(f"its version is {self.header['version']!r:.20}, not 2.0 or 3.0")
            (described,) = self.header["schema"]
            self.fields = Fields(described["schema"], described["blob_fields"], self.header["version"] == "3.0")
            self.names = [os.path.basename(name) for name in self.header["shard_addresses"]]
            self.number = _whole(self.header["shard_id"], 0, len(self.names) - 1, "the shard's number")
            self.groups = self._groups(self.header["page"] or [])
        self._starts = list(itertools.accumulate((group.rows for group in self.groups), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    @contextlib.contextmanager
    def _blamed(self, where: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise RuntimeError(
                f"{self.path} is cut short, damaged, encrypted or no MindRecord file. In {where}: "
                f"{error if type(error) is ValueError else repr(error)!s:.200}. Copy or write it again."
            ) from error

    def _place(self, page: int, offset: int) -> int:
        return self.header_size + page * self.page_size + offset

    def _groups(self, pages: list[dict[str, Any]]) -> list[Group]:
        if len({page["page_id"] for page in pages}) < len(pages):  # or a small file could declare any number of rows
            raise ValueError("it lists a page twice")
        runs, blobs = {}, []
        for page in pages:
            number = _whole(page["page_id"], 0, len(pages) - 1, "a page's number")
            size = _whole(page["page_size"], 0, self.page_size, "a page's size")
            if size and self._place(number, size) > self._size:
                raise ValueError(f"a page ends at byte {self._place(number, size)}, but the file has {self._size}")
            if page["page_type"] == SCALARS:
                listed = page["row_group_ids"]
                starts = [_whole(entry["offset"], 0, size, "a group's offset") for entry in listed]
                for entry, start, stop in zip(listed, starts, [*starts[1:], size], strict=False):
                    runs[entry["id"]] = Run(number, start, stop)
            elif page["page_type"] == BLOBS:
                rows = _whole(page["end_row_id"] - page["start_row_id"], 0, size // PREFIX, "a page's count of rows")
                blobs.append((page["page_type_id"], rows, Run(number, 0, size)))
            else:
                raise ValueError(f"a page's type is {page['page_type']!r:.40}")
        return [Group(rows, runs[group], run) for group, rows, run in sorted(blobs) if rows or run.stop]

    def bounds(self, run: Run, rows: int) -> Sequence[int]:
        """Return the offsets in its page at which the records of `run` begin, and at which the last ends."""
        if run not in self._bounds:
            found, base = array("I", [run.start]), self._place(run.page, 0)
            with self._blamed(f"page {run.page}"), open(self.path, "rb") as file:
                for _ in range(rows):
                    file.seek(base + found[-1])
                    length = int.from_bytes(file.read(PREFIX), "little")
                    left = run.stop - found[-1] - PREFIX
                    found.append(found[-1] + PREFIX + _whole(length, 0, left, "a record's length"))
                if found[-1] != run.stop:
                    raise ValueError(f"its records end at byte {found[-1]}, not {run.stop}")
            self._bounds[run] = found
        return self._bounds[run]

    def _locate(self, index: int) -> tuple[Group, int]:
        number = bisect.bisect_right(self._starts, index) - 1
        return self.groups[number], index - self._starts[number]

    def _record(self, file: BinaryIO, run: Run, rows: int, place: int) -> bytes:
        start, stop = self.bounds(run, rows)[place : place + 2]
        file.seek(self._place(run.page, start))
        length, data = int.from_bytes(file.read(PREFIX), "little"), file.read(stop - start - PREFIX)
        if not length == len(data) == stop - start - PREFIX:
            raise ValueError("the file has changed since it was opened")
        return data

    def records(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield the two records of each row, as they are stored."""
        with self._blamed("its rows"), open(self.path, "rb") as file:
            for rows, scalars, blobs in self.groups:
                for place in range(rows):
                    yield self._record(file, scalars, rows, place), self._record(file, blobs, rows, place)

    def scalars(self, wanted: Sequence[str]) -> Generator[dict[str, Any], None, None]:
        """Yield some scalar fields of each row, without reading any blob."""
        with self._blamed("its rows"), open(self.path, "rb") as file:
            for rows, run, _ in self.groups:
                for place in range(rows):
                    yield self.fields.decode_scalars(self._record(file, run, rows, place), wanted)

    def row(self, index: int, wanted: Sequence[str]) -> dict[str, Any]:
        (group, place), fields = self._locate(index), self.fields
        row: dict[str, Any] = {}
        with self._blamed(f"row {index}"), open(self.path, "rb") as file:
            if any(name in wanted for name in fields.scalars):
                row |= fields.decode_scalars(self._record(file, group.scalars, group.rows, place), wanted)
            if len(row) < len(wanted):
                row |= fields.decode_blob(self._record(file, group.blobs, group.rows, place), wanted)
        return row


def _opened(path: Any) -> Shard:
    name = os.fspath(check_type("file name", path, str, os.PathLike))
    if not os.path.isfile(name):
        raise bad_value(f"there is no file {name!r}. The files of a set of shards have a number after that name.")
    return Shard(os.path.abspath(name))


def _whole_set(shard: Shard) -> list[Shard]:
    if len(shard.names) == 1:
        return [shard]
    folder, name = os.path.split(shard.path)
    paths = [os.path.join(folder, other) for other in shard.names]
    absent = [path for path in paths if not os.path.isfile(path)]
    if absent or name != shard.names[shard.number]:
        fault = f"{absent[0]} is missing" if absent else "it has been renamed"
        raise RuntimeError(
            f"{shard.path} was written as {shard.names[shard.number]!r}, one of {len(paths)} shards, but {fault}. "
            "Restore the set, or give a list of the files to read."
        )
    return [shard if path == shard.path else Shard(path) for path in paths]


def open_shards(files: Any) -> list[Shard]:
    """Open exactly the files of a list, or the whole set that one file belongs to."""
    shards = list(map(_opened, files)) if isinstance(files, (list, tuple)) else _whole_set(_opened(files))
    if not shards:
        raise bad_value("the list of files is empty. Give at least one.")
    for shard in shards:
        if shard.fields.schema != shards[0].fields.schema:
            raise RuntimeError(
                f"{shard.path} has the schema {shard.fields.schema}, but {shards[0].path} has "
                f"{shards[0].fields.schema}. Read them separately."
            )
    return shards
