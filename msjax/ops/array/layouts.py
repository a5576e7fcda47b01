"""Moving blocks of an image between space, channels and the batch, and translating between data formats."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_choice, check_int, check_ints, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import INTEGER, MOVE
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.gathering import gather
from msjax.ops.array.padding import check_pairs, pad_kernel

__all__ = [
    "pixel_shuffle", "pixel_unshuffle", "DepthToSpace", "SpaceToDepth", "channel_shuffle", "ChannelShuffle",
    "space_to_batch_nd", "SpaceToBatchND", "SpaceToBatch",
    "batch_to_space_nd", "BatchToSpaceND", "BatchToSpaceNDV2", "BatchToSpace",
    "DataFormatDimMap", "DataFormatVecPermute",
]  # fmt: skip

_Pairs = tuple[tuple[int, ...], ...]


def _divided(size: int, by: int, what: str) -> int:
    if size % by:
        raise bad_value(f"{what} must be a multiple of {by}, but is {size}.")
    return size // by


@kernel(MOVE)
def _to_space(x: Array, *, factor: int, channels_first: bool) -> Array:
    """`channels_first` says whether the channel, rather than the place in the block, varies slowest in depth."""
    check_rank("input", x, at_least=3)
    *batch, depth, height, width = x.shape
    channels = _divided(depth, factor**2, "the number of channels")
    split = (channels, factor, factor) if channels_first else (factor, factor, channels)
    blocks = x.reshape(math.prod(batch), *split, height, width)
    blocks = blocks.transpose((0, 1, 4, 2, 5, 3) if channels_first else (0, 3, 4, 1, 5, 2))
    return blocks.reshape(*batch, channels, height * factor, width * factor)


@kernel(MOVE)
def _to_depth(x: Array, *, factor: int, channels_first: bool) -> Array:
    check_rank("input", x, at_least=3)
    *batch, channels, height, width = x.shape
    height, width = _divided(height, factor, "the height"), _divided(width, factor, "the width")
    blocks = x.reshape(math.prod(batch), channels, height, factor, width, factor)
    blocks = blocks.transpose((0, 1, 3, 5, 2, 4) if channels_first else (0, 3, 5, 1, 2, 4))
    return blocks.reshape(*batch, channels * factor**2, height, width)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Turn (..., C * r * r, H, W) into (..., C, H * r, W * r). Neighbouring channels make up a block."""
    return _to_space(input, factor=check_int("upscale_factor", upscale_factor, 1), channels_first=True)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Undo `pixel_shuffle`."""
    return _to_depth(input, factor=check_int("downscale_factor", downscale_factor, 1), channels_first=True)


class _Blocks(Primitive):
    @prim_attr_register
    def __init__(self, block_size: int) -> None:
        self.block_size = check_int("block_size", block_size, 2)


class DepthToSpace(_Blocks):
    """Turn (N, r * r * C, H, W) into (N, C, H * r, W * r). Channels that lie C apart make up a block."""

    def __call__(self, x: Tensor) -> Tensor:
        check_rank("x", check_type("x", x, Tensor), 4)
        return _to_space(x, factor=self.block_size, channels_first=False)


class SpaceToDepth(_Blocks):
    """Undo `DepthToSpace`."""

    def __call__(self, x: Tensor) -> Tensor:
        check_rank("x", check_type("x", x, Tensor), 4)
        return _to_depth(x, factor=self.block_size, channels_first=False)


@kernel(MOVE)
def _channel_shuffle(x: Array, *, groups: int) -> Array:
    check_rank("x", x, at_least=3)
    each = _divided(x.shape[1], groups, "the number of channels")
    return x.reshape(x.shape[0], groups, each, *x.shape[2:]).swapaxes(1, 2).reshape(x.shape)


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Cut axis 1 into `groups`, and interleave them."""
    return _channel_shuffle(x, groups=check_int("groups", groups, 1))


class ChannelShuffle(Primitive):
    """Operator form of `channel_shuffle`."""

    @prim_attr_register
    def __init__(self, group: int) -> None:
        self.group = check_int("group", group, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return channel_shuffle(x, self.group)


def _blocks_and_margins(block: Any, margins: Any, name: str) -> tuple[tuple[int, ...], _Pairs]:
    pairs = check_pairs(name, margins, 0)
    return check_ints("block_shape", block, len(pairs), 1), pairs


@kernel(MOVE)
def _space_to_batch(x: Array, *, block: tuple[int, ...], margins: _Pairs) -> Array:
    check_rank("input_x", x, at_least=len(block) + 1)
    kept = x.ndim - len(block)
    x = pad_kernel.function(x, None, widths=((0, 0),) * kept + margins, mode="constant")
    sizes = [_divided(size, b, "a padded size") for size, b in zip(x.shape[kept:], block, strict=True)]
    cut = x.reshape(*x.shape[:kept], *(n for pair in zip(sizes, block, strict=True) for n in pair))
    moved = jnp.moveaxis(cut, range(kept + 1, cut.ndim, 2), range(len(block)))
    return moved.reshape(math.prod(block) * x.shape[0], *x.shape[1:kept], *sizes)


@kernel(MOVE)
def _batch_to_space(x: Array, *, block: tuple[int, ...], margins: _Pairs) -> Array:
    check_rank("input_x", x, at_least=len(block) + 1)
    kept, batch = x.ndim - len(block), _divided(x.shape[0], math.prod(block), "the batch size")
    cut = x.reshape(*block, batch, *x.shape[1:])
    moved = jnp.moveaxis(cut, range(len(block)), range(kept + 1, cut.ndim, 2))
    whole = moved.reshape(batch, *x.shape[1:kept], *(n * b for n, b in zip(x.shape[kept:], block, strict=True)))
    crops = ((0, 0),) * kept + tuple((-before, -after) for before, after in margins)
    return pad_kernel.function(whole, None, widths=crops, mode="constant")


def space_to_batch_nd(input_x: Tensor, block_size: Any, paddings: Any) -> Tensor:
    """Pad the last axes with zeros, cut them into blocks, and make each place in a block a part of the batch."""
    block, margins = _blocks_and_margins(block_size, paddings, "paddings")
    return _space_to_batch(input_x, block=block, margins=margins)


class SpaceToBatchND(Primitive):
    """Operator form of `space_to_batch_nd`."""

    @prim_attr_register
    def __init__(self, block_shape: Any, paddings: Any) -> None:
        self.block_shape, self.paddings = _blocks_and_margins(block_shape, paddings, "paddings")

    def __call__(self, input_x: Tensor) -> Tensor:
        return space_to_batch_nd(input_x, self.block_shape, self.paddings)


class SpaceToBatch(Primitive):
    """Operator form of `space_to_batch_nd` with square blocks."""

    @prim_attr_register
    def __init__(self, block_size: int, paddings: Any) -> None:
        self.block_size = check_int("block_size", block_size, 2)
        _, self.paddings = _blocks_and_margins((block_size,) * 2, paddings, "paddings")

    def __call__(self, input_x: Tensor) -> Tensor:
        return space_to_batch_nd(input_x, (self.block_size,) * 2, self.paddings)


def batch_to_space_nd(input_x: Tensor, block_shape: Any, crops: Any) -> Tensor:
    """Undo `space_to_batch_nd`, cropping where that pads."""
    block, margins = _blocks_and_margins(block_shape, crops, "crops")
    return _batch_to_space(input_x, block=block, margins=margins)


class BatchToSpaceND(Primitive):
    """Operator form of `batch_to_space_nd`."""

    @prim_attr_register
    def __init__(self, block_shape: Any, crops: Any) -> None:
        self.block_shape, self.crops = _blocks_and_margins(block_shape, crops, "crops")

    def __call__(self, input_x: Tensor) -> Tensor:
        return batch_to_space_nd(input_x, self.block_shape, self.crops)


class BatchToSpace(Primitive):
    """Operator form of `batch_to_space_nd` with square blocks."""

    @prim_attr_register
    def __init__(self, block_size: int, crops: Any) -> None:
        self.block_size = check_int("block_size", block_size, 2)
        _, self.crops = _blocks_and_margins((block_size,) * 2, crops, "crops")

    def __call__(self, input_x: Tensor) -> Tensor:
        return batch_to_space_nd(input_x, (self.block_size,) * 2, self.crops)


class BatchToSpaceNDV2(Primitive):
    """Operator form of `batch_to_space_nd`, with the blocks and crops as inputs."""

    def __call__(self, input_x: Tensor, block_shape: Any, crops: Any) -> Tensor:
        return batch_to_space_nd(input_x, block_shape, crops)


class _Formats(Primitive):
    @prim_attr_register
    def __init__(self, src_format: str = "NHWC", dst_format: str = "NCHW") -> None:
        self.src_format = check_choice("src_format", src_format, ("NHWC", "NCHW"))
        self.dst_format = check_choice("dst_format", dst_format, ("NHWC", "NCHW"))

    def _table(self) -> tuple[int, ...]:
        return tuple(map(self.src_format.index, self.dst_format))


@kernel(INTEGER)
def _map_axes(axes: Array, *, table: tuple[int, ...]) -> Array:
    return jnp.asarray(table, axes.dtype)[axes % len(table)]


class DataFormatDimMap(_Formats):
    """For each number of an axis in `dst_format`, give that axis's number in `src_format`, as MindSpore does."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return _map_axes(input_x, table=self._table())


class DataFormatVecPermute(_Formats):
    """Reorder four values, or four pairs, from the source format's order of axes to the other's."""

    def __call__(self, input_x: Tensor) -> Tensor:
        if check_type("input_x", input_x, Tensor).shape not in ((4,), (4, 2)):
            raise bad_value(f"the shape must be (4,) or (4, 2), but is {input_x.shape}.")
        return gather(input_x, Tensor(self._table()), 0)
