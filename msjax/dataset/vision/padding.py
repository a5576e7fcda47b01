"""Padding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from msjax.base import versions
from msjax.base.checks import check_ints, check_type
from msjax.base.errors import bad_value
from msjax.dataset.transforms.base import BadInput
from msjax.dataset.vision.arguments import Fill, Size, check_fill, check_size
from msjax.dataset.vision.base import (
    Image,
    ImageTensorOperation,
    channels_of,
    check_pixels,
    size_of,
    suits_opencv,
    with_rank,
)
from msjax.dataset.vision.enums import Border
from msjax.dataset.vision.libraries import opencv, pillow

# The values of OpenCV's BORDER_ flags.
_OPENCV_BORDERS = {Border.CONSTANT: 0, Border.EDGE: 1, Border.SYMMETRIC: 2, Border.REFLECT: 4}


def parse_padding(padding: Size) -> tuple[int, ...]:
    """Return (left, top, right, bottom) from one, two or four ints."""
    if not isinstance(padding, (list, tuple)):
        return check_ints("padding", padding, 4, low=0)
    sides = check_ints("padding", padding, low=0)
    if len(sides) == 2:
        by_corner = sides[0] != sides[1] and versions.before("padding_pair")
        return (sides[0], sides[0], sides[1], sides[1]) if by_corner else sides * 2
    if len(sides) != 4:
        raise bad_value(f"'padding' must be one, two or four ints, but got {padding}.")
    return sides


def fill_for(image: Image, fill: Sequence[int]) -> tuple[int, ...]:
    """Return as much of a colour as a Pillow image can take."""
    return tuple(fill) if len(image.getbands()) > 2 or image.mode == "P" else (fill[0],)


def pad(image: Image, sides: Sequence[int], fill: Sequence[int] = (0, 0, 0), mode: Border = Border.CONSTANT) -> Image:
    """Add (left, top, right, bottom) pixels around an array or a Pillow image."""
    if not any(sides):
        return image
    (left, top, right, bottom), (height, width) = sides, size_of(image)
    check_pixels(top + height + bottom, left + width + right)
    if not isinstance(image, np.ndarray):
        if mode is Border.CONSTANT:
            return pillow().ImageOps.expand(image, tuple(sides), fill_for(image, fill))
        padded = pillow().Image.fromarray(pad(np.asarray(image), sides, fill, mode))
        if image.mode == "P":
            padded.putpalette(image.getpalette())
        return padded
    if suits_opencv(image):
        padded = opencv().copyMakeBorder(image, top, bottom, left, right, _OPENCV_BORDERS[mode], value=fill)
        return with_rank(padded, image)
    widths = ((top, bottom), (left, right), (0, 0))[: image.ndim]
    if mode is not Border.CONSTANT:
        return np.pad(image, widths, mode.value)
    padded = np.pad(image, widths)
    padded[...] = [*fill, *[0] * channels_of(image)][: channels_of(image)]
    padded[top : top + height, left : left + width] = image
    return padded


class Pad(ImageTensorOperation):
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom)."""

    implementation = None

    def __init__(self, padding: Size, fill_value: Fill = 0, padding_mode: Border = Border.CONSTANT) -> None:
        self.padding, self.fill_value = parse_padding(padding), check_fill(fill_value)
        self.padding_mode = check_type("padding_mode", padding_mode, Border)

    def _apply(self, image: Image) -> Image:
        return pad(image, self.padding, self.fill_value, self.padding_mode)


class PadToSize(ImageTensorOperation):
    """Pad to `size`, with the image at `offset`, (top, left), or else in the middle."""

    def __init__(
        self, size: Size, offset: Size | None = None, fill_value: Fill = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        self.size, self.fill_value = check_size(size), check_fill(fill_value)
        self.offset = None if offset in (None, [], ()) else check_ints("offset", offset, 2, low=0)
        self.padding_mode = check_type("padding_mode", padding_mode, Border)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        rows, columns = self.size[0] - image.shape[0], self.size[1] - image.shape[1]
        top, left = self.offset or (rows // 2, columns // 2)
        sides = (left, top, columns - left, rows - top)
        if min(sides) < 0:
            raise BadInput(f"an image of size {image.shape[:2]} at offset {self.offset} does not fit in {self.size}.")
        return pad(image, sides, self.fill_value, self.padding_mode)
