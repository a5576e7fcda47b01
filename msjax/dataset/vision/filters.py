"""Sharpening and blurring."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_ints, check_number
from msjax.base.errors import bad_value
from msjax.dataset.vision.arguments import Range, Size, check_interval, check_numbers, check_prob
from msjax.dataset.vision.base import (
    Image,
    ImageTensorOperation,
    chance,
    check_dtype,
    uniform,
    with_rank,
)
from msjax.dataset.vision.libraries import opencv, pillow


def adjust_sharpness(image: Image, factor: float) -> Image:
    if not isinstance(image, np.ndarray):
        return pillow().ImageEnhance.Sharpness(image).enhance(factor)
    check_dtype(image, np.uint8, np.uint16, np.int16, np.float32, np.float64)
    smooth = with_rank(opencv().filter2D(image, -1, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], "f") / 13), image)
    smooth[[0, -1]], smooth[:, [0, -1]] = image[[0, -1]], image[:, [0, -1]]
    return with_rank(opencv().addWeighted(image, factor, smooth, 1 - float(np.float32(factor)), 0), image)


class AdjustSharpness(ImageTensorOperation):
    """Scale the sharpness: 0 gives a smoothed image, and 1 the image as it is."""

    def __init__(self, sharpness_factor: float) -> None:
        self.sharpness_factor = check_number("sharpness_factor", sharpness_factor, 0)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return adjust_sharpness(image, self.sharpness_factor)


class RandomAdjustSharpness(ImageTensorOperation):
    """Scale the sharpness by `degree` with probability `prob`."""

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        self.degree, self.prob = check_number("degree", degree, 0), check_prob(prob)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return adjust_sharpness(image, self.degree) if chance(self.prob) else image


class RandomSharpness(ImageTensorOperation):
    """Scale the sharpness by a factor drawn from `degrees`."""

    implementation = None

    def __init__(self, degrees: Range = (0.1, 1.9)) -> None:
        self.degrees = check_interval("degrees", degrees, 0)

    def _apply(self, image: Image) -> Image:
        return adjust_sharpness(image, uniform(*self.degrees))


class GaussianBlur(ImageTensorOperation):
    """Blur with an odd kernel. Pairs are (across, down), and `sigma` defaults to `0.15 * kernel_size + 0.35`."""

    def __init__(self, kernel_size: Size, sigma: float | Range | None = None) -> None:
        self.kernel_size = check_ints("kernel_size", kernel_size, 2, low=1)
        if not all(size % 2 for size in self.kernel_size):
            raise bad_value(f"'kernel_size' must be odd, but got {kernel_size}.")
        given = check_numbers("sigma", sigma if isinstance(sigma, (list, tuple)) else [sigma or 0], 1, 2, low=0)
        sigmas = [value or 0.15 * size + 0.35 for value, size in zip(given, self.kernel_size, strict=False)]
        self.sigma = (sigmas[0], sigmas[-1])

    def _apply(self, image: np.ndarray) -> np.ndarray:
        check_dtype(image, np.uint8, np.uint16, np.int16, np.float32, np.float64)
        return with_rank(opencv().GaussianBlur(image, self.kernel_size, self.sigma[0], sigmaY=self.sigma[1]), image)
