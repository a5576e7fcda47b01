"""Threads and processes: their order, their randomness, their faults and their end."""

import gc
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest

import msjax as ms
import msjax.dataset as ds
from msjax.dataset import randomness

pools = pytest.mark.parametrize("processes", [False, True], ids=["threads", "processes"])


@pytest.fixture(autouse=True)
def _nothing_is_left_behind():
    threads = set(threading.enumerate())
    yield
    assert not multiprocessing.active_children()
    assert set(threading.enumerate()) <= threads


class Slow:
    """A source whose rows take long enough to be given to workers."""

    def __init__(self, function, size=40):
        self.function, self.size = function, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        time.sleep(0.001 * (1 + index % 2))
        return self.function(index)


def source(function, processes=False, workers=3, size=40):
    options = {"num_parallel_workers": workers, "python_multiprocessing": processes, "shuffle": False}
    return ds.GeneratorDataset(Slow(function, size), "x", **options)


def column(dataset):
    return [x.tolist() for (x,) in dataset.create_tuple_iterator(output_numpy=True)]


@pools
def test_workers_share_the_rows_and_keep_their_order(processes):
    found = column(source(lambda i: np.array([i, threading.get_native_id()]), processes, size=100))
    assert [i for i, _ in found] == list(range(100))
    assert len({worker for _, worker in found[10:]}) > 1
    assert (set(column(source(lambda _: os.getpid(), processes))) == {os.getpid()}) != processes


def test_a_source_with_one_worker_is_never_entered_twice():
    lock = threading.Lock()

    def guarded(index):
        assert lock.acquire(blocking=False)
        time.sleep(0.001)
        lock.release()
        return index

    assert column(source(guarded, workers=1).map(abs, num_parallel_workers=4)) == list(range(40))


def test_a_rows_stream_does_not_depend_on_the_workers():
    def draw(_):
        return randomness.generator().random()

    assert column(source(draw, workers=1)) == column(source(draw)) == column(source(draw, True, 2))


@pools
def test_global_generators_repeat_under_a_seed(processes):
    def run(workers):
        ms.set_seed(5)
        dataset = source(lambda _: np.array([random.random(), np.random.rand()]), processes, workers)
        return column(dataset) + column(dataset)

    draws = run(2)
    assert draws == run(3)
    assert len(set(np.ravel(draws))) == 160


def test_two_stages_that_draw_take_turns_in_one_way():
    def slow(x):
        time.sleep(0.001)
        return x

    def run():
        ms.set_seed(5)
        first = source(lambda _: np.random.rand(), workers=1).map(slow, num_parallel_workers=3)
        return column(first.map(lambda x: x + np.random.rand(), num_parallel_workers=1))

    assert run() == run()


@pytest.mark.parametrize("make", [ms.Tensor, lambda i: ms.ops.ones(()) * i, lambda i: jnp.asarray(i) + 0])
@pytest.mark.parametrize("start", [0, 25])
def test_code_that_uses_jax_leaves_the_processes(make, start):
    assert column(source(lambda i: int(make(i)) if i >= start else i, True)) == list(range(40))


@pools
def test_an_error_arrives_after_the_rows_before_it(processes):
    seen = []
    with pytest.raises(RuntimeError, match="GeneratorDataset failed: ZeroDivisionError") as caught:
        for (x,) in source(lambda i: i + 0 // (i - 30), processes).map(abs, num_parallel_workers=2):
            seen.append(int(x))
    assert seen == list(range(30))
    assert "<lambda>" in caught.value.__notes__[0] if processes else caught.value.__cause__


@pytest.mark.parametrize(("die", "code"), [(lambda: os._exit(7), 7), (lambda: signal.raise_signal(signal.SIGKILL), -9)])
def test_the_death_of_a_worker_is_reported(die, code):
    with pytest.raises(RuntimeError, match=f"died, with exit code {code}"):
        column(source(lambda i: die() if i == 20 else i, True))


@pools
def test_break_ends_the_workers(processes):
    for (x,) in source(lambda i: i, processes, size=10**6).repeat().batch(4):
        if x[0] == 20:
            break
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("msjax")]


def test_prefetching_runs_ahead_but_not_far():
    made, far_enough = [], threading.Event()

    def counting():
        for value in range(1000):
            made.append(value)
            if value == ds.config.get_prefetch_size():
                far_enough.set()
            yield value

    iterator = iter(ds.GeneratorDataset(counting, "x"))
    next(iterator)
    assert far_enough.wait(30)
    iterator.stop()
    assert len(made) == 1 + ds.config.get_prefetch_size()


def test_debug_mode_stays_in_the_callers_thread():
    ds.config.set_debug_mode(True)
    try:
        assert set(column(source(lambda _: threading.get_native_id(), True))) == {threading.get_native_id()}
    finally:
        ds.config.set_debug_mode(False)


def test_memory_does_not_grow_over_epochs():
    iterator = ds.NumpySlicesDataset(np.zeros((20, 1000))).map(abs).shuffle(4).batch(4).create_tuple_iterator()

    def after(epochs):
        assert sum(1 for _ in range(epochs) for _ in iterator) == 5 * epochs
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = after(5)
        assert after(100) - before < 100_000
    finally:
        tracemalloc.stop()


SCRIPT = """
import os, signal, time
import mindspore.dataset as ds
from mindspore.dataset.engine.datasets import Dataset

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
stuck = lambda x: time.sleep(600) if x > 8 else os.getpid()
data = ds.NumpySlicesDataset(list(range(99)), shuffle=False)
data = data.map(stuck, num_parallel_workers=2, python_multiprocessing=True)
assert isinstance(data, Dataset) and ds.engine.config.get_seed is ds.config.get_seed
for place, (worker,) in enumerate(data):
    if place == 3:
        print(worker, flush=True)
"""


def test_ctrl_c_ends_a_script_with_no_main_guard_and_its_workers(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "msjax", str(tmp_path / "train.py")]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as script:
        try:
            assert int(script.stdout.readline()) != script.pid
            os.killpg(script.pid, signal.SIGINT)
            _, errors = script.communicate(timeout=60)  # the pipes close only when every worker has gone
        finally:
            script.kill()
    assert errors.count("KeyboardInterrupt") == 1
    assert "fork" not in errors
