"""Layers without trained weights that compare, reduce or cut, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import ndimage, special

from msjax import Tensor, nn
from msjax.nn.layers.reductions import CosineSimilarity

X = np.random.default_rng(0).integers(0, 200, (2, 2, 12, 12)).astype(np.uint8)
Y = X + np.random.default_rng(1).integers(0, 50, X.shape).astype(np.uint8)
A, B = X / 255, Y / 255


def terms(x, y):
    def blur(image):
        return ndimage.gaussian_filter(image, 1.5, radius=2, axes=(2, 3))[..., 2:-2, 2:-2]

    mx, my = blur(x), blur(y)
    structure = (2 * (blur(x * y) - mx * my) + 0.03**2) / (blur(x * x) - mx**2 + blur(y * y) - my**2 + 0.03**2)
    return ((2 * mx * my + 1e-4) / (mx**2 + my**2 + 1e-4) * structure).mean((2, 3)), structure.mean((2, 3))


def halved(x):
    return x.reshape(2, 2, 6, 2, 6, 2).mean((3, 5))


@pytest.mark.parametrize(
    ("make", "inputs", "expected"),
    [
        (lambda: nn.PSNR(255), [X, Y], -10 * np.log10(((A - B) ** 2).mean((1, 2, 3)))),
        (lambda: nn.SSIM(255, 5), [X, Y], terms(A, B)[0].mean(1)),
        (
            lambda: nn.MSSSIM(1.0, (0.3, 0.7), 5),
            [A, B],
            (terms(A, B)[1] ** 0.3 * terms(halved(A), halved(B))[0] ** 0.7).mean(1),
        ),
        (lambda: nn.CentralCrop(0.5), [A], A[..., 3:9, 3:9]),
        (lambda: nn.Moments((2, 3)), [A], np.stack([A.mean((2, 3)), A.var((2, 3))])),
        (lambda: nn.ReduceLogSumExp(1, True), [A * 1000], special.logsumexp(A * 1000, 1, keepdims=True)),
        (lambda: nn.ClipByNorm(), [A, np.array([2.0])], 2 * A / np.linalg.norm(A)),
        (lambda: CosineSimilarity(-1), [A, B], (A * B).sum(-1) / np.sqrt((A * A).sum(-1) * (B * B).sum(-1))),
        (lambda: nn.Unflatten(-2, (3, -1)), [A], A.reshape(2, 2, 3, 4, 12)),
        (lambda: nn.Linear(12, 1, False, "ones"), [A.astype(np.float32)], A.sum(-1, keepdims=True)),
        (lambda: nn.GradAccumulationCell(nn.MSELoss(), 2), [A, B], np.array(2 * ((A - B) ** 2).mean())),
    ],
)
def test_values(make, inputs, expected):
    found = np.asarray(make()(*map(Tensor, inputs)))
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=2e-5)


def test_bad_inputs():
    with pytest.raises(ValueError, match=r"filter_size=11 pixels each way, but is \(6, 6\)"):
        nn.MSSSIM()(Tensor(A), Tensor(B))
    with pytest.raises(ValueError, match="do not cut into 3 parts"):
        nn.MicroBatchInterleaved(nn.ReLU(), 3)(Tensor(A))
