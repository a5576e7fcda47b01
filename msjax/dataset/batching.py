"""The stages that stack several rows into one: batch, padded_batch and bucket_batch_by_length."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_int, check_ints, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.dataset import rows as row_tools
from msjax.dataset.base import Dataset, Function, Names, check_callable
from msjax.dataset.mapping import Rewiring, pool_kind
from msjax.dataset.rows import PipelineError, Row, as_column, as_shown, positions, stack
from msjax.dataset.streams import Pass, Step, Stream, failure

Padding = dict[str, tuple[Sequence[int | None] | None, Any]]


class BatchInfo:
    """Tells a `batch_size` function or a `per_batch_map` which batch it is making. Both numbers start at 0."""

    def __init__(self, epoch_num: int = 0, batch_num: int = 0) -> None:
        self._epoch_num, self._batch_num = epoch_num, batch_num

    def get_batch_num(self) -> int:
        return self._batch_num

    def get_epoch_num(self) -> int:
        return self._epoch_num


def stacked(names: Sequence[str], rows: Sequence[Row]) -> Row:
    return [stack(name, values) for name, values in zip(names, zip(*rows, strict=True), strict=True)]


class BatchDataset(Dataset):
    """The result of `Dataset.batch`.

    `per_batch_map` takes a list of rows for each of `input_columns`, then a `BatchInfo`, and returns such lists.
    """

    def __init__(
        self,
        input_dataset: Dataset,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Function | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: Any = None,
    ) -> None:
        super().__init__(input_dataset, num_parallel_workers)
        self.batch_size = batch_size if callable(batch_size) else check_int("batch_size", batch_size, 1)
        self.drop_remainder = check_bool("drop_remainder", drop_remainder)
        if per_batch_map is None and (input_columns or output_columns):
            raise bad_value("'input_columns' and 'output_columns' are those of 'per_batch_map', which is None.")
        self.per_batch_map = None if per_batch_map is None else check_callable("per_batch_map", per_batch_map)
        self.input_columns = row_tools.column_names("input_columns", input_columns) if input_columns else None
        self.output_columns = row_tools.column_names("output_columns", output_columns) if output_columns else None
        self.python_multiprocessing = check_bool("python_multiprocessing", python_multiprocessing)

    def get_batch_size(self) -> int:
        return -1 if callable(self.batch_size) else self.batch_size

    def _rewiring(self) -> Rewiring:
        columns = self.children[0]._columns()
        return Rewiring("per_batch_map", columns, self.input_columns or columns, self.output_columns)

    def _columns(self) -> list[str]:
        return self._rewiring().columns

    def _size(self) -> int:
        rows = self.children[0].get_dataset_size()
        if callable(self.batch_size):
            return sum(1 for _ in self._groups(iter(range(rows)), 0))
        return rows // self.batch_size if self.drop_remainder else -(-rows // self.batch_size)

    def _groups(self, rows: Iterator[Any], epoch: int) -> Iterator[tuple[list[Row], BatchInfo]]:
        for number in itertools.count():
            group = list(itertools.islice(rows, 1))
            if not group:
                return
            info, size = BatchInfo(epoch, number), self.batch_size
            if callable(size):
                try:
                    size = check_int("batch_size", size(info), 1)
                except Exception as error:
                    raise failure("The batch_size function", error) from error
            group.extend(itertools.islice(rows, size - 1))
            if len(group) == size or not self.drop_remainder:
                yield group, info

    def _joined(self, names: list[str], rows: list[Row]) -> Row:
        return stacked(names, rows)

    def _stream(self, at: Pass) -> Stream:
        names, function = self.children[0]._columns(), self.per_batch_map
        groups = self._groups(self.children[0]._rows(at), at.number)
        if function is None:
            return Stream(enumerate(self._joined(names, rows) for rows, _ in groups))
        rewiring = self._rewiring()

        def apply(group: tuple[list[Row], BatchInfo]) -> Row:
            columns: Row = [list(values) for values in zip(*group[0], strict=True)]
            result = function(*[list(map(as_shown, columns[place])) for place in rewiring.places], group[1])
            is_several = isinstance(result, list) and len(result) == len(rewiring.outputs) > 1  # as 1.x allows
            values = result if is_several or isinstance(result, tuple) else (result,)
            rewiring.put(columns, [_from_user(value) for value in values])
            named = zip(rewiring.columns, columns, strict=True)
            return [stack(name, value) if isinstance(value, list) else value for name, value in named]

        step = Step("per_batch_map", apply, self._depth, self._workers(), pool_kind(self.python_multiprocessing), self)
        return Stream(enumerate(groups), (step,))


def _from_user(value: Any) -> Any:
    """Return a list of rows that are still to be stacked, or a column that is whole."""
    if isinstance(value, (list, tuple)) and value:
        return [item if isinstance(item, np.ndarray) and item.dtype != object else as_column(item) for item in value]
    return as_column(value)


def _check_padding(pad_info: Any) -> Padding | None:
    if pad_info is None:
        return None
    padding: Padding = {}
    for name, entry in check_type("pad_info", pad_info, dict).items():
        if entry is not None and len(check_type("pad_info", entry, tuple, list)) != 2:
            raise bad_value(f"'pad_info' must give (shape, value) for {name!r}, but got {entry!r}.")
        shape, value = entry or (None, None)
        if shape is not None:
            sizes = check_type("a shape in pad_info", shape, list, tuple)
            shape = [None if size in (None, -1) else check_int("a size in pad_info", size, 1) for size in sizes]
        padding[name] = shape, value.asnumpy() if isinstance(value, Tensor) else value
    return padding


def _padded(names: list[str], rows: list[Row], padding: Padding, boundary: int | None = None) -> Row:
    """Stack rows, cutting or filling the columns in `padding`, or all if it is empty. Open sizes take `boundary`."""
    positions("pad_info", list(padding), names)
    batch = []
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        if (padding and name not in padding) or isinstance(values[0], dict) or not values[0].ndim:
            batch.append(stack(name, values))
            continue
        wanted, filler = padding.get(name, (None, None))
        ranks = {value.ndim for value in values} | ({len(wanted)} if wanted else set())
        if len(ranks) > 1:
            raise PipelineError(f"Cannot pad column {name!r}: its rows and pad_info have the ranks {sorted(ranks)}.")
        longest = [max(sizes) for sizes in zip(*(value.shape for value in values), strict=True)]
        shape = [size or boundary or most for size, most in zip(wanted, longest, strict=True)] if wanted else longest
        batch.append(stack(name, [_fitted(value, shape, filler) for value in values]))
    return batch


def _fitted(value: np.ndarray, shape: list[int], filler: Any) -> np.ndarray:
    text = value.dtype.kind in "US"
    if filler is None:
        result = np.zeros(shape, value.dtype)
    elif text != (np.asarray(filler).dtype.kind in "US"):
        raise PipelineError(f"Cannot pad a column of {value.dtype} with {filler!r}. Give a value of its own kind.")
    else:
        result = np.full(shape, filler, np.result_type(value, np.asarray(filler)) if text else value.dtype)
    common = tuple(slice(min(sizes)) for sizes in zip(shape, value.shape, strict=True))
    result[common] = value[common]
    return result


class PaddedBatchDataset(BatchDataset):
    """The result of `Dataset.padded_batch`."""

    def __init__(
        self,
        input_dataset: Dataset,
        batch_size: int | Function,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(input_dataset, batch_size, drop_remainder, num_parallel_workers)
        self.pad_info = _check_padding(pad_info)

    def _joined(self, names: list[str], rows: list[Row]) -> Row:
        return stacked(names, rows) if self.pad_info is None else _padded(names, rows, self.pad_info)


class BucketBatchByLengthDataset(Dataset):
    """The result of `Dataset.bucket_batch_by_length`."""

    def __init__(
        self,
        input_dataset: Dataset,
        column_names: Names,
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Function | None,
        pad_info: dict[str, Any] | None,
        pad_to_bucket_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        super().__init__(input_dataset)
        self.column_names = row_tools.column_names("column_names", column_names)
        if element_length_function is None and len(self.column_names) > 1:
            raise bad_value(f"the length of a row with columns {column_names} needs an 'element_length_function'.")
        self.element_length_function = check_callable("element_length_function", element_length_function or len)
        self.bucket_boundaries = list(check_ints("bucket_boundaries", bucket_boundaries, low=1))
        if not self.bucket_boundaries or self.bucket_boundaries != sorted(set(self.bucket_boundaries)):
            raise bad_value(f"'bucket_boundaries' must be one or more rising lengths, but got {bucket_boundaries}.")
        buckets = len(self.bucket_boundaries) + 1
        self.bucket_batch_sizes = check_ints("bucket_batch_sizes", bucket_batch_sizes, buckets, low=1)
        self.pad_info = _check_padding(pad_info) or {}
        self.pad_to_bucket_boundary = check_bool("pad_to_bucket_boundary", pad_to_bucket_boundary)
        self.drop_remainder = check_bool("drop_remainder", drop_remainder)

    def _stream(self, at: Pass) -> Stream:
        return Stream(enumerate(self._batches(at)))

    def _batches(self, at: Pass) -> Iterator[Row]:
        names = self._columns()
        places = positions("bucket_batch_by_length", self.column_names, names)
        buckets: list[list[Row]] = [[] for _ in self.bucket_batch_sizes]
        for row in self.children[0]._rows(at):
            try:
                length = int(self.element_length_function(*[row[place] for place in places]))
            except Exception as error:
                raise failure("element_length_function", error, row) from error
            bucket = bisect.bisect_right(self.bucket_boundaries, length)
            buckets[bucket].append(row)
            if len(buckets[bucket]) == self.bucket_batch_sizes[bucket]:
                yield self._batch(names, buckets[bucket], bucket)
                buckets[bucket] = []
        if not self.drop_remainder:
            yield from (self._batch(names, rows, bucket) for bucket, rows in enumerate(buckets) if rows)

    def _batch(self, names: list[str], rows: list[Row], bucket: int) -> Row:
        if not (self.pad_to_bucket_boundary and any(None in (shape or ()) for shape, _ in self.pad_info.values())):
            return _padded(names, rows, self.pad_info)
        if bucket == len(self.bucket_boundaries):
            raise PipelineError(
                f"A row is as long as the last of bucket_boundaries={self.bucket_boundaries} or longer, "
                "so it has no boundary to be padded to. Add a larger one."
            )
        return _padded(names, rows, self.pad_info, self.bucket_boundaries[bucket] - 1)
