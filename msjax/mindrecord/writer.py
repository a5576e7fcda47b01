"""FileWriter: rows in, MindRecord files out."""

from __future__ import annotations

import contextlib
import itertools
import os
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

from msjax.base.checks import check_bool, check_type
from msjax.mindrecord import errors
from msjax.mindrecord.drafts import Draft
from msjax.mindrecord.fields import Fields
from msjax.mindrecord.shards import MOST_HEADER, MOST_PAGE, PREFIX, Shard, open_shards

_MOST_SHARDS, _MOST_FIELDS, _BLOCK = 1000, 100, 4096


def _checked_size(name: str, size: Any, low: int, high: int, kind: type[Exception]) -> int:
    if not low <= check_type(name, size, int) <= high or size % _BLOCK:
        raise kind(f"'{name}' must be a multiple of {_BLOCK} from {low} to {high}, but got {size}.")
    return size


def _indexable(names: Sequence[str]) -> list[str]:
    """Return the names that MindSpore can use as SQL columns, which ignore letter case and which it does not quote."""
    return list({name.lower(): name for name in names if not name[0].isdigit() and name.lower() != "inc"}.values())


class FileWriter:
    """Writes `file_name`, or `shard_num` files with a number after that name. Nothing shows until `commit`.

    Call `add_schema` once, `write_raw_data` with lists of rows, and then `commit`. `MindDataset` reads the result.

    Args:
        file_name: The path of the file. Its index goes beside it, with `.db` added.
        shard_num: The number of files, from 1 to 1,000.
        overwrite: Whether files of those names may be replaced.

    >>> import glob
    >>> writer = ms.mindrecord.FileWriter("rows", shard_num=2)
    >>> writer.add_schema({"label": {"type": "int32"}, "ids": {"type": "int64", "shape": [-1]}})
    >>> writer.write_raw_data([{"label": size, "ids": np.arange(size)} for size in (2, 3)])
    >>> writer.commit()
    >>> sorted(glob.glob("rows*"))
    ['rows0', 'rows0.db', 'rows1', 'rows1.db']
    """

    def __init__(self, file_name: str | os.PathLike[str], shard_num: int = 1, overwrite: bool = False) -> None:
        if not isinstance(file_name, (str, os.PathLike)) or not os.path.basename(file_name):
            raise errors.ParamValueError(f"'file_name' must be the path of a file, but got {file_name!r:.80}.")
        if type(shard_num) is not int or not 1 <= shard_num <= _MOST_SHARDS:
            raise errors.ParamValueError(f"'shard_num' must be an int from 1 to {_MOST_SHARDS}, but got {shard_num!r}.")
        if not isinstance(overwrite, bool):
            raise errors.ParamValueError(f"'overwrite' must be a bool, but got {overwrite!r:.80}.")
        path, digits = os.path.abspath(file_name), len(str(shard_num - 1))
        self._paths = [f"{path}{number:0{digits}}" for number in range(shard_num)] if shard_num > 1 else [path]
        self._overwrite, self._header_size, self._page_size = overwrite, 1 << 24, 1 << 25
        self._fields: Fields | None = None
        self._indexed: list[str] = []
        self._drafts: list[Draft] = []
        self._parallel: bool | None = None
        self._description, self._turn, self._saved = "", 0, 0
        self._appending = self._committed = self._failed = False

    @classmethod
    def open_for_append(cls, file_name: str | os.PathLike[str]) -> FileWriter:
        """Return a writer that adds rows to the set of `file_name`. It works on a copy, until `commit`."""
        shards = open_shards(check_type("file_name", file_name, str, os.PathLike))
        writer, first = cls(file_name, overwrite=True), shards[0]
        writer._paths, writer._fields = [shard.path for shard in shards], first.fields
        writer._header_size, writer._page_size = first.header_size, first.page_size
        writer._description = first.header["schema"][0].get("desc", "")
        writer._saved, writer._appending = first.header.get("compression_size", 0), True
        if indexed := [entry["index_field"] for entry in first.header.get("index_fields") or ()]:
            writer.add_index(indexed)
        return writer

    def _schema(self) -> Fields:
        if self._fields is None:
            raise RuntimeError("The writer has no schema. Call add_schema first.")
        return self._fields

    def add_schema(self, content: dict[str, Any], desc: str | None = None) -> None:
        """Describe the rows, as in `{"label": {"type": "int32"}, "ids": {"type": "int64", "shape": [-1]}}`."""
        fields = Fields(content)
        if self._fields is not None:
            raise RuntimeError("The writer already has a schema, and a file holds only one.")
        if len(content) > _MOST_FIELDS:
            raise errors.MRMInvalidSchemaError(f"A schema has at most {_MOST_FIELDS} fields, but got {len(content)}.")
        self._description, self._fields = check_type("desc", desc or "", str), fields

    def add_index(self, index_fields: list[str]) -> None:
        """Choose the scalar fields that MindSpore can search by. By default they are the ints and strings."""
        if not index_fields or not isinstance(index_fields, list):
            raise errors.ParamTypeError(f"'index_fields' must be a list of names, but got {index_fields!r:.80}.")
        scalars, names = self._schema().scalars, self._indexed + index_fields
        for name in index_fields:
            if name not in scalars:
                raise errors.MRMDefineIndexError(f"Cannot index {name!r:.80}. Choose among the scalars, {scalars}.")
        if _indexable(names) != names:
            raise errors.MRMDefineIndexError(
                f"Cannot index {names}. The names must differ by more than letter case, and none may be 'inc' or "
                "begin with a digit."
            )
        self._indexed = names

    def _check_unstarted(self, name: str) -> None:
        if self._drafts or self._appending:
            raise RuntimeError(f"Call {name} before the first rows of a new file are written.")

    def set_header_size(self, header_size: int) -> None:
        """Set the bytes kept for the header, 16 MiB by default. Each page takes about 200 of them."""
        self._check_unstarted("set_header_size")
        kind = errors.MRMInvalidHeaderSizeError
        self._header_size = _checked_size("header_size", header_size, 1 << 14, MOST_HEADER, kind)

    def set_page_size(self, page_size: int) -> None:
        """Set the bytes in a page, 32 MiB by default. A row must fit in one."""
        self._check_unstarted("set_page_size")
        self._page_size = _checked_size("page_size", page_size, 1 << 15, MOST_PAGE, errors.MRMInvalidPageSizeError)

    def _check_names(self) -> None:
        for path in (path + suffix for path in self._paths for suffix in ("", ".db")):
            if os.path.isdir(path):
                raise RuntimeError(f"{path} is a folder. Choose another name.")
            if not self._overwrite and os.path.lexists(path):
                raise RuntimeError(f"{path} already exists. Choose another name, or give overwrite=True.")

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Have the drafts ready, and give them all up if a write stops part way."""
        if self._failed:
            raise RuntimeError(f"An earlier write to {self._paths[0]} failed. Start again with a new FileWriter.")
        if not self._drafts:
            self._check_names()
        try:
            if not self._drafts:
                for number, path in enumerate(self._paths):
                    self._drafts.append(
                        Draft(path, 0 if self._parallel else number, self._header_size, self._page_size)
                    )
                    if self._appending:
                        self._drafts[-1].add(Shard(path).records())
            yield
        except BaseException as error:
            self._failed = True
            for draft in self._drafts:
                draft.discard()
            if isinstance(error, (OSError, sqlite3.Error)):
                raise RuntimeError(f"Cannot write {self._paths[0]}: {error}") from error
            raise

    def _encoded(self, raw_data: Any) -> tuple[list[tuple[bytes, bytes]], int]:
        if not isinstance(raw_data, list) or not all(isinstance(row, dict) for row in raw_data):
            raise errors.ParamTypeError(f"'raw_data' must be a list of dicts, but got {raw_data!r:.80}.")
        fields, records, total = self._schema(), [], 0
        for place, row in enumerate(raw_data):
            try:
                scalars, blob, saved = fields.encode(row)
            except ValueError as error:
                raise errors.MRMValidateDataError(
                    f"Row {place} does not fit the schema: {error}. No row of this call was written."
                ) from error
            if (size := PREFIX + max(len(scalars), len(blob))) > self._page_size:
                raise errors.MRMInvalidPageSizeError(
                    f"Row {place} takes {size} bytes, but a page has {self._page_size}. Call set_page_size first."
                )
            records.append((scalars, blob))
            total += saved
        return records, total

    def write_raw_data(self, raw_data: list[dict[str, Any]], parallel_writer: bool = False) -> None:
        """Add rows, split evenly among the shards.

        With `parallel_writer`, each call's rows go to the next shard, and each file is a set of its own.
        """
        if self._committed and not self._appending:
            raise RuntimeError("These files are committed. Use FileWriter.open_for_append to add rows.")
        parallel = check_bool("parallel_writer", parallel_writer) and not self._appending
        if self._parallel not in (None, parallel):
            raise RuntimeError(f"'parallel_writer' was {self._parallel} before, and must stay so.")
        records, saved = self._encoded(raw_data)
        self._parallel, self._committed = parallel, False
        with self._writing():
            rest = iter(records)
            for draft, count in zip(self._drafts, self._shares(len(records)), strict=True):
                if count:
                    draft.add(itertools.islice(rest, count))
        self._saved += saved

    def _shares(self, rows: int) -> list[int]:
        """Return how many rows each shard gets. The shards take turns at what does not divide evenly."""
        shards, first = len(self._paths), self._turn
        if self._parallel:
            self._turn = (first + 1) % shards
            return [rows * (number == first) for number in range(shards)]
        self._turn = (first + rows) % shards
        return [rows // shards + ((number - first) % shards < rows % shards) for number in range(shards)]

    def commit(self) -> None:
        """Finish every file and its index, and only then put them in the place of any earlier ones."""
        if self._committed:
            return
        fields, names = self._schema(), list(map(os.path.basename, self._paths))
        # MindSpore reads an indexed float back from SQLite's text, which drops digits and has no NaN.
        exact = [name for name in fields.scalars if not fields.schema[name]["type"].startswith("float")]
        indexed = [{"index_field": name, "schema_id": 0} for name in self._indexed or _indexable(exact)]
        described = {
            "compression_size": self._saved,
            "index_fields": indexed or None,
            "schema": [{"blob_fields": fields.blobs, "desc": self._description, "schema": fields.schema}],
            "version": "3.0" if fields.packed else "2.0",
        }
        self._check_names()
        with self._writing():
            for draft, name in zip(self._drafts, names, strict=True):
                draft.finish({**described, "shard_addresses": [name] if self._parallel else names})
            for draft in self._drafts:
                draft.publish()
        self._drafts, self._committed = [], True
