"""The classes of 1.x's `transforms.py_transforms` that differ from today's."""

from __future__ import annotations

import numpy as np

from msjax.dataset.transforms import arrays, compound
from msjax.dataset.transforms.base import Implementation


class Compose(compound.Compose):
    """Run transforms in order, and return a tuple of columns."""

    implementation = Implementation.PY


class OneHotOp(arrays.OneHot):
    """Give integer labels of any shape a last axis of `num_classes`, in float64."""

    implementation = Implementation.PY

    def _apply(self, labels: np.ndarray) -> np.ndarray:
        return self._encode(labels, np.float64)
