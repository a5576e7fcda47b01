import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn, ops
from msjax.nn import boost
from msjax.nn.training.boost_options import BoostOptions

MODES = pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])


@pytest.fixture(autouse=True)
def _no_options_left_over(monkeypatch):
    monkeypatch.setattr(BoostOptions, "latest", BoostOptions())


class Sum(nn.Cell):
    """The gradient of each weight is the input."""

    def __init__(self):
        super().__init__()
        self.first, self.second = ms.Parameter(0.0), ms.Parameter(0.0)

    def construct(self, x):
        return (self.first + self.second) * x


@MODES
@pytest.mark.parametrize("scale", [None, 8.0])
def test_each_set_has_its_own_moments_and_all_follow_one_schedule(mode, scale):
    ms.set_context(mode=mode)
    net = Sum()
    sets = [[net.first, net.second], [net.second]]
    optimizer = boost.FreezeOpt(nn.Momentum(sets[0], [1.0, 10.0, 100.0, 1000.0], 0.5), sets, [0, 1, 0])
    if scale is None:
        step = boost.BoostTrainOneStepCell(net, optimizer)
    else:
        step = boost.BoostTrainOneStepWithLossScaleCell(net, optimizer, nn.FixedLossScaleUpdateCell(scale))
    for _ in range(4):
        step(Tensor(1.0))
    assert (float(net.first), float(net.second)) == (-(1 + 150 + 1750), -(1 + 10 + 150 + 1750))
    step.check_names()


@MODES
def test_accumulation_by_configuration(mode):
    ms.set_context(mode=mode)
    config = {
        "boost": {"mode": "manual", "grad_accumulation": True},
        "grad_accumulation": {"grad_accumulation_step": 2},
    }
    net = Sum()
    step = ms.Model(net, None, nn.SGD(net.trainable_params(), 1.0), boost_level="O1", boost_config_dict=config)
    seen = [(step.train_network(Tensor(x)), float(net.first))[1] for x in (1.0, 3.0, 5.0, 7.0)]
    assert seen == [0, -2, -2, -8]


def test_o1_normalizes_the_head_and_centralizes_the_other_weights(rng):
    net = nn.SequentialCell(nn.SequentialCell(nn.Conv2d(16, 4, 1), nn.Flatten()), nn.Dense(4, 3))
    x, labels = rng.normal(size=(5, 16, 1, 1)).astype(np.float32), Tensor([0, 1, 2, 0, 1], ms.int32)
    conv, head = (weight.asnumpy().copy() for weight in net.trainable_params()[:2])
    optimizer = nn.SGD(net.trainable_params(), 1.0)
    config = {"grad_freeze": {"total_steps": 10}}
    model = ms.Model(net, nn.CrossEntropyLoss(), optimizer, {"acc"}, boost_level="O2", boost_config_dict=config)
    hidden, unit = x.reshape(5, 16) @ conv.reshape(4, 16).T, lambda v: v / np.linalg.norm(v, axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict(Tensor(x)).asnumpy(), unit(hidden) @ unit(head).T, atol=1e-5)
    model.train_network(Tensor(x), labels)
    moved = (net[0][0].weight.asnumpy() - conv).reshape(4, 16)
    assert np.abs(moved).max() > 1e-3 > 1e-6 > np.abs(moved.mean(1)).max()
    assert float(net[1].multiplier) != 1 and int(optimizer.global_step) == 1
    assert [p.name for p in net.trainable_params()] == ["network.0.0.weight", "1.weight", "1.multiplier"]


def test_what_the_optimizer_left_out_stays_untrained():
    net = nn.SequentialCell(nn.Dense(2, 2), nn.Dense(2, 2))
    _, optimizer = boost.AutoBoost("O1").network_auto_process_train(net, nn.SGD(net[1].trainable_params()))
    assert all(set(one.parameters) == {net[1].weight, net[1].multiplier} for one in optimizer.opts)


@pytest.mark.parametrize(
    "make",
    [
        lambda p: nn.Adam(p, 0.1, 0.8, weight_decay=0.2, loss_scale=4.0),
        lambda p: nn.RMSProp([{"params": p[:1], "lr": [0.3, 0.2], "weight_decay": 0.1}, {"params": p[1:]}], 0.1, 0.5),
        lambda p: nn.AdamWeightDecay([{"params": p[1:]}, {"params": p[:1]}, {"order_params": p}], weight_decay=0.3),
        lambda p: nn.LARS(nn.Momentum(p, nn.ExponentialDecayLR(0.1, 0.5, 1), 0.9, 0.1, 2.0), coefficient=0.5),
        lambda p: nn.Adagrad(p, 3.0, 0.2),
        lambda p: nn.ProximalAdagrad(p, 3.0, 0.2, 0.1, 0.3),
        lambda p: nn.FTRL(p, 3.0, 0.2, l1=0.1),
        lambda p: nn.Rprop(p, 0.1, (0.3, 1.7), (0.01, 0.15)),
    ],
)
def test_an_optimizer_that_is_made_again_steps_alike(make):
    old, new = ([ms.Parameter(Tensor([1.0, 2.0]), name) for name in ("weight", "bias")] for _ in range(2))
    for optimizer in (make(old), boost.OptimizerProcess(make(new)).generate_new_optimizer()):
        for _ in range(2):
            optimizer((Tensor([0.5, -1.0]), Tensor([2.0, 3.0])))
    np.testing.assert_allclose(ops.stack(new).asnumpy(), ops.stack(old).asnumpy(), rtol=1e-6)


def test_the_plan_of_freezing():
    freeze = boost.GradientFreeze(3, 0, 0.5, 8)
    assert freeze.generate_freeze_index_sequence(3, 0, 0.5, 8) == [0, 0, 1, 2] * 2
    spread = np.array(freeze.generate_freeze_index_sequence(4, 1, 0.7, 1000))
    assert len(spread) == 1010 and abs((spread == 0).mean() - 0.7) < 0.01 and set(spread) == {0, 1, 2, 3}
    net = nn.SequentialCell([nn.Dense(1, 1) for _ in range(6)])
    assert [one[0].name for one in freeze.split_parameters_groups(net, 3)] == ["0.weight", "2.weight", "4.weight"]


def test_refusals():
    class Forgetful(nn.SGD):
        def __init__(self, params, factor):
            super().__init__(params, 0.1 * factor)

    weights = Sum().trainable_params()
    for error, text, call in [
        (ValueError, "mode", lambda: boost.AutoBoost("O1", {"boost": {"mode": "all"}})),
        (NotImplementedError, "dim_reduce", lambda: boost.AutoBoost("O1", {"boost": {"mode": "enable_all"}})),
        (ValueError, "train_strategy", lambda: boost.FreezeOpt(nn.SGD(weights), [weights], [0, 1])),
        (NotImplementedError, "factor", lambda: boost.OptimizerProcess(Forgetful(weights, 2))),
        (RuntimeError, "servers", lambda: nn.AdaSumByGradWrapCell(nn.SGD(weights))),
    ]:
        with pytest.raises(error, match=text):
            call()
