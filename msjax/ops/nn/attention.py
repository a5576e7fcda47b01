"""Attention over whole sequences, under the names of MindSpore's fused kernels and of PyTorch's function."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_number, check_rank, check_shape, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.base.promotion import FLOAT_KEPT, widen
from msjax.core.dispatch import as_tensor
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import next_key
from msjax.core.residuals import loop_kernel
from msjax.core.tensor import Tensor
from msjax.ops.nn.dot_product_attention import FAR, LONG, Sight, attend, may_fuse
from msjax.ops.value_checks import check_values, inspected, refuse
from msjax.runtime import context

__all__ = [
    "FlashAttentionScore", "PromptFlashAttention", "flash_attention_score", "prompt_flash_attention",
    "scaled_dot_product_attention",
]  # fmt: skip

# The axes of each layout: Batch, Sequence, Number of heads, their Depth, H for the last two merged, and T for the
# tokens of all sequences, one after another.
_LAYOUTS = {"BSH": "bsnd", "SBH": "sbnd", "BSND": "bsnd", "BNSD": "bnsd", "TND": "bsnd", "TH": "bsnd"}
_FROM_THE_END = (3, 4, 5)  # the sparse modes whose last query lines up with the last key


def by_heads(query: Array, key: Array, value: Array, heads: int, layout: str) -> list[Array]:
    """Return the three as (batch, position, head, depth)."""
    for name, x in (("query", query), ("key", key), ("value", value)):
        check_rank(name, x, len(layout))
    if layout.endswith("H"):
        if query.shape[-1] % heads or key.shape[-1] % (depth := query.shape[-1] // heads):
            raise bad_value(f"{query.shape[-1]} and {key.shape[-1]} features do not split into {heads} heads.")
        query, key = (x.reshape(*x.shape[:-1], x.shape[-1] // depth, depth) for x in (query, key))
        value = value.reshape(*value.shape[:-1], key.shape[-2], value.shape[-1] // key.shape[-2])
    found = [jnp.einsum(f"{_LAYOUTS[layout]}->bsnd", x[None] if layout[0] == "T" else x) for x in (query, key, value)]
    if found[0].shape[2] != heads or heads % found[1].shape[2]:
        raise bad_value(f"{heads} heads do not fit {found[0].shape[2]} in 'query' and {found[1].shape[2]} in 'key'.")
    return found


def in_layout(output: Array, layout: str) -> Array:
    """Undo `by_heads`."""
    output = output[0] if layout[0] == "T" else jnp.einsum(f"bsnd->{_LAYOUTS[layout]}", output)
    return output.reshape(*output.shape[:-2], math.prod(output.shape[-2:])) if layout.endswith("H") else output


def _packed(queries: int, query_ends: Array, key_ends: Array) -> tuple[Array, ...]:
    """Return where the queries and the keys of each query's own sequence start and end."""
    check_shape("actual_seq_kvlen", key_ends, query_ends.shape)
    tokens = jnp.arange(queries)[:, None]
    owners = (tokens >= query_ends[:-1]).sum(1, keepdims=True)
    edges = [jnp.pad(ends, (1, 0)) for ends in (query_ends, key_ends)]
    return tuple(edge[owners + side] for edge in edges for side in (0, 1))


def _reach(
    shape: tuple[int, ...], lengths: tuple[Any, Any], is_packed: bool, band: tuple[int, int], from_end: bool
) -> tuple[Array, Array]:
    """Return each query's first and last key, where sequences have lengths of their own."""
    batch, queries, keys = shape
    if is_packed:
        start, stop, first, end = _packed(queries, *(x.reshape(-1) for x in lengths))
    else:
        for name, given in zip(("queries", "keys"), lengths, strict=True):
            if given is not None and given.size not in (1, batch):
                raise bad_value(f"the {name} have {given.size} lengths, for a batch of {batch}.")
        start = first = jnp.zeros((), jnp.int32)
        stop, end = (
            jnp.asarray(n) if x is None else x.reshape(-1, 1, 1, 1) for x, n in zip(lengths, shape[1:], strict=True)
        )
    own = jnp.arange(queries)[:, None]
    facing = own + (end - stop if from_end else first - start)
    last = jnp.where(own < stop, jnp.minimum(end - 1, facing + band[1]), -1)
    return jnp.maximum(first, facing + band[0]), jnp.minimum(last, keys - 1)


@loop_kernel(
    FLOAT_KEPT, raw=("mask", "shift", "query_lengths", "key_lengths", "prefix", "kept", "keep", "seed"), fewest=LONG
)
def _attention(
    query: Array, key: Array, value: Array, mask: Array | None, shift: Array | None, query_lengths: Array | None,
    key_lengths: Array | None, prefix: Array | None = None, kept: Array | None = None, keep: Array | None = None,
    seed: Array | None = None, *, heads: int, scale: float, layout: str, pattern: Any, fused: bool,
    training: bool = False, statistics: bool = False,
) -> Any:  # fmt: skip
    """In `training` the shift is scaled with the scores. Any `statistics` come before the result.

    Sparse modes from 2 on state a pattern, of which `mask` is only a picture.
    """
    query, key, value = by_heads(query, key, value, heads, layout)
    (batch, queries), keys, (mode, before, after) = query.shape[:2], key.shape[1], pattern
    has_band = mode == 4 or (mode == 0 and mask is not None)
    band = (-min(before, FAR), min(after, FAR)) if has_band else (-FAR, 0 if mode > 1 else FAR)
    sight, is_packed = Sight(kept=kept), layout[0] == "T"
    if is_packed and (shift is not None or prefix is not None or (mask is not None and mode < 2)):
        raise unsupported("packed sequences with 'real_shift', 'prefix', or a mask outside sparse modes 2 to 4")
    if mask is not None and mode < 2:
        mask = mask[..., :keys]  # libraries make masks with room for the next token
        sight = sight._replace(visible=(mask[:, None] if mask.ndim == 3 else mask) == 0)
    if shift is not None:
        sight = sight._replace(bias=widen(shift) * scale if training else shift[..., :queries, :keys])
    if kept is not None:
        check_shape("drop_mask", kept, (batch, heads, queries, -(-keys // 8)))
    if query_lengths is not None or key_lengths is not None or prefix is not None:
        lengths = query_lengths, key_lengths
        first, last = _reach((batch, queries, keys), lengths, is_packed, band, mode in _FROM_THE_END)
        last = last if prefix is None else jnp.maximum(last, prefix.reshape(-1, 1, 1, 1) - 1)
        sight, band = sight._replace(first=first, last=last), (-FAR, FAR)
    elif mode in _FROM_THE_END:
        low, high = (edge if abs(edge) >= FAR else edge + keys - queries for edge in band)
        band = low, high
    found = attend(query, key, value, sight, scale, band, keep=keep, seed=seed, fused=fused)
    if not statistics:
        return in_layout(found.output, layout)
    largest, total = (x.repeat(8, -1).astype(jnp.float32) for x in (found.largest, found.total))
    largest, total = (x[0].swapaxes(0, 1) if is_packed else x for x in (largest, total))
    return largest, total, in_layout(found.output, layout)


def refuse_options(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise unsupported(f"attention with '{name}'")


def _settings(heads: int, scale: float, layout: str, mode: int, before: int, after: int) -> dict[str, Any]:
    if check_int("sparse_mode", mode, 0) > 5:
        raise unsupported(f"attention with sparse_mode={mode}")
    return {
        "heads": check_int("the number of heads", heads, 1),
        "scale": float(check_number("the scale", scale)),
        "layout": check_choice("input_layout", layout, _LAYOUTS),
        "pattern": (mode, check_int("pre_tokens", before), check_int("next_tokens", after)),
        "fused": may_fuse(),
    }


def checked_lengths(name: str, lengths: Any, x: Tensor, layout: str) -> Tensor | None:
    """Require a length for each sequence of `x`, or if they are packed, the position at which each ends."""
    if layout[0] == "T" and (lengths is None or not as_tensor(lengths).size):
        raise bad_value(f"the layout {layout!r} needs '{name}', the running total of the sequences' lengths.")
    if lengths is None:
        return None
    check_rank(name, x, len(layout))
    lengths, most = as_tensor(lengths).reshape(-1), x.shape[layout.replace("T", "S").index("S")]
    check_values(name, lengths, lambda length: (length >= 0) & (length <= most), f"in [0, {most}]")
    if layout[0] == "T":
        (ends,) = inspected(lengths)
        refuse(ends[1:] < ends[:-1], f"'{name}' is a running total of lengths, so it must not fall.")
    return lengths


def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: None = None,
    attn_mask: Tensor | None = None,
    prefix: Any = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = 2147483647,
    next_tokens: int = 2147483647,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """Return `softmax(scalar_value * query @ key.T) @ value` for each head. A query that sees no key gives zeros.

    Args:
        query: In `input_layout`: "BSH", "SBH", "BSND", "BNSD", or for packed sequences "TND" or "TH". `key` and `value`
            may have fewer heads, each shared by a group.
        real_shift: Added to the scores before they are scaled.
        drop_mask: The weights that dropout keeps, eight to a byte. Without it, `keep_prob` below 1 draws them.
        attn_mask: Hides the keys where it is set, in sparse modes 0 and 1.
        prefix: For each sequence, how many keys all its queries see, in sparse mode 5.
        actual_seq_qlen: Where each packed sequence's queries end, as `actual_seq_kvlen` says of its keys.
        sparse_mode: 0 adds to a mask the band from `pre_tokens` before a query to `next_tokens` after it, and 1 takes
            the mask alone. 2 is causal from the first key. 3 is causal, and 4 that band, counted from the last key.

    >>> x = ops.ones((2, 5, 16))
    >>> ops.flash_attention_score(x, x, x, 4, sparse_mode=2).shape
    (2, 5, 16)
    """
    options = head_num, keep_prob, scalar_value, pre_tokens, next_tokens, inner_precise, input_layout, sparse_mode
    masks = real_shift, drop_mask, padding_mask, attn_mask, prefix, actual_seq_qlen, actual_seq_kvlen
    return FlashAttentionScore(*options)._run(False, query, key, value, *masks)


class FlashAttentionScore(Primitive):
    """Operator form of `flash_attention_score`. It returns (largest scores, denominators, a spare tensor, result).

    The first two have shape (batch, heads, queries, 8) or (tokens, heads, 8), with each value eight times.
    """

    @prim_attr_register
    def __init__(
        self, head_num: int, keep_prob: float = 1.0, scale_value: float = 1.0, pre_tokens: int = 2147483647,
        next_tokens: int = 2147483647, inner_precise: int = 0, input_layout: str = "BSH", sparse_mode: int = 0,
    ) -> None:  # fmt: skip
        self.head_num, self.keep_prob, self.scale_value = head_num, keep_prob, scale_value
        self.pre_tokens, self.next_tokens = pre_tokens, next_tokens
        self.input_layout, self.sparse_mode = input_layout, sparse_mode

    def _run(
        self, statistics: bool, /, query: Tensor, key: Tensor, value: Tensor, real_shift: Tensor | None = None,
        drop_mask: Tensor | None = None, padding_mask: None = None, attn_mask: Tensor | None = None, prefix: Any = None,
        actual_seq_qlen: Any = None, actual_seq_kvlen: Any = None,
    ) -> Any:  # fmt: skip
        refuse_options(padding_mask=padding_mask)
        is_boosted = "on" in (context.options["jit_config"].get("infer_boost"), context.options["infer_boost"])
        mode, layout = self.sparse_mode, self.input_layout
        if is_boosted and attn_mask is None and layout not in ("TND", "TH"):
            attn_mask = Tensor([[False]])  # the kernel for inference keeps to its band without one
        settings = _settings(self.head_num, self.scale_value, layout, mode, self.pre_tokens, self.next_tokens)
        if layout[0] != "T":
            refuse_options(actual_seq_qlen=actual_seq_qlen, actual_seq_kvlen=actual_seq_kvlen)
        if mode == 5 and prefix is None:
            raise bad_value("sparse_mode=5 needs 'prefix', the number of keys that all the queries of a sequence see.")
        keep = None if check_number("keep_prob", self.keep_prob, 0, 1, "(]") == 1 else self.keep_prob
        query_ends = checked_lengths("actual_seq_qlen", actual_seq_qlen, query, layout)
        key_ends = checked_lengths("actual_seq_kvlen", actual_seq_kvlen, key, layout)
        seed = None if keep is None or drop_mask is not None else next_key(for_flips=True)
        return _attention(
            query, key, value, attn_mask, real_shift, query_ends, key_ends, prefix if mode == 5 else None,
            None if keep is None else drop_mask, keep, seed, training=True, statistics=statistics, **settings,
        )  # fmt: skip

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        largest, total, result = self._run(True, *args, **kwargs)
        return largest, total, result.new_zeros((1,)), result


def prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    actual_seq_lengths: Any = None,
    actual_seq_lengths_kv: Any = None,
    pse_shift: Tensor | None = None,
    deq_scale1: None = None,
    quant_scale1: None = None,
    deq_scale2: None = None,
    quant_scale2: None = None,
    quant_offset2: None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    pre_tokens: int = 2147483647,
    next_tokens: int = 0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
) -> Tensor:
    """The inference form of `flash_attention_score`. `num_key_value_heads=0` means as many as `num_heads`.

    Queries past a sequence's length give zeros, and keys past it are hidden. `pse_shift` is added after the scaling.
    """
    refuse_options(deq_scale1=deq_scale1, quant_scale1=quant_scale1, deq_scale2=deq_scale2, quant_scale2=quant_scale2)
    refuse_options(quant_offset2=quant_offset2)
    mode = check_int("sparse_mode", sparse_mode, 0, 4)
    settings = _settings(num_heads, scale_value, input_layout, mode, pre_tokens, next_tokens)
    check_rank("key", key, len(input_layout))
    axis, shared = input_layout.replace("H", "N").index("N"), num_key_value_heads or num_heads
    if key.shape[axis] * num_heads != query.shape[axis] * shared:
        raise bad_value(f"'key' of shape {key.shape} does not have num_key_value_heads={shared}.")
    query_lengths = checked_lengths("actual_seq_lengths", actual_seq_lengths, query, input_layout)
    key_lengths = checked_lengths("actual_seq_lengths_kv", actual_seq_lengths_kv, key, input_layout)
    return _attention(query, key, value, attn_mask, pse_shift, query_lengths, key_lengths, **settings)


class PromptFlashAttention(Primitive):
    """Operator form of `prompt_flash_attention`."""

    @prim_attr_register
    def __init__(
        self, num_heads: int = 1, scale_value: float = 1.0, pre_tokens: int = 2147483647, next_tokens: int = 0,
        input_layout: str = "BSH", num_key_value_heads: int = 0, sparse_mode: int = 0, inner_precise: int = 1,
    ) -> None:  # fmt: skip
        pass

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        settings: dict[str, Any] = {name: getattr(self, name) for name in self._init_attrs}
        return prompt_flash_attention(*args, **(kwargs | settings))


@loop_kernel(FLOAT_KEPT, raw=("mask", "keep", "seed"), fewest=LONG, autocast="half")
def _scaled_dot_product(
    query: Array, key: Array, value: Array, mask: Array | None, keep: Array | None, seed: Array | None, *,
    causal: bool, scale: float, grouped: bool, fused: bool,
) -> Array:  # fmt: skip
    for name, x in (("query", query), ("key", key), ("value", value)):
        check_rank(name, x, at_least=3 if grouped else 2)
    skipped = 3 if grouped else 2
    leading = jnp.broadcast_shapes(*(x.shape[:-skipped] for x in (query, key, value)))
    query, key, value = (jnp.broadcast_to(x, leading + x.shape[-skipped:]) for x in (query, key, value))
    shape = *query.shape[:-1], value.shape[-1]

    def in_four_axes(x: Array) -> Array:
        x = x.reshape((1,) * (max(len(shape), 4) - x.ndim) + x.shape)
        x = jnp.broadcast_to(x, shape[:-3] + x.shape[-3:]) if math.prod(x.shape[:-3]) > 1 else x
        return x.reshape(math.prod(x.shape[:-3]), *x.shape[-3:])

    sight = Sight()
    if mask is not None and mask.dtype != bool and not dtypes.is_float(mask.dtype):
        raise bad_value(f"'attn_mask' must be bool or floating point, but has dtype {dtypes.from_numpy(mask.dtype)}.")
    if mask is not None:
        mask = in_four_axes(mask)
        sight = Sight(visible=mask) if mask.dtype == bool else Sight(visible=mask != -jnp.inf, bias=mask)
    query, key, value = (in_four_axes(x).swapaxes(1, 2) for x in (query, key, value))
    found = attend(query, key, value, sight, scale, (-FAR, 0 if causal else FAR), keep=keep, seed=seed, fused=fused)
    return found.output.swapaxes(1, 2).reshape(shape)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return `softmax(scale * query @ key.T) @ value` over the last two axes, with PyTorch's arguments.

    Args:
        attn_mask: Bools that are true where a query *sees* a key, or floats that are added to the scores.
        is_causal: Whether query `i` sees only the keys up to `i`.
        scale: By default `1 / sqrt(depth)`.
        enable_gqa: Whether groups of query heads, on the third axis from the end, share a key's head.

    >>> x = ops.ones((2, 4, 5, 8))
    >>> ops.scaled_dot_product_attention(x, x, x, is_causal=True).shape
    (2, 4, 5, 8)
    """
    dropping = (
        (1.0 - dropout_p, next_key(for_flips=True)) if check_number("dropout_p", dropout_p, 0, 1) else (None, None)
    )
    check_rank("query", check_type("query", query, Tensor), at_least=2)
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else float(check_number("scale", scale))
    return _scaled_dot_product(
        query, key, value, attn_mask, *dropping, causal=check_bool("is_causal", is_causal), scale=scale,
        grouped=check_bool("enable_gqa", enable_gqa), fused=may_fuse(),
    )  # fmt: skip
