"""Decoding image files to the pixels that MindSpore gives, also where OpenCV alone would refuse or differ."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable

import numpy as np

from msjax.dataset.transforms.base import BadInput
from msjax.dataset.vision.base import MAX_PIXELS, Image, check_pixels
from msjax.dataset.vision.libraries import opencv, pillow

_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE_MARKERS = (0xC2, 0xC6, 0xCA, 0xCE)
_JPEG_START, _JPEG_END, _PNG_START = b"\xff\xd8", b"\xff\xd9", b"\x89PNG\r\n\x1a\n"
_MOST_PIXELS_A_BYTE = 1024  # a JPEG spends at least a bit on each block of 64
_LARGE_IMAGE, _LARGE_CHUNK = 1 << 27, 1 << 20


def _undecodable(data: np.ndarray, reason: object = "") -> BadInput:
    return BadInput(
        f"the {data.size} bytes that begin {data[:12].tobytes()!r} cannot be decoded: "
        f"the file is cut short, damaged or not an image. {reason}".rstrip()
    )


def _jpeg_frame(data: np.ndarray) -> tuple[bool, int] | None:
    """Check a JPEG's size, and return whether it is progressive, and its components. Other files give None.

    Pillow would hold the GIL many times as long, and refuses some metadata.
    """
    at, view = 2, data.data
    if view[:2] != _JPEG_START:
        return None
    while at + 10 <= len(view):
        marker = view[at + 1]
        if view[at] != 0xFF or not 0xC0 <= marker < 0xFF or 0xD0 <= marker <= 0xD8:
            at += 1  # libjpeg steps over stray bytes too
        elif marker in _FRAME_MARKERS:
            height, width, components = struct.unpack_from(">HHB", view, at + 5)
            check_pixels(height, width)
            if height * width > max(_LARGE_IMAGE, _MOST_PIXELS_A_BYTE * len(view)):
                raise BadInput(
                    f"a height of {height} and a width of {width} are past the limit of what a JPEG of "
                    f"{len(view)} bytes can hold: the file is cut short or damaged."
                )
            return marker in _PROGRESSIVE_MARKERS, components
        else:
            at += 2 + (view[at + 2] << 8 | view[at + 3])
    return None


def _plain_png(data: np.ndarray) -> np.ndarray:
    """Leave out a PNG's animation, which OpenCV would show in place of the picture, and metadata too large for it."""
    at, view, dropped = len(_PNG_START), data.data, []
    if view[:at] != _PNG_START:
        return data
    while at + 8 <= len(view) and view[at + 4 : at + 8] != b"IDAT":
        length, kind = struct.unpack_from(">I4s", view, at)
        if kind in (b"acTL", b"fcTL") or (length > _LARGE_CHUNK and kind[:1].islower()):
            dropped += [at, at + length + 12]
        at += length + 12
    return np.concatenate(np.split(data, dropped)[::2]) if dropped else data


def _followed(data: np.ndarray, end: bytes) -> np.ndarray:
    return np.concatenate([data, np.frombuffer(end, np.uint8)])


def _with_opencv(data: np.ndarray, flags: int) -> np.ndarray | None:
    try:
        return opencv().imdecode(_plain_png(data), flags) if data.size else None
    except opencv().error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise BadInput(f"the image is past the limit of {MAX_PIXELS} pixels, or of 2**20 on a side.") from None
        raise _undecodable(data) from error


def _rgb(data: np.ndarray) -> np.ndarray | None:
    return _with_opencv(data, opencv().IMREAD_COLOR_RGB | opencv().IMREAD_IGNORE_ORIENTATION)


def _cmyk_as_rgb(data: np.ndarray) -> np.ndarray | None:
    """OpenCV rounds differently from MindSpore, and takes every file's inks as inverted, which only Adobe's are."""
    try:
        image = pillow().JpegImagePlugin.JpegImageFile(io.BytesIO(data.data))
        image.load()
    except (OSError, SyntaxError):
        return None
    light = 255 - np.asarray(image) if "adobe" in image.info else np.asarray(image)
    return (np.multiply(light[..., :3], light[..., 3:], dtype=np.uint16) // 255).astype(np.uint8)


def _nearly_whole(data: np.ndarray, decode: Callable[[np.ndarray], np.ndarray | None]) -> np.ndarray | None:
    """Decode a JPEG that has no end, if it lacks at most its last row of blocks or the last tenth of its rows."""
    filler = b"\0" + b"\x55\xaa" * 64  # after a last byte of 0xFF, any but a zero would make a marker
    image, other = decode(_followed(data, _JPEG_END)), decode(_followed(data, filler + _JPEG_END))
    if image is None or other is None:
        return None
    needed = max(1, min(len(image) - 17, len(image) * 9 // 10))  # a block has up to 16 rows, and tints the one above
    return image if np.array_equal(image[:needed], other[:needed]) else None  # no made-up byte reached them


def to_rgb(data: np.ndarray) -> np.ndarray:
    """Decode a vector of bytes to shape (H, W, 3). As in MindSpore, EXIF orientation is not applied."""
    frame = _jpeg_frame(data)
    decode = _cmyk_as_rgb if frame and frame[1] == 4 else _rgb
    image = decode(data)
    if image is None and frame and not frame[0]:
        image = _nearly_whole(data, decode)
    if image is None:
        raise _undecodable(data)
    return image


def to_bgr(data: np.ndarray, flags: int) -> np.ndarray:
    """Decode as OpenCV reads a file: what a JPEG lacks at its end is grey, however much that is."""
    image = _with_opencv(_followed(data, _JPEG_END) if _jpeg_frame(data) else data, flags)
    if image is None:
        raise _undecodable(data)
    return image


def to_pil(data: np.ndarray) -> Image:
    """Decode to an RGB Pillow image. As in MindSpore, Pillow's own settings and limits hold."""
    module = pillow().Image
    try:
        return module.open(io.BytesIO(data.data)).convert("RGB")
    except module.DecompressionBombError as error:
        raise BadInput(f"the image is past the limit of PIL.Image.MAX_IMAGE_PIXELS: {error}") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if "MAX_TEXT" in str(error):
            raise BadInput(f"its metadata is past Pillow's limit ({error}). Use Decode(), then ToPIL().") from None
        raise _undecodable(data, f"Pillow says: {error}") from error
