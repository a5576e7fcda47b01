"""Mirroring."""

from __future__ import annotations

import numpy as np

from msjax.dataset.transforms.base import Implementation
from msjax.dataset.vision.arguments import check_prob
from msjax.dataset.vision.base import Image, ImageTensorOperation, JointOperation, chance, suits_opencv, with_rank
from msjax.dataset.vision.libraries import opencv, pillow


def flip(image: Image, axis: int) -> Image:
    """Reverse the rows (axis 0) or the columns (axis 1)."""
    if not isinstance(image, np.ndarray):
        return pillow().ImageOps.mirror(image) if axis else pillow().ImageOps.flip(image)
    return with_rank(opencv().flip(image, axis), image) if suits_opencv(image) else np.flip(image, axis)


class HorizontalFlip(ImageTensorOperation):
    """Swap left and right."""

    _takes_stacks = True

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return flip(image, 1)


class VerticalFlip(ImageTensorOperation):
    """Swap top and bottom."""

    _takes_stacks = True

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return flip(image, 0)


class _RandomFlip(JointOperation):
    implementation: Implementation | None = None
    _takes_stacks = True
    _axis: int

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = check_prob(prob)

    def _draw(self, height: int, width: int) -> bool:
        return chance(self.prob)

    def _apply(self, image: Image, flipped: bool) -> Image:
        return flip(image, self._axis) if flipped else image


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right with probability `prob`, a number from 0 to 1.

    It takes an array of shape `(H, W, C)` or `(H, W)`, or a Pillow image. Images given in one call flip together.

    >>> ms.dataset.vision.RandomHorizontalFlip(1.0)(np.array([[1, 2, 3]], np.uint8)).tolist()
    [[3, 2, 1]]
    """

    _axis = 1


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom with probability `prob`."""

    _axis = 0
