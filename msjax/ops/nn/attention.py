"""Scaled dot-product attention under the names of MindSpore's fused kernels. The scores are held in full."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_choice, check_int, check_number, check_rank
from msjax.base.errors import bad_value, unsupported
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.runtime import context

__all__ = ["FlashAttentionScore", "PromptFlashAttention", "flash_attention_score", "prompt_flash_attention"]

# The axes of each layout: Batch, Sequence, Number of heads, their Depth, and H for the last two merged.
_LAYOUTS = {"BSH": "bsnd", "SBH": "sbnd", "BSND": "bsnd", "BNSD": "bnsd"}


def _visible(mask: Array | None, queries: int, keys: int, mode: int, before: int, after: int) -> Array:
    """Return which keys each query sees. Sparse modes 2 to 4 state a pattern, of which `mask` is only a picture."""
    ahead = jnp.arange(keys) - jnp.arange(queries)[:, None] - (keys - queries if mode in (3, 4) else 0)
    band = (ahead >= -before) & (ahead <= after)
    if mode >= 2:
        return band if mode == 4 else ahead <= 0
    if mask is None:
        return jnp.ones_like(band)
    mask = mask[..., :keys]  # libraries make masks with room for the next token
    allowed = (mask[:, None] if mask.ndim == 3 else mask) == 0
    return allowed if mode == 1 else allowed & band


@kernel(FLOAT_ONLY, raw="mask")
def _attention(
    query: Array, key: Array, value: Array, mask: Array | None, shift: Array | None = None, *, heads: int,
    scale: float, layout: str, pattern: Any, statistics: bool = False,
) -> Any:  # fmt: skip
    """With `statistics`, each query's largest score and its softmax's denominator come before the result."""
    for name, x in (("query", query), ("key", key), ("value", value)):
        check_rank(name, x, len(layout))
    if merged := layout.endswith("H"):
        if query.shape[2] % heads:
            raise bad_value(f"{query.shape[2]} features do not split into {heads} heads.")
        query = query.reshape(*query.shape[:2], heads, -1)
        key = key.reshape(*key.shape[:2], -1, query.shape[3])
        value = value.reshape(*value.shape[:2], key.shape[2], -1)
    query, key, value = (jnp.einsum(f"{_LAYOUTS[layout]}->bnsd", x) for x in (query, key, value))
    if query.shape[1] != heads or heads % key.shape[1]:
        raise bad_value(f"{heads} heads do not fit {query.shape[1]} in 'query' and {key.shape[1]} in 'key'.")
    key, value = (jnp.repeat(x, heads // x.shape[1], 1) for x in (key, value))
    scores = scale * (jnp.matmul(query, key.mT, precision="highest") + (0 if shift is None else shift))
    visible = _visible(mask, query.shape[2], key.shape[2], *pattern)
    weights = jax.nn.softmax(scores, where=visible)
    result = jnp.einsum(f"bnst,bntd->{_LAYOUTS[layout]}", weights, value, precision="highest")
    result = result.reshape(*result.shape[:2], -1) if merged else result
    if not statistics:
        return result
    largest = jax.lax.stop_gradient(scores).max(-1, keepdims=True, where=visible, initial=-jnp.inf)
    total = jnp.exp(jax.lax.stop_gradient(scores) - largest).sum(-1, keepdims=True, where=visible)
    return largest.repeat(8, -1), total.repeat(8, -1), result


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise unsupported(f"attention with '{name}'")


def _settings(heads: int, scale: float, layout: str, mode: int, before: int, after: int) -> dict[str, Any]:
    if layout in ("TND", "TH") or check_int("sparse_mode", mode, 0) > 4:
        raise unsupported(f"attention with input_layout={layout!r} and sparse_mode={mode}")
    return {
        "heads": check_int("the number of heads", heads, 1),
        "scale": check_number("the scale", scale),
        "layout": check_choice("input_layout", layout, _LAYOUTS),
        "pattern": (mode, check_int("pre_tokens", before), check_int("next_tokens", after)),
    }


def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: None = None,
    padding_mask: None = None,
    attn_mask: Tensor | None = None,
    prefix: None = None,
    actual_seq_qlen: None = None,
    actual_seq_kvlen: None = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = 2147483647,
    next_tokens: int = 2147483647,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """Return `softmax(scalar_value * query @ key.T) @ value` for each head, hiding the keys where `attn_mask` is set.

    `real_shift` is added to the scores before they are scaled. A query that sees no key gives zeros.
    Every `inner_precise` computes in at least float32.
    """
    options = head_num, keep_prob, scalar_value, pre_tokens, next_tokens, inner_precise, input_layout, sparse_mode
    masks = real_shift, drop_mask, padding_mask, attn_mask, prefix, actual_seq_qlen, actual_seq_kvlen
    return FlashAttentionScore(*options)._run(False, query, key, value, *masks)


class FlashAttentionScore(Primitive):
    """Operator form of `flash_attention_score`. It returns (largest scores, denominators, a spare tensor, result).

    The first two have shape (batch, heads, queries, 8), with each value eight times.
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
        drop_mask: None = None, padding_mask: None = None, attn_mask: Tensor | None = None, prefix: None = None,
        actual_seq_qlen: None = None, actual_seq_kvlen: None = None,
    ) -> Any:  # fmt: skip
        _refuse(drop_mask=drop_mask, padding_mask=padding_mask, prefix=prefix)
        _refuse(actual_seq_qlen=actual_seq_qlen, actual_seq_kvlen=actual_seq_kvlen)
        if self.keep_prob != 1:
            raise unsupported(f"attention with keep_prob={self.keep_prob}")
        if attn_mask is None and "on" in (
            context.options["jit_config"].get("infer_boost"),
            context.options["infer_boost"],
        ):
            attn_mask = Tensor(
                [[False]]
            )  # the kernel for inference keeps to `pre_tokens` and `next_tokens` without one
        pattern = self.sparse_mode, self.pre_tokens, self.next_tokens
        settings = _settings(self.head_num, self.scale_value, self.input_layout, *pattern)
        return _attention(query, key, value, attn_mask, real_shift, statistics=statistics, **settings)

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        largest, total, result = self._run(True, *args, **kwargs)
        return largest.float(), total.float(), result.new_zeros((1,)), result


def prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    actual_seq_lengths: None = None,
    actual_seq_lengths_kv: None = None,
    pse_shift: None = None,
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
    """The inference form of `flash_attention_score`. `num_key_value_heads=0` means as many as `num_heads`."""
    _refuse(actual_seq_lengths=actual_seq_lengths, actual_seq_lengths_kv=actual_seq_lengths_kv, pse_shift=pse_shift)
    _refuse(deq_scale1=deq_scale1, quant_scale1=quant_scale1, deq_scale2=deq_scale2, quant_scale2=quant_scale2)
    _refuse(quant_offset2=quant_offset2)
    settings = _settings(num_heads, scale_value, input_layout, sparse_mode, pre_tokens, next_tokens)
    check_rank("key", key, len(input_layout))
    axis, shared = input_layout.replace("H", "N").index("N"), num_key_value_heads or num_heads
    if key.shape[axis] * num_heads != query.shape[axis] * shared:
        raise bad_value(f"'key' of shape {key.shape} does not have num_key_value_heads={shared}.")
    return _attention(query, key, value, attn_mask, **settings)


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
