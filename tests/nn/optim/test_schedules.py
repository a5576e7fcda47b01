import numpy as np
import pytest

import msjax as ms
from msjax import nn

T = np.arange(8)
CASES = [
    (nn.ExponentialDecayLR(0.1, 0.5, 3), nn.exponential_decay_lr(0.1, 0.5, 16, 2, 3), 0.1 * 0.5 ** (T / 3)),
    (nn.ExponentialDecayLR(0.1, 0.5, 3, True), nn.exponential_decay_lr(0.1, 0.5, 16, 2, 3, True), 0.1 / 2 ** (T // 3)),
    (nn.NaturalExpDecayLR(0.1, 0.5, 3), nn.natural_exp_decay_lr(0.1, 0.5, 16, 2, 3), 0.1 * np.exp(-T / 2)),
    (
        nn.NaturalExpDecayLR(0.1, 0.5, 3, True),
        nn.natural_exp_decay_lr(0.1, 0.5, 16, 2, 3, True),
        0.1 * np.exp(-(T - T % 3) / 2),
    ),
    (nn.InverseDecayLR(0.1, 0.5, 3), nn.inverse_decay_lr(0.1, 0.5, 16, 2, 3), 0.6 / (6 + T)),
    (nn.CosineDecayLR(0.1, 0.5, 3), nn.cosine_decay_lr(0.1, 0.5, 16, 2, 3), [0.5, 0.4, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1]),
    (
        nn.PolynomialDecayLR(1.0, 0.1, 3, 2.0),
        nn.polynomial_decay_lr(1.0, 0.1, 16, 2, 3, 2.0),
        [1, 0.5, 0.2] + [0.1] * 5,
    ),
    (
        nn.PolynomialDecayLR(1.0, 0.1, 3, 1.0, True),
        nn.polynomial_decay_lr(1.0, 0.1, 16, 2, 3, 1.0, True),
        [1, 0.7, 0.4, 0.1, 0.4, 0.25, 0.1, 0.3],
    ),
    (nn.WarmUpLR(0.3, 3), nn.warmup_lr(0.3, 16, 2, 3), np.minimum(T, 3) / 10),
]


@pytest.mark.parametrize(("cell", "listed", "expected"), CASES)
def test_cells_and_lists_follow_the_formula(cell, listed, expected):
    rates = cell(ms.Tensor(T, ms.int32))
    assert rates.dtype == ms.float32
    np.testing.assert_allclose(rates.asnumpy(), expected, rtol=1e-5)
    np.testing.assert_allclose(listed, np.repeat(expected, 2))


def test_an_optimizer_follows_its_schedule():
    w = ms.Parameter([0.0], "w")
    optimizer = nn.SGD([w], nn.WarmUpLR(1.0, 2))
    for _ in range(4):
        optimizer((ms.Tensor([1.0]),))
    assert w.item() == -2.5


def test_milestones():
    assert nn.piecewise_constant_lr([2, 3], [0.1, 0.2]) == [0.1, 0.1, 0.2]
    with pytest.raises(ValueError, match="must not decrease"):
        nn.piecewise_constant_lr([3, 2], [0.1, 0.2])
    with pytest.raises(ValueError, match="greater than 'min_lr'"):
        nn.CosineDecayLR(0.2, 0.1, 3)
