"""The ways that the host takes only for large arrays, against NumPy in float64."""

import jax
import numpy as np
import pytest
from scipy import special

import msjax as ms
from msjax import Tensor, mint, ops
from msjax.base.promotion import FLOAT
from msjax.core.dispatch import kernel


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize("shape", [(512, 512), (1100, 256), (3, 700, 128), (9, 32768), (2, 3, 450, 96)])
def test_kernels_that_treat_rows_alone(rng, shape):
    x, (gamma, beta) = rng.standard_normal(shape, np.float32), rng.standard_normal((2, shape[-1]), np.float32)
    exact = x.astype(np.float64)
    found = ops.layer_norm(Tensor(x), shape[-1:], Tensor(gamma), Tensor(beta))
    np.testing.assert_allclose(found.asnumpy(), standardized(exact, -1) * gamma + beta, atol=2e-5)
    for axis in (-1, 0):
        np.testing.assert_allclose(ops.softmax(Tensor(x), axis).asnumpy(), special.softmax(exact, axis), rtol=2e-5)
    found = ms.grad(lambda x: (ops.log_softmax(x) * Tensor(gamma)).sum())(Tensor(x))
    np.testing.assert_allclose(found.asnumpy(), gamma - special.softmax(exact, -1) * gamma.sum(dtype=float), atol=2e-5)


@pytest.mark.parametrize(
    "formula",
    [
        lambda xp, x, v: xp.exp(x - x.mean(0)),
        lambda xp, x, v: xp.exp(x - x.mean(1)),
        lambda xp, x, v: xp.exp(x * v[:, None]),
        lambda xp, x, v: xp.exp(x * v) / len(x),
        lambda xp, x, v: xp.exp(x) - x.T,
        lambda xp, x, v: xp.exp(x).sum(1) * v,
    ],
    ids=range(6),
)
def test_a_square_does_not_pass_columns_off_as_rows(rng, formula):
    x, v = rng.random((544, 544), np.float32), rng.random(544, np.float32)
    found = kernel(FLOAT)(lambda x, v: formula(jax.numpy, x, v))(Tensor(x), Tensor(v))
    np.testing.assert_allclose(found.asnumpy(), formula(np, x.astype(float), v), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("shape", "axis"), [((300, 200), 1), ((300, 200), 0), ((70_001,), 0), ((7, 40, 130), 1)])
def test_running_sums(rng, shape, axis):
    x = rng.random(shape, np.float32) ** 8
    found = ops.cumsum(Tensor(x), axis).asnumpy()
    np.testing.assert_allclose(found, x.cumsum(axis, float), rtol=2e-5)
    assert (np.diff(found, axis=axis) >= 0).all()
    x.flat[[4321, 20_000]] = np.inf, np.nan
    backwards = ops.CumSum(reverse=True)(Tensor(x), axis).asnumpy()
    np.testing.assert_allclose(backwards, np.flip(np.flip(x, axis).cumsum(axis, float), axis), rtol=2e-4)


@pytest.mark.parametrize("shape", [(3, 50_001), (700, 64), (40_000, 1), (8, 9, 2048)])
def test_sums_of_rows(rng, shape):
    x = rng.random(shape, np.float32)
    for axes in (-1, None, (-2, -1)):
        np.testing.assert_allclose(ops.sum(Tensor(x), axes).asnumpy(), x.sum(axes, float), rtol=2e-6)
    np.testing.assert_allclose(ops.sum(Tensor(x).T, -1).asnumpy(), x.T.sum(-1, float), rtol=2e-5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint8])
@pytest.mark.parametrize("odd", [None, np.nan, np.inf])
def test_the_largest_few_and_sorting(rng, dtype, odd):
    x = (rng.random((40, 1003)) * 250).astype(dtype)
    if odd is not None and x.dtype.kind == "f":
        x[3, [7, 1001]], x[5, :2] = odd, (-0.0, 0.0)
    keys = np.nan_to_num(x.astype(float), nan=1e9, posinf=1e8)
    for largest in (True, False):
        order = np.argsort(-keys if largest else keys, kind="stable")
        values, indices = mint.topk(Tensor(x), 5, largest=largest)
        np.testing.assert_array_equal(indices.asnumpy(), order[:, :5])
        np.testing.assert_array_equal(values.asnumpy(), np.take_along_axis(x, order[:, :5], 1))
        np.testing.assert_array_equal(mint.argsort(Tensor(x.T), 0, largest).asnumpy(), order.T)


def test_rows_added_to_a_table(rng):
    rows, weights = rng.integers(0, 50, 600), rng.random((600, 512), np.float32)
    found = ms.grad(lambda table: ops.gather(table, Tensor(rows), 0) * Tensor(weights))(ops.zeros((60, 512)))
    np.testing.assert_allclose(found.asnumpy(), (np.arange(60)[:, None] == rows) @ weights.astype(float), rtol=1e-5)


@pytest.mark.parametrize("shape", [(), (0, 3), (70,), (30, 7, 11)])
def test_nonzero_and_unique(rng, shape):
    for x in (rng.integers(0, 3, shape), rng.integers(-(2**40), 2**40, shape), rng.integers(0, 9, shape, np.uint8)):
        np.testing.assert_array_equal(ops.nonzero(Tensor(x)).asnumpy(), np.argwhere(x), strict=True)
        np.testing.assert_array_equal(mint.unique(Tensor(x)).asnumpy(), np.unique(x), strict=True)


@pytest.mark.parametrize(("mode", "theirs"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")])
def test_padding_many_rows(rng, mode, theirs):
    x = rng.random((4, 8, 30, 9), np.float32)
    found = ops.pad(Tensor(x), (2, 6, 0, 3), mode).asnumpy()
    np.testing.assert_array_equal(found, np.pad(x, ((0, 0), (0, 0), (0, 3), (2, 6)), theirs))


def test_a_depthwise_convolution_of_long_rows(rng):
    x, weight = rng.random((3, 8, 40, 50), np.float32), rng.random((8, 1, 3, 2), np.float32)
    found = ops.conv2d(Tensor(x), Tensor(weight), stride=(2, 1), groups=8).asnumpy()
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (2, 3))[:, :, ::2]
    np.testing.assert_allclose(found, np.einsum("nchwij,cij->nchw", windows, weight[:, 0]), rtol=1e-5)


@pytest.mark.parametrize("lowest", [0, -300])
def test_elements_added_along_long_lines(rng, lowest):
    x, updates = rng.standard_normal((3, 400, 300), np.float32), rng.standard_normal((3, 400, 250), np.float32)
    places, expected = rng.integers(lowest, 300, updates.shape), x.astype(float)
    np.add.at(expected, (*np.indices(places.shape)[:2], places), updates)
    found = ops.tensor_scatter_elements(Tensor(x), Tensor(places), Tensor(updates), 2, "add")
    np.testing.assert_allclose(found.asnumpy(), expected, atol=1e-5)
