import jax
import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers, randn

IMAGES = randn(2, 5, 6, 2).astype(np.float32)


@covers(ops.ScaleAndTranslate)
@pytest.mark.parametrize(("ours", "theirs"), [("lanczos3",) * 2, ("triangle", "linear"), ("keyscubic", "cubic")])
@pytest.mark.parametrize("antialias", [True, False])
def test_scaling_agrees_with_jax(ours, theirs, antialias):
    scale, shift = np.float32([0.6, 1.7]), np.float32([0.9, -0.7])
    got = ops.ScaleAndTranslate(ours, antialias)(Tensor(IMAGES), Tensor([5, 9]), Tensor(scale), Tensor(shift))
    wanted = jax.image.scale_and_translate(IMAGES, (2, 5, 9, 2), (1, 2), scale, shift, theirs, antialias)
    np.testing.assert_allclose(got.asnumpy(), wanted, atol=1e-5)


def test_a_box_filter_averages_and_a_scale_is_positive():
    shrink = ops.ScaleAndTranslate("box")
    got = shrink(Tensor(IMAGES), (5, 3), Tensor([1.0, 0.5]), Tensor([0.0, 0.0]))
    np.testing.assert_allclose(got.asnumpy(), IMAGES.reshape(2, 5, 3, 2, 2).mean(3), atol=1e-6)
    with pytest.raises(ValueError, match="scale"):
        shrink(Tensor(IMAGES), (5, 3), Tensor([1.0, 0.0]), Tensor([0.0, 0.0]))


@covers(ops.ExtractGlimpse)
@pytest.mark.parametrize("noise", ["zero", "uniform", "gaussian"])
def test_a_glimpse_is_filled_outside_the_image(noise):
    glimpse = ms.jit(ops.ExtractGlimpse(False, False, False, noise).__call__)
    inside, edge = glimpse(Tensor(IMAGES), (2, 4), Tensor([[2.0, 3.0], [1.0, 0.0]])).asnumpy()
    np.testing.assert_array_equal(inside, IMAGES[0, 1:3, 1:5])
    np.testing.assert_array_equal(edge[:, 2:], IMAGES[1, :2, :2])
    assert IMAGES[1].min() <= edge.min() <= edge.max() <= IMAGES[1].max()
    assert edge[:, :2].any() == (noise != "zero")


def test_a_glimpse_counts_from_the_centre_by_default():
    got = ops.ExtractGlimpse()(Tensor(IMAGES), (1, 2), Tensor([[0.0, 0.0], [0.8, -2 / 3]])).asnumpy()
    np.testing.assert_array_equal(got[:, 0], [IMAGES[0, 2, 2:4], IMAGES[1, 4, :2]])
