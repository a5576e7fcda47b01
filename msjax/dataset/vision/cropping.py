"""Cropping, alone or followed by resizing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_int, check_ints, check_range, check_type
from msjax.dataset.transforms.base import BadInput, Implementation
from msjax.dataset.vision.arguments import Fill, Range, Size, check_fill, check_inter, check_interval, check_size
from msjax.dataset.vision.base import (
    Image,
    ImageTensorOperation,
    JointOperation,
    PillowOperation,
    check_pixels,
    randint,
    size_of,
    uniform,
)
from msjax.dataset.vision.codecs import decode_rgb
from msjax.dataset.vision.enums import Border, Inter, SliceMode
from msjax.dataset.vision.flips import flip
from msjax.dataset.vision.padding import pad, parse_padding
from msjax.dataset.vision.resizing import implementation_for, resize

# (top, left, height, width)
Window = tuple[int, int, int, int]


def crop(image: Image, top: int, left: int, height: int, width: int) -> Image:
    """Return a window: a view of an array, or a new Pillow image."""
    if not isinstance(image, np.ndarray):
        check_pixels(height, width)
        return image.crop((left, top, left + width, top + height))
    if top + height > image.shape[0] or left + width > image.shape[1]:
        raise BadInput(
            f"a window of size {(height, width)} at {(top, left)} does not fit in an image of size {image.shape[:2]}."
        )
    return image[top : top + height, left : left + width]


def _center_crop(image: Image, height: int, width: int) -> Image:
    rows, columns = size_of(image)
    rows, columns = rows - height, columns - width
    if not isinstance(image, np.ndarray):
        return crop(image, round(rows / 2), round(columns / 2), height, width)
    if rows < 0 or columns < 0:
        down, across = max(-rows, 0), max(-columns, 0)
        image = pad(image, (across - across // 2, down - down // 2, across // 2, down // 2))
    return crop(image, max(rows, 0) // 2, max(columns, 0) // 2, height, width)


class Crop(ImageTensorOperation):
    """Cut out a window whose corner is at `coordinates`, (top, left)."""

    def __init__(self, coordinates: Sequence[int], size: Size) -> None:
        self.coordinates = check_ints("coordinates", check_type("coordinates", coordinates, list, tuple), 2, low=0)
        self.size = check_size(size)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return crop(image, self.coordinates[0], self.coordinates[1], *self.size)


class CenterCrop(ImageTensorOperation):
    """Cut out the middle. An image that is too small is padded with zeros.

    It takes an array of shape `(H, W, C)` or `(H, W)`, or a Pillow image.

    Args:
        size: The side of a square, or `(height, width)`.

    >>> ms.dataset.vision.CenterCrop((2, 4))(np.zeros((8, 8, 3), np.uint8)).shape
    (2, 4, 3)
    """

    implementation = None

    def __init__(self, size: Size) -> None:
        self.size = check_size(size)

    def _apply(self, image: Image) -> Image:
        return _center_crop(image, *self.size)


class FiveCrop(PillowOperation):
    """Return the top left, top right, bottom left, bottom right and middle of a Pillow image."""

    def __init__(self, size: Size) -> None:
        self.size = check_size(size)

    def _apply(self, image: Image) -> tuple[Image, ...]:
        rows, columns = image.height - self.size[0], image.width - self.size[1]
        if rows < 0 or columns < 0:
            raise ValueError(f"A crop of size {self.size} does not fit in an image of size {size_of(image)}.")
        corners = [crop(image, top, left, *self.size) for top in (0, rows) for left in (0, columns)]
        return *corners, _center_crop(image, *self.size)


class TenCrop(FiveCrop):
    """Return the five crops of a Pillow image, then those of its mirror image."""

    def __init__(self, size: Size, use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.use_vertical_flip = check_bool("use_vertical_flip", use_vertical_flip)

    def _apply(self, image: Image) -> tuple[Image, ...]:
        return super()._apply(image) + super()._apply(flip(image, 0 if self.use_vertical_flip else 1))


class RandomCrop(JointOperation):
    """Pad, then cut out a window at a random place."""

    implementation: Implementation | None = None
    _needs_one_size = True

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill_value: Fill = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size, self.padding = check_size(size), parse_padding(0 if padding is None else padding)
        self.pad_if_needed, self.fill_value = check_bool("pad_if_needed", pad_if_needed), check_fill(fill_value)
        self.padding_mode = check_type("padding_mode", padding_mode, Border)

    def _draw(self, height: int, width: int) -> tuple[int, int, int, int]:
        """Return the rows and columns still to add on each side after `padding`, and the window's top and left."""
        left, top, right, bottom = self.padding
        rows, columns = top + height + bottom - self.size[0], left + width + right - self.size[1]
        if min(rows, columns) < 0 and not self.pad_if_needed:
            raise BadInput(
                f"a crop of size {self.size} does not fit in an image of size {(height, width)} with padding "
                f"{self.padding}. Resize it first, or pass pad_if_needed=True."
            )
        return max(-rows, 0), max(-columns, 0), randint(0, abs(rows)), randint(0, abs(columns))

    def _apply(self, image: Image, drawn: tuple[int, int, int, int]) -> Image:
        rows, columns, top, left = drawn
        image = pad(image, self.padding, self.fill_value, self.padding_mode)
        image = pad(image, (columns, rows, columns, rows), self.fill_value, self.padding_mode)
        return crop(image, top, left, *self.size)


class ResizedCrop(ImageTensorOperation):
    """Cut out a window and resize it to `size`."""

    def __init__(
        self, top: int, left: int, height: int, width: int, size: Size, interpolation: Inter = Inter.BILINEAR
    ) -> None:
        self.top, self.left = check_int("top", top, 0), check_int("left", left, 0)
        self.height, self.width = check_int("height", height, 1), check_int("width", width, 1)
        self.size, self.interpolation = check_size(size), check_inter(interpolation)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return resize(crop(image, self.top, self.left, self.height, self.width), *self.size, self.interpolation)


class RandomResizedCrop(JointOperation):
    """Cut out a window with a random share of the area and ratio of width to height, and resize it to `size`."""

    _needs_one_size = True

    def __init__(
        self,
        size: Size,
        scale: Range = (0.08, 1.0),
        ratio: Range = (3.0 / 4.0, 4.0 / 3.0),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size, self.interpolation = check_size(size), check_inter(interpolation)
        self.scale, self.ratio = check_interval("scale", scale, 0), check_interval("ratio", ratio)
        check_range("scale", self.scale[1], 0, None, "()")
        check_range("ratio", self.ratio[0], 0, None, "()")
        self.max_attempts = check_int("max_attempts", max_attempts, 1)
        self.implementation = implementation_for(interpolation)

    def _draw(self, height: int, width: int) -> Window:
        narrowest, widest = self.ratio
        for _ in range(self.max_attempts):
            area = uniform(*self.scale) * height * width
            ratio = narrowest * (widest / narrowest) ** uniform(0, 1)
            columns = max(round(math.sqrt(area * ratio)), 1)
            rows = max(round(columns / ratio), 1)
            if rows <= height and columns <= width:
                return randint(0, height - rows), randint(0, width - columns), rows, columns
        rows = max(min(height, int(width / narrowest + 0.5)), 1)
        columns = max(min(width, int(height * widest + 0.5)), 1)
        return (height - rows + 1) // 2, (width - columns + 1) // 2, rows, columns

    def _apply(self, image: Image, window: Window) -> Image:
        return resize(crop(image, *window), *self.size, self.interpolation)


class RandomCropDecodeResize(RandomResizedCrop):
    """`Decode`, then `RandomResizedCrop`."""

    def _image(self, image: Any) -> Image:
        try:
            return decode_rgb(image)
        except BadInput as error:
            raise self._failure(error) from None


class SlicePatches(ImageTensorOperation):
    """Cut an image into a grid, and return its patches row by row."""

    def __init__(
        self, num_height: int = 1, num_width: int = 1, slice_mode: SliceMode = SliceMode.PAD, fill_value: int = 0
    ) -> None:
        self.num_height, self.num_width = check_int("num_height", num_height, 1), check_int("num_width", num_width, 1)
        self.slice_mode = check_type("slice_mode", slice_mode, SliceMode)
        self.fill_value = check_int("fill_value", fill_value, 0, 255)

    def _apply(self, image: np.ndarray) -> np.ndarray | tuple[np.ndarray, ...]:
        down, across = self.num_height, self.num_width
        if down > image.shape[0] or across > image.shape[1]:
            raise BadInput(f"an image of size {image.shape[:2]} cannot be cut into {down} by {across} patches.")
        if self.slice_mode is SliceMode.PAD:
            widths = ((0, -image.shape[0] % down), (0, -image.shape[1] % across), (0, 0))
            image = np.pad(image, widths[: image.ndim], constant_values=self.fill_value)
        height, width = image.shape[0] // down, image.shape[1] // across
        patches = [crop(image, i * height, j * width, height, width).copy() for i, j in np.ndindex(down, across)]
        return patches[0] if len(patches) == 1 else tuple(patches)
