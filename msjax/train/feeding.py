"""Feeding a network from a dataset, with the timing of MindSpore's sink mode."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_type, bad_value, named
from msjax.nn.cell.cell import Cell
from msjax.runtime import context
from msjax.transforms.jit import JitConfig, jit

__all__ = ["DatasetHelper", "connect_network_with_dataset", "data_sink"]


def size_of(name: str, dataset: Any) -> int:
    """Require a dataset with at least one batch, and return how many it has."""
    if not hasattr(dataset, "create_tuple_iterator"):
        raise bad_type(f"'{name}' must be a Dataset, but got {type(dataset).__name__}. Wrap it in GeneratorDataset.")
    if not (size := dataset.get_dataset_size()):
        raise bad_value(f"'{name}' has no batches. Check its path, and that 'drop_remainder' leaves it some.")
    return size


def check_sink_size(sink_size: Any) -> int:
    if check_int("sink_size", sink_size) == 0 or sink_size < -1:
        raise bad_value(f"'sink_size' must be positive, or -1 for the whole dataset, but got {sink_size}.")
    return int(sink_size)


def _endless(dataset: Any) -> Iterator[Sequence[Any]]:
    epochs = dataset.create_tuple_iterator(num_epochs=-1)
    while True:
        batch = None
        for batch in epochs:
            yield batch
        if batch is None:
            raise RuntimeError("An epoch of the dataset gave no batches. Its source must be able to start again.")


class DatasetHelper:
    """An iterable over one epoch of a dataset.

    In sink mode an epoch is `sink_size` batches, taken in turn from pass after pass. The items are then empty, since
    the network from `connect_network_with_dataset` fetches for itself: one batch a call, or in GRAPH_MODE all of them.
    """

    def __init__(self, dataset: Any, dataset_sink_mode: bool = True, sink_size: int = -1, epoch_num: int = 1) -> None:
        self.dataset, self.sinks = dataset, check_bool("dataset_sink_mode", dataset_sink_mode)
        self._sink_size = size_of("dataset", dataset) if check_sink_size(sink_size) == -1 else sink_size
        self.steps_per_call = self._sink_size if self.sinks and context.options["mode"] == context.GRAPH_MODE else 1
        self.waited = 0.0  # seconds that this epoch has spent in `fetch`
        self._batches = _endless(dataset) if self.sinks else dataset.create_tuple_iterator(num_epochs=epoch_num)

    def __iter__(self) -> Iterator[Sequence[Any]]:
        self.waited = 0.0
        return iter([()] * (self._sink_size // self.steps_per_call)) if self.sinks else iter(self._batches)

    def fetch(self) -> Sequence[Any]:
        start = time.perf_counter()
        batch = next(self._batches)
        self.waited += time.perf_counter() - start
        return batch

    def sink_size(self) -> int:
        return self._sink_size

    def types_shapes(self) -> tuple[list[Any], list[Any]]:
        """Return the dtype and the shape of each column."""
        kinds = [dtypes.from_numpy(dtypes.to_numpy(kind)) for kind in self.dataset.output_types()]
        return kinds, self.dataset.output_shapes()

    def continue_send(self) -> None:
        """Batches are fetched on demand, so there is nothing to resume."""

    def stop_send(self) -> None:
        """Drop the batches that were prepared, and with them the dataset's workers. A later fetch starts afresh."""
        self._batches = _endless(self.dataset) if self.sinks else ()

    release = stop_send


class Connected(Cell):
    """A network that takes no arguments, and fetches its own batches."""

    def __init__(self, network: Cell, helper: DatasetHelper) -> None:
        super().__init__(auto_prefix=False)
        self.network, self._helper = network, helper

    def __call__(self) -> Any:
        return self.construct()

    def construct(self) -> Any:
        for _ in range(self._helper.steps_per_call):
            outputs = self.network(*self._helper.fetch())
        return outputs


def connect_network_with_dataset(network: Cell, dataset_helper: DatasetHelper) -> Cell:
    """Return a Cell that runs `network` on the next batches of a helper in sink mode."""
    if not check_type("dataset_helper", dataset_helper, DatasetHelper).sinks:
        raise named(RuntimeError, "the helper must have dataset_sink_mode=True. Otherwise pass its items yourself.")
    return Connected(check_type("network", network, Cell), dataset_helper)


def data_sink(
    fn: Callable[..., Any],
    dataset: Any,
    sink_size: int = 1,
    jit_config: JitConfig | None = None,
    input_signature: Any = None,
) -> Callable[[], Any]:
    """Return a function that calls `fn` on the next `sink_size` batches, and returns the last result.

    With `jit_config`, `fn` is compiled.
    """
    size_of("dataset", dataset)
    steps, batches = check_int("sink_size", sink_size, 1), _endless(dataset)
    step = fn if jit_config is None else jit(fn, input_signature, jit_config=jit_config)

    @functools.wraps(fn, updated=())
    def sunk() -> Any:
        for _ in range(steps):
            outputs = step(*next(batches))
        return outputs

    return sunk
