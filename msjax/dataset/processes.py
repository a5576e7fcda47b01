"""Users' code in forked workers. They inherit it, so it is never pickled and the script is never imported again."""

from __future__ import annotations

import gc
import itertools
import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, suppress
from multiprocessing.context import ForkContext, ForkProcess
from typing import Any, NoReturn

from msjax.base.jax_internals import refusing_operations
from msjax.core import state
from msjax.dataset import randomness
from msjax.dataset.rows import PipelineError
from msjax.dataset.streams import Item, Layer, Outcome, Stopped

_layer: Layer  # in a worker, the work that it inherited


class _NeedsJax(BaseException):
    """A worker met a Tensor, or JAX. JAX's threads do not survive a fork, so to go on could hang."""


class _Context(ForkContext):
    """Remembers the pool's processes, so that they can be ended in the middle of a row."""

    def __init__(self) -> None:
        self.children: list[ForkProcess] = []

    def Process(self, *args: Any, **options: Any) -> ForkProcess:  # type: ignore[override]
        self.children.append(ForkProcess(*args, **options))
        return self.children[-1]

    def kill(self) -> None:
        for child in self.children:
            with suppress(ValueError):  # another thread has just closed it
                if child.pid is not None:
                    child.kill()

    def close(self) -> None:
        """Free the pipes of the ended processes now, rather than at some later garbage collection."""
        for child in self.children:
            if child.pid is not None:
                child.join()
            child.close()


def in_processes(layer: Layer, items: Iterator[Item], pools: ExitStack) -> Generator[Item, None, Iterator[Item]]:
    """Yield the layer's rows. Return the items that are left for threads, if its code turns out to use Tensors.

    Chunks travel in files in memory. The pool's pipes then carry only messages that are written at once, so a worker
    that dies cannot leave half of one, for whose rest the pool would wait for ever.
    """
    if multiprocessing.current_process().daemon:  # such a process may have no children
        return items
    context, salt = _Context(), randomness.fresh_seed()
    files = itertools.cycle([_memory_file(pools) for _ in range(2 * layer.workers)])
    pool = ProcessPoolExecutor(layer.workers, context, _start_worker, (layer, os.getpid()))

    def close() -> None:
        context.kill()
        pool.shutdown()
        context.close()
        layer.run.interrupts.discard(context.kill)

    pools.callback(close)
    layer.run.interrupts.add(context.kill)
    unfinished: deque[list[Item]] = deque()

    def submit(chunk: list[Item]) -> Callable[[], Outcome]:
        file = next(files)
        _write(file, chunk)
        unfinished.append(chunk)
        future = pool.submit(_work, file, salt)

        def outcome() -> Outcome:
            if not future.result():
                raise _NeedsJax
            unfinished.popleft()
            return _read(file)

        return outcome

    upstream_errors: list[Exception] = []

    def remembering() -> Iterator[Item]:
        try:
            for item in items:  # noqa: UP028  `yield from` would close the items with this generator
                yield item
        except Exception as error:
            upstream_errors.append(error)
            raise

    def left_over() -> Iterator[Item]:
        while unfinished:
            yield from unfinished.popleft()
        if upstream_errors:
            raise upstream_errors[0]
        yield from items

    try:
        with warnings.catch_warnings():  # JAX and Python both warn of any fork beside threads
            warnings.filterwarnings("ignore", r".*fork\(\)")
            started = pool.submit(os.getpid)  # forks them all, before the stages upstream start threads
        started.result()
        yield from layer.in_chunks(remembering(), submit)
    except _NeedsJax:
        pass
    except BrokenProcessPool:
        if layer.run.stopped:
            raise Stopped from None
        pool.shutdown()
        codes = [child.exitcode for child in context.children]
        code = next((code for code in codes if code != -signal.SIGTERM), -signal.SIGTERM)  # the pool ends the others
        raise PipelineError(
            f"A worker process of {layer.name} died, with exit code {code}. "
            "If memory ran out, lower num_parallel_workers; to debug it, set python_multiprocessing=False."
        ) from None
    pools.close()
    return left_over()


def _memory_file(pools: ExitStack) -> int:
    if hasattr(os, "memfd_create"):
        file = os.memfd_create("msjax-dataset")
        pools.callback(os.close, file)
        return file
    return pools.enter_context(tempfile.TemporaryFile()).fileno()


def _write(file: int, value: Any) -> None:
    os.lseek(file, 0, os.SEEK_SET)
    with open(file, "wb", closefd=False) as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def _read(file: int) -> Any:
    os.lseek(file, 0, os.SEEK_SET)
    with open(file, "rb", closefd=False) as stream:
        return pickle.load(stream)


def _start_worker(layer: Layer, parent: int) -> None:
    global _layer
    _layer = layer
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent answers it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # the parent's garbage may hold JAX's arrays
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # Making a Tensor, reading one and running an operator all begin by asking for the current scope.
    type(state.current).scope = property(_refuse, _refuse)  # type: ignore[assignment]


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _refuse(*_: object, **__: object) -> NoReturn:
    raise _NeedsJax


def _work(file: int, salt: int) -> bool:
    """Replace the chunk in `file` with its outcome. Return False if it cannot be done in a fork."""

    def seeded() -> Iterator[Item]:
        for item in _read(file):
            randomness.seed_globals((salt, _layer.steps[0].depth, _layer.number, item[0]))
            yield item

    try:
        with refusing_operations(_refuse):
            made, error = _layer.many(seeded())
    except _NeedsJax:
        return False
    if error is not None and error.__cause__ is not None:
        error.add_note("In the worker process:\n" + "".join(traceback.format_exception(error.__cause__)).rstrip())
    _write(file, (made, error))
    return True
