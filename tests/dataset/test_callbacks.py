"""The callbacks of `map`, and the queue on the device."""

import gc
import threading

import numpy as np
import pytest

import msjax as ms
import msjax.dataset as ds
from msjax import nn, train
from msjax.compat.data_queue import GetNext
from msjax.dataset import iterators
from msjax.train.callback.waited import WaitedDSCallback


def numbers(count):
    return ds.NumpySlicesDataset(np.arange(count, dtype=np.float32), ["x"], shuffle=False)


class Diary(ds.DSCallback):
    def __init__(self, step_size=1):
        super().__init__(step_size)
        self.events = []
        for name in ("begin", "epoch_begin", "step_begin", "step_end"):
            setattr(self, f"ds_{name}", lambda at, name=name: self.note(name, at))

    def note(self, name, at):
        self.events.append(f"{name} {at.cur_epoch_num}{at.cur_step_num_in_epoch}{at.cur_step_num}")

    def ds_epoch_end(self, at):
        self.note("epoch_end", at)


def test_a_repeat_is_part_of_one_epoch_and_peeking_is_silent():
    data = numbers(2).map(abs, callbacks=(diary := Diary(3))).repeat(2)
    assert (len(data), data.output_shapes(), diary.events) == (4, [[]], [])
    rows = data.create_tuple_iterator(num_epochs=2)
    assert [len(list(rows)) for _ in range(2)] == [4, 4]
    assert ", ".join(diary.events) == (
        "begin 000, epoch_begin 100, step_begin 111, step_end 111, step_begin 144, step_end 144, epoch_end 144, "
        "epoch_begin 204, step_begin 215, step_end 215, step_begin 248, step_end 248, epoch_end 248"
    )


def test_what_a_callback_changes_holds_from_that_row_with_any_workers():
    class Scale(ds.DSCallback):
        def ds_step_begin(self, at):
            self.factor = at.cur_step_num

    scale = Scale()
    data = numbers(40).map(lambda x: x * scale.factor, None, None, 3, python_multiprocessing=True, callbacks=[scale])
    assert [x.item() for (x,) in data] == [i * (i + 1) for i in range(40)]


def test_bad_callbacks():
    with pytest.raises(TypeError, match="callbacks"):
        numbers(1).map(abs, callbacks=[print])
    with pytest.raises(AttributeError, match="never be called"):
        numbers(1).map(abs, callbacks=ds.DSCallback())
    with pytest.raises(RuntimeError, match=r"Bad\.ds_begin failed: ZeroDivisionError"):
        list(numbers(1).map(abs, callbacks=type("Bad", (ds.DSCallback,), {"ds_begin": lambda *_: 1 / 0})()))


class Feedback(WaitedDSCallback):
    last = 0

    def sync_step_begin(self, train_run_context, ds_run_context):
        self.last = train_run_context.original_args().net_outputs.item()


def test_each_batch_follows_from_the_step_before(monkeypatch):
    class Sum(nn.Cell):
        def construct(self, x):
            return x.sum()

    feedback, sums = Feedback(2), []
    data = numbers(4).map(lambda x: x + feedback.last, callbacks=feedback).batch(2).map(abs, num_parallel_workers=4)
    noting = train.LambdaCallback(on_train_step_end=lambda run: sums.append(run.original_args().net_outputs.item()))
    train.Model(Sum()).train(2, data, [feedback, noting])
    assert sums == [1, 5 + 2, 1 + 14, 5 + 30]
    monkeypatch.setattr(ds.config, "get_callback_timeout", lambda: 0)
    with pytest.raises(RuntimeError, match=r"Give this callback to Model\.train"):
        list(numbers(2).map(abs, callbacks=Feedback()))


def reader(queue, size=2):
    return GetNext([ms.float32], [(size,)], 1, queue.queue_name)


def test_get_next_takes_what_was_sent():
    (queue := numbers(4).batch(2).device_que()).send(2)
    assert queue.get_data_info() == ([ms.float32], [[2]])
    assert [reader(queue)()[0].tolist() for _ in range(3)] == [[0, 1], [2, 3], [0, 1]]
    with pytest.raises(ValueError, match="the row holds"):
        reader(queue, 3)()
    with pytest.raises(RuntimeError, match="given all its rows"):
        reader(queue)()
    queue.release()
    with pytest.raises(RuntimeError, match="No queue"):
        reader(queue)()


def test_a_graph_that_gets_rows_runs_eagerly(fallback_allowed):
    (queue := numbers(4).batch(2).device_que()).send()
    get_next = reader(queue)
    step = ms.jit(lambda: get_next()[0].sum())
    with pytest.warns(match="GetNext"):
        assert [step().item() for _ in range(3)] == [1, 5, 1]


def test_a_queue_stops_goes_on_and_ends_with_its_dataset():
    (queue := numbers(3).batch(1).device_que()).send()
    queue.stop_send()
    get_next, taken = reader(queue, 1), []
    with pytest.raises(RuntimeError, match="stopped"):
        for _ in range(100):
            taken.append(get_next()[0].item())
    queue.continue_send()
    assert [*taken, get_next()[0].item()] == [i % 3 for i in range(len(taken) + 1)]
    del queue
    gc.collect()
    for thread in [thread for thread in threading.enumerate() if thread.name == "msjax-device-queue"]:
        thread.join(30)
        assert not thread.is_alive()


def test_a_pipelines_error_reaches_get_next():
    (queue := numbers(2).batch(2).map(lambda x: 1 / 0).device_que()).send()
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        reader(queue)()


def test_cleanup_stops_every_iterator():
    next(rows := numbers(3).create_tuple_iterator())
    iterators._cleanup()
    with pytest.raises(RuntimeError, match="stopped"):
        next(rows)
