"""Sources that read text files from start to end: lines, and CSV records."""

from __future__ import annotations

import csv
import glob
import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset import rows
from msjax.dataset.ordering import shuffled
from msjax.dataset.rows import PipelineError, Row
from msjax.dataset.samplers import Shuffle, check_shards, shared_order, shuffle_mode
from msjax.dataset.sources import SourceDataset
from msjax.dataset.streams import Pass, Step, Stream

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_DELIMITERS = ",;\t|"


def _find_files(patterns: Any) -> list[str]:
    paths = []
    for pattern in patterns if isinstance(patterns, (list, tuple)) else [patterns]:
        name = os.fspath(check_type("dataset_files", pattern, str, os.PathLike))
        found = [name] if os.path.isfile(name) else list(filter(os.path.isfile, glob.glob(name, recursive=True)))
        if not found:
            raise bad_value(f"'dataset_files' has {name!r}, which is no file and matches none.")
        paths += found
    if not paths:
        raise bad_value("'dataset_files' is empty. Give at least one file.")
    return sorted(paths)


def _lines(path: str, newline: str) -> Iterator[str]:
    try:
        with open(path, encoding="utf-8-sig", newline=newline) as file:
            yield from file
    except UnicodeDecodeError as error:
        raise PipelineError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from error


def text_lines(path: str) -> Iterator[str]:
    """Yield a file's lines without their ends. A lone carriage return ends one only if the file has no line feed."""
    for number, line in enumerate(_lines(path, "\n")):
        if number or line.endswith("\n"):
            yield line.rstrip("\r\n")
        else:
            yield from line.removesuffix("\r").split("\r")


def _in_turn(lanes: Iterable[Iterator[Any]]) -> Iterator[Any]:
    """Take one record from each lane in turn, until all have ended."""
    waiting = deque(lanes)
    while len(waiting) > 1:
        lane = waiting.popleft()
        for record in lane:
            yield record
            waiting.append(lane)
            break
    yield from itertools.chain.from_iterable(waiting)


class Piece(NamedTuple):
    """Neighbouring records of one file."""

    path: str
    start: int = 0
    stop: int | None = None


def _whole(field: str) -> int:
    """Read an int, also one that a spreadsheet wrote as 3.0."""
    number = float(field)
    if not number.is_integer():
        raise ValueError(field)
    return int(number)


class StreamedSource(SourceDataset):
    """Records of files, which are taken in the order of their names. A shard is a run of neighbouring records.

    As in MindSpore, the files are dealt out to `num_parallel_workers` readers, which give one record each in turn.
    """

    _window = 100_000  # the fewest records that a shuffle holds at once

    def __init__(
        self,
        dataset_files: Files,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(None, num_parallel_workers, cache)
        check_shards(num_shards, shard_id)
        self.dataset_files, self.shuffle_mode = _find_files(dataset_files), shuffle_mode(shuffle)
        self.num_samples = None if num_samples is None else check_int("num_samples", num_samples, 0)
        self.num_shards, self.shard_id = num_shards or 1, shard_id or 0
        self._counts: dict[str, int] = {}

    def _records(self, path: str) -> Iterator[Any]:
        raise NotImplementedError

    def _parsed(self, record: Any) -> Row:
        raise NotImplementedError

    def _count(self, path: str) -> int:
        return sum(1 for _ in self._records(path))

    def is_shuffled(self) -> bool:
        return self.shuffle_mode is not Shuffle.FALSE

    def is_sharded(self) -> bool:
        return self.num_shards > 1

    def _length(self, piece: Piece) -> int:
        if piece.path not in self._counts:
            self._counts[piece.path] = self._count(piece.path)
        return (self._counts[piece.path] if piece.stop is None else piece.stop) - piece.start

    def _shard(self, files: list[Piece]) -> list[Piece]:
        """Return this shard's records, with the files in the order given. A short shard wraps round to the start."""
        left = -(-sum(map(self._length, files)) // self.num_shards)
        start, pieces, round_and_round = self.shard_id * left, [], itertools.cycle(files)
        while left:
            file = next(round_and_round)
            if (taken := min(self._length(file) - start, left)) > 0:
                pieces.append(Piece(file.path, start, start + taken))
                left -= taken
            start = max(start - self._length(file), 0)
        return pieces

    def _pieces(self, paths: list[str]) -> list[Piece]:
        files = [Piece(path) for path in paths]
        return self._shard(files) if self.is_sharded() else files

    def _size(self) -> int:
        size = sum(map(self._length, self._pieces(self.dataset_files)))
        return min(size, self.num_samples or size)

    def _stream(self, at: Pass) -> Stream:
        paths, mode, order = list(self.dataset_files), self.shuffle_mode, shared_order(at) if self.is_sharded() else at
        if mode not in (Shuffle.FALSE, Shuffle.INFILE):
            order.order(0, 0).shuffle(paths)
        pieces, readers = self._pieces(paths), self._workers()

        def read(place: int) -> Iterator[Any]:
            path, start, stop = pieces[place]
            records = itertools.islice(self._records(path), start, stop)
            if mode is Shuffle.INFILE:
                return shuffled(records, max(self._length(pieces[place]), 1), order.order(0, 1, place))
            return records

        lanes = (range(first, len(pieces), readers) for first in range(min(readers, len(pieces))))
        records = _in_turn(itertools.chain.from_iterable(map(read, lane)) for lane in lanes)
        if mode not in (Shuffle.FALSE, Shuffle.FILES, Shuffle.INFILE):
            # Four files' worth, as in MindSpore, so that files that are each sorted or of one class are mixed.
            records = shuffled(records, max(self._window, 4 * self.get_dataset_size() // len(paths)), at.order(0, 2))
        step = Step(type(self).__name__, self._parsed, self._depth)
        return self._cached(Stream(enumerate(itertools.islice(records, self.num_samples or None)), (step,)))


class TextFileDataset(StreamedSource):
    """The lines of UTF-8 files, without their ends, in the column `text`. Empty lines are left out."""

    column_names = ["text"]  # noqa: RUF012

    def _records(self, path: str) -> Iterator[str]:
        return filter(None, text_lines(path))

    def _parsed(self, record: str) -> Row:
        return [np.array(record)]


class CSVDataset(StreamedSource):
    """The records of UTF-8 CSV files. Without `column_names`, the first record of each file names the columns.

    Each of `column_defaults` makes its column int32, float32 or strings, and stands in for an empty number.
    Columns past those are strings.
    """

    def __init__(
        self,
        dataset_files: Files,
        field_delim: str = ",",
        column_defaults: list[int | float | str] | None = None,
        column_names: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)
        self.field_delim = "," if field_delim is None else check_type("field_delim", field_delim, str)
        if len(self.field_delim) != 1 or self.field_delim in '"\r\n':
            raise bad_value(f"'field_delim' must be one character, not a quote or line end, but got {field_delim!r}.")
        self._has_header = not column_names
        self.column_names = rows.column_names("column_names", column_names) if column_names else self._header()
        defaults = check_type("column_defaults", column_defaults or [], list, tuple)
        self.column_defaults = [check_type("column_defaults", value, int, float, str) for value in defaults]
        if len(defaults) > len(self.column_names):
            raise bad_value(
                f"'column_defaults' has {len(defaults)} values, but the columns of "
                f"{self.dataset_files[0]} are {self.column_names}. Check the header."
            )
        self.column_defaults += [""] * (len(self.column_names) - len(defaults))

    def _fields(self, path: str, keep_blanks: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Yield each record with its line number. A blank one needs `keep_blanks`, and data somewhere after it."""
        blanks: list[tuple[int, list[str]]] = []
        started = not self._has_header
        csv.field_size_limit(2**31 - 1)  # Python's own limit is shorter than many documents
        reader = csv.reader(_lines(path, ""), delimiter=self.field_delim, strict=True)
        try:
            for fields in reader:
                if any(map(str.strip, fields)):
                    yield from blanks
                    yield reader.line_num, fields
                    blanks, started = [], True
                elif keep_blanks and started and len(fields) == len(self.column_names):
                    blanks.append((reader.line_num, fields))
        except csv.Error as error:
            raise PipelineError(
                f"{path}, line {reader.line_num}: {error}. Check its quotes, and field_delim={self.field_delim!r}."
            ) from error

    def _header(self) -> list[str]:
        path = self.dataset_files[0]
        line, fields = next(self._fields(path), (1, []))
        names = [field.strip() for field in fields]
        if not names or len(set(names)) < len(names):
            raise PipelineError(
                f"{path}, line {line}: a header needs distinct names, but has {names}. "
                "Remove anything above it, or give column_names if the file has none."
            )
        other = next((mark for mark in _DELIMITERS if mark in names[0] and mark != self.field_delim), None)
        if len(names) == 1 and other:
            raise PipelineError(
                f"{path}, line {line}: the header {names[0]!r} is one column. Set field_delim={other!r}."
            )
        return names

    def _records(self, path: str) -> Iterator[tuple[str, int, list[str]]]:
        all_text = all(isinstance(default, str) for default in self.column_defaults)  # else MindSpore refuses blanks
        records, names = self._fields(path, keep_blanks=all_text), self.column_names
        for line, fields in itertools.islice(records, 1 if self._has_header else 0):
            if [field.strip() for field in fields] != names:
                raise PipelineError(f"{path}, line {line}: the header is {fields}, but the first file's is {names}.")
        for line, fields in records:
            if len(fields) != len(names):
                raise PipelineError(
                    f"{path}, line {line}: {len(fields)} fields, {fields!r:.80}, but the columns are {names!r:.200}. "
                    f"Check field_delim={self.field_delim!r}, the quotes, and that nothing stands above the header."
                )
            yield path, line, fields

    def _parsed(self, record: tuple[str, int, list[str]]) -> Row:
        path, line, fields = record
        row = []
        for name, field, default in zip(self.column_names, fields, self.column_defaults, strict=True):
            if isinstance(default, str):
                row.append(np.array(field))
                continue
            parse, dtype = (_whole, np.int32) if isinstance(default, int) else (float, np.float32)
            try:
                row.append(np.array(parse(field) if field.strip() else default, dtype))
            except (ValueError, OverflowError):
                raise PipelineError(
                    f"{path}, line {line}: {field!r:.80} in column {name!r} is not a plain {np.dtype(dtype)}. "
                    "Correct it, or make the column's default a string."
                ) from None
        return row
