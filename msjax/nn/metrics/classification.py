"""Accuracy, precision, recall and their kin."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_int, check_number, check_rank
from msjax.base.errors import bad_value
from msjax.nn.metrics.base import EvaluationBase, Metric, as_labels, class_numbers, rearrange_inputs

__all__ = [
    "Accuracy", "Precision", "Recall", "Fbeta", "F1", "TopKCategoricalAccuracy", "Top1CategoricalAccuracy",
    "Top5CategoricalAccuracy",
]  # fmt: skip


class _Classified(EvaluationBase):
    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__(eval_type)
        self._class_num = 0
        self.clear()

    def _batch(self, inputs: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions and the truth: a class number for each sample, or a row of flags."""
        y_pred, y = self._pair(inputs)
        y = as_labels(y_pred, y) if self._type == "classification" else y
        self._check_shape(y_pred, y)
        self._check_value(y_pred, y)
        classes = y_pred.shape[1]
        if self._class_num not in (0, classes):
            raise bad_value(f"earlier batches had {self._class_num} classes, but this has {classes}. Call clear().")
        self._class_num = classes
        if self._type == "classification":
            return y_pred.argmax(1).reshape(-1), y.reshape(-1)
        return np.moveaxis(y_pred, 1, -1).reshape(-1, classes) == 1, np.moveaxis(y, 1, -1).reshape(-1, classes) == 1


class Accuracy(_Classified):
    """The share of samples whose best score is at their label, or in multilabel whose flags are all right."""

    def clear(self) -> None:
        self._correct_num = self._total_num = self._class_num = 0

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        predicted, true = self._batch(inputs)
        right = predicted == true
        self._correct_num += (right if right.ndim == 1 else right.all(1)).sum()
        self._total_num += len(right)

    def eval(self) -> float:
        self._require_data(self._total_num)
        return self._correct_num / self._total_num


class _Counted(_Classified):
    """Counts the hits, the predictions and the labels: for each class, or in multilabel for each sample."""

    eps = sys.float_info.min

    def clear(self) -> None:
        self._class_num = 0
        self._counts: list[np.ndarray] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        predicted, true = self._batch(inputs)
        if self._type == "multilabel":
            self._counts.append(np.stack([predicted & true, predicted, true]).sum(2))
            return
        true = class_numbers("y", true, self._class_num)
        counts = [np.bincount(c, minlength=self._class_num) for c in (true[predicted == true], predicted, true)]
        self._counts = [sum(self._counts, np.stack(counts))]

    def _score(self, predicted_weight: float, true_weight: float, average: bool) -> Any:
        self._require_data(self._counts)
        hits, predicted, true = np.concatenate(self._counts, 1)
        weighted = predicted_weight * predicted + true_weight * true
        scores = (predicted_weight + true_weight) * hits / (weighted + self.eps)
        return scores.mean() if check_bool("average", average) else scores


class Precision(_Counted):
    """The share of predictions that are right: for each class, or in multilabel for each sample."""

    def eval(self, average: bool = False) -> Any:
        return self._score(1, 0, average)


class Recall(_Counted):
    """The share of labels that are found: for each class, or in multilabel for each sample."""

    def eval(self, average: bool = False) -> Any:
        return self._score(0, 1, average)


class Fbeta(_Counted):
    """For each class, the harmonic mean of precision and recall, in which recall weighs `beta ** 2` times as much."""

    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = check_number("beta", beta, 0, ends="()")

    def _check_shape(self, y_pred: np.ndarray, y: np.ndarray) -> None:
        super()._check_shape(y_pred, y[:, 0] if y.ndim == y_pred.ndim > 1 and y.shape[1] == 1 else y)

    def eval(self, average: bool = False) -> Any:
        return self._score(1, self.beta**2, average)


class F1(Fbeta):
    """`Fbeta(1.0)`."""

    def __init__(self) -> None:
        super().__init__(1.0)


class TopKCategoricalAccuracy(Metric):
    """The share of samples whose label is among the `k` best scores. Of equal scores the first is the better."""

    def __init__(self, k: int) -> None:
        self.k = check_int("k", k, 1)
        self.clear()

    def clear(self) -> None:
        self._correct_num = self._samples_num = 0

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._pair(inputs)
        check_rank("y_pred", y_pred, 2)
        labels = as_labels(y_pred, y).reshape(-1, 1)
        if len(labels) != len(y_pred):
            raise bad_value(f"'y' must have a label for each of {len(y_pred)} rows, but has shape {y.shape}.")
        best = np.argsort(-y_pred.astype(np.float64), axis=1, kind="stable")[:, : self.k]
        self._correct_num += (best == labels).sum()
        self._samples_num += len(labels)

    def eval(self) -> float:
        self._require_data(self._samples_num)
        return self._correct_num / self._samples_num


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    """`TopKCategoricalAccuracy(1)`: the share of samples whose best score is their label's.

    `update` takes scores of shape `(N, classes)`, and labels of shape `(N,)` or one-hot ones. `eval` gives the share
    over all the batches since `clear`.

    >>> metric = nn.Top1CategoricalAccuracy()
    >>> metric.update(Tensor([[0.1, 0.9], [0.8, 0.2]]), Tensor([1, 1]))
    >>> float(metric.eval())
    0.5
    """

    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    """`TopKCategoricalAccuracy(5)`. It is used as `Top1CategoricalAccuracy` is, and counts the five best scores.

    >>> metric = nn.Top5CategoricalAccuracy()
    >>> metric.update(Tensor([[6, 5, 4, 3, 2, 1], [6, 5, 4, 3, 2, 1]], ms.float32), Tensor([4, 5]))
    >>> float(metric.eval())
    0.5
    """

    def __init__(self) -> None:
        super().__init__(5)
