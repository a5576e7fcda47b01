"""Activations as layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_ints, check_number, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = [
    "Tanh", "GELU", "PReLU", "LogSoftmax", "LogSoftmaxExt", "PReLUExt", "Softmax", "Softmax2d", "Softmin", "ReLU",
    "ReLU6", "Sigmoid", "LogSigmoid", "SiLU", "SeLU", "Mish", "FastGelu", "Softsign", "Tanhshrink", "HSwish",
    "HSigmoid", "LeakyReLU", "RReLU", "ELU", "CELU", "Hardtanh", "Threshold", "HShrink", "SoftShrink", "GLU",
    "get_activation",
]  # fmt: skip


class Tanh(Cell):
    """Layer form of `ops.tanh`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.tanh(x)


class GELU(Cell):
    """Layer form of `ops.gelu`. Unlike the function, it is the tanh form by default."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate = check_bool("approximate", approximate)

    def construct(self, x: Tensor) -> Tensor:
        return ops.gelu(x, "tanh" if self.approximate else "none")


class PReLU(Cell):
    """Layer form of `ops.prelu`. `w` is the first slope of every channel, or a list or Tensor with one for each."""

    def __init__(self, channel: int = 1, w: Any = 0.25) -> None:
        super().__init__()
        check_int("channel", channel, 1)
        check_type("w", w, float, np.floating, list, Tensor)
        slopes = (
            w if isinstance(w, Tensor) else Tensor(w if isinstance(w, list) else [float(w)] * channel, dtypes.float32)
        )
        if slopes.shape != (channel,) or not slopes.is_floating_point():
            raise bad_value(f"'w' must be {channel} floats, one a channel, but is {slopes.dtype}{list(slopes.shape)}.")
        self.w = Parameter(slopes, name="a")

    def construct(self, x: Tensor) -> Tensor:
        return ops.prelu(x, ops.cast(self.w, x.dtype))


class LogSoftmax(Cell):
    """Layer form of `ops.log_softmax`."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = check_int("axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return ops.log_softmax(x, self.axis)


class LogSoftmaxExt(Cell):
    """Layer form of `ops.LogSoftmaxExt`."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, x: Tensor) -> Tensor:
        return ops.LogSoftmaxExt()(x, self.dim)


class PReLUExt(Cell):
    """Layer form of `ops.prelu`, with PyTorch's names."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25, dtype: Any = None) -> None:
        super().__init__()
        slopes = [check_number("init", init)] * check_int("num_parameters", num_parameters, 1)
        self.weight = Parameter(Tensor(slopes, dtype or dtypes.float32), name="weight")

    def construct(self, input: Tensor) -> Tensor:
        return ops.prelu(input, self.weight)


class Softmax(Cell):
    """Layer form of `ops.softmax`."""

    def __init__(self, axis: int | tuple[int, ...] = -1) -> None:
        super().__init__()
        self.axis = axis
        self.softmax = ops.Softmax(axis)

    def construct(self, input: Tensor) -> Tensor:
        return self.softmax(input)


class Softmax2d(Cell):
    """The softmax over the channels of a CHW or NCHW input."""

    def construct(self, x: Tensor) -> Tensor:
        check_rank("x", x, 3, 4)
        return ops.softmax(x, -3)


class Softmin(Cell):
    """Layer form of `ops.softmin`."""

    def __init__(self, axis: int | tuple[int, ...] = -1) -> None:
        super().__init__()
        self.axis = check_ints("axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return ops.softmin(x, self.axis)


class ReLU(Cell):
    """Layer form of `ops.relu`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.relu(input)


class ReLU6(Cell):
    """Layer form of `ops.relu6`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu6(x)


class Sigmoid(Cell):
    """Layer form of `ops.sigmoid`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.sigmoid(x)


class LogSigmoid(Cell):
    """Layer form of `ops.logsigmoid`."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.logsigmoid(input_x)


class SiLU(Cell):
    """Layer form of `ops.silu`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.silu(x)


class SeLU(Cell):
    """Layer form of `ops.selu`."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.selu(input_x)


class Mish(Cell):
    """Layer form of `ops.mish`."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.mish(input_x)


class FastGelu(Cell):
    """Layer form of `ops.fast_gelu`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.fast_gelu(x)


class Softsign(Cell):
    """Layer form of `ops.softsign`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.softsign(x)


class Tanhshrink(Cell):
    """Layer form of `ops.tanhshrink`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.tanhshrink(x)


class HSwish(Cell):
    """Layer form of `ops.hardswish`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.hardswish(input)


class HSigmoid(Cell):
    """Layer form of `ops.hardsigmoid`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.hardsigmoid(input)


class LeakyReLU(Cell):
    """Layer form of `ops.leaky_relu`."""

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = check_number("alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return ops.leaky_relu(x, self.alpha)


class RReLU(Cell):
    """Layer form of `ops.rrelu`."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower = check_number("lower", lower)
        self.upper = check_number("upper", upper, lower)

    def construct(self, x: Tensor) -> Tensor:
        return ops.rrelu(x, self.lower, self.upper)


class ELU(Cell):
    """Layer form of `ops.elu`."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = check_number("alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return ops.elu(x, self.alpha)


class CELU(Cell):
    """Layer form of `ops.celu`."""

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = check_number("alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return ops.celu(x, self.alpha)


class Hardtanh(Cell):
    """Layer form of `ops.hardtanh`."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__()
        self.min_val = check_number("min_val", min_val)
        self.max_val = check_number("max_val", max_val, min_val)

    def construct(self, x: Tensor) -> Tensor:
        return ops.hardtanh(x, self.min_val, self.max_val)


class Threshold(Cell):
    """Layer form of `ops.threshold`."""

    def __init__(self, threshold: float, value: float) -> None:
        super().__init__()
        self.threshold = check_number("threshold", threshold)
        self.value = check_number("value", value)

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.threshold(input_x, self.threshold, self.value)


class HShrink(Cell):
    """Layer form of `ops.hardshrink`."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = check_number("lambd", lambd)

    def construct(self, input: Tensor) -> Tensor:
        return ops.hardshrink(input, self.lambd)


class SoftShrink(Cell):
    """Layer form of `ops.softshrink`."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = check_number("lambd", lambd, 0)

    def construct(self, input: Tensor) -> Tensor:
        return ops.softshrink(input, self.lambd)


class GLU(Cell):
    """Layer form of `ops.glu`."""

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = check_int("axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return ops.glu(x, self.axis)


_BY_NAME: dict[str, Callable[..., Cell]] = {
    "softmin": Softmin,
    "softmax": Softmax,
    "softmax2d": Softmax2d,
    "logsoftmax": LogSoftmax,
    "logsoftmaxExt": LogSoftmaxExt,
    "relu": ReLU,
    "relu6": ReLU6,
    "rrelu": RReLU,
    "silu": SiLU,
    "tanh": Tanh,
    "tanhshrink": Tanhshrink,
    "hardtanh": Hardtanh,
    "gelu": GELU,
    "fast_gelu": FastGelu,
    "elu": ELU,
    "sigmoid": Sigmoid,
    "softsign": Softsign,
    "prelu": PReLU,
    "preluExt": PReLUExt,
    "leakyrelu": LeakyReLU,
    "hswish": HSwish,
    "hsigmoid": HSigmoid,
    "logsigmoid": LogSigmoid,
    "softshrink": SoftShrink,
    "hshrink": HShrink,
    "threshold": Threshold,
    "mish": Mish,
}


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    """Return a new layer for a name such as "relu", or None for None. `prim_name` is the caller, for the error."""
    if name is None:
        return None
    if name not in _BY_NAME:
        raise KeyError(
            f"For '{prim_name or 'get_activation'}', the name must be in {list(_BY_NAME)}, but got {name!r}."
        )
    return _BY_NAME[name]()
