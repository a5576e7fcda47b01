"""OpenCV and Pillow, imported on first use."""

import functools
from typing import Any


@functools.cache
def opencv() -> Any:
    """Return `cv2`, with its thread pool turned off: the pipeline's workers already fill the cores."""
    import cv2

    cv2.setNumThreads(0)
    return cv2


@functools.cache
def pillow() -> Any:
    """Return the package `PIL`, with the modules that transforms use."""
    import PIL.Image
    import PIL.ImageEnhance
    import PIL.ImageOps
    import PIL.JpegImagePlugin

    return PIL
