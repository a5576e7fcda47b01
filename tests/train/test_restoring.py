import jax
import numpy as np
import pytest

import msjax as ms
from msjax import nn
from tests.train.regression import batches, line


def saved(**arrays):
    return {name.replace("_", "."): ms.Parameter(np.array(array), name) for name, array in arrays.items()}


def zeros():
    return nn.Dense(2, 1, "zeros", "zeros")


def test_what_is_missing_and_what_is_left_over(logged):
    net = zeros()
    assert ms.load_param_into_net(net, saved(weight=[[1.0, 2]], extra=[0]) | {"note": "hi"}) == (
        ["bias"], ["extra", "note"],
    )  # fmt: skip
    assert (net.weight.tolist(), net.weight.dtype, "['bias']" in logged.text) == ([[1, 2]], ms.float32, True)


def test_1x_returns_only_the_missing_names(v1):
    assert ms.load_param_into_net(zeros(), saved(weight=[[1.0, 2]], extra=[0])) == ["bias"]


def test_a_prefix_is_dropped_unless_strict():
    net, values = zeros(), saved(model_weight=[[1.0, 2]], other_bias=[9.0], model_bias=[3.0])
    assert ms.load_param_into_net(net, values, strict_load=True)[0] == ["weight", "bias"]
    assert ms.load_param_into_net(net, values)[0] == []
    assert (net.weight.tolist(), net.bias.tolist()) == ([[1, 2]], [3])


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(("bias", "strict"), [(np.ones(2, np.float32), False), ([1], False), ([1.0], True)])
def test_a_failed_load_changes_nothing(bias, strict, from_file):
    net, values = zeros(), saved(weight=np.ones((1, 2), np.float32), bias=bias)
    ms.save_checkpoint(values, "misfit")
    with pytest.raises(RuntimeError, match="'bias'"):
        ms.load_checkpoint("misfit.ckpt", net, strict) if from_file else ms.load_param_into_net(net, values, strict)
    assert net.weight.tolist() == [[0, 0]]


def test_parameters_of_one_name_are_both_kept():
    def pair(first, second):
        net = nn.Cell()
        net.left, net.right = ms.Parameter([first], "w"), ms.Parameter([second], "w")
        return net

    ms.save_checkpoint(pair(1.0, 2.0), "pair")
    ms.load_checkpoint("pair.ckpt", net := pair(0.0, 0.0))
    assert (net.left.tolist(), net.right.tolist()) == ([1], [2])


def test_loading_compiles_nothing():
    net, events = nn.Dense(13, 17), []
    values = saved(weight=np.ones((17, 13, 1), np.float16), bias=np.ones(17, np.float32))

    def listen(event, duration, **_):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        ms.save_checkpoint(values, "odd")
        ms.load_param_into_net(net, ms.load_checkpoint("odd.ckpt"))
        ms.load_checkpoint("odd.ckpt", net)
        quiet = list(events)
        assert ms.jit(ms.ops.sum)(net.weight).item() == 13 * 17
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert (quiet, bool(events)) == ([], True)


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda weights: nn.Momentum(weights, [0.2, 0.15, 0.1, 0.08, 0.04, 0.02], 0.9),
        lambda weights: nn.Adam(weights, 0.1),
    ],
    ids=["momentum", "adam"],
)
def test_resumed_training_equals_unbroken_training(optimizer):
    def start():
        net = line()
        return ms.Model(net, nn.MSELoss(), optimizer(net.trainable_params()))

    unbroken, resumed = start(), start()
    unbroken.train(2, batches(), ms.ModelCheckpoint("run", config=ms.CheckpointConfig(3, async_save=True)))
    loaded = ms.load_checkpoint("run-1_3.ckpt")
    for name in [name for name in loaded if name.endswith("_power")]:  # 1.x keeps these with shape [1]
        loaded[name] = ms.Parameter(loaded[name].asnumpy().reshape(1), name)
    before = {name: value.tolist() for name, value in loaded.items()}
    assert ms.load_param_into_net(resumed.train_network, loaded) == ([], [])
    resumed.train(2, batches(), initial_epoch=1)
    states = [{p.name: p.tolist() for p in model.train_network.get_parameters()} for model in (unbroken, resumed)]
    assert states[0] == states[1]
    assert states[0]["global_step"] == [6]
    assert {name: value.tolist() for name, value in loaded.items()} == before
