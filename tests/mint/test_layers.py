"""The layers that `mint.nn` defines, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, special

from msjax import Tensor
from msjax.mint import nn

X, Y = np.random.default_rng(0).standard_normal((2, 3, 4)).astype(np.float32)
P = special.expit(X)


def close(found, expected):
    assert found.shape == np.shape(expected)
    assert_allclose(found.asnumpy(), expected, rtol=1e-5, atol=1e-5)


def standard(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("layer", "args", "inputs", "expected"),
    [
        (nn.ZeroPad1d, [1], [X], np.pad(X, [(0, 0), (1, 1)])),
        (nn.ZeroPad3d, [1], [X[None]], np.pad(X[None], 1)),
        (nn.Flatten, [], [X[..., None]], X),
        (nn.ELU, [2.0], [X], np.where(X > 0, X, 2 * np.expm1(X))),
        (nn.GELU, [], [X], X * special.ndtr(X)),
        (nn.GLU, [], [X], X[:, :2] * P[:, 2:]),
        (nn.Hardtanh, [-0.5], [X], X.clip(-0.5, 1)),
        (nn.ReLU6, [], [9 * X], (9 * X).clip(0, 6)),
        (nn.SiLU, [], [X], X * P),
        (nn.Softmax, [0], [X], special.softmax(X, 0)),
        (nn.Threshold, [0.1, 9.0], [X], np.where(X > 0.1, X, 9)),
        (nn.BCEWithLogitsLoss, [None, "none"], [X, P], special.entr(P) + special.entr(1 - P)),
        (nn.SmoothL1Loss, [], [X, Y], special.huber(1, X - Y).mean()),
        (nn.BCELoss, [None, "none"], [P, P], special.entr(P) + special.entr(1 - P)),
        (nn.KLDivLoss, ["sum", True], [X, Y], (np.exp(Y) * (Y - X)).sum()),
        (nn.AdaptiveMaxPool1d, [2], [X], X.reshape(3, 2, 2).max(-1)),
        (nn.Unfold, [(3, 1)], [X[None, None]], X[None]),
        (nn.Fold, [(3, 4), (3, 1)], [X[None]], X[None, None]),
        (nn.UpsamplingNearest2d, [None, 2.0], [X[None, None]], np.kron(X, np.ones((1, 1, 2, 2)))),
        (nn.UpsamplingBilinear2d, [(2, 2)], [X[None, None]], X[None, None, ::2, ::3]),
        (nn.GroupNorm, [1, 4], [X], standard(X, 1)),
        (nn.BatchNorm2d, [4, 1e-5, 0.1, False, False], [X[..., None, None]], standard(X, 0)[..., None, None]),
        (nn.BatchNorm3d, [3, 3.0], [X[None, :, None, None]], X[None, :, None, None] / 2),
    ],
)
def test_value(layer, args, inputs, expected):
    close(layer(*args)(*map(Tensor, inputs)), expected)


def test_linear():
    layer = nn.Linear(4, 2)
    close(layer(Tensor(X)), X @ layer.weight.asnumpy().T + layer.bias.asnumpy())
    assert 0.1 < np.abs(layer.weight.asnumpy()).max() <= 0.5


@pytest.mark.parametrize(
    ("layer", "size", "padding", "widths", "modes"),
    [
        (nn.Conv1d, (4,), "same", [(1, 2)], ("circular", "wrap")),
        (nn.Conv2d, (2, 3), (1, 2), [(1, 1), (2, 2)], ("reflect", "reflect")),
        (nn.Conv3d, (2, 2, 2), 1, [(1, 1)] * 3, ("zeros", "constant")),
    ],
)
def test_convolution(layer, size, padding, widths, modes, rng):
    conv = layer(2, 3, size, padding=padding, padding_mode=modes[0])
    x = rng.standard_normal((2, *[5] * len(size))).astype(np.float32)
    padded = np.pad(x, [(0, 0), *widths], modes[1])
    filters = zip(conv.weight.asnumpy(), conv.bias.asnumpy(), strict=True)
    close(conv(Tensor(x)), [signal.correlate(padded, weight, "valid")[0] + bias for weight, bias in filters])


@pytest.mark.parametrize(("momentum", "shares"), [(0.25, (9 / 16, 3 / 16, 1 / 4)), (None, (0, 0.5, 0.5))])
def test_batch_norm_keeps_running_statistics(momentum, shares, mode):
    layer = nn.BatchNorm1d(4, momentum=momentum).set_train()
    for batch in (X, Y):
        close(layer(Tensor(batch)), standard(batch, 0))
    mean = shares[1] * X.mean(0) + shares[2] * Y.mean(0)
    variance = shares[0] + shares[1] * X.var(0, ddof=1) + shares[2] * Y.var(0, ddof=1)
    close(layer.set_train(False)(Tensor(X)), (X - mean) / np.sqrt(variance + 1e-5))
    assert layer.num_batches_tracked.asnumpy() == 2
    assert [p.name for p in layer.trainable_params()] == ["weight", "bias"]


def test_conv_transpose_reaches_the_output_size():
    layer = nn.ConvTranspose2d(1, 1, 2, stride=2)
    spread = np.kron(X, layer.weight.asnumpy())
    close(layer(Tensor(X[None, None])), spread + layer.bias.item())
    close(layer(Tensor(X[None, None]), (7, 8)), np.pad(spread, [(0, 0), (0, 0), (0, 1), (0, 0)]) + layer.bias.item())
    with pytest.raises(ValueError, match=r"from \[6, 8\]"):
        layer(Tensor(X[None, None]), (8, 8))
