"""Resizing."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_int, check_ints
from msjax.dataset.transforms.base import Implementation
from msjax.dataset.vision.arguments import Size, check_inter, check_size
from msjax.dataset.vision.base import (
    Image,
    ImageTensorOperation,
    JointOperation,
    check_channels,
    check_dtype,
    check_pixels,
    randint,
    size_of,
    with_rank,
)
from msjax.dataset.vision.enums import Inter
from msjax.dataset.vision.libraries import opencv, pillow

# The values of OpenCV's INTER_ flags.
_OPENCV_FILTERS = {Inter.NEAREST: 0, Inter.LINEAR: 1, Inter.CUBIC: 2, Inter.AREA: 3}


def opencv_filter(interpolation: Inter) -> int:
    if interpolation not in _OPENCV_FILTERS:
        raise TypeError(f"Inter.{interpolation.name} cannot be used here on an array. Choose another, or use ToPIL.")
    return _OPENCV_FILTERS[interpolation]


def pillow_filter(interpolation: Inter) -> int:
    """Return Pillow's filter. The first four members of Inter have Pillow's own values."""
    if interpolation > Inter.CUBIC:
        raise TypeError(f"Inter.{interpolation.name} cannot be used on a PIL image. Choose another, or use ToNumpy.")
    return int(interpolation)


def implementation_for(interpolation: Inter) -> Implementation | None:
    """Return which kind of image an interpolation limits its transform to."""
    if interpolation > Inter.CUBIC:
        return Implementation.C
    return Implementation.PY if interpolation == Inter.ANTIALIAS else None


def resize(image: Image, height: int, width: int, interpolation: Inter) -> Image:
    """Resize an array with OpenCV, or a Pillow image with Pillow."""
    check_pixels(height, width)
    if not isinstance(image, np.ndarray):
        return image.resize((width, height), pillow_filter(interpolation))
    if image.shape[:2] == (height, width):
        return image
    if interpolation is Inter.PILCUBIC:
        check_dtype(image, np.uint8)
        check_channels(image, 3)
        return np.array(resize(pillow().Image.fromarray(image), height, width, Inter.CUBIC))
    if image.dtype.char in "lLqQI?e":  # OpenCV would narrow or refuse these
        return _resize_unusual(image, height, width, interpolation)
    cv2 = opencv()
    # Intel's cubic filter, which MindSpore's build of OpenCV lacks, rounds differently. Each thread has its own switch.
    suspended = interpolation is Inter.CUBIC and cv2.ipp.useIPP()
    if suspended:
        cv2.ipp.setUseIPP(False)
    try:
        return with_rank(cv2.resize(image, (width, height), interpolation=opencv_filter(interpolation)), image)
    finally:
        if suspended:
            cv2.ipp.setUseIPP(True)


def _resize_unusual(image: np.ndarray, height: int, width: int, interpolation: Inter) -> np.ndarray:
    if interpolation is Inter.NEAREST:
        places = np.arange(image.shape[0] * image.shape[1], dtype=np.int32).reshape(image.shape[:2])
        return image.reshape(places.size, *image.shape[2:])[resize(places, height, width, interpolation)]
    check_dtype(image, np.uint8, np.uint16, np.int16, np.float16, np.float32, np.float64)
    return resize(image.astype(np.float32), height, width, interpolation).astype(image.dtype)


def _check_target(size: Size) -> int | tuple[int, int]:
    if isinstance(size, (list, tuple)):
        return check_ints("size", size, low=1)[0] if len(size) == 1 else check_size(size)
    return check_int("size", size, 1)


def _target(image: Image, size: int | tuple[int, int]) -> tuple[int, int]:
    """Return the new height and width. One int is the new length of the shorter side."""
    if not isinstance(size, int):
        return size
    height, width = size_of(image)
    # MindSpore's two paths round the longer side differently, which can change it by a pixel.
    if isinstance(image, np.ndarray):
        longer = int(np.float32(max(height, width) / min(height, width)) * np.float32(size))
    elif min(height, width) == size:
        longer = max(height, width)
    else:
        longer = int(size / (width / height) if width < height else size * (width / height))
    return (size, longer) if height < width else (longer, size)


class Resize(ImageTensorOperation):
    """Resize to (height, width), or so that the shorter side is `size`.

    It takes an array of shape `(H, W, C)` or `(H, W)`, or a Pillow image, and gives the same kind.

    Args:
        size: `(height, width)`, or one int, with which the proportions are kept.
        interpolation: A member of `Inter`, such as `LINEAR`, `NEAREST`, `CUBIC` or `AREA`.

    >>> ms.dataset.vision.Resize(4)(np.zeros((8, 16, 3), np.uint8)).shape
    (4, 8, 3)
    """

    _takes_stacks = True

    def __init__(self, size: Size, interpolation: Inter = Inter.LINEAR) -> None:
        self.size, self.interpolation = _check_target(size), check_inter(interpolation)
        self.implementation = implementation_for(interpolation)

    def _apply(self, image: Image) -> Image:
        return resize(image, *_target(image, self.size), self.interpolation)


class RandomResize(JointOperation):
    """`Resize` with an interpolation drawn from NEAREST, LINEAR, CUBIC and AREA."""

    def __init__(self, size: Size) -> None:
        self.size = _check_target(size)

    def _draw(self, height: int, width: int) -> Inter:
        return tuple(_OPENCV_FILTERS)[randint(0, 3)]

    def _apply(self, image: np.ndarray, interpolation: Inter) -> np.ndarray:
        return resize(image, *_target(image, self.size), interpolation)
