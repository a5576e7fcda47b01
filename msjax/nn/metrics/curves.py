"""The ROC curve, and the area under a curve."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.nn.metrics.base import Metric, check_same_shape, rearrange_inputs

__all__ = ["ROC", "auc"]


def _curve(scores: np.ndarray, labels: np.ndarray, label: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    levels, level_of = np.unique(scores, return_inverse=True)
    rates = []
    for chosen in (labels != label, labels == label):
        if not chosen.any():
            raise bad_value(f"a curve for class {label} needs samples of that class and of another in 'y'.")
        rates.append(np.append(0, np.bincount(level_of[chosen], minlength=len(levels))[::-1].cumsum()) / chosen.sum())
    return rates[0], rates[1], np.append(levels[-1] + 1, levels[::-1])


class ROC(Metric):
    """False positive rates, true positive rates and their falling thresholds.

    With a score for each of `class_num` classes on axis 1, each is a list with one curve for each class.
    """

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        self.class_num = None if class_num is None else check_int("class_num", class_num, 1)
        self.pos_label = None if pos_label is None else check_int("pos_label", pos_label)
        self.clear()

    def clear(self) -> None:
        self._batches: list[tuple[np.ndarray, np.ndarray]] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._pair(inputs)
        scores = np.moveaxis(y_pred, 1, -1) if y_pred.ndim == y.ndim + 1 else y_pred[..., None]
        check_same_shape(scores[..., 0], y)
        classes = scores.shape[-1]
        if classes != (self.class_num or 1):
            raise bad_value(f"'y_pred' has {classes} scores for each label, but 'class_num' is {self.class_num}.")
        if classes > 1 and self.pos_label is not None:
            raise bad_value(f"'pos_label' is for one score, but there are {classes} classes. Leave it out.")
        self._batches.append((scores.reshape(-1, classes).copy(), y.flatten()))

    def eval(self) -> tuple[Any, ...]:
        self._require_data(self._batches)
        scores, labels = map(np.concatenate, zip(*self._batches, strict=True))
        if scores.shape[1] == 1:
            return _curve(scores[:, 0], labels, 1 if self.pos_label is None else self.pos_label)
        curves = [_curve(column, labels, label) for label, column in enumerate(scores.T)]
        return tuple(map(list, zip(*curves, strict=True)))


def auc(x: np.ndarray, y: np.ndarray, reorder: bool = False) -> float:
    """Return the area under a curve by trapezoids. `x` must only rise or only fall, unless `reorder` sorts it."""
    for name, values in (("x", x), ("y", y)):
        if check_type(name, values, np.ndarray).shape not in ((x.size,), (x.size, 1)) or x.size < 2:
            raise bad_value(f"'x' and 'y' must be two or more points, but '{name}' has shape {values.shape}.")
    order = np.lexsort((y.ravel(), x.ravel())) if reorder else slice(None)
    x, y = x.ravel()[order].astype(np.float64), y.ravel()[order].astype(np.float64)
    falls, rises = (np.diff(x) < 0).any(), (np.diff(x) > 0).any()
    if falls and rises:
        raise bad_value(f"'x' both rises and falls: {x!r:.80}. Sort the points, or pass reorder=True.")
    return np.float64(np.trapezoid(y, x)) * (-1 if falls else 1)
