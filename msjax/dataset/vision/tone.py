"""Transforms that map each level of a channel to another."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_int, check_ints, check_number
from msjax.dataset.transforms.base import Implementation
from msjax.dataset.vision.arguments import Range, Size, check_interval, check_prob
from msjax.dataset.vision.base import (
    Image,
    ImageTensorOperation,
    chance,
    check_channels,
    check_dtype,
    randint,
    with_rank,
)
from msjax.dataset.vision.libraries import opencv, pillow


def _look_up(image: np.ndarray, table: np.ndarray) -> np.ndarray:
    check_dtype(image, np.uint8)
    return with_rank(opencv().LUT(image, table.astype(np.uint8)), image)


def _planes(image: np.ndarray) -> list[np.ndarray]:
    check_dtype(image, np.uint8)
    check_channels(image, 1, 3)
    return opencv().split(image)


def invert(image: Image) -> Image:
    return _look_up(image, 255 - np.arange(256)) if isinstance(image, np.ndarray) else pillow().ImageOps.invert(image)


def equalize(image: Image) -> Image:
    if not isinstance(image, np.ndarray):
        return pillow().ImageOps.equalize(image)
    return with_rank(opencv().merge([opencv().equalizeHist(plane) for plane in _planes(image)]), image)


def _stretch(plane: np.ndarray, cutoff: float, ignore: tuple[int, ...]) -> np.ndarray:
    counts = opencv().calcHist([plane], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    counts[list(ignore)] = 0
    cut = int(int(cutoff) / 100 * counts.sum())  # MindSpore's array path cuts whole percents
    low, high = int(np.argmax(counts.cumsum() > cut)), 255 - int(np.argmax(counts[::-1].cumsum() > cut))
    if high <= low:
        return plane
    scale = np.float32(255 / (high - low))
    return _look_up(plane, np.clip(np.arange(256, dtype=np.float32) * scale - low * scale, 0, 255))


def auto_contrast(image: Image, cutoff: float = 0.0, ignore: tuple[int, ...] = ()) -> Image:
    if not isinstance(image, np.ndarray):
        return pillow().ImageOps.autocontrast(image, cutoff, ignore)
    return with_rank(opencv().merge([_stretch(plane, cutoff, ignore) for plane in _planes(image)]), image)


def posterize(image: np.ndarray, bits: int) -> np.ndarray:
    return _look_up(image, np.arange(256) & -(1 << (8 - bits)))


def solarize(image: np.ndarray, low: float, high: float) -> np.ndarray:
    """Invert the levels from `low` to `high`, or from `low` upward if the two are equal."""
    levels = np.arange(256) if image.dtype == np.uint8 else image
    mapped = np.where((levels >= low) & ((levels <= high) | (low == high)), 255 - levels, levels)
    return mapped if levels is image else _look_up(image, mapped)


class AdjustGamma(ImageTensorOperation):
    """Return `gain * image ** gamma`, on levels scaled to the range from 0 to 1."""

    implementation = None

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma, self.gain = check_number("gamma", gamma, 0), check_number("gain", gain)

    def _apply(self, image: Image) -> Image:
        if isinstance(image, np.ndarray) and image.dtype.kind == "f":
            return np.clip(self.gain * image**self.gamma, 0, 1)
        table = np.clip(255.999 * self.gain * (np.arange(256) / 255) ** self.gamma, 0, 255).astype(np.uint8)
        if isinstance(image, np.ndarray):
            return _look_up(image, table)
        return image.point([level for band in image.getbands() for level in (range(256) if band == "A" else table)])


class Invert(ImageTensorOperation):
    """Return `255 - image`."""

    implementation = None

    def _apply(self, image: Image) -> Image:
        return invert(image)


class RandomInvert(ImageTensorOperation):
    """`Invert` with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = check_prob(prob)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return invert(image) if chance(self.prob) else image


class Equalize(ImageTensorOperation):
    """Flatten the histogram of each channel."""

    implementation = None

    def _apply(self, image: Image) -> Image:
        return equalize(image)


class RandomEqualize(ImageTensorOperation):
    """`Equalize` with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = check_prob(prob)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return equalize(image) if chance(self.prob) else image


class AutoContrast(ImageTensorOperation):
    """Stretch each channel to the full range, leaving out the levels in `ignore` and `cutoff` percent at each end."""

    implementation: Implementation | None = None

    def __init__(self, cutoff: float = 0.0, ignore: Size | None = None) -> None:
        self.cutoff = check_number("cutoff", cutoff, 0, 50, "[)")
        self.ignore = tuple(
            check_int("ignore", i, 0, 255) for i in check_ints("ignore", () if ignore is None else ignore)
        )

    def _apply(self, image: Image) -> Image:
        return auto_contrast(image, self.cutoff, self.ignore)


class RandomAutoContrast(AutoContrast):
    """`AutoContrast` with probability `prob`."""

    implementation = Implementation.C

    def __init__(self, cutoff: float = 0.0, ignore: Size | None = None, prob: float = 0.5) -> None:
        super().__init__(cutoff, ignore)
        self.prob = check_prob(prob)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return super()._apply(image) if chance(self.prob) else image


class Posterize(ImageTensorOperation):
    """Keep the highest `bits` bits of each level."""

    def __init__(self, bits: int) -> None:
        self.bits = check_int("bits", bits, 0, 8)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return posterize(image, self.bits)


class RandomPosterize(ImageTensorOperation):
    """`Posterize` with a number of bits drawn from (min, max)."""

    def __init__(self, bits: Size = (8, 8)) -> None:
        self.bits = check_ints("bits", bits, 2)
        check_interval("bits", self.bits, 1, 8)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return posterize(image, randint(*self.bits))


class Solarize(ImageTensorOperation):
    """Invert the levels within (min, max), or from one threshold upward."""

    def __init__(self, threshold: float | Range) -> None:
        pair = threshold if isinstance(threshold, (list, tuple)) else (threshold, threshold)
        self.threshold = check_interval("threshold", pair, 0, 255)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return solarize(image, *self.threshold)


class RandomSolarize(ImageTensorOperation):
    """`Solarize` between two levels drawn from `threshold`."""

    def __init__(self, threshold: Range = (0, 255)) -> None:
        self.threshold = check_ints("threshold", check_interval("threshold", threshold, 0, 255))

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return solarize(image, *sorted((randint(*self.threshold), randint(*self.threshold))))
