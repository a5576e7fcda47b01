"""Every function that `mint` defines, against NumPy or SciPy on one small input."""

import inspect

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, signal, spatial, special

import msjax as ms
from msjax import mint
from msjax.base import versions
from msjax.mint.nn import functional as F

_rng = np.random.default_rng(0)
PIXELS = np.float32([[[[0, 90, 30]]]])
TORCHS_CUBIC = [-9.83963, 11.676403, 58.513123, 90, 74.256554, 38.440224, 23.440237]  # of PIXELS, by PyTorch


def randn(*shape):
    return _rng.standard_normal(shape).astype(np.float32)


X, Y, V, W = randn(3, 4), randn(3, 4), randn(4), randn(4)
P, Q = special.expit(X), special.expit(Y)
N = np.array([[3, 1, 2, 1], [7, 5, 4, 6], [2, 9, 8, 0]], np.int32)
HOLES = np.where(N % 2, X, np.nan)
ROWS, PLACES = np.array([2, 0, 2]), np.array([[3, 0], [1, 2], [0, 1]])
LINES, IMAGES, VOLUMES = randn(2, 2, 6), randn(2, 2, 4, 6), randn(1, 2, 4, 4, 4)
K1, K2, K3, BIAS = randn(3, 2, 3), randn(3, 2, 2, 3), randn(3, 2, 2, 2, 2), randn(3)
SQUARE = randn(3, 3) + 3 * np.eye(3, dtype=np.float32)
COMPLEX = (V + 1j * W).astype(np.complex64)


def row(function, *args, gives, **kwargs):
    """`gives` is the result. Float64 in it stands for float32, unless it is wrapped in `Exactly`."""
    return pytest.param(function, args, kwargs, gives, id=function.__name__)


class Exactly:
    def __init__(self, array):
        self.array = array


def correlated(x, weight, widths=0):
    x = np.pad(x, [(0, 0), (0, 0), *np.broadcast_to(widths, (x.ndim - 2, 2))])
    return np.array([[signal.correlate(sample, w, "valid", "direct")[0] for w in weight] for sample in x])


def windows(x, rank):
    """Return the windows of side 2 that tile the last axes, each flattened."""
    tiles = sliding_window_view(x, (2,) * rank, tuple(range(-rank, 0)))
    tiles = tiles[(..., *[slice(None, None, 2)] * rank, *[slice(None)] * rank)]
    return tiles.reshape(*tiles.shape[:-rank], -1)


def added(x, index, values):
    x = x.copy()
    np.add.at(x, index, values)
    return x


def best(x, reduce, find, axis):
    return reduce(x, axis), find(x, axis)


def running(x, extreme):
    values = extreme.accumulate(x, 1)
    return values, np.maximum.accumulate(np.where(x == values, np.arange(x.shape[1]), 0), 1)


AT_PLACES = np.arange(3)[:, None], PLACES
POOLED = windows(IMAGES, 2).max(-1)
IS_PEAK = POOLED.repeat(2, 2).repeat(2, 3) == IMAGES
PEAKS = (IMAGES.reshape(2, 2, 1, 1, -1) == POOLED[..., None]).argmax(-1)
STANDARD = (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-5)
ERROR = np.abs(X - Y)

TABLE = [
    row(mint.add, X, Y, alpha=2, gives=X + 2 * Y),
    row(mint.add, N, 1, gives=N + 1),
    row(mint.div, N, 2, gives=N / 2),
    row(mint.div, -N, 2, rounding_mode="floor", gives=-N // 2),
    row(mint.reciprocal, N + 1, gives=1 / (N + 1)),
    row(mint.sqrt, P, gives=np.sqrt(P)),
    row(mint.frac, X, gives=np.modf(X)[0]),
    row(mint.arcsin, P, gives=np.arcsin(P)),
    row(mint.bitwise_not, N, gives=~N),
    row(mint.bitwise_not, N > 2, gives=N <= 2),
    row(mint.isnan, HOLES, gives=N % 2 == 0),
    row(mint.maximum, HOLES, Y, gives=np.maximum(HOLES, Y)),
    row(mint.minimum, HOLES, Y, gives=np.minimum(HOLES, Y)),
    row(mint.equal, X, X, gives=True),
    row(mint.equal, X, Y, gives=False),
    row(mint.equal, V, V[None], gives=False),
    row(mint.allclose, X, X + 0.01, atol=0.1, gives=True),
    row(mint.allclose, X, X + 0.01, gives=False),
    row(mint.softmax, X, 0, gives=special.softmax(X, 0)),
    # Creation
    row(mint.ones, (3, 4), gives=np.ones((3, 4))),
    row(mint.empty, 3, 4, device="cpu", gives=np.zeros((3, 4))),
    row(mint.empty_like, N, gives=np.zeros_like(N)),
    row(mint.clone, X, gives=X),
    row(mint.item, N[:1, :1], gives=3),
    row(mint.arange, 4, gives=np.arange(4)),
    row(mint.arange, 1, 2, 0.25, gives=np.arange(1, 2, 0.25)),
    row(mint.linspace, 0, 1, 4, gives=np.linspace(0, 1, 4)),
    row(mint.linspace, 0.1, 1, 4, dtype=ms.float64, gives=Exactly(np.linspace(0.1, 1, 4))),
    row(mint.meshgrid, V, BIAS, gives=np.meshgrid(V, BIAS, indexing="ij")),
    # Shapes
    row(mint.flatten, LINES, gives=LINES.ravel()),
    row(mint.flatten, LINES, 1, gives=LINES.reshape(2, -1)),
    row(mint.squeeze, V[None, :, None], (0, 1), gives=V[:, None]),
    row(mint.permute, LINES, (2, 0, 1), gives=LINES.transpose(2, 0, 1)),
    row(mint.transpose, LINES, 0, -1, gives=LINES.swapaxes(0, -1)),
    row(mint.cat, (X, Y), dim=1, gives=np.hstack([X, Y])),
    row(mint.stack, (X, Y), dim=-1, gives=np.dstack([X, Y])),
    row(mint.split, X, 3, 1, gives=np.split(X, [3], 1)),
    row(mint.chunk, X, 2, gives=np.split(X, [2])),
    row(mint.repeat_interleave, X, ROWS, 0, output_size=4, gives=X.repeat(ROWS, 0)),
    # Indexing
    row(mint.select, X, 1, -1, gives=X[:, -1]),
    row(mint.narrow, X, 1, 1, 2, gives=X[:, 1:3]),
    row(mint.index_select, X, 1, ROWS, gives=X[:, ROWS]),
    row(mint.take, X, PLACES - 1, gives=X.take(PLACES - 1)),
    row(mint.scatter, X, 1, PLACES, 5.0, gives=np.where(added(0 * X, AT_PLACES, 1), 5, X)),
    row(mint.scatter_add, X, 1, PLACES, Y, gives=added(X, AT_PLACES, Y[:, :2])),
    row(mint.index_add, X, 0, ROWS, Y, alpha=2, gives=added(X, ROWS, 2 * Y)),
    row(mint.where, N > 2, X, 0.0, gives=np.where(N > 2, X, 0)),
    row(mint.where, N > 2, gives=np.where(N > 2)),
    row(mint.diag, V, 1, gives=np.diag(V, 1)),
    row(mint.diag, X, -1, gives=np.diag(X, -1)),
    # Reductions
    row(mint.sum, N, 1, True, gives=N.sum(1, np.int64, keepdims=True)),
    row(mint.nansum, HOLES, 0, gives=np.nansum(HOLES, 0)),
    row(mint.prod, N, 0, gives=N.prod(0, np.int64)),
    row(mint.mean, N, 1, dtype=ms.float32, gives=N.mean(1)),
    row(mint.mean, X[:0], gives=np.array(np.nan)),
    row(mint.all, N, 1, gives=N.all(1)),
    row(mint.any, N > 7, 0, gives=(N > 7).any(0)),
    row(mint.count_nonzero, N, 1, gives=np.count_nonzero(N, 1)),
    row(mint.bincount, ROWS, minlength=4, gives=np.bincount(ROWS, minlength=4)),
    row(mint.bincount, ROWS, BIAS, gives=np.bincount(ROWS, BIAS)),
    row(mint.trace, N, gives=np.trace(N, dtype=np.int64)),
    row(mint.cumsum, N, 1, gives=N.cumsum(1, np.int64)),
    row(mint.cumprod, N, 0, gives=N.cumprod(0, np.int64)),
    row(mint.diff, X, dim=0, prepend=Y, gives=np.diff(X, axis=0, prepend=Y)),
    row(mint.var_mean, X, 1, gives=(X.var(1, ddof=1), X.mean(1))),
    row(mint.std_mean, X, 1, gives=(X.std(1, ddof=1), X.mean(1))),
    row(mint.var, X, correction=0, gives=X.var()),
    row(mint.std, X, 1, gives=X.std(1, ddof=1)),
    # Ordering
    row(mint.amax, X, 0, gives=X.max(0)),
    row(mint.amin, X, gives=X.min()),
    row(mint.max, X, gives=X.max()),
    row(mint.max, X, 1, gives=best(X, np.max, np.argmax, 1)),
    row(mint.max, HOLES, Y, gives=np.maximum(HOLES, Y)),
    row(mint.min, X, dim=1, gives=best(X, np.min, np.argmin, 1)),
    row(mint.min, HOLES, other=Y, gives=np.minimum(HOLES, Y)),
    row(mint.argmax, X, 1, gives=X.argmax(1)),
    row(mint.argmin, X, keepdim=True, gives=X.argmin(keepdims=True)),
    row(mint.cummax, N, 1, gives=running(N, np.maximum)),
    row(mint.cummin, N, 1, gives=running(N, np.minimum)),
    row(mint.sort, N, stable=True, gives=(np.sort(N), np.argsort(N, kind="stable"))),
    row(mint.argsort, X, 0, True, gives=np.argsort(-X, 0)),
    row(mint.topk, X, 2, 0, False, gives=(np.sort(X, 0)[:2], np.argsort(X, 0)[:2])),
    row(mint.kthvalue, X, 3, gives=(np.sort(X)[:, 2], np.argsort(X)[:, 2])),
    row(mint.median, X, gives=np.sort(X, None)[5]),
    row(mint.median, X, 0, gives=(np.median(X, 0), np.argsort(X, 0)[1])),
    row(mint.unique, N, gives=np.unique(N)),
    row(mint.unique, N[0], True, True, True, gives=np.unique(N[0], return_inverse=True, return_counts=True)),
    # Products and linear algebra
    row(mint.dot, V, W, gives=V @ W),
    row(mint.vdot, COMPLEX, COMPLEX[::-1], gives=np.vdot(COMPLEX, COMPLEX[::-1])),
    row(mint.mv, X, V, gives=X @ V),
    row(mint.bmm, X[None], Y.T[None], gives=(X @ Y.T)[None]),
    row(mint.addr_, X, BIAS, V, 2, 3, gives=2 * X + 3 * np.outer(BIAS, V)),
    row(
        mint.conv_tbc, LINES.transpose(2, 0, 1), K1.T, BIAS, 1, gives=correlated(LINES, K1, 1).transpose(2, 0, 1) + BIAS
    ),
    row(mint.norm, X, 1, gives=np.abs(X).sum()),
    row(mint.norm, X, gives=np.linalg.norm(X)),
    row(mint.norm, X, "nuc", gives=np.linalg.norm(X, "nuc")),
    row(mint.cdist, X, Y, gives=spatial.distance.cdist(X, Y)),
    row(mint.triangular_solve, X, SQUARE[None], gives=(linalg.solve_triangular(SQUARE, X)[None], SQUARE[None])),
    row(mint.triangular_solve, X, SQUARE, False, True, gives=(np.linalg.solve(np.tril(SQUARE).T, X), SQUARE)),
    row(mint.linalg.vector_norm, X, 3, 1, gives=np.linalg.norm(X, 3, 1)),
    row(mint.linalg.matrix_norm, X, 1, gives=np.linalg.norm(X, 1)),
    row(mint.linalg.norm, X, 1, gives=np.linalg.norm(X, 1)),
    row(mint.linalg.norm, X, 3, 1, gives=np.linalg.norm(X, 3, 1)),
    row(mint.linalg.qr, X, gives=np.linalg.qr(X)),
    row(mint.linalg.qr, X, "r", gives=(np.zeros(0), np.linalg.qr(X, "r"))),
    # Normalisation
    row(mint.batch_norm_stats, X, 0.1, gives=(X.mean(0), (X.var(0) + 0.1) ** -0.5)),
    row(mint.batch_norm_elemt, X, V, W, Y[0], P[0], gives=(X - Y[0]) * P[0] * V + W),
    row(
        mint.batch_norm_gather_stats_with_counts,
        X,
        np.stack([X[0], X[1:].mean(0), HOLES[0]]),
        (np.stack([0 * X[0], X[1:].var(0), HOLES[0] ** 2]) + 0.1) ** -0.5,
        eps=0.1,
        counts=np.array([1, 2, 0]),
        gives=(X.mean(0), (X.var(0) + 0.1) ** -0.5),
    ),
    row(F.batch_norm, X, None, None, training=True, gives=STANDARD),
    row(F.batch_norm, X, V, P[0], W, gives=(X - V) / np.sqrt(P[0] + 1e-5) * W),
    row(F.normalize, X, gives=X / np.linalg.norm(X, axis=1, keepdims=True)),
    row(F.normalize, 0 * X, gives=0 * X),
    row(F.pad, X, (1, 2), value=3.0, gives=np.pad(X, [(0, 0), (1, 2)], constant_values=3)),
    row(F.one_hot, N[0], gives=np.eye(4, dtype=np.int32)[N[0]]),
    row(F.interpolate, PIXELS, None, (1.0, 2.3), gives=PIXELS.repeat(2, -1)),
    row(F.interpolate, PIXELS, (1, 7), mode="bicubic", gives=np.reshape(TORCHS_CUBIC, (1, 1, 1, 7))),
    # Activations
    row(F.elu, X, 2.0, gives=np.where(X > 0, X, 2 * np.expm1(X))),
    row(F.elu_, X, gives=np.where(X > 0, X, np.expm1(X))),
    row(F.hardtanh, X, -0.5, gives=X.clip(-0.5, 1)),
    row(F.hardtanh_, X, gives=X.clip(-1, 1)),
    row(F.relu6, 9 * X, gives=(9 * X).clip(0, 6)),
    row(F.silu, X, gives=X * P),
    row(F.inplace_silu, X, gives=X * P),
    row(F.sigmoid_, X, gives=P),
    row(F.threshold, X, 0.1, 9.0, gives=np.where(X > 0.1, X, 9)),
    row(F.threshold_, X, 0.1, 9.0, gives=np.where(X > 0.1, X, 9)),
    row(F.leaky_relu, X, gives=np.maximum(X, X / 100)),
    row(F.logsigmoid, X, gives=np.log(P)),
    row(F.mish, X, gives=X * np.tanh(np.logaddexp(X, 0))),
    row(F.selu, X, gives=1.0507009874 * np.where(X > 0, X, 1.6732632424 * np.expm1(X))),
    row(F.glu, X, gives=X[:, :2] * P[:, 2:]),
    row(F.softmax, LINES, gives=special.softmax(LINES, 0)),
    row(F.log_softmax, X, gives=special.log_softmax(X, 1)),
    # Losses
    row(F.binary_cross_entropy, P, Q, gives=-(Q * np.log(P) + (1 - Q) * np.log1p(-P)).mean()),
    row(F.binary_cross_entropy_with_logits, X, Q, None, "none", P, gives=-P * Q * np.log(P) - (1 - Q) * np.log1p(-P)),
    row(F.nll_loss, X, ROWS, gives=-X[np.arange(3), ROWS].mean()),
    row(F.smooth_l1_loss, X, Y, gives=special.huber(1, ERROR).mean()),
    row(F.kl_div, np.log(P), Q[0], "none", gives=special.rel_entr(Q[0], P)),
    row(F.kl_div, np.log(P), np.log(Q), "batchmean", True, gives=special.rel_entr(Q, P).sum() / 3),
    # Windows
    row(F.conv1d, LINES[0], K1, BIAS, 2, 1, gives=correlated(LINES, K1, 1)[0, :, ::2] + BIAS[:, None]),
    row(F.conv2d, IMAGES, K2, padding="same", gives=correlated(IMAGES, K2, [(0, 1), (1, 1)])),
    row(F.conv3d, VOLUMES, K3, padding="valid", gives=correlated(VOLUMES, K3)),
    row(F.conv_transpose2d, X[None], Y[None, None], gives=signal.convolve2d(X, Y)[None]),
    row(F.avg_pool1d, LINES, 2, gives=windows(LINES, 1).mean(-1)),
    row(F.avg_pool2d, IMAGES[0], 2, divisor_override=1, gives=windows(IMAGES[0], 2).sum(-1)),
    row(F.avg_pool3d, VOLUMES, 2, gives=windows(VOLUMES, 3).mean(-1)),
    row(F.max_pool2d, IMAGES, 2, None, 0, 1, False, True, gives=(POOLED, PEAKS)),
    row(F.max_unpool2d, POOLED, PEAKS, 2, gives=IMAGES * IS_PEAK),
    row(F.adaptive_max_pool1d, X, 2, True, gives=(windows(X, 1).max(-1), windows(X, 1).argmax(-1) + np.array([0, 2]))),
]


def moments_are(mean, std):
    return lambda x: abs(x.mean() - mean) < 0.1 * std and abs(x.std() - std) < 0.1 * std


def holds(*values):
    return lambda x: set(x.ravel()) == set(values)


ONES = np.ones((50, 40), np.float32)

# Here `gives` is the shape, the dtype and a property of the draws.
RANDOM = [
    row(mint.rand, 50, 40, gives=((50, 40), "float32", moments_are(0.5, 12**-0.5))),
    row(mint.rand_like, ONES, gives=((50, 40), "float32", moments_are(0.5, 12**-0.5))),
    row(mint.randn, (50, 40), gives=((50, 40), "float32", moments_are(0, 1))),
    row(mint.randn_like, ONES, gives=((50, 40), "float32", moments_are(0, 1))),
    row(mint.normal, 3.0, 2.0, (50, 40), gives=((50, 40), "float32", moments_are(3, 2))),
    row(mint.normal, ONES, 2.0, gives=((50, 40), "float32", moments_are(1, 2))),
    row(mint.randint, 3, (50, 40), gives=((50, 40), "int64", holds(0, 1, 2))),
    row(mint.randint_like, ONES, -1, 2, gives=((50, 40), "float32", holds(-1, 0, 1))),
    row(mint.randperm, 20, gives=((20,), "int64", lambda x: sorted(x) == list(range(20)) != list(x))),
    row(mint.multinomial, np.float32([1, 0, 90, 1]), 3, gives=((3,), "int64", holds(0, 2, 3))),
    row(F.dropout, ONES, 0.2, gives=((50, 40), "float32", moments_are(1, 0.5))),
    row(F.dropout2d, ONES[..., None], gives=((50, 40, 1), "float32", lambda x: set(x.sum((1, 2))) == {0, 80})),
]


def tensors(value):
    if isinstance(value, tuple):
        return tuple(map(tensors, value))
    return ms.Tensor(value.copy()) if isinstance(value, np.ndarray) else value


def check(found, expected):
    if isinstance(expected, (tuple, list)):
        for pair in zip(found, expected, strict=True):
            check(*pair)
    elif type(expected) in (bool, int):
        assert (type(found), found) == (type(expected), expected)
    elif isinstance(expected, Exactly):
        np.testing.assert_allclose(found.asnumpy(), expected.array, rtol=1e-14, strict=True)
    else:
        expected = np.asarray(expected, np.float32 if expected.dtype == np.float64 else None)
        assert (found.shape, found.asnumpy().dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found.asnumpy() + 0, expected + 0, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("function", "args", "kwargs", "expected"), TABLE)
def test_value_in_both_versions(function, args, kwargs, expected, monkeypatch):
    in_place = function.__name__.endswith("_") or function is F.inplace_silu
    for version in ("2.10", "1.8"):
        monkeypatch.setattr(versions, "version", version)
        inputs = tensors(args)
        check(function(*inputs, **{name: tensors(value) for name, value in kwargs.items()}), expected)
        if isinstance(args[0], np.ndarray):
            check(inputs[0], expected if in_place else args[0])


@pytest.mark.parametrize(("function", "args", "kwargs", "expected"), RANDOM)
def test_distribution(function, args, kwargs, expected):
    shape, dtype, is_plausible = expected
    drawn = function(*tensors(args), **kwargs).asnumpy()
    assert (drawn.shape, drawn.dtype) == (shape, dtype)
    assert is_plausible(drawn)


def test_every_function_has_a_row():
    tested = {case.values[0] for case in TABLE + RANDOM}
    untested = [
        f"{module.__name__}.{name}"
        for module in (mint, F, mint.linalg, mint.special)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__globals__["__name__"].startswith("msjax.mint") and function not in tested
    ]
    assert not untested
