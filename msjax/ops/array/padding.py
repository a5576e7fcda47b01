"""Padding."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_bool, check_choice, check_int, check_ints, check_rank, check_type, plain
from msjax.base.errors import bad_value
from msjax.base.jax_internals import max_dim, min_dim
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros
from msjax.ops.array.masking import INTO_FIRST
from msjax.ops.array.sizes import check_size

__all__ = ["pad", "Pad", "PadV3", "mirror_pad", "MirrorPad", "MirrorPadGrad", "padding", "Padding"]

_Widths = tuple[tuple[int, ...], ...]
_NUMPY_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "edge": "edge", "circular": "wrap"}
_MIRRORS = ("REFLECT", "SYMMETRIC")


def _border(x: Array, axis: int, width: int, mode: str, first: bool) -> list[Array]:
    """Return what comes before or after `x` on `axis`, if anything."""
    if width <= 0:
        return []
    if (size := x.shape[axis]) < (width if mode == "wrap" else 1):
        raise bad_value(f"axis {axis} has {size} elements left, too few to pad it by {width} in this mode.")
    skipped, count = int(mode == "reflect"), 1 if mode == "edge" else width
    start = skipped if first != (mode == "wrap") else size - skipped - count
    part = lax.slice_in_dim(x, start, start + count, axis=axis)
    if mode == "edge":
        return [jnp.broadcast_to(part, (*x.shape[:axis], width, *x.shape[axis + 1 :]))]
    return [part if mode == "wrap" else lax.rev(part, (axis,))]


@kernel(INTO_FIRST)
def pad_kernel(x: Array, value: Array | None, *, widths: _Widths, mode: str) -> Array:
    """Pad each axis by a pair of widths, in one of NumPy's modes. A negative width crops."""
    if len(widths) != x.ndim:
        raise bad_value(f"the padding is for {len(widths)} axes, but the input has shape {x.shape}.")
    for axis, (size, pair) in enumerate(zip(x.shape, widths, strict=True)):
        if size + sum(min_dim(width, 0) for width in pair) < 0:
            raise bad_value(f"the padding {pair} crops more than the {size} elements of axis {axis}.")
        widest = {"reflect": max_dim(size - 1, 0), "symmetric": size, "wrap": size}.get(mode)
        if widest is not None and any(width > widest for width in pair):
            raise bad_value(
                f"axis {axis} of size {size} can be padded by at most {widest} in this mode, but got {pair}."
            )
    check_size(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))
    fill = jnp.zeros((), x.dtype) if value is None else value.reshape(())
    if mode == "constant":
        return lax.pad(x, fill, [(before, after, 0) for before, after in widths])
    crop = [(min(before, 0), min(after, 0), 0) for before, after in widths]
    if mode == "wrap":  # a circle closes over what is left after cropping, but a mirror may show what is cropped
        x = lax.pad(x, fill, crop)
    for axis, (before, after) in reversed(list(enumerate(widths))):
        if max(before, after) > 0:
            x = lax.concatenate([*_border(x, axis, before, mode, True), x, *_border(x, axis, after, mode, False)], axis)
    return x if mode == "wrap" else lax.pad(x, fill, crop)


_pad_grad = gradient_kernel(pad_kernel)


def check_pairs(name: str, pairs: Any, low: int | None = None) -> _Widths:
    """Require a sequence of pairs of ints."""
    pairs = check_type(name, plain(pairs), tuple)
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise bad_value(f"'{name}' must hold a pair of ints for each axis, but is {pairs}.")
    return tuple(check_ints(name, pair, low=low) for pair in pairs)


def _from_last(flat: Any, rank: int, contiguous: bool = True) -> _Widths:
    """Return a pair for every axis from widths listed for the last axes, the very last first."""
    widths = check_ints("padding", check_type("padding", plain(flat), tuple))
    count, odd = divmod(len(widths), 2)
    if odd or count > rank:
        raise bad_value(f"the padding must be two widths for each of up to {rank} axes, but is {widths}.")
    pairs = [widths[2 * i : 2 * i + 2] if contiguous else widths[i::count] for i in range(count)]
    return ((0, 0),) * (rank - count) + tuple(reversed(pairs))


def _padded(x: Tensor, widths: _Widths, mode: str, value: Any) -> Tensor:
    if mode != "constant" and value is not None and plain(value) != 0:
        raise bad_value(f"a value is used only in the mode 'constant', but got {value} in the mode {mode!r}.")
    return pad_kernel(x, value, widths=widths, mode=_NUMPY_MODES[mode])


def pad(
    input_x: Tensor, padding: Any = None, mode: str = "constant", value: Any = None, *, paddings: Any = None
) -> Tensor:
    """Pad by (before, after) for the last axis, then for the one before it, and so on. A negative width crops.

    1.8's form, `paddings`, is nested: a pair for every axis, from the first.
    """
    given = plain(padding if paddings is None else paddings)
    nested = isinstance(given, tuple) and tuple in map(type, given)
    widths = (
        check_pairs("paddings", given) if nested else _from_last(given, check_type("input_x", input_x, Tensor).ndim)
    )
    return _padded(input_x, widths, check_choice("mode", mode, ("constant", "reflect", "replicate", "circular")), value)


class Pad(Primitive):
    """Pad with zeros, by a pair of widths for every axis from the first."""

    @prim_attr_register
    def __init__(self, paddings: Any) -> None:
        self.paddings = check_pairs("paddings", check_type("paddings", paddings, tuple))

    def __call__(self, input_x: Tensor) -> Tensor:
        return pad_kernel(input_x, None, widths=self.paddings, mode="constant")


class PadV3(Primitive):
    """Operator form of `pad`. Unless `paddings_contiguous`, all the widths before come ahead of those after."""

    @prim_attr_register
    def __init__(self, mode: str = "constant", paddings_contiguous: bool = True) -> None:
        self.mode = check_choice("mode", mode, ("constant", "reflect", "edge", "circular"))
        self.paddings_contiguous = check_bool("paddings_contiguous", paddings_contiguous)

    def __call__(self, x: Tensor, paddings: Any, constant_value: Any = None) -> Tensor:
        widths = _from_last(paddings, check_type("x", x, Tensor).ndim, self.paddings_contiguous)
        return _padded(x, widths, self.mode, constant_value)


def mirror_pad(input_x: Tensor, paddings: Any, mode: str) -> Tensor:
    """Pad every axis by a pair of widths with its mirror image: "SYMMETRIC" repeats the edge, "REFLECT" does not."""
    mode = check_choice("mode", mode, _MIRRORS).lower()
    return pad_kernel(input_x, None, widths=check_pairs("paddings", paddings, 0), mode=mode)


class _Mirror(Primitive):
    @prim_attr_register
    def __init__(self, mode: str = "REFLECT") -> None:
        self.mode = check_choice("mode", mode, _MIRRORS)


class MirrorPad(_Mirror):
    """Operator form of `mirror_pad`."""

    def __call__(self, input_x: Tensor, paddings: Any) -> Tensor:
        return mirror_pad(input_x, paddings, self.mode)


class MirrorPadGrad(_Mirror):
    """The gradient of `mirror_pad`."""

    def __call__(self, dy: Tensor, paddings: Any) -> Tensor:
        widths = check_pairs("paddings", paddings, 0)
        check_rank("dy", dy, len(widths))
        blank = zeros([size - sum(pair) for size, pair in zip(dy.shape, widths, strict=True)], dy.dtype)
        return _pad_grad(dy, blank, None, widths=widths, mode=self.mode.lower())


def padding(x: Tensor, pad_dim_size: int = 8) -> Tensor:
    """Extend a last axis of size 1 to `pad_dim_size` with zeros."""
    check_rank("x", check_type("x", x, Tensor), at_least=2)
    if x.shape[-1] != 1:
        raise bad_value(f"the last axis must have size 1, but the shape is {x.shape}.")
    return pad(x, (0, check_int("pad_dim_size", pad_dim_size, 1) - 1))


class Padding(Primitive):
    """Operator form of `padding`."""

    @prim_attr_register
    def __init__(self, pad_dim_size: int = 8) -> None:
        self.pad_dim_size = check_int("pad_dim_size", pad_dim_size, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return padding(x, self.pad_dim_size)
