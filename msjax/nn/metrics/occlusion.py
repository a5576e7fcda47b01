"""How much a network's score depends on each part of an image."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from msjax.base.checks import check_float, check_int, check_ints, check_type
from msjax.base.errors import bad_value, named
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.metrics.base import Metric, rearrange_inputs

__all__ = ["OcclusionSensitivity"]


class OcclusionSensitivity(Metric):
    """For each position of one image, how far the label's score falls when the block around it becomes `pad_val`.

    `update` takes the network, a batch of one image, and its label. `b_box` has the first and last position to try
    along each axis, where a negative number means the edge.
    """

    def __init__(
        self, pad_val: float = 0.0, margin: int | list[int] = 2, n_batch: int = 128, b_box: list[int] | None = None
    ) -> None:
        self.pad_val, self.n_batch = check_float("pad_val", pad_val), check_int("n_batch", n_batch, 1)
        self.margin, self.b_box = check_type("margin", margin, int, list), check_type("b_box", b_box, list, type(None))
        self.clear()

    def clear(self) -> None:
        self._falls = np.empty(0)

    def _ranges(self, shape: tuple[int, ...]) -> list[range]:
        box = check_ints("b_box", -1 if self.b_box is None else self.b_box, 2 * len(shape))
        ends = zip(box[::2], box[1::2], shape, strict=True)
        ranges = [range(max(first, 0), size if last < 0 else last + 1) for first, last, size in ends]
        if any(not along or along.stop > size for along, size in zip(ranges, shape, strict=True)):
            raise bad_value(f"'b_box' must lie inside the image's shape {shape}, but got {self.b_box}.")
        return ranges

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        model, image, label = self._expect(inputs, "model", "y_pred", "label")
        check_type("model", model, Cell)
        image, label = self._convert_data(image), self._convert_data([label] if isinstance(label, int) else label)
        if len(image) != 1 or label.size != 1:
            raise named(RuntimeError, f"it takes one image and label, but got shapes {image.shape} and {label.shape}.")
        ranges, margins = self._ranges(image.shape[1:]), check_ints("margin", self.margin, image.ndim - 1, 0)
        positions, scores = itertools.product(*ranges), []
        while chunk := list(itertools.islice(positions, self.n_batch)):
            batch = np.repeat(image, len(chunk), 0)
            for copy, position in zip(batch, chunk, strict=True):
                copy[tuple(slice(max(i - m, 0), i + m) for i, m in zip(position, margins, strict=True))] = self.pad_val
            scores.append(model(Tensor(batch)).asnumpy()[:, int(label.item())])
        baseline = model(Tensor(image)).asnumpy()[0, int(label.item())]
        self._falls = (baseline - np.concatenate(scores)).reshape([len(along) for along in ranges])

    def eval(self) -> np.ndarray:
        self._require_data(self._falls.size)
        return self._falls.squeeze()
