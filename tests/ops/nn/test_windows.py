"""Products, convolution, pooling, normalisation and resizing: what no record can state."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers, randn
from tests.ops.windowed import conv, conv_transpose, pullback


def ones(*shape, dtype=ms.float32):
    return Tensor(np.ones(shape), dtype)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ops.matmul(ones(2, 3), ones(2, 3)), ValueError, "inner sizes"),
        (lambda: ops.MatMul()(ones(2, 2), ones(2, 2, dtype=ms.float16)), TypeError, "one dtype"),
        (lambda: ops.MatMul()(ones(2, 2, 2), ones(2, 2)), ValueError, "rank 2"),
        (lambda: ops.batch_dot(ones(2, 2), ones(2, 2), 0), ValueError, "batch axis"),
        (lambda: ops.bias_add(ones(2, 3), ones(2)), ValueError, "has 3 channels"),
        (lambda: ops.conv2d(ones(1, 1, 8, 8), ones(1, 1, 3, 3), dilation=5), ValueError, "does not fit"),
        (lambda: ops.conv2d(ones(1, 2, 4, 4), ones(1, 3, 1, 1)), ValueError, "takes 3 channels"),
        (lambda: ops.Conv2D(1, 3, pad_mode="same", pad=1), ValueError, "pad_mode='pad'"),
        (lambda: ops.conv_transpose2d(ones(1, 1, 2, 2), ones(1, 1, 1, 1), padding=1), ValueError, "less padding"),
        (lambda: ops.MaxPool(2.0), TypeError, "kernel_size"),
        (lambda: ops.max_pool2d(ones(1, 1, 2, 2), 3), ValueError, "does not fit"),
        (lambda: ops.max_unpool1d(ones(1, 1, 1), Tensor([[[2]]]), 2), IndexError, "indices"),
        (lambda: ops.fold(ones(1, 4, 5), 3, 2), ValueError, "must have shape"),
        (lambda: ops.layer_norm(ones(2, 3, dtype=ms.int32), 3), TypeError, "floating point"),
        (lambda: ops.interpolate(ones(1, 1, 2)), ValueError, "either a size or scale"),
        (lambda: ops.interpolate(ones(1, 1, 2), 4, align_corners=True), ValueError, "must be None"),
    ],
)
def test_bad_input_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_half_precision_products_accumulate_in_float32():
    row = ones(4, 4096, dtype=ms.float16)  # a float16 sum would stop at 2048
    assert_array_equal(ops.dense(row, row).asnumpy(), np.full((4, 4), 4096))


def test_channels_last_convolution():
    x, w = randn(1, 2, 5, 4), randn(3, 2, 2, 3)
    op = ops.Conv2D(3, (2, 3), pad_mode="same", stride=(2, 1), data_format="NHWC")
    found = op(Tensor(x.transpose(0, 2, 3, 1)), Tensor(w.transpose(0, 2, 3, 1)))
    assert_allclose(found.asnumpy(), conv(x, w, None, (2, 1), "same").transpose(0, 2, 3, 1))


def test_ceil_mode_adds_no_window_that_starts_in_the_padding():
    x = Tensor(np.arange(5.0).reshape(1, 1, 1, 5))
    assert_array_equal(ops.max_pool2d(x, (1, 2), (1, 3), (0, 1), ceil_mode=True).asnumpy(), [[[[0, 3]]]])


def test_dilated_max_pooling_has_a_gradient():
    x = Tensor([[[[1.0, 5.0, 3.0, 2.0]]]])
    assert_array_equal(ms.grad(lambda x: ops.max_pool2d(x, (1, 2), 1, 0, 2))(x).asnumpy(), [[[[0, 1, 1, 0]]]])


@pytest.mark.parametrize("shape", [(64, 1), (8, 1, 8)])
def test_a_large_mean_does_not_swamp_the_variance(shape):
    x = (1e4 + randn(*shape)).astype(np.float32)
    variance = ops.BatchNorm(True)(Tensor(x), ones(1), ones(1), ones(1), ones(1))[4]
    assert_allclose(variance.asnumpy(), x.astype(np.float64).var(), 1e-5)


def test_a_scale_factor_sets_the_places_unless_it_is_recomputed():
    x = Tensor(np.arange(5.0).reshape(1, 1, 5))
    for recompute, step in ((None, 1 / 1.5), (True, 5 / 7)):
        found = ops.interpolate(x, None, 1.5, "linear", recompute_scale_factor=recompute)
        assert_allclose(found.asnumpy()[0, 0], np.clip((np.arange(7) + 0.5) * step - 0.5, 0, 4))


def test_the_forms_of_1_8_need_no_switch():
    line = Tensor([[[0.0, 3.0]]])
    for found in (
        ops.interpolate(line, None, None, (4,)),
        ops.interpolate(line, None, (1.0, 1.0, 2.0)),
        ops.interpolate(line, sizes=(4,)),
        ops.UpsampleTrilinear3D([1, 1, 4], None, True)(line[None, None]),
    ):
        assert_allclose(found.asnumpy().ravel(), [0, 1, 2, 3], 1e-6)
    assert_array_equal(ops.avg_pool2d(line[None], kernel_size=2, strides=1, pad_mode="same").asnumpy(), [[[[1.5, 3]]]])


def test_adaptive_max_pool_has_no_indices_in_1_8(v1):
    assert ops.AdaptiveMaxPool2D(1)(ones(1, 1, 2, 2)).shape == (1, 1, 1, 1)


@covers(ops.FractionalAvgPool, ops.FractionalMaxPool, ops.FractionalAvgPoolGrad, ops.FractionalMaxPoolGrad)
@pytest.mark.parametrize(("average", "pseudo", "overlapping"), [(True, False, True), (False, True, False)])
def test_fractional_pooling_pools_the_regions_that_it_returns(average, pseudo, overlapping):
    x = randn(1, 7, 9, 2)
    pool = (ops.FractionalAvgPool if average else ops.FractionalMaxPool)(
        [1.0, 1.5, 2.0, 1.0], pseudo, overlapping, True
    )
    y, rows, columns = pool(Tensor(x))
    edges = rows.asnumpy(), columns.asnumpy()
    for found, length, steps in zip(edges, (7, 9), ({1, 2}, {2, 3}), strict=True):
        assert (found[0], found[-1], set(np.diff(found))) == (0, length, steps)
    assert_array_equal(pool(Tensor(x))[1].asnumpy(), edges[0])

    def truth(x):
        across, down = ([slice(a, b + overlapping) for a, b in itertools.pairwise(e)] for e in edges)
        return np.array([[[(np.mean if average else np.max)(x[0, i, j], (0, 1)) for j in down] for i in across]])

    assert_allclose(y.asnumpy(), truth(x))
    dy = Tensor(randn(*y.shape))
    if average:
        dx = ops.FractionalAvgPoolGrad(overlapping)(x.shape, dy, rows, columns)
    else:
        dx = ops.FractionalMaxPoolGrad(overlapping)(Tensor(x), y, dy, rows, columns)
    assert_allclose(dx.asnumpy(), pullback(truth, x, dy.asnumpy()))


@pytest.mark.parametrize("rows", [2, 3])
def test_transposed_convolution_with_a_kernel_wider_than_its_input(rows):
    x, w = randn(1, 2, rows, 2), randn(2, 3, 2, 3)
    found = ops.conv_transpose2d(Tensor(x), Tensor(w), stride=2, padding=1)
    assert_allclose(found.asnumpy(), conv_transpose(x, w, stride=2, padding=1))
