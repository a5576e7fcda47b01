"""MindDataset: the rows of MindRecord files."""

from __future__ import annotations

import bisect
import itertools
from typing import Any

import numpy as np

from msjax.base import versions
from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset.rows import FileRow, Row, column_names
from msjax.dataset.samplers import BuiltinSampler, DistributedSampler, Labels, SequentialSampler, Shuffle
from msjax.dataset.sources import MappableDataset
from msjax.dataset.streams import Pass
from msjax.mindrecord.shards import Files, open_shards


class _FileSampler(BuiltinSampler):
    """Shuffles whole files, or the rows within each. `starts` holds where each file begins."""

    def __init__(self, mode: Shuffle, starts: list[int]) -> None:
        super().__init__()
        self._mode, self._starts = mode, starts

    def get_shuffle_mode(self) -> Shuffle:
        return self._mode

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        rng, parts = self._rng(at), np.split(np.arange(size), self._starts[1:])
        if self._mode is Shuffle.FILES:
            return np.concatenate([parts[place] for place in rng.permutation(len(parts))])
        return np.concatenate([rng.permutation(part) for part in parts])


class MindDataset(MappableDataset):
    """The rows of a list of MindRecord files, or of the whole set that one file belongs to.

    `num_padded` copies of `padded_sample` follow them, so that shards come out even with no row read twice.

    `num_samples`, `num_parallel_workers`, `sampler` and the shards are as in `GeneratorDataset`.

    Args:
        dataset_files: One path, or a list of them.
        columns_list: The names of the fields to read, or None for all. Each has its schema's dtype and shape.
        shuffle: A bool, or `Shuffle.GLOBAL`, `Shuffle.FILES` or `Shuffle.INFILE`. By default all rows are shuffled.
        padded_sample: A dict with a value for each column.
        num_padded: How many of it to add. With the rows, they must divide evenly into `num_shards`.
        cache: A `DatasetCache`, which keeps the rows for later epochs.

    >>> writer = ms.mindrecord.FileWriter("rows.mindrecord")
    >>> writer.add_schema({"label": {"type": "int32"}})
    >>> writer.write_raw_data([{"label": 7}, {"label": 8}])
    >>> writer.commit()
    >>> [int(label) for (label,) in ms.dataset.MindDataset("rows.mindrecord", shuffle=False)]
    [7, 8]
    """

    def __init__(
        self,
        dataset_files: Files,
        columns_list: list[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: Any = None,
        padded_sample: dict[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.dataset_files, self.columns_list, self._shards = dataset_files, columns_list, open_shards(dataset_files)
        self._fields, self._starts = self._shards[0].fields, [0, *itertools.accumulate(map(len, self._shards))]
        self.column_names = self._fields.select(column_names("columns_list", columns_list) if columns_list else None)
        self.sampler = self._by_file(self.sampler)
        if (padded_sample is None) != (num_padded is None):
            raise RuntimeError("'padded_sample' and 'num_padded' go together. Give both, or neither.")
        self.padded_sample, self.num_padded = padded_sample, check_int("num_padded", num_padded or 0, 0)
        self._padding = {} if padded_sample is None else self._checked_padding(padded_sample)
        if self.num_padded and self._length() % (num_shards or 1):
            raise RuntimeError(
                f"{self._starts[-1]} rows and num_padded={num_padded} do not divide into {num_shards} shards. "
                f"Set num_padded to {-self._starts[-1] % (num_shards or 1)}."
            )

    def _by_file(self, sampler: BuiltinSampler) -> BuiltinSampler:
        """Return a sampler that knows where the files begin, in place of one that shuffles by file."""
        mode = sampler.get_shuffle_mode()
        if mode not in (Shuffle.FILES, Shuffle.INFILE):
            return sampler
        if sampler.get_child() is not None or getattr(sampler, "replacement", False):
            raise bad_value(f"a sampler with {mode} can have no child and no replacement. Use Shuffle.GLOBAL.")
        ordered: BuiltinSampler = SequentialSampler(0, sampler.num_samples)
        if isinstance(sampler, DistributedSampler):
            ordered = DistributedSampler(
                sampler.num_shards, sampler.shard_id, False, sampler.num_samples, sampler.offset
            )
        ordered.add_child(_FileSampler(mode, self._starts))
        return ordered

    def use_sampler(self, new_sampler: BuiltinSampler) -> None:
        super().use_sampler(self._by_file(check_type("new_sampler", new_sampler, BuiltinSampler)))

    def _checked_padding(self, sample: dict[str, Any]) -> dict[str, Any]:
        if absent := [name for name in self.column_names if name not in check_type("padded_sample", sample, dict)]:
            raise bad_value(f"'padded_sample' lacks the columns {absent}. Add them, or narrow 'columns_list'.")
        try:
            return {name: self._fields.value(name, sample[name]) for name in self.column_names}
        except ValueError as error:
            raise bad_value(f"'padded_sample' does not fit the schema: {error}.") from error

    def _length(self) -> int:
        return self._starts[-1] + self.num_padded

    def _column(self, name: str, value: Any) -> np.ndarray:
        kind = self._fields.schema[name]["type"]
        if kind == "bytes":
            return np.frombuffer(value, np.uint8).copy() if versions.before("record_bytes") else np.array([value])
        return np.array(value, None if kind == "string" else kind)

    def _row(self, index: int) -> Row:
        if index >= self._starts[-1]:
            return [self._column(name, value) for name, value in self._padding.items()]
        number = bisect.bisect_right(self._starts, index) - 1
        values = self._shards[number].row(index - self._starts[number], self.column_names)
        row = FileRow(self._column(name, values[name]) for name in self.column_names)
        row.path = self._shards[number].path
        return row

    def _labels(self, column: str) -> np.ndarray:
        if column not in self._fields.scalars or self.num_padded:
            return super()._labels(column)
        return np.array([row[column] for shard in self._shards for row in shard.scalars([column])])
