"""Losses, errors and similarities."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_float, check_rank
from msjax.base.errors import bad_value
from msjax.nn.metrics.base import Metric, check_same_shape, rearrange_inputs

__all__ = ["Loss", "MAE", "MSE", "Dice", "CosineSimilarity"]


class Averaged(Metric):
    """A total divided by a count."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._total, self._count = 0.0, 0

    def _add(self, total: Any, count: int) -> None:
        self._total += float(total)
        self._count += count

    def eval(self) -> float:
        self._require_data(self._count)
        return np.float64(self._total / self._count)


class Loss(Averaged):
    """The mean over batches of each batch's mean loss."""

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        loss = self._convert_data(*self._expect(inputs, "loss"))
        check_rank("loss", loss, 0, 1)
        self._add(loss.mean(dtype=np.float64), 1)


class _Error(Averaged):
    _power: int

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._pair(inputs)
        check_rank("y", y, at_least=1)
        if y_pred.size != y.size:
            raise bad_value(f"'y_pred' and 'y' must be of one size, but have shapes {y_pred.shape} and {y.shape}.")
        self._add((np.abs(y.ravel().astype(np.float64) - y_pred.ravel()) ** self._power).sum(), len(y))


class MAE(_Error):
    """The sum of absolute errors, divided by the number of samples."""

    _power = 1


class MSE(_Error):
    """The sum of squared errors, divided by the number of samples."""

    _power = 2


class Dice(Averaged):
    """Each batch's `2 p·y / (p·p + y·y + smooth)`, summed and divided by the number of samples."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = check_float("smooth", smooth, 0, ends="()")

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._pair(inputs)
        check_same_shape(y_pred, y)
        p, t = y_pred.ravel().astype(np.float64), y.ravel().astype(np.float64)
        self._add(2 * (p @ t) / (p @ p + t @ t + self.smooth), len(y))


class CosineSimilarity(Metric):
    """The cosines, or dot products, between all rows of the last batch. `reduction` sums or averages each row."""

    def __init__(self, similarity: str = "cosine", reduction: str = "none", zero_diagonal: bool = True) -> None:
        self.similarity = check_choice("similarity", similarity, ("dot", "cosine"))
        self.reduction = check_choice("reduction", reduction, ("none", "sum", "mean"))
        self.zero_diagonal = check_bool("zero_diagonal", zero_diagonal)
        self.clear()

    def clear(self) -> None:
        self._rows = np.empty((0, 0))

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        rows = self._convert_data(*self._expect(inputs, "inputs"))
        check_rank("inputs", rows, 2)
        self._rows = rows / np.linalg.norm(rows, axis=1, keepdims=True) if self.similarity == "cosine" else rows.copy()

    def eval(self) -> np.ndarray:
        self._require_data(len(self._rows))
        products = self._rows @ self._rows.T
        if self.zero_diagonal:
            np.fill_diagonal(products, 0)
        return (
            products if self.reduction == "none" else products.sum(1) if self.reduction == "sum" else products.mean(1)
        )
