"""Rotations, affine maps and changes of perspective."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from msjax.base.checks import check_bool, check_ints, check_number, check_range, check_type
from msjax.base.errors import bad_value
from msjax.dataset.vision.arguments import (
    Fill,
    Range,
    check_fill,
    check_inter,
    check_interval,
    check_numbers,
    check_prob,
    check_spread,
)
from msjax.dataset.vision.base import (
    Image,
    ImageTensorOperation,
    PillowOperation,
    chance,
    check_dtype,
    check_pixels,
    randint,
    size_of,
    uniform,
    with_rank,
)
from msjax.dataset.vision.enums import Inter
from msjax.dataset.vision.libraries import opencv, pillow
from msjax.dataset.vision.padding import fill_for
from msjax.dataset.vision.resizing import implementation_for, opencv_filter, pillow_filter

Points = Sequence[Sequence[int]]

_WARPED_DTYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)


def _warp(image: np.ndarray, matrix: np.ndarray, size: Sequence[int], resample: Inter, fill: Range) -> np.ndarray:
    """Move each pixel by a 2 by 3 matrix, rounding places as MindSpore's OpenCV 4.11 does and later ones do not."""
    cv2, nearest = opencv(), resample is Inter.NEAREST
    check_pixels(*size)
    inverse = cv2.invertAffineTransform(matrix.astype(np.float64))
    # Places are summed in 1024ths of a pixel, then rounded to a pixel or to a 32nd of one.
    across = np.rint(np.arange(size[1])[:, None] * inverse[:, 0] * 1024).astype(np.int32)
    down = np.rint((np.arange(size[0])[:, None] * inverse[:, 1] + inverse[:, 2]) * 1024).astype(np.int32)
    places = np.tile(down + (512 if nearest else 16), size[1])
    places += across.ravel()
    return _sample(image, places.reshape(*size, 2) >> 5, resample, fill)


def _sample(image: np.ndarray, places: np.ndarray, resample: Inter, fill: Range) -> np.ndarray:
    """Read an image at places (x, y) given in 32nds of a pixel."""
    nearest, flag = resample is Inter.NEAREST, opencv_filter(Inter.LINEAR if resample is Inter.AREA else resample)
    check_dtype(image, *_WARPED_DTYPES, *((np.int8, np.int32) if nearest else ()))
    whole = np.clip(places >> 5, -(2**15), 2**15 - 1).astype(np.int16)
    parts = None if nearest else ((places[..., 1] & 31) << 5 | places[..., 0] & 31).astype(np.uint16)
    return with_rank(opencv().remap(image, whole, parts, flag, borderValue=tuple(fill)), image)


def rotate(
    image: Image,
    degrees: float,
    resample: Inter,
    fill: Sequence[int],
    expand: bool = False,
    center: Range | None = None,
) -> Image:
    """Turn an image anticlockwise about `center`, (x, y)."""
    if not isinstance(image, np.ndarray):
        return image.rotate(degrees % 360, pillow_filter(resample), expand, center, fillcolor=fill_for(image, fill))
    cv2, (height, width) = opencv(), image.shape[:2]
    middle = ((width - 1) / 2, (height - 1) / 2)
    matrix = cv2.getRotationMatrix2D(center or middle, float(np.float32(degrees)), 1)
    if expand:
        wide, tall = np.ptp(cv2.boxPoints((center or middle, (width, height), degrees)), 0).tolist()
        matrix[:, 2] += (wide - width) / 2, (tall - height) / 2
        height, width = round(tall), round(wide)
    return _warp(image, matrix, (height, width), resample, fill)


def affine(
    image: Image, degrees: float, shift: Range, scale: float, shear: Range, resample: Inter, fill: Sequence[int]
) -> Image:
    """Shear, turn clockwise and scale about the middle, then move by `shift` pixels."""
    (height, width), (turn, lean_x, lean_y) = size_of(image), map(math.radians, (degrees, *shear))
    if not isinstance(image, np.ndarray):  # MindSpore's Pillow path has its own shear and middle
        x, y = turn + lean_x, turn + lean_y
        back = np.array([[math.cos(x), math.sin(x)], [-math.sin(y), math.cos(y)]]) / (scale * math.cos(x - y))
        middle = np.array([width + 1, height + 1]) / 2
        data = np.column_stack([back, middle - back @ (middle + np.round(shift))]).ravel().tolist()
        method = pillow().Image.Transform.AFFINE
        return image.transform(image.size, method, data, pillow_filter(resample), fillcolor=fill_for(image, fill))
    turning = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    linear = (scale * turning @ [[1, 0], [-math.tan(lean_y), 1]] @ [[1, -math.tan(lean_x)], [0, 1]]).astype(np.float32)
    middle = np.array([width - 1, height - 1]) / 2
    matrix = np.column_stack([linear, middle - linear @ middle + shift]).astype(np.float32)
    return _warp(image, matrix, (height, width), resample, fill)


def _adjugate(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a 3 by 3 matrix times its determinant, which keeps integers whole."""
    return np.cross(matrix[[1, 2, 0]], matrix[[2, 0, 1]]).T


def _frame(points: Points) -> np.ndarray:
    """A matrix of Python integers that takes the three axes and their sum to four points, each up to a factor."""
    columns = np.array([[int(x), int(y), 1] for x, y in points], object).T
    return columns[:, :3] * (_adjugate(columns[:, :3]) @ columns[:, 3])


def _homography(start: Points, end: Points) -> np.ndarray:
    """The 3 by 3 map from `end` back to `start`, ending in 1.

    It is solved in integers, because LAPACK's last bits depend on the processor and show in the pixels.
    """
    exact = _frame(start) @ _adjugate(_frame(end))
    if exact[2, 2] and _adjugate(exact)[0] @ exact[:, 0]:
        return (exact / exact[2, 2]).astype(np.float64, order="C")
    # No such map exists, as with three points in a line. MindSpore then fits the 8 free entries by least squares.
    source = np.array(start, np.float64)
    target = np.column_stack([end, np.ones(4)])
    equations = np.zeros((4, 2, 8))
    equations[:, 0, :3] = equations[:, 1, 3:6] = target
    equations[..., 6:] = -source[..., None] * target[:, None, :2]
    return np.append(np.linalg.lstsq(equations.reshape(8, 8), source.ravel())[0], 1).reshape(3, 3)


def _on_outline(back: np.ndarray, width: int, height: int) -> np.ndarray:
    """Mark the pixels whose centres `back` takes onto the line of one of the image's four sides."""
    x, y = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
    sides = (back[0], back[1], back[0] - width * back[2], back[1] - height * back[2])
    return np.logical_or.reduce([np.abs(a * x + (b * y + c)) < 1e-9 for a, b, c in sides])


def _perspective(image: Image, start: Points, end: Points, interpolation: Inter) -> Image:
    back = _homography(start, end)
    if not isinstance(image, np.ndarray):
        method = pillow().Image.Transform.PERSPECTIVE
        result = image.transform(image.size, method, back.ravel()[:8].tolist(), pillow_filter(interpolation))
        # Rounding would put a centre on the outline now inside and now outside. It counts as outside.
        result.paste(0, mask=pillow().Image.fromarray(_on_outline(back, *image.size)))
        return result
    grid = np.dstack(list(np.indices(image.shape[:2], np.float64)[::-1]))
    places = opencv().perspectiveTransform(grid, back).clip(-(2**15), 2**15)
    places = np.rint(places) * 32 if interpolation is Inter.NEAREST else np.rint(places * 32)
    return _sample(image, places.astype(np.int32), interpolation, (0, 0, 0))


class Rotate(ImageTensorOperation):
    """Turn anticlockwise about `center`, (x, y). With `expand`, the result grows to hold the whole image."""

    _takes_stacks = True

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Range | None = None,
        fill_value: Fill = 0,
    ) -> None:
        self.degrees, self.resample = check_number("degrees", degrees) % 360, check_inter(resample, "resample")
        self.expand, self.fill_value = check_bool("expand", expand), check_fill(fill_value)
        self.center = None if center is None else check_numbers("center", center, 2)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return rotate(image, self.degrees, self.resample, self.fill_value, self.expand, self.center)


class RandomRotation(ImageTensorOperation):
    """`Rotate` by an angle drawn from (min, max), or from within `degrees` of zero."""

    def __init__(
        self,
        degrees: float | Range,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Range | None = None,
        fill_value: Fill = 0,
    ) -> None:
        self.degrees, self.resample = check_spread("degrees", degrees), check_inter(resample, "resample")
        self.expand, self.fill_value = check_bool("expand", expand), check_fill(fill_value)
        self.center = None if center is None else check_numbers("center", center, 2)
        self.implementation = implementation_for(resample)

    def _apply(self, image: Image) -> Image:
        return rotate(image, uniform(*self.degrees), self.resample, self.fill_value, self.expand, self.center)


class Affine(ImageTensorOperation):
    """Shear, turn clockwise and scale about the middle, then move by fractions of the width and height."""

    def __init__(
        self,
        degrees: float,
        translate: Range,
        scale: float,
        shear: float | Range,
        resample: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        self.degrees, self.scale = (
            check_number("degrees", degrees, -180, 180),
            check_number("scale", scale, 0, None, "()"),
        )
        self.translate = check_numbers("translate", translate, 2, low=-1, high=1)
        pair = shear if isinstance(shear, (list, tuple)) else (shear, 0)
        self.shear = check_numbers("shear", pair, 2, low=-180, high=180)
        self.resample, self.fill_value = check_inter(resample, "resample"), check_fill(fill_value)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        shift = (self.translate[0] * image.shape[1], self.translate[1] * image.shape[0])
        return affine(image, self.degrees, shift, self.scale, self.shear, self.resample, self.fill_value)


class RandomAffine(ImageTensorOperation):
    """`Affine` with each argument drawn from a range.

    On arrays `translate` is (x min, x max[, y min, y max]). On Pillow images it is (x limit, y limit), as in MindSpore.
    """

    def __init__(
        self,
        degrees: float | Range,
        translate: Range | None = None,
        scale: Range | None = None,
        shear: float | Range | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Fill = 0,
    ) -> None:
        self.degrees = check_spread("degrees", degrees)
        self.translate = (*check_numbers("translate", translate or (0, 0), 2, 4, low=-1, high=1), 0, 0)[:4]
        self.scale = check_interval("scale", scale or (1, 1), 0)
        check_range("scale", self.scale[1], 0, None, "()")
        if isinstance(shear, (list, tuple)) and len(shear) == 4:
            self.shear = check_interval("shear", shear[:2]) + check_interval("shear", shear[2:])
        else:
            self.shear = (*check_spread("shear", shear or 0), 0, 0)
        self.resample, self.fill_value = check_inter(resample, "resample"), check_fill(fill_value)
        self.implementation = implementation_for(resample)

    def _apply(self, image: Image) -> Image:
        (height, width), limits = size_of(image), self.translate
        if not isinstance(image, np.ndarray):
            limits = (-limits[0], limits[0], -limits[1], limits[1])
        shift = (uniform(*limits[:2]) * width, uniform(*limits[2:]) * height)
        shear = (uniform(*self.shear[:2]), uniform(*self.shear[2:]))
        return affine(image, uniform(*self.degrees), shift, uniform(*self.scale), shear, self.resample, self.fill_value)


def _check_points(name: str, points: Points) -> Points:
    if len(check_type(name, points, list, tuple)) != 4:
        raise bad_value(f"'{name}' must be four points (x, y), but got {points}.")
    return [check_ints(name, check_type(name, point, list, tuple), 2) for point in points]


class Perspective(ImageTensorOperation):
    """Change the perspective so that four points (x, y) move to four others."""

    def __init__(self, start_points: Points, end_points: Points, interpolation: Inter = Inter.BILINEAR) -> None:
        self.start_points = _check_points("start_points", start_points)
        self.end_points = _check_points("end_points", end_points)
        self.interpolation = check_inter(interpolation)
        self.implementation = implementation_for(interpolation)

    def _apply(self, image: Image) -> Image:
        return _perspective(image, self.start_points, self.end_points, self.interpolation)


class RandomPerspective(PillowOperation):
    """With probability `prob`, move each corner inward by up to `distortion_scale` of the way to the middle."""

    def __init__(self, distortion_scale: float = 0.5, prob: float = 0.5, interpolation: Inter = Inter.BICUBIC) -> None:
        self.distortion_scale, self.prob = check_prob(distortion_scale, "distortion_scale"), check_prob(prob)
        self.interpolation = check_inter(interpolation)

    def _apply(self, image: Image) -> Image:
        if not chance(self.prob):
            return image
        across, down = (int(side / 2 * self.distortion_scale) for side in image.size)
        corners = [(x, y) for x in (0, image.width - 1) for y in (0, image.height - 1)]
        moved = [(abs(x - randint(0, across)), abs(y - randint(0, down))) for x, y in corners]
        return _perspective(image, corners, moved, self.interpolation)
