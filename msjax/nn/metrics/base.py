"""The base of metrics, and the checks that they share."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from msjax.base.checks import check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor

__all__ = ["Metric", "EvaluationBase", "rearrange_inputs"]


def rearrange_inputs(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a metric's `update`, so that it gets the inputs that `set_indexes` chose."""

    @functools.wraps(func)
    def rearranged(self: Any, *inputs: Any) -> Any:
        return func(self, *([inputs[i] for i in self.indexes] if self.indexes else inputs))

    return rearranged


class Metric(abc.ABC):
    """A score over many batches. A subclass defines `clear`, `update` and `eval`."""

    _indexes: list[int] | None = None

    @property
    def indexes(self) -> list[int] | None:
        return self._indexes

    def set_indexes(self, indexes: list[int]) -> Self:
        """Choose, by position, which of the values passed to `update` it uses, and in what order."""
        if not isinstance(indexes, list) or not all(isinstance(index, int) for index in indexes):
            raise bad_value(f"'indexes' must be a list of ints, but got {indexes!r}.")
        self._indexes = indexes
        return self

    @abc.abstractmethod
    def clear(self) -> None:
        """Forget every batch."""

    @abc.abstractmethod
    def update(self, *inputs: Any) -> None:
        """Add a batch."""

    @abc.abstractmethod
    def eval(self) -> Any:
        """Return the score of the batches so far."""

    def __call__(self, *inputs: Any) -> Any:
        """Return the score of one batch alone."""
        self.clear()
        self.update(*inputs)
        return self.eval()

    def _convert_data(self, data: Any) -> np.ndarray:
        array = np.asarray(check_type("data", data, Tensor, list, np.ndarray))
        return array.astype(np.float32) if array.dtype.name == "bfloat16" else array

    def _expect(self, inputs: tuple[Any, ...], *names: str) -> tuple[Any, ...]:
        if len(inputs) != len(names):
            raise ValueError(f"{type(self).__name__}.update takes ({', '.join(names)}), but got {len(inputs)} inputs.")
        return inputs

    def _pair(self, inputs: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray]:
        y_pred, y = self._expect(inputs, "y_pred", "y")
        return self._convert_data(y_pred), self._convert_data(y)

    def _require_data(self, seen: Any) -> None:
        if not seen:
            raise RuntimeError(f"{type(self).__name__} has seen no samples. Call update() before eval().")


class EvaluationBase(Metric):
    """A metric of scores against one label each ("classification"), or of flags against flags ("multilabel")."""

    def __init__(self, eval_type: str) -> None:
        if eval_type not in ("classification", "multilabel"):
            raise bad_type(f"'eval_type' must be 'classification' or 'multilabel', but got {eval_type!r}.")
        self._type = eval_type

    def _check_shape(self, y_pred: np.ndarray, y: np.ndarray) -> None:
        wanted = y_pred.shape[:1] + y_pred.shape[2:] if self._type == "classification" else y_pred.shape
        if y_pred.ndim < 2 or y.shape != wanted:
            raise bad_value(
                f"'y_pred' of shape {y_pred.shape} must have its classes on axis 1, and in {self._type} "
                f"'y' must then have shape {wanted}, but has shape {y.shape}."
            )

    def _check_value(self, y_pred: np.ndarray, y: np.ndarray) -> None:
        if self._type == "multilabel" and not (is_binary(y_pred) and is_binary(y)):
            raise bad_value("multilabel inputs must be 0 or 1. Compare the scores with a threshold first.")


def is_binary(array: np.ndarray) -> bool:
    return bool(((array == 0) | (array == 1)).all())


def as_labels(y_pred: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return `y`, with one-hot rows turned into class numbers."""
    one_hot = y.ndim > 1 and y.shape == y_pred.shape and is_binary(y) and (y.sum(1) == 1).all()
    return y.argmax(1) if one_hot else y


def class_numbers(name: str, labels: np.ndarray, classes: int) -> np.ndarray:
    """Require whole numbers below `classes`, and return them flat."""
    flat = labels.reshape(-1)
    if (wrong := flat[(flat < 0) | (flat >= classes) | (flat != np.floor(flat))]).size:
        raise bad_value(f"'{name}' must hold class numbers from 0 to {classes - 1}, but has {wrong[0]}.")
    return flat.astype(np.int64)


def check_same_shape(y_pred: np.ndarray, y: np.ndarray) -> None:
    if y_pred.shape != y.shape:
        raise bad_value(f"'y_pred' and 'y' must have one shape, but have {y_pred.shape} and {y.shape}.")
