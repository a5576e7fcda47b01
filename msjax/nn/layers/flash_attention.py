"""`mindspore.nn.layer.flash_attention`, which 2.2 has."""

from __future__ import annotations

from typing import Any, Self

from msjax import ops
from msjax.base.checks import check_bool, check_int, check_number
from msjax.core.sharding import Plan
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = ["FlashAttention"]


class FlashAttention(Cell):
    """Layer form of `ops.flash_attention_score`, over `(batch, head_num, length, head_dim)`.

    `attn_mask` hides the keys where it is set, and `alibi_mask` is added to the scaled scores.

    Args:
        dropout_rate: The share of the weights that training drops.
        prev_block_num: With a mask, how many keys before its own a query sees, as `next_block_num` says of those after.
        dp: Into how many parts the batch is cut over the devices, as `mp` says of the heads.
        use_mqa: Whether all heads share one of the key and value, which is then not cut.
        high_precision: It has no effect, since the softmax is always in float32. Nor has `tiling_stgy_name`, and
            `have_attention_mask_batch` and `alibi` only say what the inputs show.
    """

    def __init__(
        self, head_dim: int, head_num: int, dropout_rate: float = 0.0, prev_block_num: int = 65536,
        next_block_num: int = 65536, dp: int = 1, mp: int = 1, high_precision: bool = False,
        have_attention_mask_batch: bool = True, alibi: bool = False, use_mqa: bool = False,
        tiling_stgy_name: str = "sparse",
    ) -> None:  # fmt: skip
        super().__init__()
        self.head_dim, self.head_num = check_int("head_dim", head_dim, 1), check_int("head_num", head_num, 1)
        self.dropout_rate = check_number("dropout_rate", dropout_rate, 0, 1, "[)")
        self.prev_block_num = check_int("prev_block_num", prev_block_num)
        self.next_block_num = check_int("next_block_num", next_block_num)
        shared = (check_int("dp", dp, 1), 1 if check_bool("use_mqa", use_mqa) else mp, 1, 1)
        self.shard(((dp, check_int("mp", mp, 1), 1, 1), shared, shared))

    def shard(self, in_strategy: Any = None, out_strategy: Any = None) -> Self:  # type: ignore[override]
        """Cut the query, key and value. The masks follow them, so their strategies are not needed."""
        self._plan = Plan(in_strategy and in_strategy[:3], out_strategy)
        return self

    def construct(
        self, query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None,
        alibi_mask: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        root = self.head_dim**0.5
        return self._plan.run(
            ops.flash_attention_score, query, key, value, head_num=self.head_num, attn_mask=attn_mask,
            real_shift=None if alibi_mask is None else alibi_mask.float() * root, scalar_value=1 / root,
            keep_prob=1.0 - self.dropout_rate if self.training else 1.0, pre_tokens=self.prev_block_num,
            next_tokens=self.next_block_num, input_layout="BNSD",
        )  # fmt: skip
