"""Transforms that paint over rectangles."""

from __future__ import annotations

import math

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_int, check_range
from msjax.dataset import randomness
from msjax.dataset.transforms.base import BadInput, Implementation
from msjax.dataset.vision.arguments import Range, check_interval, check_numbers, check_prob
from msjax.dataset.vision.base import ImageTensorOperation, chance, channels_of, randint, uniform


def _colour(value: float | Range) -> tuple[float, ...]:
    return check_numbers("value", value if isinstance(value, (list, tuple)) else [value], 1, 3, low=0, high=255)


def _check_colour(value: Range, channels: int) -> None:
    if len(value) not in (1, channels):
        raise BadInput(f"'value' is {value}, but the image has {channels} channels.")


class Erase(ImageTensorOperation):
    """Paint one rectangle of an image of shape (H, W, C)."""

    def __init__(
        self, top: int, left: int, height: int, width: int, value: float | Range = 0.0, inplace: bool = False
    ) -> None:
        self.top, self.left = check_int("top", top, 0), check_int("left", left, 0)
        self.height, self.width = check_int("height", height, 1), check_int("width", width, 1)
        self.value, self.inplace = _colour(value), check_bool("inplace", inplace)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        _check_colour(self.value, channels_of(image))
        image = image if self.inplace and image.flags.writeable else image.copy()
        image[self.top : self.top + self.height, self.left : self.left + self.width] = self.value
        return image


class CutOut(ImageTensorOperation):
    """Zero `num_patches` random squares, which may hang over the edge."""

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length, self.num_patches = check_int("length", length, 1), check_int("num_patches", num_patches, 1)
        self.is_hwc = check_bool("is_hwc", is_hwc)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        image = image.copy()
        view = image if self.is_hwc or image.ndim == 2 else image.transpose(1, 2, 0)
        if self.length > min(view.shape[:2]):
            raise BadInput(f"length={self.length} does not fit in shape {image.shape} when is_hwc={self.is_hwc}.")
        for _ in range(self.num_patches):
            top, left = self._start(view.shape[0]), self._start(view.shape[1])
            view[max(top, 0) : top + self.length, max(left, 0) : left + self.length] = 0
        return image

    def _start(self, side: int) -> int:
        return randint(-self.length, side)


class RandomErasing(ImageTensorOperation):
    """With probability `prob`, paint a random rectangle of an image of shape (C, H, W). "random" paints noise."""

    implementation = Implementation.PY

    def __init__(
        self,
        prob: float = 0.5,
        scale: Range = (0.02, 0.33),
        ratio: Range = (0.3, 3.3),
        value: float | str | Range = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob, self.scale = check_prob(prob), check_interval("scale", scale, 0)
        self.ratio = check_interval("ratio", ratio)
        check_range("ratio", self.ratio[0], 0, None, "()")
        self.value = check_choice("value", value, ("random",)) if isinstance(value, str) else _colour(value)
        self.inplace, self.max_attempts = check_bool("inplace", inplace), check_int("max_attempts", max_attempts, 1)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        if not isinstance(image, np.ndarray) or image.ndim != 3:
            raise TypeError("For 'RandomErasing', the input must be an array of shape (C, H, W). Put ToTensor first.")
        channels, height, width = image.shape
        for _ in range(self.max_attempts if chance(self.prob) else 0):
            ratio = uniform(*self.ratio)
            columns = round(math.sqrt(uniform(*self.scale) * height * width * ratio))
            rows = round(columns / ratio)
            if rows < height and columns < width:
                image = image if self.inplace and image.flags.writeable else image.copy()
                top, left = randint(0, height - rows), randint(0, width - columns)
                patch = image[:, top : top + rows, left : left + columns]
                if isinstance(self.value, str):
                    patch[...] = randomness.generator().standard_normal(patch.shape, np.float32)
                else:
                    _check_colour(self.value, channels)
                    patch[...] = np.reshape(self.value, (-1, 1, 1))
                break
        return image
