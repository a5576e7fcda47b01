"""Tables of learned vectors."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_number, check_rank, check_shape
from msjax.base.errors import unsupported
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.aliases import Init
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.initializer import Normal, initializer
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.ops.array.gathering import gather_kernel

__all__ = ["Embedding", "EmbeddingExt", "EmbeddingLookup", "MultiFieldEmbeddingLookup"]


def _table(init: Any, shape: tuple[int, int], dtype: dtypes.Type, zero_row: int | None = None) -> Tensor:
    table = (init if isinstance(init, Tensor) else initializer(init, shape, dtype)).copy()
    check_shape("the table", table, shape)
    if zero_row is None:
        return table
    rows = table.asnumpy().copy()  # on the host, so that building a network compiles nothing
    rows[zero_row] = 0
    return Tensor(rows)


class Embedding(Cell):
    """Look up a vector for each id. Integers of shape `(...)` give `(..., embedding_size)`.

    Args:
        vocab_size: The number of rows. Ids run from 0 to below it.
        embedding_size: The length of each row.
        use_one_hot: Whether an id outside the table gives zeros, as the product with a one-hot vector would.
        embedding_table: Anything that `initializer` takes, for the shape `(vocab_size, embedding_size)`. "normal" has
            a deviation of 0.01.
        dtype: The dtype of the output under `use_one_hot`.
        padding_idx: A row that starts at zero, and as in MindSpore is trained like the others.

    >>> nn.Embedding(100, 8)(Tensor([[4, 0, 99]])).shape
    (1, 3, 8)
    """

    gather = held_operator(lambda _: ops.Gather())
    one_hot = held_operator(lambda _: ops.OneHot())
    array_mul = held_operator(lambda _: ops.MatMul())
    on_value = held_operator(lambda self: Tensor(1.0, self.dtype))
    off_value = held_operator(lambda self: Tensor(0.0, self.dtype))

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Init = "normal",
        dtype: dtypes.Type = dtypes.float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        self.vocab_size = check_int("vocab_size", vocab_size, 1)
        self.embedding_size = check_int("embedding_size", embedding_size, 1)
        self.use_one_hot, self.dtype = check_bool("use_one_hot", use_one_hot), dtypes.from_numpy(dtypes.to_numpy(dtype))
        self.padding_idx = None if padding_idx is None else check_int("padding_idx", padding_idx, 0, vocab_size - 1)
        table = _table(embedding_table, (self.vocab_size, self.embedding_size), dtypes.float32, self.padding_idx)
        self.embedding_table = Parameter(table, name="embedding_table")

    def construct(self, ids: Tensor) -> Tensor:
        table = self.embedding_table
        if not self.use_one_hot:
            if replaced(self, "gather"):
                return operator(self, "gather")(table, ids.reshape(-1), 0).reshape(*ids.shape, self.embedding_size)
            return ops.gather(table, ids, 0)
        if replaced(self, "one_hot", "array_mul", "on_value", "off_value"):
            rows = operator(self, "one_hot")(ids.reshape(-1), self.vocab_size, self.on_value, self.off_value)
            return operator(self, "array_mul")(rows, table.astype(self.dtype)).reshape(*ids.shape, self.embedding_size)
        return ops.cast(gather_kernel(table, ids, axis=0, zero_outside=True), self.dtype)

    def extend_repr(self) -> str:
        return (
            f"vocab_size={self.vocab_size}, embedding_size={self.embedding_size}, use_one_hot={self.use_one_hot}, "
            f"embedding_table={self.embedding_table}, dtype={self.dtype}, padding_idx={self.padding_idx}"
        )


class EmbeddingExt(Cell):
    """Layer form of `ops.embedding`. The table starts standard normal, or as `_weight`."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: dtypes.Type | None = None,
    ) -> None:
        super().__init__()
        if check_bool("sparse", sparse):
            raise unsupported("sparse gradients; pass sparse=False")
        rows = self.num_embeddings = check_int("num_embeddings", num_embeddings, 1)
        self.embedding_dim = check_int("embedding_dim", embedding_dim, 1)
        self.padding_idx = (
            None if padding_idx is None else check_int("padding_idx", padding_idx, -rows, rows - 1) % rows
        )
        self.max_norm, self.norm_type, self.scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        init, zero_row = (Normal(1.0), self.padding_idx) if _weight is None else (_weight, None)
        table = _table(init, (rows, self.embedding_dim), dtype or dtypes.float32, zero_row)
        self.weight = Parameter(table, name="weight", requires_grad=not _freeze)

    def construct(self, input: Tensor) -> Tensor:
        return ops.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        )

    def extend_repr(self) -> str:
        return (
            f"num_embeddings={self.num_embeddings}, embedding_dim={self.embedding_dim}, "
            f"padding_idx={self.padding_idx}, max_norm={self.max_norm}, norm_type={self.norm_type}, "
            f"scale_grad_by_freq={self.scale_grad_by_freq}, dtype={self.weight.dtype}"
        )


@kernel(FLOAT_ONLY, raw="limit")
def _limit_length(vectors: Array, limit: Array) -> Array:
    squares = jnp.square(vectors).sum(-1, keepdims=True)
    return vectors * (limit / jnp.sqrt(jnp.maximum(squares, limit**2))).astype(vectors.dtype)


class EmbeddingLookup(Cell):
    """Look up a vector for each index, shortened to `max_norm` if that is given.

    With the target "CPU", an index outside the table gives zeros. `slice_mode` and `manual_shapes` describe how to
    share the table among devices, and have no effect on one. With `sparse`, weight decay and the lazy optimizers
    leave alone the rows that a batch does not use, and such a step takes no longer for a larger table.
    """

    embeddinglookup = held_operator(lambda _: ops.EmbeddingLookup())
    gatherv2 = held_operator(lambda self: ops.SparseGatherV2() if self.sparse else ops.Gather())

    BATCH_SLICE = "batch_slice"
    FIELD_SLICE = "field_slice"
    TABLE_ROW_SLICE = "table_row_slice"
    TABLE_COLUMN_SLICE = "table_column_slice"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: Any = None,
        max_norm: float | None = None,
        sparse: bool = True,
        dtype: dtypes.Type = dtypes.float32,
        *,
        vocab_cache_size: int = 0,
    ) -> None:
        super().__init__()
        if vocab_cache_size:
            raise unsupported("a cache for a table on a parameter server; pass vocab_cache_size=0")
        self.vocab_size = check_int("vocab_size", vocab_size, 1)
        self.embedding_size = check_int("embedding_size", embedding_size, 1)
        self.target, self.sparse = check_choice("target", target, ("CPU", "DEVICE")), check_bool("sparse", sparse)
        modes = self.BATCH_SLICE, self.FIELD_SLICE, self.TABLE_ROW_SLICE, self.TABLE_COLUMN_SLICE
        self.slice_mode, self.manual_shapes = check_choice("slice_mode", slice_mode, modes), manual_shapes
        self.max_norm = None if max_norm is None else check_number("max_norm", max_norm, 0, ends="()")
        table = _table(param_init, (self.vocab_size, self.embedding_size), dtype)
        self.embedding_table = Parameter(table, name="embedding_table")
        vars(self.embedding_table)["_row_sparse"] = sparse

    def _vectors(self, indices: Tensor) -> Tensor:
        table = self.embedding_table
        vars(table)["_row_sparse"] = self.sparse
        if self.target == "DEVICE":
            found = operator(self, "gatherv2", ops.SparseGatherV2() if self.sparse else ops.gather)(table, indices, 0)
        elif self.sparse or replaced(self, "embeddinglookup"):
            found = operator(self, "embeddinglookup", ops.EmbeddingLookup())(table, indices, 0)
        else:
            found = gather_kernel(table, indices, axis=0, zero_outside=True)
        return found if self.max_norm is None else _limit_length(found, self.max_norm)

    def construct(self, indices: Tensor) -> Tensor:
        return self._vectors(indices)


class MultiFieldEmbeddingLookup(EmbeddingLookup):
    """Look up and weight vectors, then merge those of each field by "SUM", "MEAN" or "MAX". Weight 0 is padding."""

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        field_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        feature_num_list: Any = None,
        max_norm: float | None = None,
        sparse: bool = True,
        operator: str = "SUM",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__(
            vocab_size, embedding_size, param_init, target, slice_mode, feature_num_list, max_norm, sparse, dtype
        )
        self.field_size = check_int("field_size", field_size, 1)
        self.operator = check_choice("operator", operator, ("SUM", "MEAN", "MAX"))

    def construct(self, input_indices: Tensor, input_values: Tensor, field_ids: Tensor) -> Tensor:  # type: ignore[override]
        check_rank("input_indices", input_indices, 2)
        check_shape("input_values", input_values, input_indices.shape)
        check_shape("field_ids", field_ids, input_indices.shape)
        check_indices(field_ids, self.field_size, "field_ids", negative=False)
        batch = len(input_indices)
        count = batch * self.field_size
        segments = ops.where(input_values == 0, -1, field_ids + ops.arange(0, count, self.field_size).unsqueeze(1))
        weighted = self._vectors(input_indices) * input_values.unsqueeze(2)
        merged = (ops.unsorted_segment_max if self.operator == "MAX" else ops.unsorted_segment_sum)(
            weighted, segments, count
        )
        total = ops.unsorted_segment_sum(abs(input_values), segments, count).unsqueeze(1)
        if self.operator == "MEAN":
            merged = merged / ops.where(total == 0, 1, total)
        return ops.where(total == 0, 0, merged).reshape(batch, self.field_size, self.embedding_size)
