"""Fully connected layers, and the plain layers that go between them."""

from __future__ import annotations

import math
from typing import Any

from msjax import ops
from msjax.base import dtypes, versions
from msjax.base.checks import check_axis, check_bool, check_int, check_ints, check_type
from msjax.base.errors import bad_value
from msjax.core.aliases import Init
from msjax.core.initializer import Uniform, initializer
from msjax.core.parameter import Parameter
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.activation import get_activation
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.ops.linalg.matmul import matrix_product

__all__ = ["Dense", "Linear", "BiDense", "MatMul", "Flatten", "Unflatten", "Identity"]


def default_inits(weight_init: Any, bias_init: Any, fan_in: int) -> tuple[Any, Any]:
    """Replace None by the default: uniform within 1 / sqrt(fan_in), or before 2.1 normal weights and a zero bias."""
    weight, bias = (
        ("normal", "zeros") if versions.before("default_inits") else (Uniform(fan_in**-0.5), Uniform(fan_in**-0.5))
    )
    return weight if weight_init is None else weight_init, bias if bias_init is None else bias_init


def as_activation(activation: Any) -> Any:
    """Return the Cell or Primitive that an `activation` argument stands for, or None."""
    if isinstance(activation, str):
        return get_activation(activation)
    return None if activation is None else check_type("activation", activation, Cell, Primitive)


class Dense(Cell):
    """Layer form of `ops.dense`: `activation(x @ weight.T + bias)`.

    It maps `(..., in_channels)` to `(..., out_channels)`.

    Args:
        in_channels: The size of the input's last axis.
        out_channels: The size of the output's last axis.
        weight_init: Anything that `initializer` takes, for the shape `(out_channels, in_channels)`. None is uniform
            within `1 / sqrt(in_channels)`, or before 2.1 normal with a deviation of 0.01.
        bias_init: The same, for the shape `(out_channels,)`. Before 2.1, None is zeros.
        has_bias: Whether there is a bias.
        activation: A name such as "relu", a Cell, a Primitive, or None.
        dtype: The dtype of the Parameters.

    >>> nn.Dense(3, 2, weight_init="ones", bias_init=0.5)(Tensor([[1.0, 2.0, 3.0]])).tolist()
    [[6.5, 6.5]]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__()
        self.in_channels = check_int("in_channels", in_channels, 1)
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.has_bias = check_bool("has_bias", has_bias)
        weight_init, bias_init = default_inits(weight_init, bias_init, in_channels)
        self.weight = Parameter(initializer(weight_init, (out_channels, in_channels), dtype), "weight")
        self.bias = Parameter(initializer(bias_init, out_channels, dtype), "bias") if has_bias else None
        self.activation = as_activation(activation)
        self.activation_flag = self.activation is not None

    def construct(self, x: Tensor) -> Tensor:
        if replaced(self, "matmul", "bias_add"):
            return self._by_operators(x)
        y = ops.dense(x, self.weight, self.bias if self.has_bias else None)
        return self.activation(y) if self.activation_flag else y

    def _by_operators(self, x: Tensor) -> Tensor:
        y = operator(self, "matmul")(x if x.ndim == 2 else x.reshape(-1, x.shape[-1]), self.weight)
        y = operator(self, "bias_add")(y, self.bias) if self.has_bias else y
        y = y if x.ndim == 2 else y.reshape(*x.shape[:-1], y.shape[-1])
        return self.activation(y) if self.activation_flag else y

    @held_operator
    def matmul(self) -> ops.MatMul:
        return ops.MatMul(transpose_b=True)

    @held_operator
    def bias_add(self) -> ops.BiasAdd:
        return ops.BiasAdd()

    @held_operator
    def reshape(self) -> ops.Reshape:
        return ops.Reshape()

    @held_operator
    def shape_op(self) -> ops.Shape:
        return ops.Shape()

    def extend_repr(self) -> str:
        text = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        text += ", has_bias=True" if self.has_bias else ""
        return text + (f", activation={self.activation}" if self.activation_flag else "")


class Linear(Cell):
    """`Dense` with PyTorch's arguments. Its Parameters start uniform within `1 / sqrt(in_features)`."""

    dense = held_operator(lambda _: ops.Dense())

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: dtypes.Type | None = None,
    ) -> None:
        super().__init__()
        self.in_features = check_int("in_features", in_features, 1)
        self.out_features = check_int("out_features", out_features, 1)
        self.has_bias, dtype = check_bool("bias", bias), dtype or dtypes.float32
        weight_init, bias_init = (Uniform(in_features**-0.5) if x is None else x for x in (weight_init, bias_init))
        self.weight = Parameter(initializer(weight_init, (out_features, in_features), dtype), "weight")
        self.bias = Parameter(initializer(bias_init, out_features, dtype), "bias") if bias else None

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "dense", ops.dense)(input, self.weight, self.bias)

    def extend_repr(self) -> str:
        text = f"input_features={self.in_features}, output_features={self.out_features}"
        return text + (", has_bias=True" if self.has_bias else "")


class BiDense(Cell):
    """Layer form of `ops.bidense`."""

    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        has_bias: bool = True,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        super().__init__()
        self.in1_channels = check_int("in1_channels", in1_channels, 1)
        self.in2_channels = check_int("in2_channels", in2_channels, 1)
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.has_bias = check_bool("has_bias", has_bias)
        weight_init, bias_init = (
            Uniform(in1_channels**-0.5) if init is None else init for init in (weight_init, bias_init)
        )
        self.weight = Parameter(initializer(weight_init, (out_channels, in1_channels, in2_channels), dtype), "weight")
        self.bias = Parameter(initializer(bias_init, out_channels, dtype), "bias") if has_bias else None

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        return ops.bidense(input1, input2, self.weight, self.bias)

    def extend_repr(self) -> str:
        text = (
            f"in1_channels={self.in1_channels}, in2_channels={self.in2_channels}, output_channels={self.out_channels}"
        )
        return text + (", has_bias=True" if self.has_bias else "")


class MatMul(Cell):
    """Layer form of `ops.matmul`, which can transpose either input's matrices first."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1 = check_bool("transpose_x1", transpose_x1)
        self.transpose_x2 = check_bool("transpose_x2", transpose_x2)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return matrix_product(x1, x2, transpose_a=self.transpose_x1, transpose_b=self.transpose_x2)


class Flatten(Cell):
    """Merge the axes from `start_dim` to `end_dim`. With the defaults, a vector becomes a column.

    Both ends are included, and a negative axis counts from the last. By default `(N, ...)` becomes `(N, the rest)`.

    >>> nn.Flatten()(ops.ones((2, 3, 4))).shape
    (2, 12)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = check_int("start_dim", start_dim)
        self.end_dim = check_int("end_dim", end_dim)

    def construct(self, x: Tensor) -> Tensor:
        shape = check_type("x", x, Tensor).shape
        if len(shape) == 1 and (self.start_dim, self.end_dim) == (1, -1):
            return x.reshape(shape[0], 1)
        start, end = check_axis(self.start_dim, x.ndim, "start_dim"), check_axis(self.end_dim, x.ndim, "end_dim")
        if start > end:
            raise bad_value(f"start_dim={self.start_dim} must not come after end_dim={self.end_dim} in shape {shape}.")
        return x.reshape((*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


class Unflatten(Cell):
    """Split one axis into several, with the sizes `unflattened_size`."""

    def __init__(self, axis: int, unflattened_size: Any) -> None:
        super().__init__()
        self.axis = check_int("axis", axis)
        self.unflattened_size = check_ints(
            "unflattened_size", check_type("unflattened_size", unflattened_size, tuple, list)
        )

    def construct(self, input_x: Tensor) -> Tensor:
        axis, shape = check_axis(self.axis, check_type("input_x", input_x, Tensor).ndim), input_x.shape
        return input_x.reshape((*shape[:axis], *self.unflattened_size, *shape[axis + 1 :]))


class Identity(Cell):
    """Return the input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, input: Any) -> Any:
        return input
