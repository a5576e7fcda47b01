"""The one attention kernel, on arrays. Its memory grows with the length, not with its square, backward too.

cuDNN runs it where that applies. Otherwise the queries go in blocks, each of which the backward pass computes again.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name

from msjax.base.checks import broadcasts_to
from msjax.base.errors import bad_value
from msjax.core.random import coin_flips
from msjax.core.state import current
from msjax.ops.array.sizes import is_open
from msjax.runtime import devices
from msjax.runtime.precision import accumulated

FAR = 1 << 30  # positions: a band that reaches this far has no edge
LONG = 1 << 19  # elements of a query, from which an eager gradient keeps the residuals of the forward pass
_MOST_SCORES = 1 << 23  # held at once on a CPU. A GPU holds eight times as many
_FEWEST_ROWS = 64  # queries in a block, whatever that holds
_KEEPS_NAMED = jax.checkpoint_policies.save_only_these_names("attended")
_MOST_STRETCHES = 8  # of the queries, each compiled for just the keys that its part of a band reaches


class Sight(NamedTuple):
    """What changes each query's scores. All broadcast to (batch, heads, queries, keys)."""

    visible: Array | None = None
    bias: Array | None = None  # added to the scaled scores
    first: Array | None = None  # the first key that a query sees, with 1 for the last axis
    last: Array | None = None
    kept: Array | None = None  # the weights that dropout keeps, eight to a byte with the first lowest


class Attended(NamedTuple):
    output: Array  # (batch, queries, heads, depth)
    largest: Array  # each query's largest score, and the denominator of its softmax: (batch, heads, queries, 1)
    total: Array
    weights: Array | None = None


def may_fuse() -> bool:
    """Whether a call made now may use cuDNN. Kernels take the answer as an attribute, since it changes their trace."""
    if devices.uses_host or current.portable or (device := devices.current()).platform != "gpu":
        return False
    return "cuda" in device.client.platform_version.lower() and float(device.compute_capability) >= 8


def attend(
    query: Array, key: Array, value: Array, sight: Sight, scale: Any, band: tuple[int, int] = (-FAR, FAR), *,
    keep: Any = None, seed: Array | None = None, fused: bool = False, with_weights: bool = False,
) -> Attended:  # fmt: skip
    """Attend over (batch, position, head, depth), where groups of query heads may share a key's head.

    A query sees a key only if the key's position less its own lies in `band`. One that sees no key gives zeros. Dropout
    keeps a share `keep` of the weights: those in `sight.kept`, or else those that `seed` draws.
    """
    (batch, queries, heads, depth), (_, keys, shared, _) = query.shape, key.shape
    if key.shape[::3] != (batch, depth) or key.shape[:3] != value.shape[:3] or heads % max(shared, 1):
        shapes = f"{query.shape}, {key.shape} and {value.shape}"
        raise bad_value(f"the query, key and value do not fit. As (batch, position, head, depth) they are {shapes}.")
    whole = batch, heads, queries, keys
    for name, x in (("mask", sight.visible), ("bias", sight.bias)):
        if x is not None and not broadcasts_to(x.shape, whole):
            raise bad_value(f"a {name} of shape {x.shape} does not fit scores of shape {whole}.")
    sight = jax.tree.map(lambda x: x.reshape((1,) * (4 - x.ndim) + x.shape), sight)
    block = functools.partial(_block, scale=scale, band=band, keep=keep, seed=seed)
    operands = query.swapaxes(1, 2), key.swapaxes(1, 2), value.swapaxes(1, 2), sight
    most = _MOST_SCORES * (1 if devices.is_cpu else 8)
    if with_weights or is_open(*whole) or queries <= _FEWEST_ROWS or batch * heads * queries * keys <= most:
        found = block(*operands, 0, 0, with_weights=with_weights)
    else:
        rows = max(most // (batch * heads * keys) // _FEWEST_ROWS, 1) * _FEWEST_ROWS
        found = _in_blocks(block, *operands, band, rows)
    is_plain = keep is None and not with_weights and sight.bias is sight.first is sight.last is None
    output = _by_cudnn(query, key, value, sight.visible, scale, band) if fused and is_plain else None
    return found._replace(output=found.output.swapaxes(1, 2) if output is None else output)


def _block(
    query: Array, key: Array, value: Array, sight: Sight, first_query: Any, first_key: int, *, scale: Any,
    band: tuple[int, int], keep: Any, seed: Array | None, with_weights: bool = False,
    saved: Callable[[Array], Array] = lambda x: x,
) -> Attended:  # fmt: skip
    """Attend with all the scores at hand. Here the heads come before the positions.

    `saved` marks what is no larger than the queries, and spares the backward pass a product and two reductions.
    """
    (batch, heads, rows, depth), (_, shared, keys, _) = query.shape, key.shape
    grouped = query.reshape(batch, shared, heads // max(shared, 1) * rows, depth)
    scores = accumulated(jnp.matmul, grouped, key.mT).reshape(batch, heads, rows, keys) * scale
    scores = scores if sight.bias is None else scores + sight.bias.astype(scores.dtype)
    places, own = (
        jnp.arange(keys, dtype=jnp.int32) + first_key,
        jnp.arange(rows, dtype=jnp.int32)[:, None] + first_query,
    )
    firsts = sight.first, own + band[0] if band[0] > -FAR else None
    lasts = sight.last, own + band[1] if band[1] < FAR else None
    tests = [places >= x for x in firsts if x is not None] + [places <= x for x in lasts if x is not None]
    if tests := tests + ([] if sight.visible is None else [sight.visible]):
        scores = jnp.where(functools.reduce(jnp.logical_and, tests), scores, -jnp.inf)
    largest = saved(lax.stop_gradient(scores).max(-1, keepdims=True, initial=-jnp.inf))
    is_blind = largest == -jnp.inf if tests or not keys else False
    powers = jnp.exp(scores - jnp.where(is_blind, 0, largest))
    total = saved(powers.sum(-1, keepdims=True))
    divisor = jnp.where(is_blind, 1, total)
    if keep is not None:
        powers = jnp.where(_kept(sight.kept, powers.shape, keep, seed, first_query), powers, 0)
        divisor = divisor * jnp.where(keep == 0, 1, keep).astype(divisor.dtype)
    mixed = saved(accumulated(jnp.matmul, powers.astype(value.dtype).reshape(*grouped.shape[:3], keys), value))
    output = (mixed.reshape(batch, heads, rows, value.shape[3]) / divisor).astype(value.dtype)
    weights = (powers / divisor).astype(value.dtype) if with_weights else None
    return Attended(output, largest, lax.stop_gradient(total), weights)


def _kept(packed: Array | None, shape: tuple[int, ...], keep: Any, seed: Any, first_query: Any) -> Array:
    if packed is not None:
        return jnp.unpackbits(packed, -1, shape[-1], "little") != 0
    return coin_flips(seed, keep, shape, first_query)


def _in_blocks(
    block: Any, query: Array, key: Array, value: Array, sight: Sight, band: tuple[int, int], rows: int
) -> Attended:
    queries, keys = query.shape[2], key.shape[2]
    count = queries // rows
    # XLA opens a loop of one block, and then keeps its scores for the backward pass.
    stretches = 1 if band[0] <= -queries and band[1] >= keys else min(max(count // 2, 1), _MOST_STRETCHES)
    edges = sorted({0, queries, *(count * (i + 1) // stretches * rows for i in range(stretches))})
    found = []
    for start, stop in itertools.pairwise(edges):
        low = min(max(start + band[0], 0), keys) // 8 * 8  # whole bytes of `kept`
        high = max(min(stop + band[1], keys), low)
        near = _columns(sight, low, high)
        found.append(_stretch(block, query, key[:, :, low:high], value[:, :, low:high], near, start, stop, low, rows))
    return jax.tree.map(lambda *parts: jnp.concatenate(parts, 2), *found)


def _columns(sight: Sight, low: int, high: int) -> Sight:
    visible, bias = (x if x is None or x.shape[3] == 1 else x[..., low:high] for x in (sight.visible, sight.bias))
    kept = None if sight.kept is None else sight.kept[..., low // 8 : -(-high // 8)]
    return sight._replace(visible=visible, bias=bias, kept=kept)


def _stretch(
    block: Any, query: Array, key: Array, value: Array, sight: Sight, start: int, stop: int, low: int, rows: int
) -> Attended:
    """Attend from the queries between `start` and `stop`, which are whole blocks of `rows` or fewer than one."""
    rows = min(rows, stop - start)

    def cut(x: Array | None) -> Array | None:
        if x is None or x.shape[2] == 1:
            return None
        return jnp.moveaxis(x[:, :, start:stop].reshape(*x.shape[:2], (stop - start) // rows, rows, x.shape[3]), 2, 0)

    saved = functools.partial(checkpoint_name, name="attended")

    @functools.partial(jax.checkpoint, prevent_cse=False, policy=_KEEPS_NAMED)
    def one(parts: tuple[Any, ...]) -> Attended:
        first, queries, *own = parts
        seen = Sight(*(whole if part is None else part for whole, part in zip(sight, own, strict=True)))
        return block(queries, key, value, seen, first, low, saved=saved)

    found = lax.map(one, (jnp.arange(start, stop, rows, jnp.int32), *map(cut, (query, *sight))))
    return jax.tree.map(lambda x: jnp.moveaxis(x, 0, 2).reshape(*x.shape[1:3], stop - start, x.shape[4]), found)


def _by_cudnn(
    query: Array, key: Array, value: Array, visible: Array | None, scale: Any, band: tuple[int, int]
) -> Array | None:
    """Return the output, or None for a call that cuDNN does not take."""
    (_, queries, _, depth), keys = query.shape, key.shape[1]
    fits = query.dtype.itemsize == 2 and depth % 8 == 0 and depth == value.shape[3] <= 128 and isinstance(scale, float)
    if not (fits and query.size and key.size) or (visible is not None and (queries % 2 or keys % 2)):
        return None
    has_first, has_last = band[0] > -queries, band[1] < keys - 1
    is_causal = band[1] == 0 and queries == keys and band[0] <= 0
    if (has_first or has_last) and not is_causal:
        return None
    if visible is None:
        options = {"is_causal": has_last, "local_window_size": (-band[0], 0) if has_first else None}
        return jax.nn.dot_product_attention(query, key, value, scale=scale, implementation="cudnn", **options)  # type: ignore[call-overload]
    ahead = jnp.arange(keys, dtype=jnp.int32) - jnp.arange(queries, dtype=jnp.int32)[:, None]
    visible = visible & (ahead >= band[0]) & (ahead <= band[1])
    sees = visible.any(3, keepdims=True)  # cuDNN would give a query that sees nothing the mean, and no right gradient
    output = jax.nn.dot_product_attention(query, key, value, mask=visible | ~sees, scale=scale, implementation="cudnn")
    return jnp.where(sees.swapaxes(1, 2), output, 0)
