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


class Counting:
    """Gives the number of times that this copy of it has been called."""

    calls = 0

    def __call__(self, *_):
        self.calls += 1
        return self.calls


def epochs(dataset, count=2):
    iterator = dataset.create_tuple_iterator(num_epochs=count, output_numpy=True)
    found = [[x.item() for (x,) in iterator] for _ in range(count)]
    assert not multiprocessing.active_children()  # though the iterator is still held
    return found


FORKED = {"num_parallel_workers": 2, "python_multiprocessing": True}


@pytest.mark.parametrize(
    "make",
    [
        lambda count: source(count, True, 2, 60),
        lambda count: source(count, True, 2, 30).repeat(2),
        lambda count: source(count, True, 2, 70).split([60, 10], randomize=False)[0],
        lambda count: source(abs, size=60).map(count, **FORKED),
        lambda count: source(abs, size=120).batch(2, per_batch_map=lambda *_: ([count()],), **FORKED),
    ],
)
def test_processes_last_for_all_epochs_and_take_rows_in_turn(make):
    """MindSpore 2.10 counts so too, and starts again with a new iterator."""
    dataset, expected = make(Counting()), np.repeat(np.arange(1, 61), 2).reshape(2, 60).tolist()
    assert epochs(dataset) == epochs(dataset) == expected


def test_processes_outlast_a_pass_that_is_cut_short():
    found = epochs(source(lambda i: os.getpid() * 100 + i, True, 2).take(5), 3)
    assert found[0] == found[1] == found[2]
    assert [x % 100 for x in found[0]] == [0, 1, 2, 3, 4]


def test_a_dataset_used_twice_at_once_has_two_pools():
    one = source(lambda i: i, True, 2, 10)
    pair = one.zip(one.skip(1).rename("x", "y")).map(np.subtract, ["x", "y"], "z")
    assert epochs(pair) == [[-1] * 9] * 2


def test_the_processes_of_a_flat_map_do_not_pile_up():
    dataset = source(abs, workers=1, size=4).flat_map(lambda _: source(abs, True, 2, 2))
    iterator = dataset.create_tuple_iterator()
    assert len(list(iterator)) == 8
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("sink", [False, True])
def test_a_model_keeps_its_workers(sink):
    class Seen(ms.nn.Cell):
        def construct(self, x):
            seen.append(int(x))
            return x

    seen = []
    ms.Model(Seen()).train(2, source(Counting(), True, 2, 4), dataset_sink_mode=sink)
    assert seen == [1, 1, 2, 2, 3, 3, 4, 4]


def test_code_that_leaves_the_processes_cannot_notice_and_runs_alone(tmp_path):
    lock = threading.Lock()

    def stubborn(index):
        while True:
            try:
                value = int(ms.Tensor(index))
                break
            except:  # noqa: E722
                (tmp_path / "noticed").touch()
        assert lock.acquire(blocking=False)
        time.sleep(0.001)
        lock.release()
        return value

    assert epochs(source(stubborn, True)) == [list(range(40))] * 2
    assert not list(tmp_path.iterdir())


class Quitter(ds.Sampler):
    def __iter__(self):
        sys.exit(0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: source(lambda i: sys.exit(0) if i == 20 else i, True),
        lambda: source(lambda i: sys.exit(0) if i == 20 else i),
        lambda: source(sys.exit, workers=1),
        lambda: source(abs).map(sys.exit, **FORKED),
        lambda: ds.NumpySlicesDataset([1], sampler=Quitter()),
    ],
)
def test_sys_exit_is_an_error(make):
    with pytest.raises(RuntimeError, match="SystemExit"):
        column(make())


def test_a_row_that_cannot_leave_its_process_is_an_error():
    with pytest.raises(RuntimeError, match="Sending a row"):
        column(source(lambda _: {"lock": threading.Lock()}, True))


def test_a_generator_that_failed_does_not_end_early_the_next_time():
    dataset = ds.GeneratorDataset((1 // (2 - i) for i in range(5)), "x")
    for _ in range(2):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            column(dataset)


@pytest.fixture
def press():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("hook", ["before", "after_in_parent"])
def test_ctrl_c_during_a_fork_is_not_lost(press, hook):
    pending = [press]
    os.register_at_fork(**{hook: lambda: pending and pending.pop()()})
    with pytest.raises(KeyboardInterrupt):
        column(source(abs, True))


def test_a_bare_except_cannot_catch_ctrl_c(press):
    def guarded(index):
        try:
            if index == 0:
                press()
                time.sleep(0.05)
        except:  # noqa: E722
            return -1
        return index

    with pytest.raises(KeyboardInterrupt):
        column(source(guarded, workers=1))


def test_ctrl_c_while_a_dropped_iterator_ends_is_not_lost(press):
    entered = threading.Event()

    def late(index):
        if index == 1:
            entered.set()
            time.sleep(0.2)
            press()
            time.sleep(0.01)
        return index

    iterator = iter(source(late, workers=1))
    next(iterator)
    entered.wait()
    with pytest.raises(KeyboardInterrupt):
        del iterator
        for _ in range(500):
            time.sleep(0.01)
    time.sleep(0.1)


def test_random_operators_in_a_map_share_the_stream_with_dropout():
    def noisy(x):
        drawn.append(float(ms.ops.rand(())))
        return x

    drawn, x = [], np.zeros((200, 4), np.float32)
    net = ms.nn.SequentialCell(ms.nn.Dense(4, 4), ms.nn.Dropout(p=0.5))
    step = ms.nn.TrainOneStepCell(ms.nn.WithLossCell(net, ms.nn.MSELoss()), ms.nn.SGD(net.trainable_params()))
    step, dataset = ms.jit(step.set_train().construct), ds.NumpySlicesDataset((x, x)).map(noisy).batch(2)
    ms.set_seed(0)
    assert all(np.isfinite(float(step(*batch))) for batch in dataset)
    assert len(drawn) == 200
    assert len(set(drawn)) > 195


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
