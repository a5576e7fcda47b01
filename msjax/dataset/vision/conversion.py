"""Transforms that change an image's type, layout or scale of values."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_number, check_type
from msjax.base.errors import bad_value
from msjax.dataset.transforms.arrays import TypeCast, host_dtype
from msjax.dataset.transforms.base import BadInput, BuiltIn, Implementation, is_pil
from msjax.dataset.vision.base import Image, ImageTensorOperation, channels_of, size_of, suits_opencv
from msjax.dataset.vision.libraries import opencv, pillow

# Below this many elements, a call into OpenCV costs more than it saves.
_SMALL = 8192


def channels_first(image: np.ndarray) -> np.ndarray:
    """Return a new array of shape (C, H, W) from one of (H, W, C)."""
    if image.size < _SMALL or not suits_opencv(image):
        return image.transpose(2, 0, 1).copy()
    planes = np.empty((image.shape[2], *image.shape[:2]), image.dtype)
    opencv().split(image, list(planes))
    return planes


class HWC2CHW(ImageTensorOperation):
    """Move the channels to the front. An image with no axis of channels stays as it is.

    It maps an array of shape `(H, W, C)` to `(C, H, W)`, in the same dtype.

    >>> ms.dataset.vision.HWC2CHW()(np.zeros((4, 6, 3), np.uint8)).shape
    (3, 4, 6)
    """

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return channels_first(image) if image.ndim == 3 else image


class ToTensor(ImageTensorOperation):
    """Divide by 255 and move the channels to the front. The result is a NumPy array.

    It maps a Pillow image or an array of shape `(H, W, C)` to `(C, H, W)`, and `(H, W)` to `(1, H, W)`.

    Args:
        output_type: The result's dtype, as MindSpore or NumPy spells it.

    >>> image = ms.dataset.vision.ToTensor()(np.full((4, 6, 3), 255, np.uint8))
    >>> image.shape, float(image.max())
    ((3, 4, 6), 1.0)
    """

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = host_dtype(output_type)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        planes = channels_first(image) if image.ndim == 3 else image[None]
        return self._scale(planes).astype(self.output_type, copy=False)

    def _scale(self, planes: np.ndarray) -> np.ndarray:
        return np.multiply(planes, np.float32(1 / 255), dtype=np.float32)


class ToType(TypeCast):
    """Convert to a MindSpore or NumPy dtype."""


class ToNumpy(BuiltIn):
    """Turn a Pillow image into an array."""

    def _apply(self, image: np.ndarray) -> np.ndarray:
        return image.copy()


class ToPIL(ImageTensorOperation):
    """Turn an array of shape (H, W) or (H, W, C) into a Pillow image."""

    implementation = Implementation.PY

    def _apply(self, image: Image) -> Image:
        if is_pil(image):
            return image
        channels = channels_of(image)
        if channels > 4:
            raise ValueError(f"For 'ToPIL', the last axis must hold at most 4 channels, but got shape {image.shape}.")
        if channels > 1 and image.dtype != np.uint8:
            raise TypeError(f"For 'ToPIL', an image of {channels} channels must be uint8, but is {image.dtype}.")
        return pillow().Image.fromarray(image.reshape(image.shape[:2]) if channels == 1 else image)


class Rescale(BuiltIn):
    """Return `image * rescale + shift` in float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale, self.shift = check_number("rescale", rescale), check_number("shift", shift)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        result = image.astype(np.float32, order="C")
        result *= self.rescale
        if self.shift:
            result += self.shift
        return result


@functools.lru_cache(maxsize=64)
def _repeated(values: tuple[float, ...], times: int) -> np.ndarray:
    return np.tile(np.array(values, np.float32), times)


class Normalize(ImageTensorOperation):
    """Return `(image - mean) / std` for each channel, in float32.

    Args:
        mean: A list or tuple with a number for each channel, or with one for all. It is on the image's own scale: up
            to 255 after `Decode`, and up to 1 after `ToTensor`.
        std: As many numbers, each above 0.
        is_hwc: Whether the shape is `(H, W, C)`, and not `(C, H, W)`. The result has the same.

    >>> ms.dataset.vision.Normalize([100, 0], [50, 10])(np.full((1, 1, 2), 200, np.uint8)).tolist()
    [[[2.0, 20.0]]]
    """

    _takes_stacks = True

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self.mean = [check_number("mean", value, 0, 255) for value in check_type("mean", mean, list, tuple)]
        self.std = [check_number("std", value, 0, 255, "(]") for value in check_type("std", std, list, tuple)]
        if len(mean) != len(std) or not mean:
            raise bad_value(f"'mean' and 'std' must each have a value for every channel, but got {mean} and {std}.")
        self.is_hwc = check_bool("is_hwc", is_hwc)

    def _apply(self, image: np.ndarray) -> np.ndarray:
        channels = 1 if image.ndim == 2 else image.shape[2 if self.is_hwc else 0]
        if len(self.mean) not in (1, channels):
            raise BadInput(
                f"'mean' has {len(self.mean)} values, but an image of shape {image.shape} has {channels} channels "
                f"when is_hwc={self.is_hwc}. After ToTensor or HWC2CHW, pass is_hwc=False."
            )
        result = image.astype(np.float32, order="C")
        mean: Any
        std: Any
        if len(self.mean) == 1:
            rows, mean, std = result, self.mean[0], self.std[0]
        elif self.is_hwc:  # NumPy broadcasts along a whole row many times faster than along 3 channels
            rows = result.reshape(len(image), -1)
            mean, std = _repeated(tuple(self.mean), image.shape[1]), _repeated(tuple(self.std), image.shape[1])
        else:
            rows = result.reshape(channels, -1)
            mean, std = _repeated(tuple(self.mean), 1)[:, None], _repeated(tuple(self.std), 1)[:, None]
        rows -= mean
        rows /= std
        return result


class NormalizePad(Normalize):
    """`Normalize`, then add one channel of zeros."""

    _takes_stacks = False

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32", is_hwc: bool = True
    ) -> None:
        super().__init__(mean, std, is_hwc)
        self.dtype = check_choice("dtype", dtype, ("float32", "float16"))

    def _apply(self, image: np.ndarray) -> np.ndarray:
        axis = 2 if self.is_hwc else 0
        result = super()._apply(image if image.ndim == 3 else np.expand_dims(image, axis))
        return np.concatenate([result, np.zeros_like(result.take([0], axis))], axis, dtype=self.dtype)


class LinearTransformation(BuiltIn):
    """Flatten an image, subtract `mean_vector`, multiply by a square matrix, and restore the shape."""

    implementation = Implementation.PY

    def __init__(self, transformation_matrix: np.ndarray, mean_vector: np.ndarray) -> None:
        self.transformation_matrix = check_type("transformation_matrix", transformation_matrix, np.ndarray)
        self.mean_vector = check_type("mean_vector", mean_vector, np.ndarray)
        if mean_vector.ndim != 1 or transformation_matrix.shape != mean_vector.shape * 2:
            raise bad_value(
                "the matrix and the mean must have shapes (D, D) and (D,), "
                f"but have {transformation_matrix.shape} and {mean_vector.shape}."
            )

    def _apply(self, image: np.ndarray) -> np.ndarray:
        if image.size != self.mean_vector.size:
            raise ValueError(
                f"For 'LinearTransformation', the image must have {self.mean_vector.size} elements, "
                f"but has shape {image.shape}."
            )
        return ((image.ravel() - self.mean_vector) @ self.transformation_matrix).reshape(image.shape)


def _checked(image: Image) -> Image:
    if not is_pil(image) and check_type("image", image, np.ndarray).ndim < 2:
        raise RuntimeError(f"'image' must have at least 2 axes, but has shape {image.shape}.")
    return image


def get_image_size(image: Image) -> list[int]:
    """Return [height, width]."""
    return list(size_of(_checked(image)))


def get_image_num_channels(image: Image) -> int:
    """Return the number of channels."""
    return len(image.getbands()) if is_pil(image) else channels_of(_checked(image))
