"""The private names of `common.initializer`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from msjax.core.initializer import _BY_NAME, _random

_WITH_UNDERSCORES = (
    "he_normal",
    "he_uniform",
    "truncated_normal",
    "variance_scaling",
    "xavier_normal",
    "xavier_uniform",
)
_INITIALIZER_ALIAS = {**_BY_NAME, **{name: _BY_NAME[name.replace("_", "")] for name in _WITH_UNDERSCORES}}


def _init_random_uniform(a: float, b: float, shape: Sequence[int]) -> np.ndarray:
    return _random().uniform(a, b, shape).astype(np.float32)


def _init_random_normal(mean: float, sigma: float, shape: Sequence[int]) -> np.ndarray:
    return _random().normal(mean, sigma, shape).astype(np.float32)
