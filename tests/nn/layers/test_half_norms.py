import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn
from msjax.core import casting


@pytest.mark.parametrize("kind", [nn.BatchNorm2d, nn.LayerNorm])
def test_a_norm_spared_by_mixed_precision_needs_no_casts(rng, monkeypatch, kind):
    class Subclass(kind):
        """Which gets the casts, since it might do anything."""

    x, weights = (Tensor(rng.standard_normal((5, 3, 4, 3)), ms.float16) for _ in range(2))
    casts, cast, found = [], casting._cast, []
    monkeypatch.setattr(casting, "_cast", lambda x, dtype: casts.append(x.ndim) or cast(x, dtype=dtype))
    for made in (kind, Subclass):
        norm = made(3 if kind is nn.BatchNorm2d else (3,)).set_train().to_float(ms.float32)
        norm._result_precision = ms.float16
        y, (dx, dweights) = ms.value_and_grad(lambda x, norm=norm: norm(x) * weights, 0, norm.trainable_params())(x)
        found.append([y, dx, *dweights, *norm.get_parameters()])
        assert casts.count(4) == (0 if made is kind else 2)
    for ours, theirs in zip(*found, strict=True):
        assert ours.dtype is theirs.dtype
        np.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), rtol=1e-3, atol=1e-6)
