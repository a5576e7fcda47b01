"""The stages that choose and order whole rows: shuffle, repeat, skip, take, split, zip, concat and flat_map."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from msjax.base import versions
from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset.base import Dataset, Function, check_callable
from msjax.dataset.mapping import SameSize
from msjax.dataset.rows import FileRow, PipelineError, Row, as_shown, distinct, same_type
from msjax.dataset.samplers import DistributedSampler, RandomSampler
from msjax.dataset.sources import MappableDataset
from msjax.dataset.streams import Item, Pass, Step, Stream

_SPLIT_ROWS = 10_000
_ENDLESS_PASSES = 1 << 32  # the numbers that one epoch of an endless repeat keeps for its passes


def shuffled(items: Iterable[Item], size: int, rng: np.random.Generator) -> Iterator[Item]:
    """Yield each item at random from among the next `size`."""
    items = iter(items)
    buffer = list(itertools.islice(items, size))
    places = itertools.chain.from_iterable(rng.integers(size, size=256).tolist() for _ in itertools.count())
    for item, place in builtins.zip(items, places, strict=False):
        yield buffer[place]
        buffer[place] = item
    rng.shuffle(buffer)
    while buffer:
        yield buffer.pop()


def _count_or_all(count: Any) -> int:
    if check_int("count", count, -1) == 0:
        raise bad_value("'count' must be positive, or -1 for no limit, but got 0.")
    return count


class ShuffleDataset(SameSize):
    """The result of `Dataset.shuffle`."""

    def __init__(self, input_dataset: Dataset, buffer_size: int) -> None:
        super().__init__(input_dataset)
        self.buffer_size = check_int("buffer_size", buffer_size, 2)

    def is_shuffled(self) -> bool:
        return True

    def _stream(self, at: Pass) -> Stream:
        stream = self.children[0]._stream(at).reorderable(at)
        return stream._replace(items=shuffled(stream.items, self.buffer_size, at.order(self._depth)))


class RepeatDataset(Dataset):
    """The result of `Dataset.repeat`. An endless one reports the size of one pass, as in MindSpore."""

    def __init__(self, input_dataset: Dataset, count: int | None) -> None:
        super().__init__(input_dataset)
        self.count = -1 if count is None else _count_or_all(count)

    def get_repeat_count(self) -> int:
        return self.count

    def _size(self) -> int:
        return self.children[0].get_dataset_size() * abs(self.count)

    def _endless(self) -> bool:
        return self.count == -1 or super()._endless()

    def _stream(self, at: Pass) -> Stream:
        return self.children[0]._stream(at) if self.count == 1 else Stream(enumerate(self._repeated(at)))

    def _repeated(self, at: Pass) -> Iterator[Row]:
        passes = _ENDLESS_PASSES if self.count == -1 else self.count
        for number in range(at.number * passes, (at.number + 1) * passes):
            row = None
            for row in self.children[0]._rows(at._replace(number=number)):
                yield row
            if row is None and self.count == -1:
                return


class SkipDataset(Dataset):
    """The result of `Dataset.skip`."""

    def __init__(self, input_dataset: Dataset, count: int) -> None:
        super().__init__(input_dataset)
        self.count = check_int("count", count, 0)

    def _size(self) -> int:
        return max(self.children[0].get_dataset_size() - self.count, 0)

    def _stream(self, at: Pass) -> Stream:
        stream = self.children[0]._stream(at).reorderable(at)
        return stream._replace(items=itertools.islice(stream.items, self.count, None))


class TakeDataset(Dataset):
    """The result of `Dataset.take`."""

    def __init__(self, input_dataset: Dataset, count: int) -> None:
        super().__init__(input_dataset)
        self.count = _count_or_all(count)

    def _size(self) -> int:
        if self.count == -1:
            return self.children[0].get_dataset_size()
        return super()._size() if self._counts() else min(self.count, self.children[0].get_dataset_size())

    def _counts(self) -> bool:
        """Whether the rows upstream may never end, so that only those taken can be counted."""

        def open_ended(dataset: Dataset) -> bool:
            return any(map(open_ended, dataset.children)) if dataset.children else not dataset._knows_size()

        return self.children[0]._endless() or open_ended(self)

    def _endless(self) -> bool:
        return self.count == -1 and super()._endless()

    def _stream(self, at: Pass) -> Stream:
        stream = self.children[0]._stream(at)
        return stream if self.count == -1 else stream._replace(items=itertools.islice(stream.items, self.count))


class PartDataset(Dataset):
    """One result of `Dataset.split`: the rows at `places`, with every shuffle upstream held to one order."""

    def __init__(self, input_dataset: Dataset, places: np.ndarray, seed: int, randomize: bool) -> None:
        super().__init__(input_dataset)
        self._kept, self._seed, self._randomize = np.zeros(places.max() + 1, bool), seed, randomize
        self._kept[places] = True

    def _size(self) -> int:
        return int(self._kept.sum())

    def _endless(self) -> bool:
        return False

    def _stream(self, at: Pass) -> Stream:
        at = at._replace(pinned=self._seed)
        stream = self.children[0]._stream(at).reorderable(at)
        kept = itertools.compress(stream.items, self._kept)
        return stream._replace(items=shuffled(kept, _SPLIT_ROWS, at.order(self._depth)) if self._randomize else kept)


class ZipDataset(Dataset):
    """The result of `zip`."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        super().__init__(datasets)

    def _columns(self) -> list[str]:
        return distinct("zip", [name for child in self.children for name in child._columns()])

    def _size(self) -> int:
        finite = [child for child in self.children if not child._endless()]
        return min(child.get_dataset_size() for child in finite or self.children)

    def _endless(self) -> bool:
        return all(child._endless() for child in self.children)

    def _stream(self, at: Pass) -> Stream:
        def joined() -> Iterator[Row]:
            for parts in builtins.zip(*[child._rows(at) for child in self.children], strict=False):
                row = FileRow(itertools.chain.from_iterable(parts))
                row.path = " or ".join(part.path for part in parts if isinstance(part, FileRow))
                yield row if row.path else list(row)

        return Stream(enumerate(joined()))


def zip(datasets: tuple[Dataset, ...]) -> Dataset:
    """Put the columns of two or more datasets side by side, to the end of the shortest."""
    if len(check_type("datasets", datasets, tuple, list)) < 2:
        raise bad_value(f"'datasets' must hold two or more datasets, but holds {len(datasets)}.")
    return ZipDataset(datasets)


class ConcatDataset(Dataset):
    """The result of `Dataset.concat` and of `+`."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        # A long sum stays one level deep.
        plain = [
            part.children if isinstance(part, ConcatDataset) and not part._sampler else [part] for part in datasets
        ]
        super().__init__(list(itertools.chain.from_iterable(plain)))
        self._made_from = (self.children,), {}
        self._sampler: DistributedSampler | RandomSampler | None = None

    def use_sampler(self, sampler: DistributedSampler | RandomSampler) -> None:
        """Deal the rows out to shards in turn, or mix the datasets at random."""
        check_type("sampler", sampler, DistributedSampler, RandomSampler)
        plain = not (sampler.replacement if isinstance(sampler, RandomSampler) else sampler.is_shuffled())
        if not plain or sampler.get_num_samples() is not None:
            raise bad_value("'sampler' must be RandomSampler() or have shuffle=False, and have no num_samples.")
        self._sampler, self._later_sampler, self.dataset_size = sampler, sampler, None

    def is_shuffled(self) -> bool:
        return isinstance(self._sampler, RandomSampler) or super().is_shuffled()

    def is_sharded(self) -> bool:
        return isinstance(self._sampler, DistributedSampler) or super().is_sharded()

    def _columns(self) -> list[str]:
        first = self.children[0]._columns()
        for child in self.children[1:]:
            if child._columns() != first:
                raise PipelineError(
                    f"concat needs the same columns in the same order, but got {first} and {child._columns()}. "
                    "Use rename or project first."
                )
        return first

    def _size(self) -> int:
        total, sampler = sum(child.get_dataset_size() for child in self.children), self._sampler
        if isinstance(sampler, DistributedSampler):
            return len(range(sampler.shard_id, total, sampler.num_shards))
        return total

    def _stream(self, at: Pass) -> Stream:
        firsts: list[list[np.ndarray]] = []
        parts = [self._checked(self._part(place, at), firsts) for place in range(len(self.children))]
        if not isinstance(self._sampler, RandomSampler):
            return Stream(enumerate(itertools.chain.from_iterable(parts)))
        turns = np.repeat(np.arange(len(parts)), [child.get_dataset_size() for child in self.children])
        mixed = (itertools.islice(parts[turn], 1) for turn in at.order(self._depth).permutation(turns))
        return Stream(enumerate(itertools.chain.from_iterable(itertools.chain(mixed, parts))))

    def _part(self, place: int, at: Pass) -> Iterator[Row]:
        child, sampler = self.children[place], self._sampler
        stream = child._stream(at)
        if sampler is not None and not isinstance(child, MappableDataset):
            stream = stream.reorderable(at)
        if isinstance(sampler, DistributedSampler):
            before = sum(earlier.get_dataset_size() for earlier in self.children[:place])
            start = (sampler.shard_id - before) % sampler.num_shards
            stream = stream._replace(items=itertools.islice(stream.items, start, None, sampler.num_shards))
        elif sampler is not None and stream.steps:  # its rows are not made yet, so they are cheap to hold
            size = child.get_dataset_size() + 1
            stream = stream._replace(items=shuffled(stream.items, size, at.order(self._depth, place + 1)))
        yield from stream.rows(at)

    def _checked(self, rows: Iterator[Row], firsts: list[list[np.ndarray]]) -> Iterator[Row]:
        """Compare the types in the first row of each dataset."""
        for row in itertools.islice(rows, 1):
            arrays = [np.empty((0,) * np.ndim(value), np.asarray(value).dtype) for value in row]
            firsts[:] = firsts or [arrays]
            for name, one, other in builtins.zip(self._columns(), firsts[0], arrays, strict=True):
                if not same_type(one, other) or one.ndim != other.ndim:
                    raise PipelineError(
                        f"concat needs one type and rank in column {name!r}, but got {one.dtype} of rank {one.ndim} "
                        f"and {other.dtype} of rank {other.ndim}. Convert one of them in a map."
                    )
            yield row
        yield from rows


class FlatMapDataset(Dataset):
    """The result of `Dataset.flat_map`."""

    def __init__(self, input_dataset: Dataset, func: Function) -> None:
        super().__init__(input_dataset)
        self.func = check_callable("func", func)
        first = input_dataset._peek(1)
        if not first:
            raise bad_value("the dataset has no rows, so the columns of the result are unknown.")
        self._names = self._expand(first[0]).get_col_names()

    def _expand(self, row: Row) -> Dataset:
        row = list(map(as_shown, row))
        return check_type(
            "the result of func", self.func(row) if versions.before("flat_map") else self.func(*row), Dataset
        )

    def _columns(self) -> list[str]:
        return self._names

    def _stream(self, at: Pass) -> Stream:
        def chained() -> Iterator[Row]:
            parts = self.children[0]._stream(at).then(Step("flat_map", self._expand, self._depth, 1, "threads"))
            for number, part in parts.finished(at):
                if part._columns() != self._names:
                    raise PipelineError(f"flat_map made the columns {self._names}, and then {part._columns()}.")
                yield from part._rows(at._replace(number=at.number * _ENDLESS_PASSES + number, lasting=False))

        return Stream(enumerate(chained()))
