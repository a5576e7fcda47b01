"""What image transforms share: taking arrays or Pillow images, and reporting a bad one."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.dataset import randomness
from msjax.dataset.transforms.base import BadInput, BuiltIn, Implementation, as_array, is_pil
from msjax.dataset.vision.libraries import opencv

# An array of shape (H, W) or (H, W, C), or a Pillow image.
Image = Any

MAX_PIXELS = 2**30  # the most that OpenCV decodes


def check_pixels(height: float, width: float) -> None:
    """Refuse an image that is too large, before it is made."""
    if height * width > MAX_PIXELS:
        raise BadInput(f"an image of height {height} and width {width} is past the limit of {MAX_PIXELS} pixels.")


def size_of(image: Image) -> tuple[int, int]:
    """Return (height, width)."""
    return image.shape[:2] if isinstance(image, np.ndarray) else image.size[::-1]


def channels_of(image: np.ndarray) -> int:
    return image.shape[-1] if image.ndim > 2 else 1


def check_channels(image: np.ndarray, *counts: int) -> None:
    if channels_of(image) not in counts:
        wanted = " or ".join(map(str, counts))
        raise BadInput(f"the image must have {wanted} channels on its last axis, but has shape {image.shape}.")


def check_dtype(image: np.ndarray, *kinds: type) -> None:
    if image.dtype.type not in kinds:
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise BadInput(f"the image must be {wanted}, but is {image.dtype}. Convert it with ToType.")


def with_rank(result: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Put back the axis of a single channel, which OpenCV drops."""
    return result if result.ndim == image.ndim else result[..., None]


def suits_opencv(image: np.ndarray) -> bool:
    """Whether OpenCV moves these pixels unchanged. For other arrays, NumPy does the same job more slowly."""
    return image.dtype.char in "Bf" and channels_of(image) <= 4


def chance(prob: float) -> bool:
    return randomness.generator().random() < prob


def uniform(low: float, high: float) -> float:
    return low + (high - low) * randomness.generator().random()


def randint(low: int, high: int) -> int:
    """Draw an int between the bounds, both included."""
    return low + int((high - low + 1) * randomness.generator().random())


class ImageTensorOperation(BuiltIn):
    """A transform of one image. Its result never shares memory with its input.

    `implementation` says what `_apply` is given: C, always an array; None, an array or a Pillow image, as it came.
    """

    # Whether an array with more than three axes is taken as a stack of images.
    _takes_stacks = False

    def __call__(self, image: Any) -> Any:
        return self._run(self._image(image))

    def _image(self, image: Any) -> Image:
        if type(image) is not np.ndarray:
            if self.implementation != Implementation.C and is_pil(image):
                return image
            if not hasattr(image, "shape") and not is_pil(image):
                raise TypeError(
                    f"For '{type(self).__name__}', the input must be an array or a PIL image, but got {type(image)}."
                )
            image = as_array(image)
        if image.ndim < 2 or (image.ndim > 3 and not self._takes_stacks) or not image.size:
            advice = " Put Decode first." if image.ndim < 2 else ""
            raise self._failure(f"the input must be an image of 2 or 3 axes, but has shape {image.shape}.{advice}")
        return image

    def _run(self, image: Image, *drawn: Any) -> Any:
        is_array = type(image) is np.ndarray
        if is_array and image.ndim > 3:
            return np.stack([self._run(item, *drawn) for item in image])
        try:
            result = self._apply(image, *drawn)
        except BadInput as error:
            raise self._failure(error) from None
        except opencv().error as error:
            raise self._failure(f"OpenCV refused an image of {image.dtype} and shape {image.shape}: {error}") from None
        if is_array and type(result) is np.ndarray and (result is image or np.may_share_memory(result, image)):
            return result.copy()
        return result


class PillowOperation(ImageTensorOperation):
    """A transform that takes only Pillow images."""

    implementation = Implementation.PY

    def _image(self, image: Any) -> Image:
        if not is_pil(image):
            raise TypeError(
                f"For '{type(self).__name__}', the input must be a PIL image, but got {type(image)}. "
                "Put ToPIL() or Decode(to_pil=True) first."
            )
        return image


class JointOperation(ImageTensorOperation):
    """A random transform that treats several columns alike, such as an image and its mask."""

    _needs_one_size = False

    def __call__(self, *columns: Any) -> Any:
        images = [self._image(column) for column in columns]
        if len(images) > 1 and self._needs_one_size and len(set(map(size_of, images))) > 1:
            raise self._failure(f"the columns must have one height and width, but have {list(map(size_of, images))}.")
        try:
            drawn = self._draw(*size_of(images[0]))
        except BadInput as error:
            raise self._failure(error) from None
        return self._run(images[0], drawn) if len(images) == 1 else tuple(self._run(image, drawn) for image in images)

    def _draw(self, height: int, width: int) -> Any:
        """Return the random choice for one row, which `_apply` is given after the image."""
        raise NotImplementedError
