"""Normalisation by the statistics of a layer, a group or a neighbourhood.

Statistics are float32 for half-precision inputs, and the result has the input's dtype whatever the weights have.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.boxes import with_tangent
from msjax.base.checks import (
    check_axes,
    check_axis,
    check_bool,
    check_choice,
    check_float,
    check_int,
    check_ints,
    check_number,
    check_rank,
    check_shape,
    check_type,
)
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_ONLY, widen
from msjax.core.aliases import Ints
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.ops.linalg.matmul import per_channel

__all__ = [
    "layer_norm", "add_layer_norm", "LayerNorm", "LayerNormGrad", "LayerNormGradGrad",
    "group_norm", "rms_norm", "add_rms_norm", "RmsNorm", "RmsNormGrad",
    "L2Normalize", "L2NormalizeGrad", "lrn", "LRN", "LRNGrad",
]  # fmt: skip

Arrays = tuple[Array, ...]
_LAYER_GRAD_EPSILON = 1e-12  # fixed in MindSpore, whose LayerNormGrad has no such attribute


def widened_float(x: Array) -> Array:
    return widen(x.astype(FLOAT_ONLY.dtype_for([x])))


def moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the mean and the biased variance, keeping `axes`.

    Both sums come from one pass over the deviations from an estimate of the mean, so that they do not cancel. Across
    a batch, the first sample gives the estimate.
    """
    sample = x[:1] if 0 in axes and x.ndim > 2 else x
    estimate = lax.stop_gradient(sample.mean(axes, keepdims=True))
    deviation = x - estimate
    offset = deviation.mean(axes, keepdims=True)
    variance = jnp.square(deviation).mean(axes, keepdims=True) - jnp.square(offset)
    return estimate + offset, jnp.where(variance < 0, 0, variance)


def _affine(y: Array, gamma: Any, beta: Any) -> Array:
    y = y if gamma is None else y * gamma.astype(y.dtype)
    return y if beta is None else y + beta.astype(y.dtype)


def standardize(x: Array, mean: Array, variance: Array, gamma: Any, beta: Any, epsilon: Any) -> Array:
    scale = lax.rsqrt(variance.astype(x.dtype) + jnp.asarray(epsilon, x.dtype))
    return _affine((x - mean.astype(x.dtype)) * scale, gamma, beta)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _z_scores(axes: tuple[int, ...], x: Array, gamma: Any, beta: Any, epsilon: Array) -> tuple[Array, Array, Array]:
    """`gamma` and `beta` are None, or the same all along `axes`."""
    with jax.disable_jit():  # or each operator would be traced apart, for every shape of layer
        mean, variance = moments(x, axes)
        return standardize(x, mean, variance, gamma, beta, epsilon), mean, variance


@_z_scores.defjvp
def _z_scores_jvp(axes: tuple[int, ...], primals: Arrays, tangents: Arrays) -> tuple[Any, Any]:
    # In this form the backward pass keeps one array, and two reductions give the gradients of x, gamma and beta.
    (x, gamma, beta, epsilon), (dx, dgamma, dbeta, _) = primals, tangents
    z, mean, variance = _z_scores(axes, x, None, None, epsilon)
    with jax.disable_jit():
        scale = lax.rsqrt(variance + epsilon)
        shift, stretch = dx.mean(axes, keepdims=True), (z * dx).mean(axes, keepdims=True)
        gain = _affine(scale, gamma, None)
        dy = gain * dx + _affine(-gain * shift, None, dbeta) + z * _affine(-gain * stretch, None, dgamma)
        return (_affine(z, gamma, beta), mean, variance), (dy, shift, 2 * stretch / scale)


def normalized(x: Array, axes: tuple[int, ...], gamma: Any, beta: Any, epsilon: Any) -> tuple[Array, Array, Array]:
    """Return `x` standardized by its own moments over `axes`, scaled and shifted, and then those moments."""
    gamma, beta, epsilon = jax.tree.map(lambda value: jnp.asarray(value, x.dtype), (gamma, beta, epsilon))
    shape = lax.broadcast_shapes((1,) * x.ndim, np.shape(gamma), np.shape(beta))
    if all(shape[axis] == 1 for axis in axes):
        return _z_scores(axes, x, gamma, beta, epsilon)
    z, mean, variance = _z_scores(axes, x, None, None, epsilon)
    return _affine(z, gamma, beta), mean, variance


def saved_moments(x: Array, axes: tuple[int, ...], *saved: Array) -> Arrays:
    """Return the mean and variance that the forward pass saved, with the derivatives that they have in `x`."""
    pairs = zip(saved, moments(x, axes), strict=True)
    return tuple(with_tangent(given.reshape(found.shape).astype(x.dtype), found) for given, found in pairs)


def first_order(forward: Callable[..., Array], x: Array, dy: Array, gamma: Array) -> Arrays:
    """Return the gradients of `forward(x, gamma, beta)`."""
    check_shape("dy", dy, x.shape)
    y, pull = jax.vjp(lambda x, *weights: forward(widened_float(x), *weights), x, gamma, jnp.zeros_like(gamma))
    return pull(dy.astype(y.dtype))


def second_order(forward: Callable[..., Array], x: Array, dy: Array, gamma: Array, seeds: Arrays) -> Arrays:
    """Return the gradients of `_first_order` for `x`, `dy` and `gamma`."""
    outputs, pull = jax.vjp(lambda *inputs: first_order(forward, *inputs), widen(x), widen(dy), widen(gamma))
    found = pull(tuple(seed.reshape(out.shape).astype(out.dtype) for seed, out in zip(seeds, outputs, strict=True)))
    return tuple(gradient.astype(like.dtype) for gradient, like in zip(found, (x, dy, gamma), strict=True))


def by_channel(x: Array, axis: int, **vectors: Array | None) -> list[Any]:
    return [None if vector is None else per_channel(name, vector, x, axis) for name, vector in vectors.items()]


def _axes_from(name: str, axis: int, x: Array) -> tuple[int, ...]:
    check_rank("input", x, at_least=1)
    return tuple(range(check_axis(axis, x.ndim, name), x.ndim))


@kernel(autocast="float32", reuses=True)
def normalize_layer(
    x: Array,
    gamma: Array | None,
    beta: Array | None,
    epsilon: Array,
    *,
    norm_axis: int,
    params_axis: int,
    statistics: bool = False,
) -> Any:
    for name, weight in (("gamma", gamma), ("beta", beta)):
        if weight is not None:
            check_shape(name, weight, x.shape[_axes_from("begin_params_axis", params_axis, x)[0] :])
    y, mean, variance = normalized(widened_float(x), _axes_from("begin_norm_axis", norm_axis, x), gamma, beta, epsilon)
    return (y.astype(x.dtype), mean, variance) if statistics else y.astype(x.dtype)


def normalized_layer(x: Tensor, gamma: Any, beta: Any, epsilon: Any, norm_axis: int, params_axis: int) -> Tensor:
    """Return the result alone. The statistics take time to store, which only an eager gradient repays."""
    keeps = current.tape is not None
    found = normalize_layer(x, gamma, beta, epsilon, norm_axis=norm_axis, params_axis=params_axis, statistics=keeps)
    return found[0] if keeps else found


def layer_norm(
    input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Normalize over the last axes, which must have `normalized_shape`, then scale and shift."""
    shape = check_ints("normalized_shape", normalized_shape)
    if not shape or check_type("input", input, Tensor).shape[-len(shape) :] != shape:
        raise bad_value(f"'normalized_shape' must be the end of the input's shape {input.shape}, but is {shape}.")
    return normalized_layer(input, weight, bias, eps, -len(shape), -len(shape))


@kernel()
def _inverse_root(variance: Array, epsilon: Array) -> Array:
    return lax.rsqrt(variance + jnp.asarray(epsilon, variance.dtype))


def add_layer_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor, epsilon: float = 1e-5, additional_output: bool = False
) -> tuple[Tensor, ...]:
    """Return the `layer_norm` of `x1 + x2`, its mean, its inverse standard deviation, and the sum.

    MindSpore leaves the sum undefined without `additional_output`; here it is always right.
    """
    check_bool("additional_output", additional_output)
    total, axis = x1 + x2, -gamma.ndim
    y, mean, variance = normalize_layer(total, gamma, beta, epsilon, norm_axis=axis, params_axis=axis, statistics=True)
    return y, mean, _inverse_root(variance, epsilon), total


class LayerNorm(Primitive):
    """Normalize over the axes from `begin_norm_axis` on. It returns the result, the mean and the variance."""

    @prim_attr_register
    def __init__(self, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7) -> None:
        self.begin_norm_axis = check_int("begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = check_int("begin_params_axis", begin_params_axis)
        self.epsilon = check_float("epsilon", epsilon)

    def __call__(self, input_x: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return normalize_layer(
            input_x,
            gamma,
            beta,
            self.epsilon,
            norm_axis=self.begin_norm_axis,
            params_axis=self.begin_params_axis,
            statistics=True,
        )


@kernel()
def _layer_norm_grad(
    x: Array, dy: Array, variance: Array, mean: Array, gamma: Array, *seeds: Array, norm_axis: int, params_axis: int
) -> Arrays:
    check_shape("gamma", gamma, x.shape[_axes_from("begin_params_axis", params_axis, x)[0] :])

    def forward(x: Array, gamma: Array, beta: Array) -> Array:
        center, spread = saved_moments(x, _axes_from("begin_norm_axis", norm_axis, x), mean, variance)
        return standardize(x, center, spread, gamma, beta, _LAYER_GRAD_EPSILON)

    return second_order(forward, x, dy, gamma, seeds) if seeds else first_order(forward, x, dy, gamma)


class _LayerNormGradient(Primitive):
    @prim_attr_register
    def __init__(self, begin_norm_axis: int = 1, begin_params_axis: int = 1) -> None:
        self.begin_norm_axis = check_int("begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = check_int("begin_params_axis", begin_params_axis)

    def _apply(self, *operands: Tensor) -> tuple[Tensor, ...]:
        return _layer_norm_grad(*operands, norm_axis=self.begin_norm_axis, params_axis=self.begin_params_axis)


class LayerNormGrad(_LayerNormGradient):
    """The gradients of `LayerNorm` for its input, gamma and beta."""

    def __call__(self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
        return self._apply(x, dy, variance, mean, gamma)


class LayerNormGradGrad(_LayerNormGradient):
    """The gradients of `LayerNormGrad` for `x`, `dy` and `gamma`."""

    def __call__(
        self,
        x: Tensor,
        dy: Tensor,
        variance: Tensor,
        mean: Tensor,
        gamma: Tensor,
        d_dx: Tensor,
        d_dg: Tensor,
        d_db: Tensor,
    ) -> tuple[Tensor, ...]:
        return self._apply(x, dy, variance, mean, gamma, d_dx, d_dg, d_db)


@kernel(autocast="float32")
def _group_norm(x: Array, gamma: Array | None, beta: Array | None, epsilon: Array, *, groups: int) -> Array:
    check_rank("input", x, at_least=2)
    if x.shape[1] % groups:
        raise bad_value(f"{x.shape[1]} channels do not split into {groups} groups. Set 'num_groups' to a divisor.")
    grouped = widened_float(x).reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)
    mean, variance = (
        lax.expand_dims(jnp.repeat(values[..., 0], x.shape[1] // groups, 1), range(2, x.ndim))
        for values in moments(grouped, (2,))
    )
    scale, shift = by_channel(x, 1, gamma=gamma, beta=beta)
    return standardize(widened_float(x), mean, variance, scale, shift, epsilon).astype(x.dtype)


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Normalize each group of channels of each sample, then scale and shift each channel."""
    return _group_norm(input, weight, bias, eps, groups=check_int("num_groups", num_groups, 1))


def _mean_square(x: Array, gamma: Array) -> Array:
    check_shape("gamma", gamma, x.shape[-gamma.ndim :])
    return jnp.square(x).mean(tuple(range(-gamma.ndim, 0)), keepdims=True)


@kernel()
def _rms_norm(x: Array, gamma: Array, epsilon: Array) -> tuple[Array, Array]:
    wide = widened_float(x)
    rstd = _inverse_root.function(_mean_square(wide, gamma), epsilon)
    return (wide * rstd * gamma.astype(wide.dtype)).astype(x.dtype), rstd


@kernel()
def _rms_norm_grad(dy: Array, x: Array, rstd: Array, gamma: Array) -> Arrays:
    def forward(x: Array, gamma: Array, _: Array) -> Array:
        square = _mean_square(x, gamma)
        saved = with_tangent(rstd.reshape(square.shape).astype(x.dtype) ** -2, square)
        return x * lax.rsqrt(saved) * gamma.astype(x.dtype)

    return first_order(forward, x, dy, widen(gamma))[:2]


def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Return `x * rstd * gamma` and `rstd`, the inverse root mean square over the axes that `gamma` has."""
    return _rms_norm(x, gamma, epsilon)


def add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor, Tensor]:
    """Return the two results of `rms_norm` for `x1 + x2`, and that sum."""
    total = x1 + x2
    return *rms_norm(total, gamma, epsilon), total


class RmsNorm(Primitive):
    """Operator form of `rms_norm`."""

    @prim_attr_register
    def __init__(self, epsilon: float = 1e-6) -> None:
        self.epsilon = check_number("epsilon", epsilon, 0)

    def __call__(self, x: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
        return rms_norm(x, gamma, self.epsilon)


class RmsNormGrad(Primitive):
    """The gradients of `rms_norm` for its input and gamma."""

    def __call__(self, dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
        return _rms_norm_grad(dy, x, rstd, gamma)


@kernel(FLOAT_ONLY)
def _l2_normalize(x: Array, epsilon: Array, *, axis: tuple[int, ...]) -> Array:
    axes = check_axes(axis, x.ndim)
    scale = lax.stop_gradient(jnp.abs(x).max(axes, keepdims=True, initial=1))  # so that no square overflows
    scaled = x / scale
    return scaled * lax.rsqrt(jnp.maximum(jnp.square(scaled).sum(axes, keepdims=True), epsilon / scale / scale))


_l2_normalize_grad = gradient_kernel(_l2_normalize)


class _L2(Primitive):
    @prim_attr_register
    def __init__(self, axis: Any = 0, epsilon: float = 1e-4) -> None:
        self.axis = check_ints("axis", axis)
        self.epsilon = check_number("epsilon", epsilon)


class L2Normalize(_L2):
    """Return `x / sqrt(max(sum(x ** 2), epsilon))` along `axis`."""

    def __call__(self, x: Tensor) -> Tensor:
        return _l2_normalize(x, self.epsilon, axis=self.axis)


class L2NormalizeGrad(_L2):
    """The gradient of `L2Normalize` at `x`. The output is part of the signature, but is not needed."""

    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return _l2_normalize_grad(dout, x, self.epsilon, axis=self.axis)


@kernel(FLOAT_ONLY)
def _lrn(x: Array, bias: Array, alpha: Array, beta: Array, *, radius: int) -> Array:
    check_rank("x", x, 4)
    size, pads = (1, 2 * radius + 1, 1, 1), ((0, 0), (radius, radius), (0, 0), (0, 0))
    return x * (bias + alpha * lax.reduce_window(x * x, np.zeros((), x.dtype), lax.add, size, (1,) * 4, pads)) ** -beta


_lrn_grad = gradient_kernel(_lrn)


class _LocalResponse(Primitive):
    @prim_attr_register
    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        self.depth_radius = check_int("depth_radius", depth_radius, 0)
        self.bias, self.alpha, self.beta = (
            check_float("bias", bias),
            check_float("alpha", alpha),
            check_float("beta", beta),
        )
        check_choice("norm_region", norm_region, ("ACROSS_CHANNELS",))


class LRN(_LocalResponse):
    """Operator form of `lrn`."""

    def __call__(self, x: Tensor) -> Tensor:
        return _lrn(x, self.bias, self.alpha, self.beta, radius=self.depth_radius)


class LRNGrad(_LocalResponse):
    """The gradient of `lrn` at `x`. The output `y` is part of the signature, but is not needed."""

    def __call__(self, dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return _lrn_grad(dy, x, self.bias, self.alpha, self.beta, radius=self.depth_radius)


def lrn(
    x: Tensor,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """Return `x / (bias + alpha * s) ** beta`, where `s` sums the squares of the channels within `depth_radius`."""
    return LRN(depth_radius, bias, alpha, beta, norm_region)(x)
