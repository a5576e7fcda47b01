import numpy as np
import pytest

import msjax as ms
from msjax import amp, nn, ops
from msjax.nn.training.accumulation import GradientAccumulation
from msjax.transforms.compiled import programs_of


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense, self.norm, self.product = nn.Dense(3, 4), nn.BatchNorm1d(4), ops.MatMul()
        self.w = ms.Parameter(np.ones((4, 2), np.float32))
        self.seen = []

    def construct(self, x):
        a = self.dense(x)
        b = self.norm(a)
        c = self.product(b, self.w)
        d = ops.exp(c)
        self.seen[:] = [t.dtype for t in (a, b, c, d)]
        return d


@pytest.mark.parametrize(
    ("level", "half", "lowered"),
    [
        ("O0", ms.float16, "...."),
        ("O1", ms.float16, "...."),
        ("O2", ms.float16, "hhhh"),
        ("O3", ms.bfloat16, "hhhh"),
        ("auto", ms.bfloat16, "h.h."),
    ],
)
def test_levels_choose_dtypes_and_keep_weights(rng, level, half, lowered):
    net, x = Net(), ms.Tensor(rng.normal(size=(2, 3)), ms.float32)
    exact, names = net(x).asnumpy(), [p.name for p in net.get_parameters()]
    mixed = amp.auto_mixed_precision(net, level, half)
    y = mixed(x)
    assert net.seen == [half if mark == "h" else ms.float32 for mark in lowered]
    assert y.dtype == ms.float32
    np.testing.assert_allclose(y.asnumpy(), exact, rtol=0.05)
    assert (y.asnumpy() == exact).all() == (level == "O0")
    assert [(p.name, p.dtype) for p in mixed.get_parameters()] == [(name, ms.float32) for name in names]
    assert mixed.dense is net.dense


def test_o1_rounds_listed_primitives_and_o2_spares_the_black_list():
    class Product(nn.Cell):
        def __init__(self):
            super().__init__()
            self.product = ops.MatMul()

        def construct(self, x):
            return self.product(x, x), x * x

    x = ms.Tensor([[1.0001]])
    lowered, kept = amp.custom_mixed_precision(Product(), white_list=[ops.MatMul])(x)
    assert (lowered.dtype, lowered.item()) == (ms.float32, 1.0)
    assert kept.item() == np.float32(1.0001) ** 2

    class Tiny(nn.Cell):
        def construct(self, x):
            return x * 1e-9 * 1e4 * 1e4

    for black_list, expected in (([Tiny], 0.1), ([], 0)):
        net = amp.custom_mixed_precision(nn.SequentialCell(Tiny()), black_list=black_list)
        assert net(x).item() == pytest.approx(expected, abs=1e-4)


def test_auto_level_on_a_compiled_function_and_its_gradient():
    function = ms.jit(lambda x: ops.exp(ops.matmul(x, x)))
    x = ms.Tensor([[4.0]])
    mixed = amp.auto_mixed_precision(function, "auto")
    assert mixed(x).item() == pytest.approx(np.exp(16), rel=1e-6)  # beyond float16
    assert mixed(x + 1e-4).item() == mixed(x).item() != function(x + 1e-4).item()
    assert ms.grad(mixed)(x / 4).item() == pytest.approx(2 * np.e, rel=1e-3)


def test_precision_flags_act_as_to_float():
    net = nn.SequentialCell(nn.ReLU()).add_flags_recursive(fp16=True)
    assert net(ms.Tensor([1.0])).dtype == ms.float16
    assert net.to_float(ms.float32)(ms.Tensor([1.0], ms.float16)).dtype == ms.float32
    assert net.get_flags()["fp32"]


def test_an_overflow_skips_the_step_and_halves_the_scale(mode):
    net = nn.Dense(1, 1, "ones", has_bias=False)
    optimizer = nn.Momentum(net.trainable_params(), 0.25, 0.0)
    manager = amp.DynamicLossScaleManager(8, 2, 2)
    step = amp.build_train_network(net, optimizer, nn.L1Loss(), "O2", loss_scale_manager=manager)
    seen = []
    for x in (1.0, 60000.0, 1.0, 1.0, 1.0):
        _, overflow, scale = step(ms.Tensor([[x]]), ms.Tensor([[-5.0]]))
        seen.append((bool(overflow), scale, net.weight.item(), optimizer.global_step.item()))
    assert [(a, b.item(), c, d) for a, b, c, d in seen] == [
        (False, 8, 0.75, 1), (True, 4, 0.75, 1), (False, 4, 0.5, 2), (False, 8, 0.25, 3), (False, 8, 0, 4),
    ]  # fmt: skip
    step.set_sense_scale(ms.Tensor(64.0))
    assert step(ms.Tensor([[1.0]]), ms.Tensor([[-5.0]]))[2].item() == 128
    assert programs_of(step).compilations == (mode == ms.GRAPH_MODE)


def test_a_users_own_scaled_step(graph_mode):
    from msjax.nn.amp.loss_scale import _grad_scale

    class Step(nn.TrainOneStepWithLossScaleCell):
        def construct(self, x):
            loss = self.network(x)
            status, scale = self.start_overflow_check(loss, self.scale_sense)
            grads = self.grad(self.network, self.weights)(x, ops.ones_like(loss) * scale)
            grads = self.grad_reducer(self.hyper_map(ops.partial(_grad_scale, scale), grads))
            if not self.process_loss_scale(self.get_overflow_status(status, grads)):
                self.optimizer(grads)
            return loss

    net = nn.Dense(1, 1, "ones", has_bias=False)
    step = Step(net, nn.SGD(net.trainable_params(), 0.5), nn.FixedLossScaleUpdateCell(1024))
    for x in (1.0, np.inf):
        step(ms.Tensor([[x]]))
        assert net.weight.item() == 0.5


def test_a_fixed_scale_without_skipping_is_undone_by_the_optimizer():
    net = nn.Dense(1, 1, "ones", has_bias=False)
    optimizer = nn.SGD(net.trainable_params(), 0.5, loss_scale=64.0)
    step = amp.build_train_network(net, optimizer, loss_scale_manager=amp.FixedLossScaleManager(64, False))
    assert (step(ms.Tensor([[1.0]])).item(), net.weight.item()) == (1, 0.5)


def test_scalers():
    scaler = amp.DynamicLossScaler(2**26, 2, 2)
    small = scaler.unscale((ms.Tensor([2.0**15], ms.float16),))[0]
    assert (small.dtype, small.item()) == (ms.float16, 2.0**-11)
    assert scaler.scale(small).item() == 2.0**15
    scales = []
    for value in (1.0, np.nan, 1.0, 1.0, -np.inf):
        scaler.adjust(amp.all_finite((ms.Tensor([0.0]), ms.Tensor([value]))))
        scales.append(np.log2(scaler.scale_value.item()))
    assert scales == [26, 25, 25, 26, 25]
    assert amp.StaticLossScaler(4).scale(ms.Tensor(1.0)).item() == 4


def test_the_manager_gives_up_on_endless_overflow():
    manager = amp.DynamicLossScaleManager(4, 2, 2)
    for overflow, scale in ((False, 4), (False, 8), (True, 4)):
        manager.update_loss_scale(overflow)
        assert manager.get_loss_scale() == scale
    with pytest.raises(RuntimeError, match="1001 steps in a row"):
        [manager.update_loss_scale(True) for _ in range(1000)]


def test_auto_means_o2_in_1_8(v1):
    net = nn.Dense(1, 1)
    step = amp.build_train_network(net, nn.SGD(net.trainable_params()), level="auto")
    assert step.scale_sense.item() == 2**24


def test_bad_arguments():
    net = nn.Dense(1, 1)
    optimizer = nn.SGD(net.trainable_params())
    for error, match, call in (
        (ValueError, "amp_level", lambda: amp.auto_mixed_precision(net, "O4")),
        (ValueError, "dtype", lambda: amp.auto_mixed_precision(net, "O2", ms.float32)),
        (TypeError, "must be a Cell", lambda: amp.auto_mixed_precision(len, "O2")),
        (ValueError, "exactly one", lambda: amp.custom_mixed_precision(net)),
        (TypeError, "subclasses of Cell", lambda: amp.custom_mixed_precision(net, black_list=[ops.Add])),
        (ValueError, "not options", lambda: amp.build_train_network(net, optimizer, level="O2", keep_bn=True)),
        (ValueError, "boost_level", lambda: amp.build_train_network(net, optimizer, None, "O2", "O3")),
        (ValueError, "shape", lambda: nn.TrainOneStepWithLossScaleCell(net, optimizer, ms.Tensor([1.0, 2.0]))),
    ):
        with pytest.raises(error, match=match):
            call()
    assert net(ms.Tensor([[1.0]])).dtype == ms.float32


def test_gradients_gather_into_one_update(mode):
    w = ms.Parameter([0.0], "w")
    gather, seen = GradientAccumulation(2, nn.SGD([w], 1.0)), []
    for grad in (1.0, 3.0, 5.0, 7.0):
        gather(ms.Tensor(0.0), (ms.Tensor([grad]),))
        seen.append(w.item())
    assert (seen, w.name) == ([0, -2, -2, -8], "w")
