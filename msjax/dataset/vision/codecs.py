"""Reading, writing, decoding and encoding image files."""

from __future__ import annotations

import io
import os
import struct
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_int, check_type
from msjax.dataset.transforms.base import BadInput, BuiltIn, Implementation, as_array
from msjax.dataset.vision.base import Image, channels_of, check_channels, check_dtype, check_pixels
from msjax.dataset.vision.enums import ImageReadMode
from msjax.dataset.vision.libraries import opencv, pillow

FileName = str | os.PathLike[str]

_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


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


def _undecodable(data: np.ndarray) -> BadInput:
    return BadInput(
        f"the {data.size} bytes that begin {data[:12].tobytes()!r} cannot be decoded: "
        "the file is cut short, damaged or not an image."
    )


def _jpeg_frame(data: np.ndarray) -> tuple[int, ...] | None:
    """Return a regular JPEG's height, width and components. Pillow would hold the GIL many times as long."""
    at, view = 2, data.data
    if view[:2] != b"\xff\xd8":
        return None
    while at + 10 <= len(view) and view[at] == 0xFF and 0xC0 <= view[at + 1] < 0xFF:
        if view[at + 1] in _FRAME_MARKERS:
            return struct.unpack_from(">HHB", view, at + 5)
        if 0xD0 <= view[at + 1] <= 0xDA:  # these have no length, or begin the pixels
            break
        at += 2 + (view[at + 2] << 8 | view[at + 3])
    return None


def _open(data: np.ndarray, *, load: bool) -> Image:
    """Read the header with Pillow and check the size, then read the pixels if `load`."""
    module = pillow().Image
    try:
        image = module.open(io.BytesIO(data.data))
        check_pixels(image.height, image.width)
        if load:
            image.load()
    except module.DecompressionBombError as error:
        raise BadInput(f"the image is past the limit of pixels: {error}") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise _undecodable(data) from error
    return image


def _is_cmyk_jpeg(data: np.ndarray) -> bool:
    """Read the header, and refuse an image that is too large."""
    frame = _jpeg_frame(data)
    if frame is None:
        header = _open(data, load=False)
        return header.format == "JPEG" and header.mode == "CMYK"
    check_pixels(frame[0], frame[1])
    return frame[2] == 4


def _imdecode(data: np.ndarray, flags: int) -> np.ndarray:
    image = opencv().imdecode(data, flags)
    if image is None:
        raise _undecodable(data)
    return image


def decode_rgb(data: np.ndarray) -> np.ndarray:
    """Decode a file's bytes to RGB of shape (H, W, 3). As in MindSpore, EXIF orientation is not applied."""
    data, cv2 = encoded(data), opencv()
    if _is_cmyk_jpeg(data):  # OpenCV's conversion rounds differently from MindSpore's
        light = 255 - np.asarray(_open(data, load=True), np.uint16)
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    return _imdecode(data, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)


def _decode_pil(data: np.ndarray) -> Image:
    image = _open(data, load=True)
    if image.mode.startswith("I;16"):  # Pillow would clip at 255, leaving the picture white
        image = pillow().Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


class Decode(BuiltIn):
    """Decode a file's bytes to RGB: an array of shape (H, W, 3), or a Pillow image if `to_pil`."""

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = check_type("to_pil", to_pil, bool)
        self.implementation = Implementation.PY if to_pil else Implementation.C

    def __call__(self, img: Any) -> Image:
        try:
            return _decode_pil(encoded(img)) if self.to_pil else decode_rgb(img)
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
    """Write a vector of uint8 to a file."""
    if check_type("data", data, np.ndarray).ndim != 1 or data.dtype != np.uint8:
        raise RuntimeError(f"'data' must be a vector of uint8, but got {data.dtype} of shape {data.shape}.")
    _path(filename).write_bytes(data.tobytes())


def _swap_red_and_blue(image: np.ndarray) -> np.ndarray:
    cv2, channels = opencv(), channels_of(image)
    return image if channels < 3 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB if channels == 3 else cv2.COLOR_BGRA2RGBA)


def decode_image(data: np.ndarray | bytes, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Decode a file's bytes to shape (H, W, C), with the channels that `mode` asks for."""
    check_type("mode", mode, ImageReadMode)
    data, cv2 = encoded(data), opencv()
    _is_cmyk_jpeg(data)
    flags = (cv2.IMREAD_UNCHANGED, cv2.IMREAD_GRAYSCALE, cv2.IMREAD_COLOR)[mode]
    return np.atleast_3d(_swap_red_and_blue(_imdecode(data, flags)))


def read_image(filename: FileName, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Read an image file to shape (H, W, C), with the channels that `mode` asks for."""
    try:
        return decode_image(read_file(filename), mode)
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
