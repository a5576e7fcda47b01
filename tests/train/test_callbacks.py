import copy
import errno
import math
import os
import re
import time

import numpy as np
import pytest

import msjax as ms
from msjax import nn, train
from msjax.train.callback import _CallbackManager, _InternalCallbackParam
from tests.train.regression import batches, descent, line, model_of


def drive(callback, epochs, steps=1, each_step=lambda state: None, **extras):
    """Call the hooks as Model does, with a network that is never run. Return the last state."""
    net = line()
    state = _InternalCallbackParam(train_network=net, batch_num=steps, cur_step_num=0, mode="train", **extras)
    run = train.RunContext(state)
    with _CallbackManager(callback) as hooks:
        hooks.on_train_begin(run)
        for epoch in range(1, epochs + 1):
            state.cur_epoch_num = epoch
            hooks.on_train_epoch_begin(run)
            for _ in range(steps):
                state.cur_step_num += 1
                net.weight.set_data(state.cur_step_num)
                each_step(state)
                hooks.on_train_step_end(run)
            hooks.on_train_epoch_end(run)
            if run.get_stop_requested():
                break
        hooks.on_train_end(run)
    return state


def scoring(scores, name="eval_loss"):
    return lambda state: state.update(eval_results={name: scores[state.cur_epoch_num - 1]})


def test_state_is_a_dict_with_attributes():
    state = _InternalCallbackParam(a=1)
    state.b = 2
    assert (copy.deepcopy(state), state.a, hasattr(state, "c")) == ({"a": 1, "b": 2}, 1, False)
    with pytest.raises(KeyError):
        _ = state.c


def test_old_hooks_and_leaving_after_an_error():
    events = []

    class Old(train.Callback):
        def step_end(self, run_context):
            events.append("step")
            raise KeyError

        def __exit__(self, kind, *_):
            events.append(kind)

    with pytest.raises(KeyError):
        drive(Old(), 1)
    assert events == ["step", KeyError]
    with pytest.raises(ValueError, match=r"Old defines \['step_end'\]"):
        model_of(line()).fit(1, batches(), callbacks=Old())


def test_monitors_print(capsys):
    monitors = [train.LossMonitor(2), train.TimeMonitor()]
    drive(monitors, 2, 3, lambda state: state.update(net_outputs=ms.Tensor([0.0, state.cur_step_num])))
    printed = re.sub(r"\d+\.\d{3} ms", "T", capsys.readouterr().out).splitlines()
    timed = "Train epoch time: T, per step time: T"
    losses = [
        f"epoch: {epoch} step: {step}, loss is {loss}" for epoch, step, loss in [(1, 2, 1.0), (2, 1, 2.0), (2, 3, 3.0)]
    ]
    assert printed == [losses[0], timed, *losses[1:], timed]
    with pytest.raises(ValueError, match="nan at epoch 1, step 1"):
        drive(train.LossMonitor(0), 1, net_outputs=ms.Tensor(math.nan))


@pytest.mark.parametrize(
    ("options", "scores", "stopped", "weight"),
    [
        ({}, [3, 2, 0, 1, 0], 4, 4),
        ({"patience": 2, "restore_best_weights": True}, [3, 2, 2, 1, 5, 1, 0], 6, 4),
        ({"patience": 2, "min_delta": 0.5}, [3, 2.8, 2.6, 0], 3, 3),
        ({"patience": 2, "baseline": 1}, [3, 2, 0], 2, 2),
        ({"monitor": "acc", "patience": 1}, [0, 1, 2], 0, 3),
        ({"monitor": "acc", "mode": "min"}, [0, 1, 2], 2, 2),
    ],
)
def test_early_stopping(options, scores, stopped, weight):
    callback = train.EarlyStopping(**options)
    state = drive(callback, len(scores), each_step=scoring(scores, callback.monitor))
    assert (callback.stopped_epoch, state.train_network.weight.tolist()) == (stopped, [[weight] * 2])


def test_the_rate_falls_on_a_plateau():
    optimizer, rates = nn.SGD(line().trainable_params(), 1.0), []
    note = train.LambdaCallback(on_train_epoch_end=lambda _: rates.append(optimizer.learning_rate.item()))
    callback = train.ReduceLROnPlateau(factor=0.5, patience=2, cooldown=2, min_lr=0.375)
    drive([callback, note], 9, each_step=scoring([1] * 9), optimizer=optimizer)
    assert rates == [1, 1, 0.5, 0.5, 0.5, 0.375, 0.375, 0.375, 0.375]
    with pytest.raises(ValueError, match="one fixed learning rate"):
        drive(callback, 1, optimizer=nn.SGD(line().trainable_params(), [1.0, 0.5]))


def test_a_scheduled_rate_reaches_the_compiled_step():
    net = line()
    model_of(net).train(
        1, batches(), train.LearningRateScheduler(lambda rate, step: 0.3 if rate == 0.1 else 0.05 * step)
    )
    np.testing.assert_allclose(net.weight.asnumpy(), descent([0.1, 0.3, 0.1])[0], rtol=1e-5)


@pytest.mark.parametrize("async_save", [False, True])
def test_checkpoint_names_contents_and_pruning(async_save):
    info = ["step_num", {"epoch_num": 10, "note": "hi"}]
    config = train.CheckpointConfig(2, keep_checkpoint_max=2, append_info=info, async_save=async_save)
    for _ in range(3):
        drive(callback := train.ModelCheckpoint("n(t", "模型 [1]", config), 3, 3)
    assert sorted(os.listdir("模型 [1]")) == [f"n(t{run}-3_{step}.ckpt" for run in ("", "_1", "_2") for step in (2, 3)]
    loaded = ms.load_checkpoint(callback.latest_ckpt_file_name)
    assert loaded.pop("note") == "hi"
    assert {k: v.tolist() for k, v in loaded.items()} == {"weight": [[9, 9]], "step_num": 9, "epoch_num": 13}


def test_saving_by_the_clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    config = train.CheckpointConfig(None, 30, None, 2, format="safetensors")
    drive(train.ModelCheckpoint("t", config=config), 1, 15, lambda state: now.insert(0, 20.0 * state.cur_step_num))
    assert set(os.listdir()) == {f"t-1_{step}.safetensors" for step in (2, 8, 14, 15)}


def test_functions_name_the_files():
    other = nn.Dense(1, 1)
    config = train.CheckpointConfig(saved_network=other)
    drive(train.ModelCheckpoint(lambda s: f"at{s.cur_step_num}", lambda s: f"e{s.cur_epoch_num}", config), 2)
    assert (os.listdir("e1"), list(ms.load_checkpoint("e2/at2.ckpt"))) == (["at1.ckpt"], ["weight", "bias"])


@pytest.mark.parametrize(("async_save", "error"), [(False, OSError), (True, RuntimeError)])
def test_a_failed_save_removes_no_earlier_checkpoint(monkeypatch, async_save, error):
    replace = os.replace

    def only_the_first(source, target):
        if not target.endswith("1_1.ckpt"):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", only_the_first)
    with pytest.raises(error, match="No space"):
        drive(train.ModelCheckpoint(config=train.CheckpointConfig(keep_checkpoint_max=1, async_save=async_save)), 1, 2)
    assert os.listdir() == ["CKP-1_1.ckpt"]


def test_saving_when_training_breaks():
    def breaking(state):
        if state.cur_step_num == 5:
            raise KeyboardInterrupt

    config = train.CheckpointConfig(100, exception_save=True)
    with pytest.raises(KeyboardInterrupt):
        drive([train.ModelCheckpoint("n", config=config), train.BackupAndRestore("backup")], 2, 3, breaking)
    assert ms.load_checkpoint("n-2_2_breakpoint.ckpt")["weight"].tolist() == [[5, 5]]
    assert drive(train.BackupAndRestore("backup"), 0).train_network.weight.tolist() == [[3, 3]]
    assert not os.listdir("backup")


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (ValueError, lambda: train.CheckpointConfig(0, 0, 0, 0)),
        (ValueError, lambda: train.CheckpointConfig(append_info=["loss"])),
        (TypeError, lambda: train.CheckpointConfig(append_info=[{}, {}])),
        (TypeError, lambda: train.CheckpointConfig(1.5)),
        (ValueError, lambda: train.ModelCheckpoint("../up")),
        (ValueError, lambda: train.ReduceLROnPlateau(factor=1.0)),
        (ValueError, lambda: train.EarlyStopping(mode="least")),
    ],
)
def test_bad_settings(error, make):
    with pytest.raises(error, match="For '"):
        make()
