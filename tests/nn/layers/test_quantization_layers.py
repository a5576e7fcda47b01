import numpy as np
import pytest
from numpy.testing import assert_allclose

import msjax as ms
from msjax import QuantDtype, Tensor, nn, ops
from msjax.nn.quantization.conversion import (
    OptimizeOption,
    QuantizationAwareTraining,
    create_quant_config,
    load_nonquant_param_into_quant_net,
)
from tests.ops.opinfo import covers

FOUR_BITS = create_quant_config(quant_dtype=(QuantDtype.INT4,), per_channel=(True, False))


def floats(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def rounded(x, low, high, steps=15):
    scale = (high - low) / steps
    zero = np.round(-low / scale)
    return (np.clip(np.round(x / scale) + zero, 0, steps) - zero) * scale


def rounded_rows(w):
    return rounded(w, np.minimum(w.min(1, keepdims=True), 0), np.maximum(w.max(1, keepdims=True), 0))


def test_the_range_moves_in_training_and_holds_in_evaluation(rng, mode):
    layer = nn.FakeQuantWithMinMaxObserver(-1, 1, ema=True, ema_decay=0.75, quant_dtype=QuantDtype.INT4).set_train()
    x = floats(rng, 20) * 2
    low, high = -0.75 + x.min() / 4, 0.75 + x.max() / 4
    assert_allclose(layer(Tensor(x)), rounded(x, low, high), atol=1e-6)
    assert_allclose(layer.set_train(False)(Tensor(x / 2)), rounded(x / 2, low, high), atol=1e-6)
    assert_allclose([layer.minq, layer.maxq], [[low], [high]], rtol=1e-6)


@covers(ops.FakeLearnedScaleQuantPerLayer, ops.FakeLearnedScaleQuantPerChannel)
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_learned_scale_has_the_gradients_of_lsq(rng, per_channel):
    alpha = [0.5, 1.5] if per_channel else [1.5]
    layer = nn.FakeQuantWithMinMaxObserver(
        -1, alpha, per_channel=per_channel, num_channels=2, quant_dtype=QuantDtype.INT3, symmetric=True,
        narrow_range=True, mode="LEARNED_SCALE",
    ).set_train()  # fmt: skip
    x = floats(rng, 9, 2) * 2
    y, (dx, (d_alpha,)) = ms.value_and_grad(layer, 0, [layer.maxq])(Tensor(x))
    levels, inside = np.round(np.clip(x / alpha, -1, 1) * 3) / 3, abs(x) <= alpha
    assert_allclose(y, levels * alpha, atol=1e-6)
    assert_allclose(dx, inside, atol=1e-6)
    assert_allclose(d_alpha, (levels - inside * x / alpha).sum(0 if per_channel else None), atol=1e-5)
    assert_allclose(layer.minq, np.negative(alpha))
    layer.reset(QuantDtype.INT2, -1, 1)
    assert_allclose(layer(Tensor(x)), np.round(np.clip(x, -1, 1)))


def test_weights_are_rounded_for_each_output(rng):
    x, w = floats(rng, 5, 6), floats(rng, 3, 6)
    dense = nn.DenseQuant(6, 3, Tensor(w), 0.5, activation="relu", quant_config=FOUR_BITS).set_train()
    assert_allclose(dense(Tensor(x)), np.maximum(x @ rounded_rows(w).T + 0.5, 0), atol=1e-5)
    conv = nn.Conv2dQuant(6, 3, 1, weight_init=Tensor(w[..., None, None]), quant_config=FOUR_BITS).set_train()
    assert_allclose(conv(Tensor(x[..., None, None])).squeeze(), x @ rounded_rows(w).T, atol=1e-5)


@pytest.mark.parametrize(("kind", "operation"), [(nn.TensorAddQuant, np.add), (nn.MulQuant, np.multiply)])
def test_a_result_is_rounded(rng, kind, operation):
    x, y = floats(rng, 2, 8)
    layer = kind(ema_decay=0.0, quant_dtype=QuantDtype.INT4).set_train()
    assert_allclose(layer(Tensor(x), Tensor(y)), rounded_rows(operation(x, y)[None])[0], atol=1e-6)


@pytest.mark.parametrize("kind", [nn.Conv2dBnFoldQuant, nn.Conv2dBnFoldQuantOneConv, nn.Conv2dBnWithoutFoldQuant])
def test_a_normalised_convolution(rng, mode, kind):
    x, w, (bias, gamma, beta, mean) = floats(rng, 7, 6), floats(rng, 3, 6), floats(rng, 4, 3)
    plain = nn.Conv2dBnAct(6, 3, 1, has_bias=True, has_bn=True, momentum=0.75, eps=1e-8)
    for parameter, value in zip(plain.get_parameters(), (w, bias, mean, np.full(3, 4.0), gamma, beta), strict=True):
        parameter.set_data(Tensor(value.reshape(parameter.shape), ms.float32))
    layer = kind.from_float(plain, FOUR_BITS).set_train()
    scale = 1 if kind is nn.Conv2dBnWithoutFoldQuant else gamma[:, None] / 2
    y = x @ (rounded_rows(w * scale) / scale).T + bias
    seen = x @ w.T + bias if kind is nn.Conv2dBnFoldQuant else y
    found = layer(Tensor(x[..., None, None])).squeeze()
    assert_allclose(found, (y - seen.mean(0)) / seen.std(0) * gamma + beta, atol=1e-4)
    mean, std = 0.75 * mean + seen.mean(0) / 4, np.sqrt(3 + seen.var(0, ddof=1) / 4)
    scale = 1 if kind is nn.Conv2dBnWithoutFoldQuant else (gamma / std)[:, None]
    ends = layer.fake_quant_weight.minq.asnumpy()[:, None], layer.fake_quant_weight.maxq.asnumpy()[:, None]
    y = x @ (rounded(w * scale, *ends) / scale).T + bias
    found = layer.set_train(False)(Tensor(x[..., None, None])).squeeze()
    assert_allclose(found, (y - mean) / std * gamma + beta, atol=1e-4)


def test_folding_keeps_to_the_running_statistics_after_freeze_bn(rng):
    layer, x = nn.Conv2dBnFoldQuant(2, 3, 3, momentum=0.5, fake=False, freeze_bn=1), Tensor(floats(rng, 4, 2, 3, 3))
    first, second = layer.set_train()(x), layer(x)
    assert_allclose(first.mean((0, 2, 3)), 0, atol=1e-5)
    assert_allclose(second, layer.set_train(False)(x), atol=1e-6)


class Net(nn.Cell):
    def __init__(self, activation="relu"):
        super().__init__()
        self.body = nn.SequentialCell(nn.Conv2dBnAct(2, 4, 3, has_bn=True, activation="hswish"))
        self.mean, self.head = (
            ops.ReduceMean(),
            nn.DenseBnAct(4, 3, activation=activation, weight_init="xavier_uniform"),
        )

    def construct(self, x):
        return self.head(self.mean(self.body(x), (2, 3)))


@pytest.mark.parametrize("options", [{}, {"one_conv_fold": False}, {"bn_fold": False}])
def test_a_converted_network_is_near_the_original_and_trains(rng, graph_mode, options):
    net, x = Net(None).set_train(), Tensor(floats(rng, 6, 2, 4, 4))
    wanted, weights = net(x), net.trainable_params()
    found = QuantizationAwareTraining(quant_dtype=QuantDtype.INT12, **options).quantize(net)(x)
    assert 0 < abs(found - wanted).max() < 0.02
    assert set(net.trainable_params()) == set(weights)
    assert all(name == parameter.name for name, parameter in net.parameters_and_names())
    ranges = {name.removesuffix(".minq") for name in net.parameters_dict() if name.endswith("minq")}
    assert ranges == {
        "body.0.conv.fake_quant_weight", "body.0.activation.fake_quant_act_before", "body.0.activation.fake_quant_act",
        "mean.fake_quant_act", "head.dense.fake_quant_weight", "head.activation.fake_quant_act",
    }  # fmt: skip
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(weights, 0.05))
    losses = [step(x, ops.ones((6, 3))).item() for _ in range(10)]
    assert losses[-1] < losses[0] / 2


def test_a_plain_checkpoint_loads_whole_or_not_at_all():
    plain, net = Net(), QuantizationAwareTraining(one_conv_fold=False).quantize(Net())
    before = net.body[0].conv.weight.asnumpy().copy()
    with pytest.raises(ValueError, match="step"):
        load_nonquant_param_into_quant_net(net, plain.parameters_dict())
    assert_allclose(net.body[0].conv.weight, before)
    load_nonquant_param_into_quant_net(net, plain.parameters_dict(), ["step"])
    assert_allclose(net.head.dense.weight, plain.head.dense.weight)


def test_what_cannot_be_converted_is_named_and_left_whole():
    net = Net("tanh")
    with pytest.raises(ValueError, match="'head' has the activation"):
        QuantizationAwareTraining().quantize(net)
    assert type(net.body[0].conv) is nn.Conv2d
    with pytest.raises(NotImplementedError, match="LEARNED_SCALE"):
        QuantizationAwareTraining(optimize_option=OptimizeOption.LEARNED_SCALE)
    with pytest.raises(ValueError, match="min_init"):
        nn.FakeQuantWithMinMaxObserver([0, 1], 2)


def test_the_codes_and_widths_of_quantised_types():
    assert [(kind.value(), kind.num_bits) for kind in (QuantDtype.INT1, QuantDtype.UINT16)] == [(0, 1), (115, 16)]
    assert QuantDtype.switch_signed(QuantDtype.UINT4) is QuantDtype.INT4
