"""The stages that work on one row at a time: map, filter, project and rename."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from msjax import log
from msjax.base.checks import check_bool
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor
from msjax.dataset import config
from msjax.dataset.base import Dataset, Function, Names, check_callable
from msjax.dataset.callbacks import DSCallback, Progress, check_callbacks
from msjax.dataset.rows import PipelineError, Row, as_column, as_shown, column_names, distinct, positions
from msjax.dataset.streams import Pass, Step, Stream, failure


def pool_kind(python_multiprocessing: bool) -> Literal["threads", "processes"]:
    return "processes" if python_multiprocessing else "threads"


class Rewiring:
    """Where a function's inputs are in a row, and where its outputs go.

    Outputs take the places of as many inputs. Otherwise they go to the front, and the inputs are dropped.
    """

    def __init__(self, stage: str, columns: list[str], inputs: list[str], outputs: list[str] | None) -> None:
        self.places, self.outputs = positions(stage, inputs, columns), outputs or inputs
        self.kept = [place for place in range(len(columns)) if place not in self.places]
        self.columns = list(columns)
        self.put(self.columns, self.outputs)
        distinct(stage, self.columns)

    def put(self, row: Row, values: Sequence[Any]) -> None:
        if len(values) != len(self.outputs):
            raise PipelineError(
                f"the function returned {len(values)} columns, but {len(self.outputs)} are expected: {self.outputs}. "
                "Return a tuple with one value for each, or name them all in output_columns."
            )
        if len(values) == len(self.places):
            for place, value in zip(self.places, values, strict=True):
                row[place] = value
        else:
            row[:] = [*values, *(row[place] for place in self.kept)]


class SameSize(Dataset):
    """A stage that gives as many rows as it takes."""

    def _size(self) -> int:
        return self.children[0].get_dataset_size()


class MapDataset(SameSize):
    """The result of `Dataset.map`."""

    callbacks: Sequence[DSCallback] = ()

    def __init__(
        self,
        input_dataset: Dataset,
        operations: Any = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        python_multiprocessing: bool = False,
        cache: Any = None,
        callbacks: Any = None,
        max_rowsize: Any = None,
        offload: bool | None = None,
    ) -> None:
        super().__init__(input_dataset, num_parallel_workers, cache)
        self.callbacks = check_callbacks(callbacks)
        self.operations = list(operations) if isinstance(operations, (list, tuple)) else [operations]
        for operation in self.operations:
            if _is_builtin(check_callable("operations", operation)) and isinstance(operation, type):
                raise bad_type(f"'operations' holds the class {operation.__name__}. Pass {operation.__name__}(...).")
        self.input_columns = column_names("input_columns", input_columns) if input_columns else None
        self.output_columns = column_names("output_columns", output_columns) if output_columns else None
        self.python_multiprocessing = check_bool("python_multiprocessing", python_multiprocessing)

    def _rewiring(self) -> Rewiring:
        columns = self.children[0]._columns()
        return Rewiring("map", columns, self.input_columns or columns[:1], self.output_columns)

    def _columns(self) -> list[str]:
        return self._rewiring().columns

    def _stream(self, at: Pass) -> Stream:
        builtin = all(map(_is_builtin, self.operations))
        labels = [getattr(operation, "__name__", type(operation).__name__) for operation in self.operations]
        step = Step(
            f"map({', '.join(labels)})",
            self._function(builtin),
            self._depth,
            self._workers(),
            "builtin" if builtin else pool_kind(self.python_multiprocessing),
            self,
        )
        mode = config.get_error_samples_mode()
        if mode is config.ErrorSamplesMode.RETURN:
            return self._cached(self._through(step, at))
        tried = self._through(step._replace(apply=_forgiving(step)), at)
        return self._cached(Stream(enumerate(_good_rows(tried.rows(at), mode is config.ErrorSamplesMode.REPLACE))))

    def _waits(self) -> bool:
        return any(callback._waits for callback in self.callbacks) or super()._waits()

    def _through(self, step: Step, at: Pass) -> Stream:
        rows = self.children[0]._stream(at)
        if not self.callbacks or at.run.peeking:
            return rows.then(step)
        if self not in at.run.kept:
            at.run.kept[self] = Progress(self.callbacks)
        return Stream(at.run.kept[self].through(step, rows.finished(at), at))

    def _function(self, builtin: bool) -> Callable[[Row], Row]:
        rewiring, operations = self._rewiring(), self.operations
        places, first = rewiring.places, rewiring.places[0]
        single = len(places) == len(rewiring.outputs) == 1

        def apply(row: Row) -> Row:
            values: Sequence[Any] = (row[first],) if single else [row[place] for place in places]
            for operation in operations:
                result = operation(*values) if builtin else operation(*map(as_shown, values))
                values = result if isinstance(result, tuple) else (result,)
                if not builtin:
                    values = [value.asnumpy() if isinstance(value, Tensor) else value for value in values]
            if builtin and single and len(values) == 1 and type(values[0]) is np.ndarray:
                row[first] = values[0]
            else:
                rewiring.put(row, [as_column(value) for value in values])
            return row

        return apply


def _forgiving(step: Step) -> Callable[[Row], Row | str]:
    """Return a function that gives the text of an error in place of the row."""

    def apply(row: Row) -> Row | str:
        try:
            return step.apply(row)
        except Exception as error:
            return str(failure(step.name, error, row))

    return apply


def _good_rows(rows: Iterator[Any], replace: bool) -> Iterator[Row]:
    """Leave out the rows that failed, or give copies of recent good ones in their place."""
    spares: deque[Row] = deque(maxlen=16)
    owed, problem = 0, ""
    for row in rows:
        if isinstance(row, str):
            log.warning("A row is %s, since %s", "replaced" if replace else "skipped", row)
            owed, problem = owed + replace, row
        else:
            if replace:
                spares.append(copy.deepcopy(row))  # later stages may write to the row
            yield row
        while owed and spares:
            spares.rotate()
            owed -= 1
            yield copy.deepcopy(spares[0])
    if owed:
        raise PipelineError(f"Every row failed, so none can stand in for the others. The last: {problem}")


def _is_builtin(operation: Any) -> bool:
    return getattr(operation, "releases_gil", False) is True


class FilterDataset(Dataset):
    """The result of `Dataset.filter`."""

    def __init__(
        self,
        input_dataset: Dataset,
        predicate: Function,
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> None:
        super().__init__(input_dataset, num_parallel_workers)
        self.predicate = check_callable("predicate", predicate)
        self.input_columns = column_names("input_columns", input_columns) if input_columns else None

    def _stream(self, at: Pass) -> Stream:
        columns = self._columns()
        places = positions("filter", self.input_columns or columns, columns)

        def judge(row: Row) -> Row | None:
            return row if self.predicate(*[as_shown(row[place]) for place in places]) else None

        judged = self.children[0]._stream(at).then(Step("filter", judge, self._depth, self._workers(), "threads"))
        return Stream(enumerate(row for row in judged.rows(at) if row is not None))


class ProjectDataset(SameSize):
    """The result of `Dataset.project`."""

    def __init__(self, input_dataset: Dataset, columns: Names) -> None:
        super().__init__(input_dataset)
        self.columns = column_names("columns", columns)

    def _places(self) -> list[int]:
        return positions("project", self.columns, self.children[0]._columns())

    def _columns(self) -> list[str]:
        self._places()
        return self.columns

    def _stream(self, at: Pass) -> Stream:
        places = self._places()

        def select(row: Row) -> Row:
            row[:] = [row[place] for place in places]
            return row

        return self.children[0]._stream(at).then(Step("project", select, self._depth))


class RenameDataset(SameSize):
    """The result of `Dataset.rename`."""

    def __init__(self, input_dataset: Dataset, input_columns: Names, output_columns: Names) -> None:
        super().__init__(input_dataset)
        self.input_column_names = column_names("input_columns", input_columns)
        self.output_column_names = column_names("output_columns", output_columns)
        if len(self.input_column_names) != len(self.output_column_names):
            raise bad_value(f"each of {input_columns!r} needs one new name, but got {output_columns!r}.")

    def _columns(self) -> list[str]:
        return Rewiring(
            "rename", self.children[0]._columns(), self.input_column_names, self.output_column_names
        ).columns

    def _stream(self, at: Pass) -> Stream:
        return self.children[0]._stream(at)
