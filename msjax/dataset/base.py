"""Dataset: the methods that build a pipeline, and those that describe it."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from msjax import dataset as stages  # the stages subclass Dataset, so they are looked up when called
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_type, bad_value, missing
from msjax.dataset import config, shapes
from msjax.dataset.cache import DatasetCache
from msjax.dataset.iterators import DictIterator, TupleIterator
from msjax.dataset.recording import Recorded
from msjax.dataset.rows import Row
from msjax.dataset.streams import Pass, Run, Stream, new_seed

Names = str | Sequence[str]
Function = Callable[..., Any]


def check_callable(name: str, value: Any) -> Function:
    if not callable(value):
        raise bad_type(f"'{name}' must be callable, but got {value!r:.80}.")
    return value


class Dataset(Recorded):
    """A source of rows, or a stage that works on the rows of its `children`. Nothing runs until it is iterated."""

    dataset_size: int | None = None
    cache: DatasetCache | None = None
    _init_step = 0
    _input_indexs: tuple[int, ...] = ()
    _first_row: list[tuple[list[int], np.dtype]] | None = None
    _depth = 0
    _dynamic_columns: shapes.Declared = MappingProxyType({})
    _later_sampler: Any = None  # from `use_sampler`

    def __init__(
        self,
        children: Dataset | Sequence[Dataset] | None = None,
        num_parallel_workers: int | None = None,
        cache: Any = None,
    ) -> None:
        self.cache = check_type("cache", cache, DatasetCache, type(None))
        self.children = [children] if isinstance(children, Dataset) else list(children or ())
        for child in self.children:
            check_type("datasets", child, Dataset)
        if num_parallel_workers is not None:
            check_int("num_parallel_workers", num_parallel_workers, 1)
        self.num_parallel_workers = num_parallel_workers
        self._depth = 1 + max((child._depth for child in self.children), default=0)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(missing(f"{type(self).__name__}.{name}"), name=name, obj=self)

    # What a source or a stage defines.

    def _stream(self, at: Pass) -> Stream:
        """Begin one pass over the rows."""
        raise NotImplementedError(f"{type(self).__name__} has no rows of its own. Wrap a source in GeneratorDataset.")

    def _columns(self) -> list[str]:
        return self.children[0]._columns()

    def _size(self) -> int:
        """Return the number of rows in a pass. By default, count them."""
        return sum(1 for _ in self._stream(Pass(Run(peeking=True))).items)

    def _endless(self) -> bool:
        return any(child._endless() for child in self.children)

    def _knows_size(self) -> bool:
        """Whether this source is sure to end."""
        return True

    def _cached(self, stream: Stream) -> Stream:
        return stream if self.cache is None else self.cache._around(stream, self)

    def _rows(self, at: Pass) -> Iterator[Row]:
        return self._stream(at).rows(at)

    def _workers(self) -> int:
        return self.num_parallel_workers or config.get_num_parallel_workers()

    def _waits(self) -> bool:
        """Whether a stage up to here waits for the training loop."""
        return any(child._waits() for child in self.children)

    def _gates(self, rows: int = 1) -> Iterator[tuple[stages.SyncWaitDataset, int]]:
        """Yield each `sync_wait` up to here, with how many of its rows make `rows` of these."""
        size = self.batch_size if isinstance(self, stages.BatchDataset) else 1
        for child in self.children:
            yield from child._gates(rows if callable(size) else rows * size)

    # Stages.

    def map(
        self,
        operations: Function | Sequence[Function],
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        *more: Any,
        **kwargs: Any,
    ) -> Dataset:
        """Pass the `input_columns` of each row, by default the first, through `operations` in turn."""
        workers: Any = num_parallel_workers
        order = kwargs.pop("column_order", None)
        if more or isinstance(workers, (list, tuple, str)):  # 1.8's fourth argument is column_order
            order, workers, more = workers, more[0] if more else None, more[1:]
        mapped = stages.MapDataset(self, operations, input_columns, output_columns, workers, *more, **kwargs)
        return mapped if order is None else mapped.project(order)

    def batch(
        self,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *more: Any,
        **kwargs: Any,
    ) -> Dataset:
        """Stack each `batch_size` rows into one. `BatchDataset` lists the keywords."""
        order, pad_info = kwargs.pop("column_order", None), kwargs.pop("pad_info", None)  # both are 1.8's
        batched = stages.BatchDataset(self, batch_size, drop_remainder, num_parallel_workers, *more, **kwargs)
        if pad_info is not None:
            if batched.per_batch_map is not None:
                raise bad_value("'pad_info' and 'per_batch_map' cannot both be given. Pad in the function.")
            batched = stages.PaddedBatchDataset(self, batch_size, drop_remainder, num_parallel_workers, pad_info)
        return batched if order is None else batched.project(order)

    def padded_batch(
        self,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: dict[str, Any] | None = None,
    ) -> Dataset:
        """Batch, padding each column in `pad_info` to its `(shape, value)`. `{}` pads them all to the longest row."""
        return stages.PaddedBatchDataset(self, batch_size, drop_remainder, num_parallel_workers, pad_info)

    def bucket_batch_by_length(
        self,
        column_names: Names,
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Function | None = None,
        pad_info: dict[str, Any] | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Sort rows into buckets by length, and pad and batch each bucket when it is full."""
        return stages.BucketBatchByLengthDataset(
            self,
            column_names,
            bucket_boundaries,
            bucket_batch_sizes,
            element_length_function,
            pad_info,
            pad_to_bucket_boundary,
            drop_remainder,
        )

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draw each row at random from the next `buffer_size`."""
        if self.is_sync():
            raise RuntimeError("A shuffle after sync_wait would wait for rows that are held back. Shuffle first.")
        return stages.ShuffleDataset(self, buffer_size)

    def filter(
        self, predicate: Function, input_columns: Names | None = None, num_parallel_workers: int | None = None
    ) -> Dataset:
        """Keep the rows for whose `input_columns`, by default all, `predicate` is true."""
        return stages.FilterDataset(self, predicate, input_columns, num_parallel_workers)

    def flat_map(self, func: Callable[..., Dataset]) -> Dataset:
        """Chain the datasets that `func` makes from the columns of each row."""
        return stages.FlatMapDataset(self, func)

    def repeat(self, count: int | None = None) -> Dataset:
        """Go through the rows `count` times an epoch, or without end for None and -1."""
        return stages.RepeatDataset(self, count)

    def skip(self, count: int) -> Dataset:
        """Leave out the first `count` rows."""
        return stages.SkipDataset(self, count)

    def take(self, count: int = -1) -> Dataset:
        """Keep the first `count` rows, or all for -1."""
        return stages.TakeDataset(self, count)

    def zip(self, datasets: Dataset | tuple[Dataset, ...]) -> Dataset:
        """Put the columns of `datasets` beside these, to the end of the shortest."""
        return stages.ZipDataset([self, *_several(datasets)])

    def concat(self, datasets: Dataset | list[Dataset]) -> Dataset:
        """Follow these rows with those of `datasets`."""
        return stages.ConcatDataset([self, *_several(datasets)])

    def __add__(self, datasets: Dataset | list[Dataset]) -> Dataset:
        return self.concat(datasets)

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Give new names to `input_columns`."""
        return stages.RenameDataset(self, input_columns, output_columns)

    def project(self, columns: Names) -> Dataset:
        """Keep only `columns`, in that order."""
        return stages.ProjectDataset(self, columns)

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `apply_func(self)`, which must be a dataset."""
        return check_type("the result of apply_func", check_callable("apply_func", apply_func)(self), Dataset)

    def split(self, sizes: list[int] | list[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Divide the rows into parts of these counts or fractions. No row is ever in two parts."""
        check_bool("randomize", randomize)
        if self.is_sharded():
            raise RuntimeError("A sharded dataset cannot be split. Split it first, and then shard each part.")
        counts, seed = _part_sizes(sizes, self.get_dataset_size()), new_seed()
        order = np.random.default_rng(seed).permutation(sum(counts)) if randomize else np.arange(sum(counts))
        return self._parts(np.split(order, np.cumsum(counts)[:-1]), seed, randomize)

    def _parts(self, parts: list[np.ndarray], seed: int, randomize: bool) -> tuple[Dataset, ...]:
        return tuple(stages.PartDataset(self, places, seed, randomize) for places in parts)

    def sync_wait(self, condition_name: str, num_batch: int = 1, callback: Function | None = None) -> Dataset:
        """Let `num_batch` batches through, and then more only after each `sync_update`, which calls `callback`."""
        return stages.SyncWaitDataset(self, condition_name, num_batch, callback)

    def sync_update(self, condition_name: str, num_batch: int | None = None, data: Any = None) -> None:
        """Pass `data` to the callback of a `sync_wait`, and let its `num_batch` batches through, or this many."""
        gates = {gate.condition_name: (gate, rows) for gate, rows in self._gates()}
        if num_batch is not None and (type(num_batch) is not int or num_batch < 1):
            raise RuntimeError(f"'num_batch' must be a positive int, but got {num_batch!r}.")
        if check_type("condition_name", condition_name, str) not in gates:
            raise RuntimeError(f"There is no condition {condition_name!r}. This pipeline waits for {list(gates)}.")
        gate, rows = gates[condition_name]
        gate._release((num_batch or gate.num_batch) * rows, data)

    def disable_sync(self) -> None:
        """Let all rows through each `sync_wait`."""
        for gate, _ in self._gates():
            gate._disable()

    def is_sync(self) -> bool:
        return next(self._gates(), None) is not None

    # Results.

    def save(self, file_name: str | os.PathLike[str], num_files: int = 1, file_type: str = "mindrecord") -> None:
        """Write one epoch to MindRecord files. Numbers widen to its four types, and only their first axis may vary."""
        from msjax.dataset.saving import save

        check_choice("file_type", file_type, ("mindrecord",))
        save(self, file_name, check_int("num_files", num_files, 1, 1000))

    def to_json(self, filename: str | os.PathLike[str] = "") -> dict[str, Any]:
        """Return `serialize(self, filename)`."""
        return stages.serialize(self, filename)

    def device_que(
        self, send_epoch_end: bool = True, create_data_info_queue: bool = False, queue_name: str = ""
    ) -> stages.TransferDataset:
        """Return a stage whose `send` fills a queue on the device, from which `ops.GetNext` takes rows."""
        return stages.TransferDataset(self, send_epoch_end, create_data_info_queue, queue_name)

    to_device = device_que

    def build_vocab(self, *args: Any, **kwargs: Any) -> Any:
        """Return `text.Vocab.from_dataset` of these rows."""
        from msjax.dataset.text import Vocab

        return Vocab.from_dataset(self, *args, **kwargs)

    def build_sentencepiece_vocab(self, *args: Any, **kwargs: Any) -> Any:
        """Return `text.SentencePieceVocab.from_dataset` of these rows."""
        from msjax.dataset.text import SentencePieceVocab

        return SentencePieceVocab.from_dataset(self, *args, **kwargs)

    # Iterators.

    def create_tuple_iterator(
        self, columns: list[str] | None = None, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> TupleIterator:
        """Return an iterator over rows as lists, good for `num_epochs` epochs or, with -1, any number."""
        return TupleIterator(self, columns, num_epochs, output_numpy, do_copy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Return an iterator over rows as dicts, good for `num_epochs` epochs or, with -1, any number."""
        return DictIterator(self, num_epochs, output_numpy, do_copy)

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def reset(self) -> None:
        """Do nothing, as in MindSpore: every new iterator starts from the beginning."""

    def set_init_step(self, init_step: int) -> None:
        """Make later iterators start as if they had given `init_step` rows, counted across epochs."""
        self._init_step = check_int("init_step", init_step, 0)

    def get_init_step(self) -> int:
        return self._init_step or (self.children[0].get_init_step() if len(self.children) == 1 else 0)

    # Descriptions.

    def get_dataset_size(self) -> int:
        """Return the number of rows in an epoch. Where it takes a pass to know, that pass is made once."""
        if self.dataset_size is None:
            self.dataset_size = self._size()
        return self.dataset_size

    def __len__(self) -> int:
        return self.get_dataset_size()

    def get_col_names(self) -> list[str]:
        return list(self._columns())

    def output_shapes(self, estimate: bool = False) -> list[list[Any]]:
        """Return the shapes in the first row. With `estimate`, a whole pass is made, and a size that varies is None."""
        if check_bool("estimate", estimate) and not self._dynamic_columns:
            return [extent.shape() for extent in self._extents().values()]
        first = zip(self._columns(), self._described(), strict=False)
        declared = [self._dynamic_columns.get(name, shape) for name, (shape, _) in first]
        return [[-1 if size is None else size for size in shape] for shape in declared]

    def _extents(self) -> dict[str, shapes.Extent]:
        if self._endless():
            raise RuntimeError("This dataset has no end, so not all its shapes can be seen. Give repeat a count.")
        return shapes.extents(self._columns(), self._rows(Pass(Run(peeking=True))))

    def set_dynamic_columns(self, columns: dict[str, list[int | None]]) -> None:
        """Declare, as in 1.x, the sizes that `output_shapes` gives as -1. Any size may vary without that here."""
        if unknown := set(check_type("columns", columns, dict)) - set(self.get_col_names()):
            raise bad_value(f"'columns' names {sorted(unknown)}, but the columns are {self.get_col_names()}.")
        self._dynamic_columns = dict(columns)

    def dynamic_min_max_shapes(self) -> tuple[list[list[int]], list[list[int]]]:
        """Return the least and the greatest shape of each column in a pass, under `set_dynamic_columns`."""
        found = [shapes.as_declared(name, extent, self._dynamic_columns) for name, extent in self._extents().items()]
        return [extent.least for extent in found], [extent.most for extent in found]

    def output_types(self) -> list[np.dtype]:
        """Return the NumPy dtypes in the first row."""
        return [dtype for _, dtype in self._described()]

    def _described(self) -> list[tuple[list[int], np.dtype]]:
        if self._first_row is None:
            arrays = [np.asarray(value) for row in self._peek(1) for value in row]
            self._first_row = [
                (list(x.shape), np.dtype(x.dtype.kind) if x.dtype.kind in "US" else x.dtype) for x in arrays
            ]
        return self._first_row

    def _peek(self, count: int) -> list[Row]:
        return list(itertools.islice(self._rows(Pass(Run(peeking=True))), count))

    def get_batch_size(self) -> int:
        """Return the size of the last `batch`: 1 if there is none, and -1 if a function gives it."""
        return self.children[0].get_batch_size() if self.children else 1

    def get_repeat_count(self) -> int:
        """Return the count of the last `repeat`, or 1."""
        return self.children[0].get_repeat_count() if self.children else 1

    def num_classes(self) -> int | None:
        """Return the number of classes, if the source lists them."""
        return self.children[0].num_classes() if self.children else None

    def get_class_indexing(self) -> dict[str, int]:
        """Return the label of each class by name, if the source lists them."""
        return self.children[0].get_class_indexing() if self.children else {}

    def is_shuffled(self) -> bool:
        return any(child.is_shuffled() for child in self.children)

    def is_sharded(self) -> bool:
        return any(child.is_sharded() for child in self.children)

    @property
    def input_indexs(self) -> tuple[int, ...]:
        """A user's note of which columns are the network's inputs. Later stages inherit it."""
        return self._input_indexs or next(filter(None, (child.input_indexs for child in self.children)), ())

    @input_indexs.setter
    def input_indexs(self, value: tuple[int, ...]) -> None:
        self._input_indexs = value


def _several(datasets: Any) -> Sequence[Dataset]:
    return [datasets] if isinstance(datasets, Dataset) else check_type("datasets", datasets, Dataset, list, tuple)


def _part_sizes(sizes: Any, total: int) -> list[int]:
    kinds = {type(check_type("sizes", size, int, float)) is int for size in check_type("sizes", sizes, list, tuple)}
    if len(kinds) != 1 or min(sizes) <= 0:
        raise bad_value(f"'sizes' must be all ints or all floats, and positive, but got {sizes}.")
    if True in kinds:
        if sum(sizes) != total:
            raise RuntimeError(f"The sizes {sizes} of a split add up to {sum(sizes)}, but there are {total} rows.")
        return list(sizes)
    if abs(sum(sizes) - 1) > 1e-5:
        raise bad_value(f"the fractions in 'sizes' must add up to 1, but got {sizes}.")
    counts = [round(size * total) for size in sizes]
    spare = total - sum(counts)  # the first part that can bear it makes up for the rounding
    place = next((place for place, count in enumerate(counts) if count + spare > 0), None)
    if 0 in counts or place is None:
        raise RuntimeError(f"Splitting {total} rows into {sizes} leaves a part empty. Use larger fractions.")
    counts[place] += spare
    return counts
