import gc
import queue
import random
import types

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import dataset, nn, train
from msjax.runtime import context
from tests.train.regression import START, X, Y, batches, descent, line, model_of

SETTINGS = types.SimpleNamespace(scale=1.0)
CALLS = 0


def losses_into(losses):
    return train.LambdaCallback(on_train_step_end=lambda run: losses.append(run.original_args().net_outputs.item()))


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setitem(context.options, "device_target", "Ascend")


def test_training_is_gradient_descent(mode, monkeypatch):
    net, losses, traces, construct = line(), [], queue.SimpleQueue(), nn.WithLossCell._run
    monkeypatch.setattr(nn.WithLossCell, "_run", lambda *args: traces.put(1) or construct(*args))
    model = model_of(net, metrics={"mae", "loss"})
    model.build(batches(), batches())
    np.testing.assert_array_equal(net.weight.asnumpy(), START)
    model.train(2, batches(), losses_into(losses))
    weight, wanted = descent([0.1] * 6)
    np.testing.assert_allclose(losses, wanted, rtol=1e-5)
    assert (traces.qsize(), net.training) == (1 if mode == ms.GRAPH_MODE else 6, True)
    error = X @ weight.T - Y
    assert model.eval(batches()) == pytest.approx({"mae": abs(error).mean(), "loss": (error**2).mean()}, rel=1e-5)
    np.testing.assert_allclose(model.predict(ms.Tensor(X)).asnumpy(), X @ weight.T, rtol=1e-5)
    assert not net.training


def test_steps_leave_no_arrays_behind():
    model = model_of(line())
    counts = []
    for epochs in (1, 30):
        model.train(epochs, batches())
        gc.collect()
        counts.append(len(jax.live_arrays()))
    assert counts[1] <= counts[0]


def test_hooks_in_order_with_validation():
    events = []

    def note(name):
        return lambda run: events.append(f"{name[3:]} {run.original_args().cur_step_num}")

    names = [name for name in vars(train.Callback) if name.startswith("on_")]
    history, hooks = train.History(), train.LambdaCallback(**{name: note(name) for name in names})
    model_of(line(), metrics={"mse"}).fit(
        3, batches().take(1), batches().take(2), [3], [hooks, history], initial_epoch=1
    )
    assert ", ".join(events) == (
        "train_begin 0, train_epoch_begin 0, train_step_begin 1, train_step_end 1, train_epoch_end 1, "
        "train_epoch_begin 1, train_step_begin 2, train_step_end 2, eval_begin 0, eval_epoch_begin 0, "
        "eval_step_begin 1, eval_step_end 1, eval_step_begin 2, eval_step_end 2, eval_epoch_end 2, eval_end 2, "
        "train_epoch_end 2, train_end 2"
    )
    assert (history.epoch, len(history.history["net_output"]), len(history.history["mse"])) == ({"epoch": [2, 3]}, 2, 1)


def test_eval_loss_is_over_all_batches():
    found = []
    hook = train.LambdaCallback(on_train_epoch_end=lambda run: found.append(run.original_args().eval_results))
    model_of(line(), 0.0, metrics={"mae"}).fit(1, batches(), batches(), callbacks=hook)
    assert found[0]["eval_loss"] == pytest.approx(((X @ START.T - Y) ** 2).mean(), rel=1e-5)


def test_sink_mode_runs_on_across_epochs(mode, accelerator):
    net, steps = line(), []
    hook = train.LambdaCallback(on_train_step_end=lambda run: steps.append(run.original_args().cur_step_num))
    model_of(net).train(2, batches(), [hook, train.TimeMonitor(data_time=True)], True, sink_size=2)
    assert steps == ([2, 4] if mode == ms.GRAPH_MODE else [1, 2, 3, 4])
    np.testing.assert_allclose(net.weight.asnumpy(), descent([0.1] * 4)[0], rtol=1e-5)


@pytest.mark.parametrize(("target", "sinks"), [("CPU", False), ("GPU", True)])
def test_1x_sinks_by_default_except_on_a_cpu(v1, monkeypatch, target, sinks):
    monkeypatch.setitem(context.options, "device_target", target)
    seen = []
    hook = train.LambdaCallback(on_train_end=lambda run: seen.append(run.original_args()))
    ms.Model(line(), nn.MSELoss()).train(1, batches(), hook, sink_size=2)
    assert (seen[0].dataset_sink_mode, seen[0].cur_step_num) == (sinks, 2 if sinks else 3)


def test_data_sink_and_a_connected_network():
    sunk = train.data_sink(lambda x, y: y, batches(), sink_size=2)
    assert [sunk().tolist(), sunk().tolist()] == [Y[2:4].tolist(), Y[:2].tolist()]
    helper = train.DatasetHelper(batches(), sink_size=4)
    connected = train.connect_network_with_dataset(nn.WithLossCell(line(), nn.MSELoss()), helper)
    np.testing.assert_allclose([connected(*inputs).item() for inputs in helper], descent([0] * 4)[1], rtol=1e-5)
    assert helper.types_shapes() == ([ms.float32] * 2, [[2, 2], [2, 1]])


def test_eval_network_and_indexes():
    class Scored(nn.Cell):
        def construct(self, x, y):
            return y, x.sum(), x[:, :1]

    model = ms.Model(line(), metrics={"mae", "loss"}, eval_network=Scored(), eval_indexes=[1, 2, 0])
    assert model.eval(batches()) == pytest.approx({"mae": abs(X[:, :1] - Y).mean(), "loss": X.sum() / 3}, abs=1e-6)


def test_a_step_that_overflows_is_skipped_and_lowers_the_scale():
    net, manager = line(), ms.DynamicLossScaleManager(1024, 2, 100)
    data = dataset.NumpySlicesDataset((np.r_[X[:2] + np.inf, X[:2]], np.r_[Y[:2], Y[:2]]), shuffle=False).batch(2)
    model_of(net, loss_scale_manager=manager).train(1, data, train.LossMonitor())
    np.testing.assert_allclose(net.weight.asnumpy(), descent([0.1])[0], rtol=1e-5)
    assert manager.get_loss_scale() == 512


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (ValueError, "initial_epoch", lambda model: model.train(2, batches(), initial_epoch=2)),
        (ValueError, "sink_size", lambda model: model.train(1, batches(), sink_size=0)),
        (TypeError, "Dataset", lambda model: model.train(1, [X, Y])),
        (TypeError, "callbacks", lambda model: model.train(1, batches(), train.LossMonitor)),
        (ValueError, "no batches", lambda model: model.train(1, batches().batch(4, True))),
        (ValueError, "two columns", lambda model: model.train(1, batches().project(["column_0"]))),
        (ValueError, "metrics", lambda model: model.eval(batches())),
        (TypeError, "predict_data", lambda model: model.predict(X)),
        (ValueError, "optimizer", lambda _: ms.Model(line(), amp_level="O2")),
        (ValueError, "loss_fn", lambda _: ms.Model(line(), metrics={"acc"})),
        (ValueError, "lr", lambda _: ms.Model(line(), lr=1)),
        (ValueError, "boost_level", lambda _: ms.Model(line(), boost_level="O3")),
    ],
)
def test_bad_arguments(error, match, call):
    with pytest.raises(error, match=match):
        call(model_of(line()))


def scaled(x):
    return x * SETTINGS.scale


def counted(x):
    global CALLS
    CALLS += 1
    return x * CALLS


class Applying(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, x):
        return self.function(x)


class Counting(nn.Cell):
    count = 0

    def advance(self):
        self.count += 1
        return self.count

    def construct(self, x):
        return x * self.advance()


def appending():
    seen = []
    return Applying(lambda x: seen.append(x) or sum(seen))


def tallying():
    table = {"counts": np.zeros(1)}

    def tally(x):
        table["counts"][0] += 1
        return x * float(table["counts"][0])

    return Applying(tally)


def hooked():
    net, calls = nn.Identity(), iter(range(1, 9))
    net.register_forward_hook(lambda cell, args, output: output * next(calls))
    return net


EFFECTS = {
    "attribute": lambda: nn.SequentialCell(Counting()),
    "global": lambda: Applying(counted),
    "list": appending,
    "array": tallying,
    "hook": hooked,
    "numpy random": lambda: Applying(lambda x: x * np.random.rand()),
    "python random": lambda: Applying(lambda x: x * random.random()),
    "print": lambda: Applying(lambda x: print(x.shape) or x),
    "asnumpy": lambda: Applying(lambda x: ms.Tensor(x.asnumpy() + 1)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", EFFECTS.values(), ids=EFFECTS)
def test_python_effects_happen_at_every_step(make, monkeypatch, capsys):
    def results(wrap):
        monkeypatch.setitem(globals(), "CALLS", 0)
        np.random.seed(0)
        random.seed(0)
        call = wrap(make())
        return [call(ms.Tensor(value)).item() for value in (1.0, 2.0, 3.0)], capsys.readouterr().out

    assert results(lambda net: ms.Model(net).predict) == results(lambda net: net)


def test_python_values_changed_between_steps_are_seen(monkeypatch):
    model = ms.Model(Applying(scaled))
    for scale in range(3):
        monkeypatch.setattr(SETTINGS, "scale", float(scale))
        assert model.predict(ms.Tensor(2.0)).item() == 2 * scale


def test_a_run_resumes_after_the_steps_that_its_dataset_skips():
    ms.set_context(mode=ms.GRAPH_MODE)
    data, seen = ms.dataset.NumpySlicesDataset(np.float32([[1], [2]]), shuffle=False).batch(1), []
    data.set_init_step(2)
    model = ms.Model(nn.Identity())
    model.build(data)
    note = ms.train.LambdaCallback(on_train_step_end=lambda run: seen.append(float(run.original_args().net_outputs)))
    model.train(3, data, note, initial_epoch=1)
    assert seen == [1, 2, 1, 2]
