"""How rows flow: work on single rows is put off, joined with its neighbours, and run in chunks by a pool."""

from __future__ import annotations

import itertools
import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from msjax.dataset import config, randomness
from msjax.dataset.rows import FileRow, PipelineError, Row, size_in_bytes

if TYPE_CHECKING:
    from msjax.dataset.processes import Pool

Item = tuple[int, Any]  # a row, or what a step needs to make it, with its number in the pass
Outcome = tuple[list[Item], Exception | None]  # the rows that were made, and the error that ended the chunk

_TRIAL_ROWS = 3
_WORTH_A_THREAD = 300e-6  # seconds a row. Quicker work holds the GIL, so that threads only slow it.
_CHUNK_BYTES = 2 << 20
_CHUNK_ROWS = 32


class Stopped(BaseException):
    """The iterator was closed. This unwinds the pipeline, past users' `except Exception`."""


class Pools:
    """The worker processes of one iterator, which wait here between passes, by the stages that they run.

    A finalizer may call `close` at any moment, so there is no lock. Each pool is handed over by one atomic `pop`.
    """

    def __init__(self) -> None:
        self._idle: dict[object, list[Pool]] = {}  # several, if a dataset is in a pipeline twice
        self._closed = False
        self.unforkable: set[object] = set()

    def take(self, stages: object) -> Pool | None:
        with suppress(KeyError, IndexError):
            return self._idle[stages].pop()
        return None

    def keep(self, stages: object, pool: Pool) -> None:
        self._idle.setdefault(stages, []).append(pool)
        if self._closed:
            self.close()

    def close(self) -> None:
        """End the pools that wait, and from now on those that come back."""
        self._closed = True
        for stages in list(self._idle):
            while pool := self.take(stages):
                pool.close()


class Run:
    """One epoch of one iterator."""

    def __init__(self, seed: int | None = None, pools: Pools | None = None, *, peeking: bool = False) -> None:
        self.seeded = randomness.seed is not None
        self.seed = new_seed() if seed is None else seed
        self.peeking = peeking  # only a size or a shape is wanted, so no state should advance
        self.parallel = not (peeking or config.get_debug_mode())
        self.stopped = False  # any thread may set this, to ask all work to end
        self.pools = pools or Pools()
        self.cleanups: set[ExitStack] = set()
        self.epoch = 0
        self.kept: dict[object, Any] = {}  # by stage, what lasts through all the epochs of the iterator
        self.endings: list[Callable[[], None]] = []  # to be called after the epoch's last row

    def close(self) -> None:
        """End the epoch's threads, and put its processes by. This is for the thread that draws the rows."""
        self.stopped = True
        for cleanup in list(self.cleanups):
            cleanup.close()


def new_seed() -> int:
    return secrets.randbits(63) if randomness.seed is None else randomness.seed


class Pass(NamedTuple):
    """One pass over a dataset. `repeat` makes several in an epoch."""

    run: Run
    number: int = 0
    pinned: int | None = None  # the seed of every order, under a split, which must always see the same one
    lasting: bool = True  # false for a dataset that is made for this pass alone, whose workers end with it

    def order(self, *place: int) -> np.random.Generator:
        """Return the stream that orders the rows at one place in the pipeline."""
        start = (self.run.seed, self.number) if self.pinned is None else (self.pinned, 0)
        return np.random.default_rng([*start, *place])


class Step(NamedTuple):
    """Work that makes one row from one item."""

    name: str
    apply: Callable[[Any], Any]
    depth: int
    workers: int = 1
    kind: Literal["builtin", "threads", "processes"] = "builtin"  # where users' code may run, if there is any
    stage: object = None  # the dataset, whose processes serve its steps in later passes too

    def joins(self, other: Step) -> bool:
        """Whether both may run in one pool. Users' code that asked for one worker may not be thread-safe."""
        return self._place() == other._place()

    def _place(self) -> str:
        return "threads" if self.kind == "builtin" else self.kind if self.workers > 1 else "alone"


class Stream(NamedTuple):
    """Items, and the steps that are still to make a row of each."""

    items: Iterable[Item]
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> Stream:
        return Stream(self.items, (*self.steps, step))

    def reorderable(self, at: Pass) -> Stream:
        """Return a stream whose items may be dropped or moved. Users' code has seen them all by then, in order."""
        return self if all(step.kind == "builtin" for step in self.steps) else Stream(self.finished(at))

    def finished(self, at: Pass) -> Iterator[Item]:
        """Run the steps, and yield the numbered rows in order."""
        layers: list[list[Step]] = []
        for step in self.steps:
            if layers and step.joins(layers[-1][-1]):
                layers[-1].append(step)
            else:
                layers.append([step])
        items = iter(self.items)
        for steps in layers:
            items = Layer(steps, at).over(items)
        return items

    def rows(self, at: Pass) -> Iterator[Row]:
        return (row for _, row in self.finished(at))


def failure(stage: str, error: BaseException, row: Any = None) -> PipelineError:
    """Return the error that reports `error`, which is a RuntimeError as in MindSpore."""
    origin = f" on {row.path}" if isinstance(row, FileRow) else ""
    cause = error if isinstance(error, PipelineError) else f"{type(error).__name__}: {error}"
    return PipelineError(f"{stage} failed{origin}: {cause}")


class Layer:
    """Steps that one worker takes a row through."""

    def __init__(self, steps: Sequence[Step], at: Pass) -> None:
        self.steps, self.run, self.number, self.lasting = steps, at.run, at.number, at.lasting
        self.stages = tuple(step.stage for step in steps)
        self.workers = max(step.workers for step in steps) if at.run.parallel else 1
        self.name = ", ".join(dict.fromkeys(step.name for step in steps))

    def one(self, item: Item) -> Item:
        if self.run.stopped:
            raise Stopped
        number, row = item
        current, seed, outer = randomness.current, self.run.seed, randomness.current.key
        try:
            for name, apply, depth, _, _, _ in self.steps:  # noqa: B007  the error names the step
                current.key = (seed, depth, self.number, number)
                row = apply(row)
        except (Exception, SystemExit) as error:
            raise failure(name, error, row) from error
        finally:
            current.key = outer
        return number, row

    def many(self, items: Iterable[Item]) -> Outcome:
        made: list[Item] = []
        try:
            for item in items:
                made.append(self.one(item))
        except Exception as error:
            return made, error
        return made, None

    def over(self, items: Iterator[Item]) -> Iterator[Item]:
        return map(self.one, items) if self.workers == 1 else self._pooled(items)

    def _pooled(self, items: Iterator[Item]) -> Iterator[Item]:
        cleanup = ExitStack()
        self.run.cleanups.add(cleanup)
        try:
            if self.steps[0].kind != "processes":
                yield from self._in_threads(items, cleanup)
                return
            if hasattr(os, "fork") and config.get_multiprocessing_start_method() == "fork":
                from msjax.dataset.processes import in_processes

                items = yield from in_processes(self, items, cleanup)
            yield from map(self.one, items)  # code that was written for processes may not be thread-safe
        finally:
            cleanup.close()
            self.run.cleanups.discard(cleanup)

    def _in_threads(self, items: Iterator[Item], cleanup: ExitStack) -> Iterator[Item]:
        """Try a few rows here, and give the rest to threads if that is quicker and keeps a seed's promise."""
        quickest, draws, size = float("inf"), False, 0
        for item in itertools.islice(items, _TRIAL_ROWS):
            before, start = randomness.global_state(), time.perf_counter()
            made = self.one(item)
            quickest = min(quickest, time.perf_counter() - start)
            draws = draws or before != randomness.global_state()
            size = max(size, size_in_bytes(made[1]))
            yield made

        pool = None
        if quickest > _WORTH_A_THREAD and not (draws and self.run.seeded):
            pool = ThreadPoolExecutor(self.workers, "msjax-dataset")
            cleanup.callback(pool.shutdown, cancel_futures=True)

        def submit(chunk: list[Item]) -> Callable[[], Outcome]:
            if pool is not None:
                return pool.submit(self.many, chunk).result
            outcome = self.many(chunk)
            return lambda: outcome

        yield from self.in_chunks(items, submit, size)

    def in_chunks(
        self,
        items: Iterator[Item],
        submit: Callable[[list[Item]], Callable[[], Outcome]],
        size: int = _CHUNK_BYTES,
        abreast: int = 1,
    ) -> Iterator[Item]:
        """Keep at most two chunks a worker under way, and yield their rows in order. `size` is a row's, in bytes.

        If `submit` deals each chunk out to `abreast` workers, chunks are that many times as long, and as few.
        No clock decides how far this reads ahead, so the stages on either side always take turns in the same way.
        """
        pending: deque[Callable[[], Outcome]] = deque()
        taken, ended, upstream_error = 0, False, None
        while True:
            most = self.workers + 1 if size > _CHUNK_BYTES else 2 * self.workers
            while not ended and len(pending) * abreast < most:
                # Chunks start small, so that a short dataset of slow rows still reaches every worker.
                count = abreast * (1 + min(_CHUNK_ROWS - 1, _CHUNK_BYTES // max(size, 1), taken // (4 * self.workers)))
                chunk: list[Item] = []
                try:
                    chunk.extend(itertools.islice(items, count))
                except Exception as error:  # it waits its turn behind the rows before it
                    upstream_error = error
                taken, ended = taken + count, len(chunk) < count
                if chunk:
                    pending.append(submit(chunk))
            if not pending:
                break
            made, problem = pending.popleft()()
            size = size_in_bytes(made[0][1]) if made else size
            yield from made
            if problem is not None:
                raise problem
        if upstream_error is not None:
            raise upstream_error
