"""The classes of 1.x's `vision.c_transforms` that differ from today's."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_bool
from msjax.base.errors import unsupported
from msjax.dataset.vision import codecs
from msjax.dataset.vision.base import ImageTensorOperation, check_channels


class Decode(codecs.Decode):
    """Decode a file's bytes to an RGB array."""

    def __init__(self, rgb: bool = True) -> None:
        if not check_bool("rgb", rgb):
            raise unsupported("rgb=False, which MindSpore refuses too. Follow Decode with RgbToBgr")
        super().__init__()


class RgbToBgr(ImageTensorOperation):
    """Reverse the three channels on the last axis."""

    def _apply(self, image: np.ndarray) -> np.ndarray:
        check_channels(image, 3)
        return image[..., ::-1]
