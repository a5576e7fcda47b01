"""Dense, convolution, pooling, normalisation and resizing layers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import msjax as ms
from msjax import Tensor, nn
from tests.ops.opinfo import randn
from tests.ops.windowed import conv, conv_transpose, windows

F64 = {"dtype": ms.float64}
RUNNING = {"mean": (2,), "variance": (2,), "gamma": (2,), "beta": (2,)}


def weights(layer):
    return [parameter.asnumpy() for parameter in layer.get_parameters()]


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (lambda: nn.Dense(2, 3), {"weight": (3, 2), "bias": (3,)}),
        (lambda: nn.BiDense(2, 3, 4), {"weight": (4, 2, 3), "bias": (4,)}),
        (lambda: nn.Conv1d(2, 3, 5, weight_init=Tensor(np.ones((3, 2, 5)))), {"weight": (3, 2, 1, 5)}),
        (lambda: nn.Conv2d(4, 6, 3, group=2, data_format="NHWC"), {"weight": (6, 3, 3, 2)}),
        (lambda: nn.Conv3dTranspose(4, 6, 1, group=2, has_bias=True), {"weight": (4, 3, 1, 1, 1), "bias": (6,)}),
        (lambda: nn.BatchNorm2d(2), RUNNING),
        (lambda: nn.InstanceNorm1d(2), RUNNING),
        (
            lambda: nn.BatchNorm3d(2),
            {f"bn2d.{name}": (2,) for name in ("moving_mean", "moving_variance", "gamma", "beta")},
        ),
        (lambda: nn.LayerNormExt(2, bias=False), {"weight": (2,)}),
    ],
)
def test_parameters(make, shapes):
    assert [(p.name, p.shape) for p in make().get_parameters()] == list(shapes.items())


def test_default_weights_are_uniform_by_fan_in():
    for values in weights(nn.Dense(64, 256)) + weights(nn.Conv2d(4, 256, 4, has_bias=True)):
        assert 0.12 < np.abs(values).max() <= 0.125


def test_default_weights_in_1_8(v1):
    for layer in (nn.Dense(64, 256), nn.Conv2d(4, 256, 4, has_bias=True)):
        assert_allclose(layer.weight.asnumpy().std(), 0.01, 0.05)
        assert not layer.bias.asnumpy().any()


def zeros_after(y):
    return np.pad(y, [(0, 0), (0, 0), (0, 1), (0, 1)])


def unit(x, axes, eps=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def blocks(x, reduce, stride=1, **options):
    rank = x.ndim - 2
    return reduce(windows(x, rank, 2, stride, **options), tuple(range(-rank, 0)))


LINE, IMAGE, VOLUME = (2, 2, 5), (2, 2, 4, 5), (1, 2, 3, 2, 3)
LAYERS = {
    "Dense": (lambda: nn.Dense(5, 3, activation="tanh", **F64), LINE, lambda x, w, b: np.tanh(x @ w.T + b)),
    "DenseBnAct": (lambda: nn.DenseBnAct(5, 3, activation="relu"), (2, 5), lambda x, w, b: np.maximum(x @ w.T, 0)),
    "Flatten": (nn.Flatten, IMAGE, lambda x: x.reshape(2, -1)),
    "Flatten of some axes": (lambda: nn.Flatten(0, -2), IMAGE, lambda x: x.reshape(-1, 5)),
    "Identity": (lambda: nn.Identity(3, unused=True), LINE, lambda x: x),
    "Conv1d": (lambda: nn.Conv1d(2, 3, 2, 2, **F64), LINE, lambda x, w: conv(x, w[:, :, 0], None, 2, "same")),
    "Conv2d": (lambda: nn.Conv2d(2, 3, 2, has_bias=True, **F64), IMAGE, lambda x, w, b: conv(x, w, b, 1, "same")),
    "Conv3d": (lambda: nn.Conv3d(2, 2, 2, 1, "valid", group=2, **F64), VOLUME, lambda x, w: conv(x, w, groups=2)),
    "Conv2dBnAct": (
        lambda: nn.Conv2dBnAct(2, 3, 1, has_bn=True),
        IMAGE,
        lambda x, w, *_: conv(x, w) / np.sqrt(1 + 1e-5),
    ),
    "Conv1dTranspose": (
        lambda: nn.Conv1dTranspose(2, 3, 3, 2, **F64),
        LINE,
        lambda x, w: conv_transpose(x, w[:, :, 0], None, 2)[..., :-1],
    ),
    "Conv2dTranspose": (
        lambda: nn.Conv2dTranspose(2, 3, 3, 2, "pad", 1, 1, **F64),
        IMAGE,
        lambda x, w: zeros_after(conv_transpose(x, w, None, 2, 1)),
    ),
    "Conv3dTranspose": (
        lambda: nn.Conv3dTranspose(2, 1, 1, 2, "valid", **F64),
        VOLUME,
        lambda x, w: conv_transpose(x, w, None, 2, 0, 1),
    ),
    "MaxPool1d": (lambda: nn.MaxPool1d(2, 1, "pad", dilation=2), LINE, lambda x: blocks(x, np.max, dilation=2)),
    "MaxPool2d": (lambda: nn.MaxPool2d(2), IMAGE, lambda x: blocks(x, np.max)),
    "MaxPool2d of 1.8": (lambda: nn.MaxPool2d((2, 1), 1, "valid", "NHWC"), IMAGE, lambda x: x.max(1, keepdims=True)),
    "MaxPool2dExt": (lambda: nn.MaxPool2dExt(2), IMAGE, lambda x: blocks(x, np.max, 2)),
    "MaxPool3d": (lambda: nn.MaxPool3d(2), VOLUME, lambda x: blocks(x, np.max)),
    "AvgPool1dExt": (lambda: nn.AvgPool1dExt(2), LINE, lambda x: blocks(x, np.mean, 2)),
    "AvgPool2d": (
        lambda: nn.AvgPool2d(2, 2, "same"),
        IMAGE,
        lambda x: blocks(x, np.nanmean, 2, padding="same", fill=np.nan),
    ),
    "AvgPool3d": (lambda: nn.AvgPool3d(2, 1, "same"), VOLUME, lambda x: blocks(x, np.mean, padding="same")),
    "LPPool1d": (lambda: nn.LPPool1d(1, 2), LINE, lambda x: blocks(x, np.sum, 2)),
    "AdaptiveAvgPool2d": (lambda: nn.AdaptiveAvgPool2d(1), IMAGE, lambda x: x.mean((2, 3), keepdims=True)),
    "AdaptiveMaxPool3d": (lambda: nn.AdaptiveMaxPool3d(1), VOLUME, lambda x: x.max((2, 3, 4), keepdims=True)),
    "BatchNorm3d": (lambda: nn.BatchNorm3d(2).set_train(), VOLUME, lambda x, *_: unit(x, (0, 2, 3, 4))),
    "InstanceNorm2d": (lambda: nn.InstanceNorm2d(2), IMAGE, lambda x, *_: unit(x, (2, 3))),
    "LayerNorm": (lambda: nn.LayerNorm((5,), gamma_init=2), LINE, lambda x, *_: 2 * unit(x, -1, 1e-7)),
    "GroupNorm": (lambda: nn.GroupNorm(1, 2, beta_init=1), LINE, lambda x, *_: unit(x, (1, 2)) + 1),
    "Upsample": (lambda: nn.Upsample(scale_factor=2.0), LINE, lambda x: x.repeat(2, -1)),
    "Unfold": (
        lambda: nn.Unfold([1, 2, 1, 1], [1, 2, 1, 1], [1, 1, 1, 1]),
        IMAGE,
        lambda x: np.hstack([x[:, :, ::2], x[:, :, 1::2]]),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_values(name):
    make, shape, reference = LAYERS[name]
    layer, x = make(), randn(*shape)
    assert_allclose(layer(Tensor(x)).asnumpy(), reference(x, *weights(layer)), atol=1e-12, strict=True)


def test_unpooling_restores_the_maxima():
    x = randn(1, 1, 2, 3)
    pooled, indices = nn.MaxPool2d(2, 2, "pad", return_indices=True)(Tensor(x))
    assert_array_equal(nn.MaxUnpool2d(2)(pooled, indices, (2, 3)).asnumpy(), x * (x == x[..., :2].max()))


def test_batch_norm_tracks_statistics_only_in_training(mode):
    layer, x = nn.BatchNorm1d(1, momentum=0.25), Tensor([[1.0], [2.0], [6.0]])
    layer.set_train()(x)
    found = layer.set_train(False)(x)
    assert_allclose(weights(layer)[:2], [[2.25], [5.5]], 1e-6)
    assert_allclose(found.asnumpy(), (x.asnumpy() - 2.25) / np.sqrt(5.5 + 1e-5), 1e-5)


def test_norms_keep_a_half_precision_input_and_their_float32_weights():
    for layer in (nn.BatchNorm1d(2).set_train(), nn.LayerNorm((5,)), nn.GroupNorm(1, 2)):
        assert layer(Tensor(randn(*LINE), ms.float16)).dtype is ms.float16
        assert {parameter.dtype for parameter in layer.get_parameters()} == {ms.float32}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.Conv2d(1, 1, 3, padding=1), ValueError, "For 'Conv2d'.*pad_mode='pad'"),
        (lambda: nn.Conv2d(3, 4, 1, group=2), ValueError, "must divide"),
        (lambda: nn.Dense(2, 3)(Tensor([1.0])), ValueError, "For 'Dense'.*size 2"),
        (lambda: nn.MaxPool2d(2, ceil_mode=True), ValueError, "need pad_mode='pad'"),
        (lambda: nn.BatchNorm2d(2)(Tensor([[1.0, 2.0]])), ValueError, "rank 4"),
        (lambda: nn.LayerNorm(2), TypeError, "normalized_shape"),
        (lambda: nn.SyncBatchNorm(2, process_groups=[[0, 1]]), ValueError, "rank in process_groups"),
    ],
)
def test_bad_settings_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
