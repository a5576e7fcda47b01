"""Sources whose rows come from Python objects."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from msjax.base import dtypes, versions
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor
from msjax.dataset import rows
from msjax.dataset.base import Dataset, Function, Names, check_callable
from msjax.dataset.batching import stacked
from msjax.dataset.mapping import pool_kind
from msjax.dataset.rows import PipelineError, Row, as_column
from msjax.dataset.samplers import BuiltinSampler, IterSampler, Replay, is_one_shot
from msjax.dataset.schema import Schema
from msjax.dataset.sources import MappableDataset
from msjax.dataset.streams import Item, Layer, Pass, Step, Stream, failure

_INDEXING = ("__getitem__", "__len__")
_ONE_COLUMN = (np.ndarray, np.generic, int, float, str, bytes, dict, Tensor)


def _column(value: Any) -> Any:
    """In 1.x a `bytes` object, such as an image file's contents, is a vector of uint8."""
    is_raw = type(value) is bytes and versions.before("numpy_strings")
    return np.frombuffer(value, np.uint8).copy() if is_raw else as_column(value)


def _as_row(value: Any) -> Row:
    if isinstance(value, _ONE_COLUMN) or not isinstance(value, Iterable):
        return [_column(value)]
    return [_column(item) for item in value]


def _declared(kind: Any) -> np.dtype:
    return np.dtype(kind.numpy) if isinstance(kind, dtypes.Type) else np.dtype("U" if kind == "string" else kind)


class GeneratorDataset(MappableDataset):
    """Rows from an object with `__getitem__` and `__len__`, from an iterable, or from a function that returns one.

    Only the first kind can be shuffled, sampled, sharded or read by several workers.

    Args:
        source: Each of its rows is a tuple with an array or number for each column. A Python float becomes float64.
        column_names: A name, or a list with one for each column.
        column_types: The dtype that each column must have, or None. It is checked, and nothing is cast.
        schema: A `Schema` or the path of one, which gives the names and dtypes instead.
        num_samples: The most rows in an epoch, or None for all.
        num_parallel_workers: How many workers read rows at once.
        shuffle: Whether each epoch has a new order. By default an indexable source is shuffled.
        sampler: A Sampler or a list of indices, in place of `shuffle` and the shards.
        num_shards: The number of processes that share the rows. A short shard wraps round to the start.
        shard_id: Which of those shards to read, from 0.
        python_multiprocessing: Whether several workers are forked processes, and not threads.
        max_rowsize: It has no effect.
        batch_sampler: An iterable of lists of indices. Each list makes one batch.
        collate_fn: A function that joins the rows which `batch_sampler` chose.

    >>> rows = [(np.zeros(3, np.float32), label) for label in range(4)]
    >>> data = ms.dataset.GeneratorDataset(rows, ["x", "label"], shuffle=False).batch(2)
    >>> [(x.shape, label.tolist()) for x, label in data]
    [((2, 3), [0, 1]), ((2, 3), [2, 3])]
    """

    _is_recorded = False

    def __init__(
        self,
        source: Any,
        column_names: Names | None = None,
        column_types: Sequence[dtypes.Type] | None = None,
        schema: Schema | str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Function | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        source = list(source) if isinstance(source, zip) else source  # so it is shuffled, as in MindSpore
        self._indexable = not isinstance(source, Dataset) and all(hasattr(type(source), name) for name in _INDEXING)
        if not self._indexable:
            if not (callable(source) or hasattr(source, "__iter__") or hasattr(source, "__getitem__")):
                raise bad_type(f"'source' must be indexable, iterable or callable, but got {source!r:.80}.")
            if sampler is not None or batch_sampler is not None or num_shards is not None:
                raise bad_value("a sampler or shards need a 'source' with __getitem__ and __len__.")
        self.source: Any = Replay(map(_as_row, source)) if is_one_shot(source) else source
        self.python_multiprocessing = check_bool("python_multiprocessing", python_multiprocessing)
        self._describe(column_names, column_types, schema)
        if batch_sampler is None and collate_fn is not None:
            raise bad_value("'collate_fn' joins the rows that a 'batch_sampler' chooses, but there is none.")
        ordering = (num_samples, shuffle, sampler, num_shards)
        if batch_sampler is not None and any(value is not None for value in ordering):
            raise bad_value("'batch_sampler' decides the rows, so leave out num_samples, shuffle, sampler and shards.")
        self.batch_sampler = None if batch_sampler is None else IterSampler(batch_sampler)
        self.collate_fn = None if collate_fn is None else check_callable("collate_fn", collate_fn)

    def _describe(self, names: Any, types: Any, schema: Any) -> None:
        self.column_types: list[np.dtype | None] = []
        if schema is not None:
            columns = (schema if isinstance(schema, Schema) else Schema(schema)).columns
            names, types = [column["name"] for column in columns], [column["type"] for column in columns]
        elif names is None:
            raise bad_value("the columns have no names. Give 'column_names' or 'schema'.")
        self.column_names = rows.column_names("column_names", names)
        if types:
            if len(check_type("column_types", types, list, tuple)) != len(self.column_names):
                raise bad_value(f"'column_types' must give a type for each of {self.column_names}, but got {types}.")
            self.column_types = [None if kind is None else _declared(kind) for kind in types]

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        """Return the row at a place in the first epoch's order, as arrays."""
        if not self._indexable:
            raise RuntimeError("Only a GeneratorDataset whose source has __getitem__ and __len__ can be indexed.")
        if "_order" not in vars(self):
            self._order = self._first_order()
        return tuple(self._row(int(self._order[index])))

    def use_sampler(self, new_sampler: BuiltinSampler) -> None:
        if not self._indexable or self.batch_sampler is not None:
            raise RuntimeError("A sampler needs a source with __getitem__ and __len__, and no batch_sampler.")
        vars(self).pop("_order", None)
        super().use_sampler(new_sampler)

    def is_shuffled(self) -> bool:
        return self._sampled() and super().is_shuffled()

    def _sampled(self) -> bool:
        return self._indexable and self.batch_sampler is None

    def _knows_size(self) -> bool:
        return hasattr(type(self.source), "__len__")

    def _length(self) -> int:
        return len(self.source)

    def _size(self) -> int:
        if self._sampled():
            return super()._size()
        if self.batch_sampler is not None:
            return self.batch_sampler._length() or sum(1 for _ in self.batch_sampler._spare())
        return min(self._length(), self.num_samples or self._length()) if self._knows_size() else Dataset._size(self)

    def _parts(self, parts: list[np.ndarray], seed: int, randomize: bool) -> tuple[Dataset, ...]:
        return (MappableDataset._parts if self._sampled() else Dataset._parts)(self, parts, seed, randomize)

    def _row(self, index: int) -> Row:
        return self._checked(self.source[index])

    def _checked(self, value: Any) -> Row:
        row = _as_row(value)
        if len(row) != len(self.column_names):
            raise PipelineError(
                f"the source gave {len(row)} columns, but there are {len(self.column_names)} names: "
                f"{self.column_names}. Give a tuple with one value for each."
            )
        for name, column, wanted in zip(self.column_names, row, self.column_types, strict=False):
            if wanted is not None and not rows.same_type(np.asarray(column), np.empty(0, wanted)):
                raise PipelineError(f"column {name!r} is {np.asarray(column).dtype}, but was declared as {wanted}.")
        return row

    def _collated(self, indices: Sequence[int]) -> Row:
        if self.collate_fn is None:
            return stacked(self.column_names, [self._row(index) for index in indices])
        return self._checked(self.collate_fn([self.source[index] for index in indices]))

    def _step(self) -> Step:
        return super()._step()._replace(kind=pool_kind(self.python_multiprocessing))

    def _stream(self, at: Pass) -> Stream:
        if self.batch_sampler is not None:
            batches = self.batch_sampler._spare() if at.run.peeking else self.batch_sampler
            return Stream(enumerate(map(list, batches)), (self._step()._replace(apply=self._collated),))
        return super()._stream(at) if self._indexable else Stream(self._iterated(at))

    def _iterated(self, at: Pass) -> Iterator[Item]:
        name, source, end = type(self).__name__, self.source, object()
        try:
            values = iter(source() if callable(source) and not isinstance(source, Iterable) else source)
        except Exception as error:
            raise failure(name, error) from error

        def advance(_: None) -> Row | None:
            value = next(values, end)
            return None if value is end else self._checked(value)

        layer = Layer([Step(name, advance, self._depth)], at)
        for number in itertools.islice(itertools.count(), self.num_samples or None):
            item = layer.one((number, None))
            if item[1] is None:
                return
            yield item


class _Slices:
    def __init__(self, columns: Sequence[Any]) -> None:
        # A Tensor is fetched once rather than for each row, and a pandas Series is read by place, not by label.
        self.columns = [np.asarray(x) if isinstance(x, Tensor) or hasattr(x, "iloc") else x for x in columns]
        lengths = [len(column) for column in self.columns]
        if len(set(lengths)) != 1 or not lengths[0]:
            raise bad_value(f"the columns of 'data' must have one length, above 0, but have {lengths}.")

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, index: int) -> list[Any]:
        return [column[index] for column in self.columns]


class NumpySlicesDataset(GeneratorDataset):
    """Slices along the first axis of an array or list, or of each one in a tuple or dict."""

    def __init__(
        self,
        data: Any,
        column_names: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        check_type("data", data, list, tuple, dict, np.ndarray, Tensor)
        columns = list(data.values()) if isinstance(data, dict) else data if isinstance(data, tuple) else [data]
        names = list(data) if isinstance(data, dict) else [f"column_{place}" for place in range(len(columns))]
        source = _Slices(columns)
        names = names if column_names is None else rows.column_names("column_names", column_names)
        if len(names) != len(columns):
            raise bad_value(f"'data' has {len(columns)} columns, but the names are {names}. Pass a tuple of columns.")
        super().__init__(
            source, names, None, None, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id
        )

    def _step(self) -> Step:
        return super()._step()._replace(kind="builtin")


class PaddedDataset(GeneratorDataset):
    """Rows given as dicts, in order. Added to another dataset, they even out its shards."""

    def __init__(self, padded_samples: list[dict[str, Any]]) -> None:
        if not check_type("padded_samples", padded_samples, list):
            raise bad_value("'padded_samples' is empty. Give at least one row.")
        names = list(check_type("padded_samples", padded_samples[0], dict))
        if any(check_type("padded_samples", sample, dict).keys() != set(names) for sample in padded_samples):
            raise bad_value(f"every row of 'padded_samples' must have the keys of the first, {names}.")
        super().__init__([[sample[name] for name in names] for sample in padded_samples], names, shuffle=False)
