"""The classes of 1.x's `vision.py_transforms` that differ from today's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.dataset.vision import codecs, color, conversion, erasing
from msjax.dataset.vision.base import randint


class Decode(codecs.Decode):
    """Decode a file's bytes to an RGB Pillow image."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class Normalize(conversion.Normalize):
    """Normalize an image of shape (C, H, W)."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std, is_hwc=False)


class NormalizePad(conversion.NormalizePad):
    """Normalize an image of shape (C, H, W), then add one channel of zeros."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32") -> None:
        super().__init__(mean, std, dtype, is_hwc=False)


class ToTensor(conversion.ToTensor):
    """Divide by 255, rounding only to `output_type`, and move the channels to the front."""

    def _scale(self, planes: np.ndarray) -> np.ndarray:
        return np.divide(planes, 255, dtype=np.result_type(self.output_type, np.float32))


class ToType(conversion.ToType):
    """Convert to a NumPy dtype."""

    def __init__(self, output_type: Any) -> None:
        super().__init__(output_type)


class RgbToBgr(color.ColorSpaceOperation):
    """Reverse the three channels of an image or a batch."""

    def _convert(self, planes: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(planes[::-1])


class Cutout(erasing.CutOut):
    """Zero squares of an image of shape (C, H, W), each centred on a random pixel."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)

    def _start(self, side: int) -> int:
        return randint(0, side) - self.length // 2
