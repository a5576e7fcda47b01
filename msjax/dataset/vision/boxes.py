"""Transforms of an image together with its boxes, which are rows that begin (x, y, width, height)."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.errors import bad_type
from msjax.dataset.transforms.base import BadInput, as_array
from msjax.dataset.transforms.compound import Transform
from msjax.dataset.vision.arguments import check_prob
from msjax.dataset.vision.base import ImageTensorOperation, JointOperation, chance
from msjax.dataset.vision.cropping import RandomCrop, RandomResizedCrop, Window, crop
from msjax.dataset.vision.enums import Inter
from msjax.dataset.vision.flips import RandomHorizontalFlip, RandomVerticalFlip
from msjax.dataset.vision.resizing import RandomResize, Resize, resize


def _checked(owner: ImageTensorOperation, image: Any, boxes: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the image as an array, and a copy of the boxes in float32."""
    image, boxes = as_array(owner._image(image)), as_array(boxes).astype(np.float32)
    if image.ndim > 3 or boxes.ndim != 2 or boxes.shape[1] < 4:
        raise owner._failure(
            f"expected one image and boxes of shape (N, 4 or more), but got {image.shape}, {boxes.shape}."
        )
    outside = ((boxes[:, :2] <= -1) | (boxes[:, :2] + boxes[:, 2:4] > image.shape[1::-1])).any(1)
    if outside.any():
        raise owner._failure(f"the box {boxes[outside][0].tolist()} leaves an image of size {image.shape[:2]}.")
    return image, boxes


def _scaled(boxes: np.ndarray, before: tuple[int, ...], after: tuple[int, ...]) -> np.ndarray:
    boxes[:, :4] *= np.array([after[1] / before[1], after[0] / before[0]] * 2, np.float32)
    return boxes


def _cropped(boxes: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """Clip the boxes to a window, and drop those that do not touch it."""
    corner, size = np.array([left, top], np.float32), np.array([width, height], np.float32)
    start = np.maximum(boxes[:, :2] - corner, 0)
    extent = np.minimum(boxes[:, :2] + boxes[:, 2:4] - corner, size) - start
    return np.hstack([start, extent, boxes[:, 4:]])[(extent >= 0).all(1)]


class _WithBoxes(JointOperation):
    """Moves the boxes by the same draw as the image."""

    def __call__(self, image: Any, boxes: Any) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[override]
        image, boxes = _checked(self, image, boxes)
        try:
            drawn = self._draw(*image.shape[:2])
        except BadInput as error:
            raise self._failure(error) from None
        result = self._run(image, drawn)
        return result, self._move(boxes, image.shape, result.shape, drawn)

    def _move(self, boxes: np.ndarray, before: tuple[int, ...], after: tuple[int, ...], drawn: Any) -> np.ndarray:
        return _scaled(boxes, before, after)


class ResizeWithBBox(Resize):
    """`Resize` an image and its boxes."""

    def __call__(self, image: Any, boxes: Any) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[override]
        image, boxes = _checked(self, image, boxes)
        result = self._run(image)
        return result, _scaled(boxes, image.shape, result.shape)


class RandomResizeWithBBox(_WithBoxes, RandomResize):
    """`RandomResize` an image and its boxes."""


class RandomCropWithBBox(_WithBoxes, RandomCrop):
    """`RandomCrop` an image and its boxes, dropping those outside the window."""

    def _move(self, boxes: np.ndarray, before: tuple[int, ...], after: tuple[int, ...], drawn: Window) -> np.ndarray:
        rows, columns, top, left = drawn
        return _cropped(boxes, top - rows - self.padding[1], left - columns - self.padding[0], *self.size)


class RandomResizedCropWithBBox(_WithBoxes, RandomResizedCrop):
    """`RandomResizedCrop` an image and its boxes, dropping those outside the window."""

    def _move(self, boxes: np.ndarray, before: tuple[int, ...], after: tuple[int, ...], drawn: Window) -> np.ndarray:
        return _scaled(_cropped(boxes, *drawn), drawn[2:], after)


class _FlipWithBoxes(_WithBoxes):
    _axis: int

    def _move(self, boxes: np.ndarray, before: tuple[int, ...], after: tuple[int, ...], drawn: bool) -> np.ndarray:
        if drawn:
            boxes[:, 1 - self._axis] = before[self._axis] - boxes[:, 1 - self._axis] - boxes[:, 3 - self._axis]
        return boxes


class RandomHorizontalFlipWithBBox(_FlipWithBoxes, RandomHorizontalFlip):
    """`RandomHorizontalFlip` an image and its boxes."""


class RandomVerticalFlipWithBBox(_FlipWithBoxes, RandomVerticalFlip):
    """`RandomVerticalFlip` an image and its boxes."""


class BoundingBoxAugment(ImageTensorOperation):
    """Run `transform` on the inside of each box, with probability `ratio`."""

    def __init__(self, transform: Transform, ratio: float = 0.3) -> None:
        if not callable(transform):
            raise bad_type(f"'transform' must be a transform, but got {transform!r}.")
        self.transform, self.ratio = transform, check_prob(ratio, "ratio")
        self.releases_gil = self.releases_gil and getattr(transform, "releases_gil", False)

    def __call__(self, image: Any, boxes: Any) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[override]
        image, boxes = _checked(self, image, boxes)
        image = image.copy()
        for left, top, width, height in boxes[:, :4].astype(int).tolist():
            if chance(self.ratio) and width > 0 and height > 0:
                inside = crop(image, top, left, height, width)
                inside[...] = resize(as_array(self.transform(inside)), height, width, Inter.LINEAR)
        return image, boxes
