"""Distances between the surfaces of two segmentations."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_float
from msjax.base.errors import bad_value
from msjax.nn.metrics.base import Metric, check_same_shape, rearrange_inputs

__all__ = ["HausdorffDistance", "MeanSurfaceDistance", "RootMeanSquareDistance"]


def _surface(mask: np.ndarray) -> np.ndarray:
    """Return the cells of a mask that have a face on its outside."""
    inner = mask.copy()
    for axis in range(mask.ndim):
        source, target = np.moveaxis(mask, axis, 0), np.moveaxis(inner, axis, 0)
        target[1:] &= source[:-1]
        target[:-1] &= source[1:]
        target[[0, -1]] = False
    return mask & ~inner


def _distances(source: np.ndarray, target: np.ndarray, metric: str) -> np.ndarray:
    """Return the distance from each cell of `source` to the nearest of `target`.

    All three metrics separate by axis. The search is within a reach that doubles until every cell has its answer.
    """
    if not (source.any() and target.any()):
        return np.array([np.inf])
    power, join = 2 if metric == "euclidean" else 1, np.maximum if metric == "chessboard" else np.add
    reach = 4
    while True:
        cost = np.where(target, 0, np.inf)
        for axis in range(cost.ndim):
            after = np.moveaxis(cost, axis, 0)
            before = after.copy()
            for shift in range(1, min(reach + 1, len(before))):
                np.minimum(after[shift:], join(before[:-shift], shift**power), out=after[shift:])
                np.minimum(after[:-shift], join(before[shift:], shift**power), out=after[:-shift])
        found = cost[source] ** (1 / power)
        if found.max() <= reach:
            return found
        reach *= 2


class _SurfaceDistance(Metric):
    """`update(y_pred, y, label_idx)` takes the cells with that label. The score is that of the last update."""

    crop: bool | None = False

    def __init__(self, distance_metric: str) -> None:
        self.distance_metric = check_choice("distance_metric", distance_metric, ("euclidean", "chessboard", "taxicab"))
        self.clear()

    def clear(self) -> None:
        self._surfaces: list[np.ndarray] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        *pair, label = self._expect(inputs, "y_pred", "y", "label_idx")
        y_pred, y = self._pair(tuple(pair))
        check_same_shape(y_pred, y)
        if not isinstance(label, (int, float)) or not (label in y_pred or label in y):
            raise bad_value(f"'label_idx' must be a number that 'y_pred' or 'y' holds, but got {label!r:.80}.")
        masks = [array if array.dtype == bool else array == label for array in (y_pred, y)]
        if (either := masks[0] | masks[1]).any():
            box = tuple(slice(at.min(), at.max() + 1) for at in either.nonzero())
            masks = [np.atleast_1d(mask[box].squeeze()) if self.crop else mask[box] for mask in masks]
        self._surfaces = [_surface(mask) for mask in masks]

    def _directions(self, both: bool) -> list[np.ndarray]:
        self._require_data(self._surfaces)
        predicted, true = self._surfaces
        pairs = [(predicted, true), (true, predicted)] if both else [(predicted, true)]
        return [_distances(source, target, self.distance_metric) for source, target in pairs]


class HausdorffDistance(_SurfaceDistance):
    """The greatest distance, or a percentile of them, from either surface to the other; `directed`, from the first.

    With `crop`, an axis along which the shapes are one cell thick does not count in finding their surfaces.
    """

    def __init__(
        self,
        distance_metric: str = "euclidean",
        percentile: float | None = None,
        directed: bool | None = False,
        crop: bool | None = True,
    ) -> None:
        super().__init__(distance_metric)
        self.percentile = None if percentile is None else check_float("percentile", percentile, 0, 100)
        self.directed = directed is not None and check_bool("directed", directed)
        self.crop = crop is not None and check_bool("crop", crop)

    def eval(self) -> float:
        found = self._directions(not self.directed)
        if self.percentile and np.isfinite(found[0][0]):
            return max(np.percentile(distances, self.percentile) for distances in found)
        return max(distances.max() for distances in found)


class MeanSurfaceDistance(_SurfaceDistance):
    """The mean distance from the predicted surface to the true one; `symmetric`, the mean of both directions."""

    def __init__(self, symmetric: bool = False, distance_metric: str = "euclidean") -> None:
        super().__init__(distance_metric)
        self.symmetric = check_bool("symmetric", symmetric)

    def eval(self) -> float:
        return np.float64(np.mean([distances.mean() for distances in self._directions(self.symmetric)]))


class RootMeanSquareDistance(MeanSurfaceDistance):
    """As `MeanSurfaceDistance`, with the root of the mean of the squares."""

    def eval(self) -> float:
        return np.sqrt(np.mean([(distances**2).mean() for distances in self._directions(self.symmetric)]))
