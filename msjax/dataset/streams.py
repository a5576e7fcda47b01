"""How rows flow: work on single rows is put off, joined with its neighbours, and run in chunks by a pool."""

from __future__ import annotations

import itertools
import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Literal, NamedTuple

import numpy as np

from msjax.dataset import config, randomness
from msjax.dataset.rows import FileRow, PipelineError, Row, size_in_bytes

Item = tuple[int, Any]  # a row, or what a step needs to make it, with its number in the pass
Outcome = tuple[list[Item], Exception | None]  # the rows that were made, and the error that ended the chunk

_TRIAL_ROWS = 3
_WORTH_A_THREAD = 300e-6  # seconds a row. Quicker work holds the GIL, so that threads only slow it.
_CHUNK_BYTES = 2 << 20
_CHUNK_ROWS = 32


class Stopped(BaseException):
    """The iterator was closed. This unwinds the pipeline, past users' `except Exception`."""


class Run:
    """One epoch of one iterator, and the pools that are working on it."""

    def __init__(self, seed: int | None = None, *, peeking: bool = False) -> None:
        self.seeded = randomness.seed is not None
        self.seed = new_seed() if seed is None else seed
        self.peeking = peeking  # only a size or a shape is wanted, so no state should advance
        self.parallel = not (peeking or config.get_debug_mode())
        self.stopped = False
        self.interrupts: set[Callable[[], None]] = set()
        self.pools: set[ExitStack] = set()

    def stop(self) -> None:
        """Ask all work to end. Any thread may call this."""
        self.stopped = True
        for interrupt in list(self.interrupts):
            interrupt()

    def close(self) -> None:
        """End all work and wait for it. This is for the thread that draws the rows."""
        self.stop()
        for pools in list(self.pools):
            pools.close()


def new_seed() -> int:
    return secrets.randbits(63) if randomness.seed is None else randomness.seed


class Pass(NamedTuple):
    """One pass over a dataset. `repeat` makes several in an epoch."""

    run: Run
    number: int = 0
    pinned: int | None = None  # the seed of every order, under a split, which must always see the same one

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


def failure(stage: str, error: Exception, row: Any = None) -> PipelineError:
    """Return the error that reports `error`, which is a RuntimeError as in MindSpore."""
    origin = f" on {row.path}" if isinstance(row, FileRow) else ""
    cause = error if isinstance(error, PipelineError) else f"{type(error).__name__}: {error}"
    return PipelineError(f"{stage} failed{origin}: {cause}")


class Layer:
    """Steps that one worker takes a row through."""

    def __init__(self, steps: Sequence[Step], at: Pass) -> None:
        self.steps, self.run, self.number = steps, at.run, at.number
        self.workers = max(step.workers for step in steps) if at.run.parallel else 1
        self.name = ", ".join(dict.fromkeys(step.name for step in steps))

    def one(self, item: Item) -> Item:
        if self.run.stopped:
            raise Stopped
        number, row = item
        current, seed, outer = randomness.current, self.run.seed, randomness.current.key
        try:
            for name, apply, depth, _, _ in self.steps:  # noqa: B007  the error names the step
                current.key = (seed, depth, self.number, number)
                row = apply(row)
        except Exception as error:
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
        pools = ExitStack()
        self.run.pools.add(pools)
        try:
            forks = hasattr(os, "fork") and config.get_multiprocessing_start_method() == "fork"
            if forks and self.steps[0].kind == "processes":
                from msjax.dataset.processes import in_processes

                items = yield from in_processes(self, items, pools)
            yield from self._in_threads(items, pools)
        finally:
            pools.close()
            self.run.pools.discard(pools)

    def _in_threads(self, items: Iterator[Item], pools: ExitStack) -> Iterator[Item]:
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
            pools.callback(pool.shutdown, cancel_futures=True)

        def submit(chunk: list[Item]) -> Callable[[], Outcome]:
            if pool is not None:
                return pool.submit(self.many, chunk).result
            outcome = self.many(chunk)
            return lambda: outcome

        yield from self.in_chunks(items, submit, size)

    def in_chunks(
        self, items: Iterator[Item], submit: Callable[[list[Item]], Callable[[], Outcome]], size: int = _CHUNK_BYTES
    ) -> Iterator[Item]:
        """Keep at most two chunks a worker under way, and yield their rows in order. `size` is a row's, in bytes.

        No clock decides how far this reads ahead, so the stages on either side always take turns in the same way.
        """
        pending: deque[Callable[[], Outcome]] = deque()
        taken, ended, upstream_error = 0, False, None
        while True:
            while not ended and len(pending) < (self.workers + 1 if size > _CHUNK_BYTES else 2 * self.workers):
                # Chunks start small, so that a short dataset of slow rows still reaches every worker.
                count = 1 + min(_CHUNK_ROWS - 1, _CHUNK_BYTES // max(size, 1), taken // (4 * self.workers))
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
