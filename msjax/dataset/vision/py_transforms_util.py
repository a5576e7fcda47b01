"""`vision.py_transforms_util`: the transforms as functions, which users' own Pillow transforms call."""

from __future__ import annotations

from typing import Any

from msjax.dataset import vision
from msjax.dataset.transforms.base import is_pil

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_gamma", "adjust_hue", "adjust_saturation", "augment_error_message",
    "center_crop", "crop", "equalize", "grayscale", "hsv_to_rgbs", "invert_color", "is_pil", "pad", "random_crop",
    "resize", "rgb_to_hsvs", "rotate",
]  # fmt: skip

augment_error_message = "The input must be a PIL image, but got {}. Put ToPIL() or Decode(to_pil=True) first."


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    return vision.AdjustBrightness(brightness_factor)(img)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    return vision.AdjustContrast(contrast_factor)(img)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    return vision.AdjustSaturation(saturation_factor)(img)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    return vision.AdjustHue(hue_factor)(img)


def adjust_gamma(img: Any, gamma: float, gain: float) -> Any:
    return vision.AdjustGamma(gamma, gain)(img)


def equalize(img: Any) -> Any:
    return vision.Equalize()(img)


def invert_color(img: Any) -> Any:
    return vision.Invert()(img)


def grayscale(img: Any, num_output_channels: int) -> Any:
    return vision.Grayscale(num_output_channels)(img)


def rgb_to_hsvs(np_rgb_imgs: Any, is_hwc: bool) -> Any:
    return vision.RgbToHsv(is_hwc)(np_rgb_imgs)


def hsv_to_rgbs(np_hsv_imgs: Any, is_hwc: bool) -> Any:
    return vision.HsvToRgb(is_hwc)(np_hsv_imgs)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    return img.crop((left, top, left + width, top + height))


def center_crop(img: Any, size: Any) -> Any:
    return vision.CenterCrop(size)(img)


def resize(img: Any, size: Any, interpolation: Any = vision.Inter.BILINEAR) -> Any:
    return vision.Resize(size, interpolation)(img)


def pad(img: Any, padding: Any, fill_value: Any, padding_mode: Any) -> Any:
    return vision.Pad(padding, fill_value, vision.Border(padding_mode))(img)


def random_crop(img: Any, size: Any, padding: Any, pad_if_needed: bool, fill_value: Any, padding_mode: Any) -> Any:
    return vision.RandomCrop(size, padding, pad_if_needed, fill_value, vision.Border(padding_mode))(img)


def rotate(img: Any, angle: float, resample: Any, expand: bool, center: Any, fill_value: Any) -> Any:
    """Turn a Pillow image anticlockwise. `resample` is one of Pillow's own filters."""
    fill = (fill_value,) * len(img.getbands()) if isinstance(fill_value, int) else fill_value
    return img.rotate(angle, resample, expand, center, fillcolor=fill)
