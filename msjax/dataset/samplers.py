"""Samplers: which rows of an indexable source a pass reads, and in what order."""

from __future__ import annotations

import copy
import enum
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.dataset import config
from msjax.dataset.recording import Recorded
from msjax.dataset.rows import PipelineError
from msjax.dataset.streams import Pass, Run, failure

Labels = Callable[[str], np.ndarray]  # gives a source's whole column of classes, by name


class Shuffle(str, enum.Enum):  # noqa: UP042  it prints as MindSpore's does
    """What a source shuffles. All but FALSE mean every row, except FILES and INFILE for text and record files."""

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def shuffle_mode(shuffle: Any) -> Shuffle:
    if shuffle is None or isinstance(check_type("shuffle", shuffle, bool, Shuffle), bool):
        return Shuffle.FALSE if shuffle is False else Shuffle.GLOBAL
    return shuffle


def check_shards(num_shards: int | None, shard_id: int | None) -> None:
    if (num_shards is None) != (shard_id is None):
        raise RuntimeError(f"num_shards={num_shards} and shard_id={shard_id} go together. Give both, or neither.")
    if num_shards is not None:
        check_int("shard_id", shard_id, 0, check_int("num_shards", num_shards, 1) - 1)


def is_one_shot(items: Any) -> bool:
    """Whether this is a generator object or another of Python's own iterators. A user's may restart itself."""
    return isinstance(items, Iterator) and type(items).__module__ in ("builtins", "itertools")


class Replay:
    """Lets an iterator be read again and again, by keeping what it gave."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._error: BaseException | None = None
        self._start = itertools.tee(self._watched(items), 1)[0]

    def _watched(self, items: Iterable[Any]) -> Iterator[Any]:
        try:
            yield from items
        except BaseException as error:
            self._error = error
            raise

    def __iter__(self) -> Iterator[Any]:
        yield from copy.copy(self._start)
        if self._error is not None:  # a generator that has raised seems to have ended
            raise PipelineError(
                f"the iterator raised {self._error!r} earlier, and cannot go on. Pass a function that makes it anew."
            ) from self._error


class BuiltinSampler(Recorded):
    """The base of all samplers. One with a child chooses among the rows that the child chose."""

    child_sampler: BuiltinSampler | None = None
    num_samples: int | None = None

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = None if num_samples is None else check_int("num_samples", num_samples, 0)

    def add_child(self, sampler: BuiltinSampler | None) -> None:
        if self.child_sampler is not None:
            raise RuntimeError("This sampler already has a child. Add the new one to that child.")
        self.child_sampler = sampler

    def get_child(self) -> BuiltinSampler | None:
        return self.child_sampler

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.FALSE

    def is_shuffled(self) -> bool:
        inherited = self.child_sampler is not None and self.child_sampler.is_shuffled()
        return inherited or self.get_shuffle_mode() is not Shuffle.FALSE

    def is_sharded(self) -> bool:
        return self.child_sampler is not None and self.child_sampler.is_sharded()

    def get_num_samples(self) -> int | None:
        """Return the lowest limit on the number of rows in the chain, or None."""
        limits = self.num_samples, self.child_sampler and self.child_sampler.get_num_samples()
        return min((limit for limit in limits if isinstance(limit, int)), default=None)

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        """Return places among `size` rows."""
        raise NotImplementedError

    def _rng(self, at: Pass) -> np.random.Generator:
        depth, child = 0, self.child_sampler
        while child is not None:
            depth, child = depth + 1, child.child_sampler
        return at.order(0, depth)

    def _indices(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        """Return the rows that one pass reads from a source of `size`."""
        if self.child_sampler is None:
            return self._checked(size, at, labels)
        below = self.child_sampler._indices(size, at, labels)
        return below[self._checked(len(below), at, lambda column: labels(column)[below])]

    def _checked(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        chosen = self._choose(size, at, labels)[: self.num_samples or None]
        outside = chosen[(chosen < 0) | (chosen >= size)]
        if outside.size:
            raise PipelineError(f"{type(self).__name__} chose row {outside[0]}, but the rows are 0 to {size - 1}.")
        return chosen

    def _count(self, size: int, labels: Labels) -> int:
        return len(self._indices(size, Pass(Run(peeking=True)), labels))


class SequentialSampler(BuiltinSampler):
    """Rows in order, from `start_index`."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = 0 if start_index is None else check_int("start_index", start_index, 0)

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        if self.start_index >= max(size, 1):
            raise PipelineError(f"SequentialSampler starts at row {self.start_index}, but there are only {size}.")
        return np.arange(self.start_index, size)


class RandomSampler(BuiltinSampler):
    """Rows in a new random order on each pass."""

    def __init__(
        self, replacement: bool = False, num_samples: int | None = None, shuffle: Shuffle = Shuffle.GLOBAL
    ) -> None:
        super().__init__(num_samples)
        self.replacement, self.shuffle = check_bool("replacement", replacement), shuffle_mode(shuffle)
        if self.shuffle is Shuffle.FALSE:
            raise bad_value("'shuffle' cannot be off. Use SequentialSampler.")

    def get_shuffle_mode(self) -> Shuffle:
        return self.shuffle

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        rng = self._rng(at)
        return rng.integers(max(size, 1), size=size) if self.replacement else rng.permutation(size)


class DistributedSampler(BuiltinSampler):
    """One of `num_shards` shards, dealt out in turn. Short ones wrap round to the start, unless `offset` is given."""

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        self.num_shards = check_int("num_shards", num_shards, 1)
        self.shard_id = check_int("shard_id", shard_id, 0, num_shards - 1)
        self.shuffle, self.offset = shuffle_mode(shuffle), check_int("offset", offset, -1, num_shards)

    def set_offset(self, offset: int) -> DistributedSampler:
        self.offset = check_int("offset", offset, -1, self.num_shards)
        return self

    def get_shuffle_mode(self) -> Shuffle:
        return self.shuffle

    def is_sharded(self) -> bool:
        return self.num_shards > 1 or super().is_sharded()

    def _indices(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        return super()._indices(size, shared_order(at) if self.num_shards > 1 else at, labels)

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        order = np.arange(size) if self.shuffle is Shuffle.FALSE else self._rng(at).permutation(size)
        if self.offset >= 0:
            return order[(self.shard_id - self.offset) % self.num_shards :: self.num_shards]
        return np.resize(order, size + -size % self.num_shards)[self.shard_id :: self.num_shards]


def shared_order(at: Pass) -> Pass:
    """Return a pass whose orders are the same in every process, even with no seed, so that shards never overlap."""
    return at if at.run.seeded else at._replace(run=Run(config.get_seed(), peeking=at.run.peeking))


class SubsetSampler(BuiltinSampler):
    """The rows at `indices`, in that order."""

    def __init__(self, indices: Any, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        if isinstance(indices, Iterable) and not isinstance(indices, np.ndarray):
            indices = list(itertools.islice(indices, num_samples or None) if isinstance(indices, Iterator) else indices)
        self.indices = np.array(indices, ndmin=1)
        if self.indices.ndim != 1 or (self.indices.size and self.indices.dtype.kind not in "iu"):
            raise bad_type(f"'indices' must be a list of ints, but got {indices!r:.80}.")

    def get_num_samples(self) -> int | None:
        return min(len(self.indices), super().get_num_samples() or len(self.indices))

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        return self.indices.astype(np.int64)


class SubsetRandomSampler(SubsetSampler):
    """The rows at `indices`, in a new random order on each pass."""

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        return self._rng(at).permutation(super()._choose(size, at, labels))


class WeightedRandomSampler(BuiltinSampler):
    """Rows drawn with chances in proportion to `weights`, at most as many as the source has."""

    def __init__(self, weights: Any, num_samples: int | None = None, replacement: bool = True) -> None:
        super().__init__(num_samples)
        self.weights, self.replacement = np.array(weights, ndmin=1), check_bool("replacement", replacement)
        if self.weights.ndim != 1 or self.weights.dtype.kind not in "iuf":
            raise bad_type(f"'weights' must be a list of numbers, but got {weights!r:.80}.")
        if not (np.isfinite(self.weights).all() and (self.weights >= 0).all() and self.weights.any()):
            raise bad_value(f"'weights' must be finite, not negative and not all zero, but got {weights!r:.80}.")

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        count, rng, weights = min(self.num_samples or size, size), self._rng(at), self.weights.astype(np.float64)
        if len(weights) > size or (not self.replacement and len(weights) < count):
            raise PipelineError(f"WeightedRandomSampler has {len(weights)} weights for {size} rows. Give one for each.")
        if self.replacement:
            return rng.choice(len(weights), count, p=weights / weights.sum())
        with np.errstate(divide="ignore"):  # a race of exponential clocks; rows of no weight come last
            return np.argsort(rng.exponential(size=len(weights)) / weights)[:count]


class PKSampler(BuiltinSampler):
    """`num_val` rows of each class. A class with too few gives some of them again."""

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        if num_class is not None:
            raise unsupported("'num_class', and nor does MindSpore")
        self.num_val, self.shuffle = check_int("num_val", num_val, 1), check_bool("shuffle", shuffle)
        self.class_column = check_type("class_column", class_column, str)

    def get_shuffle_mode(self) -> Shuffle:
        return shuffle_mode(self.shuffle)

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        rng, classes = self._rng(at), labels(self.class_column)
        order = rng.permutation(size) if self.shuffle else np.arange(size)
        order = order[np.argsort(classes[order], kind="stable")]
        _, starts, counts = np.unique(classes[order], return_index=True, return_counts=True)
        chosen = order[starts[:, None] + np.arange(self.num_val) % counts[:, None]]
        return (rng.permutation(chosen) if self.shuffle else chosen).ravel()


class Sampler(BuiltinSampler):
    """The base of users' samplers. `__iter__` yields the rows of a pass, from among `self.dataset_size`."""

    dataset_size = 0

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")

    def reset(self) -> None:
        """Called when the rows of a pass have been chosen."""

    def get_indices(self) -> np.ndarray:
        """Return the rows of one pass. Lists of rows are joined."""
        indices: list[int] = []
        for entry in itertools.islice(self, self.num_samples or self._length()):
            indices.extend(map(operator.index, entry if np.ndim(entry) else [entry]))
        return np.array(indices, np.int64)

    def get_num_samples(self) -> int | None:
        return self.num_samples or self._length() or len(self._spare().get_indices())

    def _length(self) -> int | None:
        return len(self) if isinstance(self, Sized) else None

    def _spare(self) -> Sampler:
        """Return a copy to look at, so that a count of epochs kept in this one does not advance."""
        return copy.copy(self)

    def _choose(self, size: int, at: Pass, labels: Labels) -> np.ndarray:
        self.dataset_size = size
        sampler = self._spare() if at.run.peeking else self
        try:
            indices = sampler.get_indices()
            sampler.reset()
        except Exception as error:
            raise failure(type(self).__name__, error) from error
        return indices


class IterSampler(Sampler):
    """The rows that any iterable yields."""

    def __init__(self, sampler: Iterable[Any], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.sampler = Replay(sampler) if is_one_shot(sampler) else sampler

    def __iter__(self) -> Iterator[Any]:
        return iter(self.sampler)

    def _length(self) -> int | None:
        return len(self.sampler) if isinstance(self.sampler, Sized) else None

    def _spare(self) -> Sampler:
        return IterSampler(copy.copy(self.sampler), self.num_samples)


def select_sampler(
    num_samples: int | None, input_sampler: Any, shuffle: Any, num_shards: int | None, shard_id: int | None
) -> BuiltinSampler:
    """Return the sampler that the arguments of a source ask for."""
    if input_sampler is None:
        check_shards(num_shards, shard_id)
        mode = shuffle_mode(shuffle)
        if num_shards is not None and shard_id is not None:
            return DistributedSampler(num_shards, shard_id, mode, num_samples)
        return SequentialSampler(0, num_samples) if mode is Shuffle.FALSE else RandomSampler(False, num_samples, mode)
    given = {"shuffle": shuffle, "num_shards": num_shards, "shard_id": shard_id}
    if any(value is not None for value in given.values()):
        raise RuntimeError(f"A sampler decides the order and the shard by itself, so leave these as None: {given}.")
    if isinstance(input_sampler, BuiltinSampler):
        if num_samples is not None:
            raise bad_value(f"'num_samples' is {num_samples} beside a sampler. Give it to the sampler.")
        return input_sampler
    if isinstance(input_sampler, (int, list, tuple, np.ndarray)):
        return SubsetSampler(input_sampler, num_samples)
    if isinstance(input_sampler, str) or not any(hasattr(input_sampler, name) for name in ("__iter__", "__getitem__")):
        raise bad_type(f"'sampler' must be a Sampler or an iterable of ints, but got {input_sampler!r:.80}.")
    return IterSampler(input_sampler, num_samples)
