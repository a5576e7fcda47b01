"""Reading, writing, decoding and encoding image files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_int, check_type
from msjax.dataset.transforms.base import BadInput, BuiltIn, Implementation, as_array
from msjax.dataset.vision import decoding
from msjax.dataset.vision.base import Image, channels_of, check_channels, check_dtype
from msjax.dataset.vision.enums import ImageReadMode
from msjax.dataset.vision.libraries import opencv, pillow

FileName = str | os.PathLike[str]


def encoded(data: Any) -> np.ndarray:
    """Return the bytes of a file as a vector of uint8."""
    if isinstance(data, (bytes, bytearray, memoryview)):
        return np.frombuffer(data, np.uint8)
    array = as_array(data)
    if array.dtype.kind == "S" and array.size == 1:
        return np.frombuffer(array.tobytes(), np.uint8)
    if array.ndim != 1 or array.dtype != np.uint8:
        raise TypeError(
            f"An encoded image must be bytes or a vector of uint8, but got {array.dtype} of shape {array.shape}. "
            "If it is decoded already, leave out the second decoding."
        )
    return np.ascontiguousarray(array)


def decode_rgb(data: Any) -> np.ndarray:
    """Decode a file's bytes to RGB of shape (H, W, 3)."""
    return decoding.to_rgb(encoded(data))


class Decode(BuiltIn):
    """Decode a file's bytes to RGB: an array of shape (H, W, 3), or a Pillow image if `to_pil`.

    It takes `bytes` or a uint8 vector, such as the `image` of `ImageFolderDataset`. The array is uint8.

    >>> import PIL.Image
    >>> PIL.Image.new("L", (6, 4)).save("grey.png")
    >>> ms.dataset.vision.Decode()(np.fromfile("grey.png", np.uint8)).shape
    (4, 6, 3)
    """

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = check_type("to_pil", to_pil, bool)
        self.implementation = Implementation.PY if to_pil else Implementation.C

    def __call__(self, img: Any) -> Image:
        try:
            return decoding.to_pil(encoded(img)) if self.to_pil else decode_rgb(img)
        except BadInput as error:
            raise self._failure(error) from None


def _path(filename: Any) -> Path:
    return Path(check_type("filename", filename, str, os.PathLike))


def read_file(filename: FileName) -> np.ndarray:
    """Return the bytes of a file as a vector of uint8."""
    if not _path(filename).is_file():
        raise RuntimeError(f"{os.fspath(filename)!r} does not exist, or is not a regular file.")
    return np.fromfile(filename, np.uint8)


def write_file(filename: FileName, data: np.ndarray) -> None:
    """Write a vector of uint8 to a file. As in MindSpore, only its owner may read a new one."""
    if check_type("data", data, np.ndarray).ndim != 1 or data.dtype != np.uint8:
        raise RuntimeError(f"'data' must be a vector of uint8, but got {data.dtype} of shape {data.shape}.")
    with open(_path(filename), "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(data.tobytes())


def _swap_red_and_blue(image: np.ndarray) -> np.ndarray:
    cv2, channels = opencv(), channels_of(image)
    return image if channels < 3 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB if channels == 3 else cv2.COLOR_BGRA2RGBA)


def decode_image(data: np.ndarray | bytes, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Decode a file's bytes to shape (H, W, C), with the channels that `mode` asks for."""
    check_type("mode", mode, ImageReadMode)
    data, cv2 = encoded(data), opencv()
    flags = (cv2.IMREAD_UNCHANGED, cv2.IMREAD_GRAYSCALE, cv2.IMREAD_COLOR)[mode]
    return np.atleast_3d(_swap_red_and_blue(decoding.to_bgr(data, flags)))


def read_image(filename: FileName, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Read an image file to shape (H, W, C), with the channels that `mode` asks for. As in MindSpore, none is alpha."""
    try:
        return np.ascontiguousarray(decode_image(read_file(filename), mode)[..., :3])
    except BadInput as error:
        raise RuntimeError(f"In {os.fspath(filename)!r}, {error}") from None


def _encode(image: Image, extension: str, *options: int) -> np.ndarray:
    array = as_array(check_type("image", image, np.ndarray, pillow().Image.Image))
    if array.ndim not in (2, 3) or not array.size:
        raise RuntimeError(f"'image' must have shape (H, W) or (H, W, C), but has shape {array.shape}.")
    check_dtype(array, np.uint8)
    check_channels(array, 1, 3)
    done, data = opencv().imencode(extension, _swap_red_and_blue(array), options)
    if not done:
        raise RuntimeError(f"An image of shape {array.shape} cannot be encoded as {extension}.")
    return data.ravel()


def encode_jpeg(image: Image, quality: int = 75) -> np.ndarray:
    """Return the bytes of a grey or RGB image as a JPEG file."""
    return _encode(image, ".jpg", opencv().IMWRITE_JPEG_QUALITY, check_int("quality", quality, 1, 100))


def encode_png(image: Image, compression_level: int = 6) -> np.ndarray:
    """Return the bytes of a grey or RGB image as a PNG file."""
    level = check_int("compression_level", compression_level, 0, 9)
    return _encode(image, ".png", opencv().IMWRITE_PNG_COMPRESSION, level)


def write_jpeg(filename: FileName, image: Image, quality: int = 75) -> None:
    """Write a grey or RGB image to a JPEG file."""
    write_file(filename, encode_jpeg(image, quality))


def write_png(filename: FileName, image: Image, compression_level: int = 6) -> None:
    """Write a grey or RGB image to a PNG file."""
    write_file(filename, encode_png(image, compression_level))
