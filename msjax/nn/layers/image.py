"""Layers for NCHW images: how alike two of them are, and a crop."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_int, check_number, check_rank, check_shape, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import CellList
from msjax.nn.layers.convolution import Conv2d

__all__ = ["PSNR", "SSIM", "MSSSIM", "CentralCrop"]


class _Comparison(Cell):
    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self.max_val = check_number("max_val", max_val, 0, ends="()")

    def _in_unit_range(self, img1: Tensor, img2: Tensor) -> tuple[Tensor, Tensor]:
        """Return the images in float32, over `max_val`. Every measure here is unchanged by that."""
        check_rank("img1", check_type("img1", img1, Tensor), 4)
        check_shape("img2", check_type("img2", img2, Tensor), img1.shape)
        if img1.dtype != img2.dtype:
            raise bad_type(f"the images must have one dtype, but have {img1.dtype} and {img2.dtype}. Cast one.")
        return img1.astype(dtypes.float32) / self.max_val, img2.astype(dtypes.float32) / self.max_val


class PSNR(_Comparison):
    """The peak signal-to-noise ratio of each pair of images in decibels, where pixels span `max_val`."""

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        x, y = self._in_unit_range(img1, img2)
        return -10 * ops.log10(ops.square(x - y).mean((1, 2, 3)))


class _Structural(_Comparison):
    def __init__(self, max_val: float, filter_size: int, filter_sigma: float, k1: float, k2: float) -> None:
        super().__init__(max_val)
        self.filter_size = check_int("filter_size", filter_size, 1)
        self.filter_sigma = check_number("filter_sigma", filter_sigma, 0, ends="()")
        self.k1, self.k2 = check_number("k1", k1), check_number("k2", k2)

    def _blur(self) -> Conv2d:
        """Return the Gaussian window as a frozen layer, which is how MindSpore's checkpoints hold it."""
        bell = np.exp(-0.5 * ((np.arange(self.filter_size) - (self.filter_size - 1) // 2) / self.filter_sigma) ** 2)
        window = Tensor(np.outer(bell, bell)[None, None] / bell.sum() ** 2, dtypes.float32)
        blur = Conv2d(1, 1, self.filter_size, pad_mode="valid", weight_init=window)
        blur.weight.requires_grad = False
        return blur

    def _compare(self, blur: Cell, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return for each channel the similarity, and its contrast and structure terms alone."""
        if min(x.shape[2:]) < self.filter_size:
            raise bad_value(
                f"an image, at its smallest scale, must be at least filter_size={self.filter_size} pixels each way, "
                f"but is {x.shape[2:]}. Use a smaller filter or larger images."
            )
        means = blur(ops.stack([x, y, x * y, x * x + y * y]).reshape(-1, 1, *x.shape[2:]))
        mean_x, mean_y, products, squares = ops.unstack(means.reshape(4, *x.shape[:2], -1))
        cross, power = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
        structure = (2 * (products - cross) + self.k2**2) / (squares - power + self.k2**2)
        return ((2 * cross + self.k1**2) / (power + self.k1**2) * structure).mean(-1), structure.mean(-1)


class SSIM(_Structural):
    """The structural similarity of each pair of images, averaged over Gaussian windows and channels."""

    def __init__(
        self, max_val: float = 1.0, filter_size: int = 11, filter_sigma: float = 1.5, k1: float = 0.01, k2: float = 0.03
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.conv = self._blur()

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return self._compare(self.conv, *self._in_unit_range(img1, img2))[0].mean(-1)


class MSSSIM(_Structural):
    """`SSIM` at several scales, each half the last, multiplied together with `power_factors` as exponents."""

    def __init__(
        self, max_val: float = 1.0, power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
        filter_size: int = 11, filter_sigma: float = 1.5, k1: float = 0.01, k2: float = 0.03,
    ) -> None:  # fmt: skip
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        if not check_type("power_factors", power_factors, tuple, list):
            raise bad_value("'power_factors' is empty. Give an exponent for each scale.")
        self.power_factors, self.level = power_factors, len(power_factors)
        self.multi_convs_list = CellList([self._blur() for _ in power_factors])

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        x, y = self._in_unit_range(img1, img2)
        terms = []
        for level, blur in enumerate(self.multi_convs_list):
            if level:
                x, y = ops.avg_pool2d(x, 2, 2), ops.avg_pool2d(y, 2, 2)
            similarity, structure = self._compare(blur, x, y)
            terms.append(ops.relu(similarity if level == self.level - 1 else structure) ** self.power_factors[level])
        return ops.stack(terms).prod(0).mean(-1)


class CentralCrop(Cell):
    """Keep the middle `central_fraction` of the height and of the width. The batch axis is optional."""

    def __init__(self, central_fraction: float) -> None:
        super().__init__()
        self.central_fraction = check_number("central_fraction", central_fraction, 0, 1, "(]")

    def construct(self, image: Tensor) -> Tensor:
        check_rank("image", check_type("image", image, Tensor), 3, 4)
        height, width = image.shape[-2:]
        top, left = (int((size - size * self.central_fraction) / 2) for size in (height, width))
        return image[..., top : height - top, left : width - left].copy()
