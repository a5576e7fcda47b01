"""Brightness, contrast, saturation, hue and colour spaces."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_int, check_number, check_type
from msjax.dataset import randomness
from msjax.dataset.transforms.base import BuiltIn, Implementation
from msjax.dataset.vision.arguments import Range, check_interval, check_prob
from msjax.dataset.vision.base import (
    Image,
    ImageTensorOperation,
    PillowOperation,
    chance,
    check_channels,
    check_dtype,
    uniform,
)
from msjax.dataset.vision.enums import ConvertMode
from msjax.dataset.vision.libraries import opencv, pillow

# The principal components of ImageNet's colours, one in each column, scaled by their eigenvalues.
_COMPONENTS = ((-0.5675, 0.7192, 0.4009), (-0.5808, -0.0045, -0.8140), (-0.5836, -0.6948, 0.4203))
_EIGENVALUES = (55.46, 4.794, 1.148)


def blend(image: np.ndarray, other: np.ndarray, factor: float) -> np.ndarray:
    """Return `other` at factor 0 and `image` at 1, saturating in an integer dtype."""
    factor = float(np.float32(factor))
    return opencv().addWeighted(other, 1 - factor, image, factor, 0)


def _grey(image: np.ndarray) -> np.ndarray:
    check_channels(image, 3)
    check_dtype(image, np.uint8, np.uint16, np.float32)
    return opencv().cvtColor(image, opencv().COLOR_RGB2GRAY)


def adjust_brightness(image: Image, factor: float) -> Image:
    if not isinstance(image, np.ndarray):
        return pillow().ImageEnhance.Brightness(image).enhance(factor)
    check_channels(image, 3)
    return opencv().addWeighted(image, factor, image, 0, 0)


def adjust_contrast(image: Image, factor: float) -> Image:
    if not isinstance(image, np.ndarray):
        return pillow().ImageEnhance.Contrast(image).enhance(factor)
    mean = opencv().mean(_grey(image))[0]
    return blend(image, np.full(image.shape, mean if image.dtype.kind == "f" else round(mean), image.dtype), factor)


def adjust_saturation(image: Image, factor: float) -> Image:
    if not isinstance(image, np.ndarray):
        return pillow().ImageEnhance.Color(image).enhance(factor)
    return blend(image, opencv().cvtColor(_grey(image), opencv().COLOR_GRAY2RGB), factor)


def adjust_hue(image: Image, factor: float) -> Image:
    step = int(factor * 255) % 256
    if not isinstance(image, np.ndarray):
        if image.mode in ("1", "L", "I", "F"):
            return image
        table = [*range(step, 256), *range(step), *range(256), *range(256)]
        return image.convert("HSV").point(table).convert(image.mode)
    check_channels(image, 3)
    check_dtype(image, np.uint8, np.float32)
    cv2 = opencv()
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
    if image.dtype == np.uint8:
        hsv[..., 0] += step
    else:  # OpenCV gives the hue of a float image in degrees
        hsv[..., 0] = (hsv[..., 0] + 360 * factor) % 360
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


class AdjustBrightness(ImageTensorOperation):
    """Scale the brightness: 0 gives black, and 1 the image as it is."""

    implementation = None

    def __init__(self, brightness_factor: float) -> None:
        self.brightness_factor = check_number("brightness_factor", brightness_factor, 0)

    def _apply(self, image: Image) -> Image:
        return adjust_brightness(image, self.brightness_factor)


class AdjustContrast(ImageTensorOperation):
    """Scale the contrast: 0 gives one flat grey, and 1 the image as it is."""

    implementation = None

    def __init__(self, contrast_factor: float) -> None:
        self.contrast_factor = check_number("contrast_factor", contrast_factor, 0)

    def _apply(self, image: Image) -> Image:
        return adjust_contrast(image, self.contrast_factor)


class AdjustSaturation(ImageTensorOperation):
    """Scale the saturation: 0 gives greys, and 1 the image as it is."""

    implementation = None

    def __init__(self, saturation_factor: float) -> None:
        self.saturation_factor = check_number("saturation_factor", saturation_factor, 0)

    def _apply(self, image: Image) -> Image:
        return adjust_saturation(image, self.saturation_factor)


class AdjustHue(ImageTensorOperation):
    """Turn the hue by a fraction of the circle, from -0.5 to 0.5."""

    implementation = None

    def __init__(self, hue_factor: float) -> None:
        self.hue_factor = check_number("hue_factor", hue_factor, -0.5, 0.5)

    def _apply(self, image: Image) -> Image:
        return adjust_hue(image, self.hue_factor)


class RandomColor(ImageTensorOperation):
    """Scale the saturation by a factor drawn from `degrees`."""

    implementation = None

    def __init__(self, degrees: Range = (0.1, 1.9)) -> None:
        self.degrees = check_interval("degrees", degrees, 0)

    def _apply(self, image: Image) -> Image:
        return adjust_saturation(image, uniform(*self.degrees))


def _factors(name: str, value: Any) -> tuple[float, float]:
    if isinstance(value, (list, tuple)):
        return check_interval(name, value, 0)
    return max(1 - check_number(name, value, 0), 0), 1 + value


class RandomColorAdjust(ImageTensorOperation):
    """Make four random adjustments in a random order. One number `x` is the range within `x` of no change.

    It takes an RGB array of shape `(H, W, 3)` or a Pillow image, and keeps its size.

    Args:
        brightness: `(low, high)` for the factor, which is drawn uniformly. 0 gives black, and 1 changes nothing.
        contrast: The same, where 0 gives one even grey.
        saturation: The same, where 0 removes the colour.
        hue: `(low, high)` for the turn around the colour wheel, within -0.5 and 0.5.

    >>> ms.dataset.vision.RandomColorAdjust(brightness=(2, 2))(np.full((1, 1, 3), 50, np.uint8)).tolist()
    [[[100, 100, 100]]]
    """

    implementation = None

    def __init__(
        self,
        brightness: float | Range = (1, 1),
        contrast: float | Range = (1, 1),
        saturation: float | Range = (1, 1),
        hue: float | Range = (0, 0),
    ) -> None:
        self.brightness, self.contrast = _factors("brightness", brightness), _factors("contrast", contrast)
        self.saturation = _factors("saturation", saturation)
        turns = hue if isinstance(hue, (list, tuple)) else (-check_number("hue", hue, 0, 0.5), hue)
        self.hue = check_interval("hue", turns, -0.5, 0.5)

    def _apply(self, image: Image) -> Image:
        steps = [
            (adjust_brightness, self.brightness, 1),
            (adjust_contrast, self.contrast, 1),
            (adjust_saturation, self.saturation, 1),
            (adjust_hue, self.hue, 0),
        ]
        randomness.generator().shuffle(steps)
        for adjust, (low, high), neutral in steps:
            if not low == high == neutral:
                image = adjust(image, uniform(low, high))
        return image


class RandomLighting(ImageTensorOperation):
    """Add AlexNet's noise along the principal components of ImageNet's colours, with deviation `alpha`."""

    implementation = None

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = check_number("alpha", alpha, 0)

    def _apply(self, image: Image) -> Image:
        shift = np.dot(_COMPONENTS, randomness.generator().normal(0, self.alpha, 3) * _EIGENVALUES)
        levels = np.clip(np.arange(256)[:, None] + shift, 0, 255)
        if not isinstance(image, np.ndarray):
            return image.convert("RGB").point(levels.T.astype(np.uint8).ravel().tolist())
        check_channels(image, 3)
        if image.dtype.kind == "f":
            return image + shift.astype(image.dtype)
        check_dtype(image, np.uint8)
        return opencv().LUT(image, levels.round().astype(np.uint8)[None])


class Grayscale(PillowOperation):
    """Turn a Pillow image grey, with one channel or three equal ones."""

    def __init__(self, num_output_channels: int = 1) -> None:
        count = check_int("num_output_channels", num_output_channels)
        self.num_output_channels = check_choice("num_output_channels", count, (1, 3))

    def _apply(self, image: Image) -> Image:
        return image.convert("L") if self.num_output_channels == 1 else image.convert("L").convert("RGB")


class RandomGrayscale(PillowOperation):
    """Turn a Pillow image grey with probability `prob`. One in colour comes out with three channels."""

    def __init__(self, prob: float = 0.1) -> None:
        self.prob = check_prob(prob)

    def _apply(self, image: Image) -> Image:
        return image.convert("L").convert("RGB") if chance(self.prob) and image.mode != "L" else image


class ConvertColor(ImageTensorOperation):
    """Convert between RGB, BGR, their forms with alpha, and grey."""

    def __init__(self, convert_mode: ConvertMode) -> None:
        self.convert_mode = check_type("convert_mode", convert_mode, ConvertMode)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        check_dtype(image, np.uint8, np.uint16, np.float32)
        return opencv().cvtColor(image, int(self.convert_mode))


class ColorSpaceOperation(BuiltIn):
    """Maps three planes to three others, in one image or a batch."""

    implementation = Implementation.PY

    def __init__(self, is_hwc: bool = False) -> None:
        self.is_hwc = check_bool("is_hwc", is_hwc)

    def _apply(self, images: np.ndarray) -> np.ndarray:
        axis = -1 if self.is_hwc else -3
        if images.ndim not in (3, 4) or images.shape[axis] != 3:
            raise TypeError(
                f"For '{type(self).__name__}', the input must be an image or a batch with 3 channels "
                f"where is_hwc={self.is_hwc} puts them, but has shape {images.shape}."
            )
        return np.stack(self._convert(np.moveaxis(images, axis, 0)), axis)

    def _convert(self, planes: np.ndarray) -> tuple[np.ndarray, ...]:
        raise NotImplementedError


class RgbToHsv(ColorSpaceOperation):
    """Convert RGB to HSV, with hue and saturation from 0 to 1, in float64."""

    def _convert(self, planes: np.ndarray) -> tuple[np.ndarray, ...]:
        red, green, blue = planes = planes.astype(np.float64)
        value, spread = planes.max(0), np.ptp(planes, 0)
        sixths = np.select(
            [red == value, green == value], [green - blue, blue - red + 2 * spread], red - green + 4 * spread
        )
        return sixths / np.where(spread, 6 * spread, 1) % 1, spread / np.where(value, value, 1), value


class HsvToRgb(ColorSpaceOperation):
    """Convert HSV, with hue and saturation from 0 to 1, to RGB in float64."""

    def _convert(self, planes: np.ndarray) -> tuple[np.ndarray, ...]:
        hue, saturation, value = planes.astype(np.float64)
        sectors = [(start + 6 * hue) % 6 for start in (5, 3, 1)]
        return tuple(value * (1 - saturation * np.clip(np.minimum(k, 4 - k), 0, 1)) for k in sectors)
