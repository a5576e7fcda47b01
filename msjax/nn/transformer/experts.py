"""A mixture of experts, in which each token goes through a few of many feed-forward networks."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_int, check_type
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.linear import Dense
from msjax.nn.transformer.configs import (
    MoEConfig,
    MoEParallelConfig,
    _check_moe_config,
    check_parts,
    default_moe_config,
    default_moeparallel_config,
)
from msjax.nn.transformer.inputs import check_floats
from msjax.nn.transformer.layers import FeedForward

__all__ = ["MoE"]

_TINY = 1e-9  # keeps a sum of no weights from dividing by zero


@kernel()
def _route(logits: Array, *, groups: int, sharing: int, chosen: int, capacity: int) -> tuple[Array, Array, Array]:
    """Return for each token its `chosen` rows of the experts' input, their weights, and the loss for uneven use.

    Each of the `groups` of tokens has `capacity` rows at each expert, which go to the earliest tokens, and to first
    choices before second ones. A token that finds none gets the row past the end. The rows are in the order that
    `FeedForward` reads: (groups / sharing, expert, sharing, capacity).
    """
    experts = logits.shape[-1]
    odds = jax.nn.softmax(logits.astype(jnp.float32).reshape(groups, -1, experts))
    group = jnp.arange(groups, dtype=jnp.int32)[:, None]
    filled, loss = jnp.zeros((groups, 1, experts), jnp.int32), jnp.zeros((), jnp.float32)
    rows, gates = [], []
    for _ in range(chosen):
        expert = odds.argmax(-1).astype(jnp.int32)
        wants = expert[..., None] == jnp.arange(experts, dtype=jnp.int32)
        shares = odds / (odds.sum(-1, keepdims=True) + _TINY)
        loss += (wants.mean(1, dtype=jnp.float32) * shares.mean(1)).mean() * experts**2
        places = wants.cumsum(1, dtype=jnp.int32) - 1 + filled
        gets = wants & (places < capacity)
        row = ((group // sharing * experts + expert) * sharing + group % sharing) * capacity
        rows.append(jnp.where(gets.any(-1), row + (places * gets).sum(-1, jnp.int32), groups * experts * capacity))
        gates.append(jnp.where(gets, odds, 0).sum(-1))
        filled += gets.sum(1, jnp.int32, keepdims=True)
        odds = jnp.where(gets, 0, odds)
    weights = jnp.stack(gates, -1).reshape(-1, chosen)
    return jnp.stack(rows, -1).reshape(-1, chosen), weights / (weights.sum(-1, keepdims=True) + _TINY), loss


@kernel()
def _dispatch(tokens: Array, rows: Array, *, count: int) -> Array:
    return jnp.zeros((count, tokens.shape[1]), tokens.dtype).at[rows].add(tokens[:, None], mode="drop")


@kernel()
def _combine(results: Array, rows: Array, weights: Array) -> Array:
    return (results.at[rows].get(mode="fill", fill_value=0) * weights[..., None]).sum(1).astype(results.dtype)


class _Router(Cell):
    """Score each expert for each token, in float32."""

    def __init__(self, hidden_size: int, experts: int, groups: int) -> None:
        super().__init__()
        self.dense = Dense(hidden_size, experts, "normal", has_bias=False)
        self.dense.matmul.shard(((groups, 1), (1, 1)))

    def construct(self, tokens: Tensor) -> Tensor:
        return self.dense(tokens.astype(dtypes.float32))


class MoE(Cell):
    """`FeedForward` with several experts. It returns the output, and a loss that is least when they are used evenly.

    A token's output is the weighted mean over the experts that took it, or zero if those that it chose were full.
    Each of the batch's `data_parallel` parts fills the experts on its own. See `MoEConfig`.

    >>> from mindspore.nn.transformer.moe import MoE, MoEConfig
    >>> output, loss = MoE(8, 16, 0.1, moe_config=MoEConfig(expert_num=4))(ops.ones((2, 5, 8)))
    >>> output.shape, loss.shape
    ((2, 5, 8), ())
    """

    def __init__(
        self, hidden_size: int, ffn_hidden_size: int, dropout_rate: float, hidden_act: Any = "gelu",
        param_init_type: dtypes.Type = dtypes.float32, moe_config: MoEConfig = default_moe_config,
        parallel_config: MoEParallelConfig = default_moeparallel_config,
    ) -> None:  # fmt: skip
        super().__init__()
        _check_moe_config(moe_config, check_type("parallel_config", parallel_config, MoEParallelConfig))
        self.hidden_size, self.expert_dim = check_int("hidden_size", hidden_size, 1), moe_config.expert_num
        self.capacity_factor, self.aux_loss_factor = moe_config.capacity_factor, moe_config.aux_loss_factor
        self.num_experts_chosen = moe_config.num_experts_chosen
        self.dp, self.ep = parallel_config.data_parallel, parallel_config.expert_parallel
        sizes = hidden_size, ffn_hidden_size
        self.ffn = FeedForward(
            *sizes, dropout_rate, hidden_act, self.expert_dim, None, param_init_type, parallel_config
        )
        self.router = _Router(hidden_size, self.expert_dim, self.dp)

    def construct(self, input_tensor: Tensor) -> tuple[Tensor, Tensor]:
        tokens = check_floats("input_tensor", input_tensor, 2, 3).reshape(-1, input_tensor.shape[-1])
        check_parts("data_parallel", self.dp, tokens=tokens.shape[0])
        chosen = self.num_experts_chosen
        capacity = math.ceil(chosen * (tokens.shape[0] // self.dp) * self.capacity_factor / self.expert_dim)
        rows, weights, loss = _route(
            self.router(tokens), groups=self.dp, sharing=self.ep, chosen=chosen, capacity=capacity
        )
        results = self.ffn(_dispatch(tokens, rows, count=self.dp * self.expert_dim * capacity))
        return _combine(results, rows, weights).reshape(input_tensor.shape), loss * self.aux_loss_factor
