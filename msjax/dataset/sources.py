"""The bases of all sources."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from msjax.base.checks import check_type
from msjax.dataset.base import Dataset
from msjax.dataset.rows import Row, positions
from msjax.dataset.samplers import BuiltinSampler, select_sampler
from msjax.dataset.streams import Pass, Run, Step, Stream


class SourceDataset(Dataset):
    """A dataset that makes rows of its own, with the columns `column_names`."""

    column_names: list[str]

    def _columns(self) -> list[str]:
        return self.column_names


class MappableDataset(SourceDataset):
    """A source whose rows can be read in any order, which its `sampler` chooses.

    A subclass sets `column_names`, and defines `_length` and `_row`.
    """

    def __init__(
        self,
        num_parallel_workers: int | None = None,
        sampler: Any = None,
        num_samples: int | None = None,
        shuffle: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(None, num_parallel_workers, cache)
        self.sampler = select_sampler(num_samples, sampler, shuffle, num_shards, shard_id)
        self.num_samples, self.num_shards, self.shard_id = num_samples, num_shards, shard_id

    def _length(self) -> int:
        """Return the number of rows before sampling."""
        raise NotImplementedError

    def _row(self, index: int) -> Row:
        """Return a new list of arrays that nobody else holds. Several threads may call this at once."""
        raise NotImplementedError

    def _labels(self, column: str) -> np.ndarray:
        """Return one column of every row, for PKSampler."""
        (place,) = positions("PKSampler", [column], self.column_names)
        return np.array([self._row(index)[place] for index in range(self._length())]).reshape(self._length())

    def _step(self) -> Step:
        return Step(type(self).__name__, self._row, self._depth, self._workers(), stage=self)

    def _size(self) -> int:
        return self.sampler._count(self._length(), self._labels)

    def _stream(self, at: Pass) -> Stream:
        def indices() -> Iterator[int]:
            yield from map(int, self.sampler._indices(self._length(), at, self._labels))

        return self._cached(Stream(enumerate(indices()), (self._step(),)))

    def use_sampler(self, new_sampler: BuiltinSampler) -> None:
        """Replace the sampler."""
        self.sampler = self._later_sampler = check_type("new_sampler", new_sampler, BuiltinSampler)
        self.dataset_size = self._first_row = None

    def add_sampler(self, new_sampler: BuiltinSampler) -> None:
        """Choose further among the rows that the present sampler chooses."""
        chained = copy.copy(check_type("new_sampler", new_sampler, BuiltinSampler))
        chained.add_child(self.sampler)
        self.use_sampler(chained)

    def is_shuffled(self) -> bool:
        return self.sampler.is_shuffled()

    def is_sharded(self) -> bool:
        return self.sampler.is_sharded()

    def _first_order(self, seed: int | None = None) -> np.ndarray:
        return self.sampler._indices(self._length(), Pass(Run(seed, peeking=True)), self._labels)

    def _parts(self, parts: list[np.ndarray], seed: int, randomize: bool) -> tuple[Dataset, ...]:
        indices = self._first_order(seed)
        return tuple(_Part(self, indices[places]) for places in parts)


class _Part(MappableDataset):
    """One result of splitting an indexable source. No sampler that it is given can reach the other parts' rows."""

    def __init__(self, whole: MappableDataset, indices: np.ndarray) -> None:
        super().__init__(whole.num_parallel_workers, shuffle=whole.is_shuffled())
        self._whole, self._indices, self.column_names = whole, indices, whole.column_names

    def _length(self) -> int:
        return len(self._indices)

    def _row(self, index: int) -> Row:
        return self._whole._row(int(self._indices[index]))

    def _labels(self, column: str) -> np.ndarray:
        return self._whole._labels(column)[self._indices]

    def _step(self) -> Step:
        return self._whole._step()._replace(apply=self._row, stage=self)

    def num_classes(self) -> int | None:
        return self._whole.num_classes()

    def get_class_indexing(self) -> dict[str, int]:
        return self._whole.get_class_indexing()
