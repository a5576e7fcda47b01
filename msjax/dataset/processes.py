"""Users' code in forked workers. They inherit it, so it is never pickled and the script is never imported again.

Only an iterator's own thread forks. Python drops an exception that is raised in a fork's hooks, and it runs signal
handlers in the main thread alone, so a Ctrl-C is never raised there.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from multiprocessing.context import ForkProcess
from typing import Any, NoReturn

from msjax.base.jax_internals import refusing_operations
from msjax.core import random, state
from msjax.dataset import config, randomness
from msjax.dataset.rows import PipelineError
from msjax.dataset.streams import Item, Layer, Outcome, Stopped, failure
from msjax.runtime import devices

_DONE, _MET_JAX = b"done", b"jax"
_POLL = 0.02  # seconds between looks at whether the iterator has been closed


class _NeedsJax(Exception):
    """A worker met a Tensor, or JAX. JAX's threads do not survive a fork, so to go on could hang."""


class _Worker:
    """A process, and two files in memory in which its chunks travel by turns.

    The pipe then carries only messages that are written at once, so a worker that dies cannot leave half of one.
    """

    def __init__(self, layer: Layer, salt: int, resources: ExitStack) -> None:
        self._files = [_memory_file(resources), _memory_file(resources)]
        self._sent = self._answered = 0
        self._pipe, theirs = multiprocessing.Pipe()
        resources.enter_context(self._pipe)
        self.process = ForkProcess(target=_serve, args=(layer, salt, theirs, self._files, os.getpid()), daemon=True)
        with theirs, warnings.catch_warnings():  # JAX and Python both warn of any fork beside threads
            warnings.filterwarnings("ignore", r".*fork\(\)")
            self.process.start()
        resources.callback(self.process.join)
        resources.callback(self.process.kill)

    def send(self, number: int, chunk: list[Item]) -> None:
        _write(self._files[self._sent % 2], (number, chunk))
        self._sent += 1
        with suppress(ConnectionError):  # waiting for the answer finds out why
            self._pipe.send_bytes(b"")

    def receive(self, layer: Layer) -> Outcome:
        self._wait(layer)
        return _read(self._files[(self._answered - 1) % 2])

    def drain(self, layer: Layer) -> None:
        """Let go of the chunks of a pass that was not read to its end."""
        while self._answered < self._sent:
            self._wait(layer)

    def _wait(self, layer: Layer) -> None:
        while not self._pipe.poll(_POLL) and self.process.is_alive():
            if layer.run.stopped:
                raise Stopped
        answer = None
        with suppress(EOFError, ConnectionError):
            answer = self._pipe.recv_bytes() if self._pipe.poll() else None
        if answer == _MET_JAX:
            raise _NeedsJax
        if answer != _DONE:
            self.process.join(1)
            raise PipelineError(
                f"A worker process of {layer.name} died, with exit code {self.process.exitcode}. "
                "If memory ran out, lower num_parallel_workers; to debug it, set python_multiprocessing=False."
            )
        self._answered += 1


class Pool:
    """The processes of one layer. As in MindSpore, row `i` of each pass goes to worker `i % workers`."""

    def __init__(self, layer: Layer) -> None:
        salt = randomness.fresh_seed()
        with ExitStack() as resources:
            self.workers = [_Worker(layer, salt, resources) for _ in range(layer.workers)]
            self._resources = resources.pop_all()

    def submit(self, layer: Layer, chunk: list[Item]) -> Callable[[], Outcome]:
        busy = self.workers[: len(chunk)]
        for place, worker in enumerate(busy):
            worker.send(layer.number, chunk[place :: len(busy)])
        return lambda: _merged([worker.receive(layer) for worker in busy], len(chunk))

    def close(self) -> None:
        workers, self.workers = self.workers, []
        with self._resources:
            for worker in workers:  # all are told before any is waited for
                worker.process.kill()


def _merged(shares: Sequence[Outcome], count: int) -> Outcome:
    """Put dealt rows back in order, up to the first that failed."""
    rows: list[Item] = []
    for number in range(count):
        turn, place = divmod(number, len(shares))
        made, error = shares[place]
        if turn == len(made):
            return rows, error
        rows.append(made[turn])
    return rows, None


def in_processes(layer: Layer, items: Iterator[Item], cleanup: ExitStack) -> Generator[Item, None, Iterator[Item]]:
    """Yield the layer's rows. Return the items that are left, if its code turns out to use Tensors."""
    pools = layer.run.pools
    if multiprocessing.current_process().daemon or layer.stages in pools.unforkable:  # a daemon may have no children
        return items
    pool = pools.take(layer.stages) or Pool(layer)  # this forks before the stages upstream start threads
    cleanup.callback(lambda: pools.keep(layer.stages, pool) if layer.lasting and pool.workers else pool.close())
    unfinished: deque[Item] = deque()
    upstream_errors: list[Exception] = []

    def remembering() -> Iterator[Item]:
        try:
            for item in items:
                unfinished.append(item)
                yield item
        except Exception as error:
            upstream_errors.append(error)
            raise

    def left_over() -> Iterator[Item]:
        while unfinished:
            yield unfinished.popleft()
        if upstream_errors:
            raise upstream_errors[0]
        yield from items

    try:
        for worker in pool.workers:
            worker.drain(layer)
        for made in layer.in_chunks(remembering(), lambda chunk: pool.submit(layer, chunk), abreast=len(pool.workers)):
            unfinished.popleft()
            yield made
    except _NeedsJax:
        if layer.lasting:
            pools.unforkable.add(layer.stages)
        pool.close()
    return left_over()


def _memory_file(resources: ExitStack) -> int:
    if hasattr(os, "memfd_create"):
        file = os.memfd_create("msjax-dataset")
        resources.callback(os.close, file)
        return file
    return resources.enter_context(tempfile.TemporaryFile()).fileno()


def _write(file: int, value: Any) -> None:
    os.lseek(file, 0, os.SEEK_SET)
    with open(file, "wb", closefd=False) as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def _read(file: int) -> Any:
    os.lseek(file, 0, os.SEEK_SET)
    with open(file, "rb", closefd=False) as stream:
        return pickle.load(stream)


def _serve(layer: Layer, salt: int, pipe: Connection, files: list[int], parent: int) -> None:
    """The life of a worker."""

    def refuse(*_: object, **__: object) -> NoReturn:
        pipe.send_bytes(_MET_JAX)
        os._exit(0)  # an exception could be caught by the user's code, which would then make another row

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent answers it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # the parent's garbage may hold JAX's arrays
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    multiprocessing.current_process().daemon = False  # the parent ends it at exit, but it may have children
    layer.run.stopped = False
    config.set_debug_mode(True)  # a pipeline inside the user's code stays in this thread, the one where JAX is refused
    if devices.keep_to_host():  # what is left to refuse is moving an array, and drawing from the parent's stream
        devices.put = random.Generator.next_key = refuse  # type: ignore[method-assign]
    else:  # making a Tensor, reading one and running an operator all begin by asking for the current scope
        type(state.current).scope = type(state.current).graph = property(refuse, refuse)  # type: ignore[assignment]
    with refusing_operations(refuse):
        while True:
            for file in files:
                pipe.recv_bytes()
                _work(layer, salt, file)
                for stream in (sys.stdout, sys.stderr):  # a worker is killed, so nothing flushes them at its end
                    with suppress(AttributeError, ValueError, OSError):
                        stream.flush()
                pipe.send_bytes(_DONE)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _work(layer: Layer, salt: int, file: int) -> None:
    """Replace the chunk in `file` with its outcome."""
    layer.number, chunk = _read(file)

    def seeded() -> Iterator[Item]:
        for item in chunk:
            randomness.seed_globals((salt, layer.steps[0].depth, layer.number, item[0]))
            yield item

    made, error = layer.many(seeded())
    if error is not None and error.__cause__ is not None:
        error.add_note("In the worker process:\n" + "".join(traceback.format_exception(error.__cause__)).rstrip())
    try:
        _write(file, (made, error))
    except (pickle.PicklingError, AttributeError, TypeError) as unsent:  # an object in a dict column
        _write(file, ([], failure(f"Sending a row from a worker process of {layer.name}", unsent)))
