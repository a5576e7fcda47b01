"""The layers of a transformer that treat each token alone."""

from __future__ import annotations

from typing import Any, Self

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_float, check_int, check_ints, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.core.aliases import Init, Ints
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.dropout import Dropout
from msjax.nn.layers.linear import as_activation
from msjax.nn.transformer.configs import (
    EmbeddingOpParallelConfig,
    MoEParallelConfig,
    OpParallelConfig,
    _check_config,
    check_parts,
    default_dpmp_config,
    default_embedding_parallel_config,
)
from msjax.nn.transformer.inputs import check_floats, check_precision
from msjax.ops.nn.normalization import normalized_layer

__all__ = ["FeedForward", "VocabEmbedding"]


def dropping(name: str, rate: float) -> Dropout:
    """Return the layer that drops the share `rate`, which is the argument `name`."""
    return Dropout(p=check_float(name, rate, 0, 1, "[)"))


class _Dropout(Dropout):
    """`nn.Dropout` with the arguments of 1.x."""

    def __init__(self, keep_prob: float = 0.5, dtype: dtypes.Type = dtypes.float32) -> None:
        super().__init__(keep_prob, dtype=dtype)

    def shard(self, strategy: Any) -> Self:  # type: ignore[override]
        return super().shard(strategy)


class _LayerNorm(Cell):
    """Normalise the last axis. `is_self_defined` chooses between MindSpore's kernels, and has no effect."""

    def __init__(
        self, normalized_shape: Ints, eps: float = 1e-5, param_init_type: dtypes.Type = dtypes.float32,
        is_self_defined: bool = True,
    ) -> None:  # fmt: skip
        super().__init__()
        shape = check_ints("normalized_shape", normalized_shape, low=1)
        dtype = check_precision("param_init_type", param_init_type)
        self.eps = eps
        self.gamma = Parameter(initializer("ones", shape, dtype), "gamma", parallel_optimizer=False)
        self.beta = Parameter(initializer("zeros", shape, dtype), "beta", parallel_optimizer=False)

    def construct(self, x: Tensor) -> Tensor:
        # MindSpore's layer multiplies and adds, so float32 weights widen the result, unless `to_float` casts them.
        if self.gamma.dtype is dtypes.float32 and not isinstance(current.precision, dtypes.Type):
            x = x.astype(dtypes.float32)
        return normalized_layer(x, self.gamma, self.beta, self.eps, -1, -self.gamma.ndim)

    def shard(self, strategy: Any) -> Self:  # type: ignore[override]
        return super().shard(strategy)


class _Linear(Cell):
    """A dense layer that computes in `compute_dtype`, and returns the dtype of its input.

    The weight is `(out_channels, in_channels)`, or without `transpose_b` the reverse. Several experts each have their
    own, and the rows of the input are then in the order `(outer_batch, expert, token)`.
    """

    def __init__(
        self, in_channels: int, out_channels: int, weight_init: Init = "normal", bias_init: Init = "zeros",
        has_bias: bool = True, activation: Any = None, transpose_b: bool = True, expert_num: int = 1,
        outer_batch: int = 1, expert_group_size: int | None = None, param_init_type: dtypes.Type = dtypes.float32,
        compute_dtype: dtypes.Type = dtypes.float16,
    ) -> None:  # fmt: skip
        super().__init__()
        self.in_channels = check_int("in_channels", in_channels, 1)
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.expert_num = check_int("expert_num", expert_num, 1)
        self.outer_batch = check_int("outer_batch", outer_batch, 1)
        self.expert_flag, self.has_bias = expert_num > 1, check_bool("has_bias", has_bias)
        self.dtype = check_precision("compute_dtype", compute_dtype)
        stored = check_precision("param_init_type", param_init_type)
        matrix = (out_channels, in_channels) if check_bool("transpose_b", transpose_b) else (in_channels, out_channels)
        shapes = ((expert_num, *matrix), (1, expert_num, 1, out_channels)) if expert_num > 1 else (matrix, out_channels)
        self.weight = Parameter(initializer(weight_init, shapes[0], stored), "weight")
        self.bias = (
            Parameter(initializer(bias_init, shapes[1], stored), "bias", parallel_optimizer=False) if has_bias else None
        )
        self.matmul = (ops.BatchMatMul if self.expert_flag else ops.MatMul)(transpose_b=transpose_b)
        self.bias_add = ops.Add()
        self.activation = as_activation(activation() if isinstance(activation, type) else activation)
        self.activation_flag = self.activation is not None

    def construct(self, x: Tensor) -> Tensor:
        if x.shape[-1:] != (self.in_channels,):
            raise bad_value(f"the input's last axis must have size {self.in_channels}, but its shape is {x.shape}.")
        groups = (self.outer_batch, self.expert_num) if self.expert_flag else ()
        rows = x if x.ndim == 2 and not groups else x.reshape(*groups, -1, self.in_channels)
        y = self.matmul(rows.astype(self.dtype), self.weight.astype(self.dtype))
        y = y if self.bias is None else self.bias_add(y, self.bias.astype(self.dtype))
        y = (self.activation(y) if self.activation_flag else y).astype(x.dtype)
        return y if rows is x else y.reshape(*x.shape[:-1], self.out_channels)

    def shard(self, strategy_matmul: Any, strategy_bias: Any = None, strategy_activation: Any = None) -> Self:
        """Cut the operands of the product and of the sum. The activation is cut as the sum is."""
        self.matmul.shard(strategy_matmul)
        self.bias_add.shard(strategy_bias)
        return self


class FeedForward(Cell):
    """Two dense layers with an activation between them, and then dropout.

    It maps `(batch, length, hidden_size)` or `(tokens, hidden_size)` to the same shape, in float16.

    Args:
        hidden_act: A name such as "gelu", or a class of Cell.
        expert_num: The number of sets of weights, which `MoE` sets.
        expert_group_size: A hint for MindSpore's planner, which has no effect.

    >>> nn.transformer.FeedForward(8, 32, dropout_rate=0.1)(ops.ones((2, 5, 8))).shape
    (2, 5, 8)
    """

    def __init__(
        self, hidden_size: int, ffn_hidden_size: int, dropout_rate: float, hidden_act: Any = "gelu",
        expert_num: int = 1, expert_group_size: int | None = None, param_init_type: dtypes.Type = dtypes.float32,
        parallel_config: OpParallelConfig | MoEParallelConfig = default_dpmp_config,
    ) -> None:  # fmt: skip
        super().__init__()
        config: Any = check_type("parallel_config", parallel_config, OpParallelConfig, MoEParallelConfig)
        _check_config(config)
        has_experts = check_int("expert_num", expert_num, 1) > 1
        ep = check_type("parallel_config", config, MoEParallelConfig).expert_parallel if has_experts else 1
        check_parts("expert_parallel", ep, data_parallel=config.data_parallel)
        dp, mp = config.data_parallel // ep, config.model_parallel
        sizes = {"hidden_size": hidden_size, "ffn_hidden_size": ffn_hidden_size}
        check_parts("model_parallel", mp, **{name: check_int(name, size, 1) for name, size in sizes.items()})
        shared: dict[str, Any] = {
            "transpose_b": False, "expert_num": expert_num, "outer_batch": dp, "param_init_type": param_init_type
        }  # fmt: skip
        activation = check_type("hidden_act", hidden_act, str, type)
        self.mapping = _Linear(hidden_size, ffn_hidden_size, activation=activation, **shared)
        self.projection = _Linear(ffn_hidden_size, hidden_size, **shared)
        rows, weights, biases = ((dp, ep, 1), (ep,), (1, ep, 1)) if has_experts else ((dp,), (), ())
        self.mapping.shard(((*rows, 1), (*weights, 1, mp)), ((*rows, mp), (*biases, mp)))
        self.projection.shard(((*rows, mp), (*weights, mp, 1)), ((*rows, 1), (*biases, 1)))
        self.dropout = dropping("dropout_rate", dropout_rate)

    def construct(self, x: Tensor) -> Tensor:
        hidden = self.mapping(check_floats("x", x, 2, 3).astype(self.mapping.dtype))
        return self.dropout(self.projection(hidden))


class VocabEmbedding(Cell):
    """Look up `(batch, length)` token ids. It returns their vectors and the whole table, for a head that shares it."""

    def __init__(
        self, vocab_size: int, embedding_size: int,
        parallel_config: EmbeddingOpParallelConfig = default_embedding_parallel_config, param_init: Init = "normal",
    ) -> None:  # fmt: skip
        super().__init__()
        _check_config(check_type("parallel_config", parallel_config, EmbeddingOpParallelConfig))
        self.vocab_size = check_int("vocab_size", vocab_size, 1)
        self.embedding_size = check_int("embedding_size", embedding_size, 1)
        parts = 1 if parallel_config.vocab_emb_dp else parallel_config.model_parallel
        check_parts("model_parallel", parts, vocab_size=vocab_size)
        table = initializer(param_init, (vocab_size, embedding_size))
        self.embedding_table = Parameter(table, "embedding_table", parallel_optimizer=False)
        self.gather = ops.Gather().shard(((parts, 1), (parallel_config.data_parallel, 1)))

    def construct(self, input_ids: Tensor) -> tuple[Tensor, Tensor]:
        check_rank("input_ids", check_type("input_ids", input_ids, Tensor), 2)
        return self.gather(self.embedding_table, input_ids, 0), self.embedding_table
