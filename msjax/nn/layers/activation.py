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
from msjax.nn.layers.held_operator import held_operator, operator, replaced

__all__ = [
    "Tanh", "GELU", "PReLU", "LogSoftmax", "LogSoftmaxExt", "PReLUExt", "Softmax", "Softmax2d", "Softmin", "ReLU",
    "ReLU6", "Sigmoid", "LogSigmoid", "SiLU", "SeLU", "Mish", "FastGelu", "Softsign", "Tanhshrink", "HSwish",
    "HSigmoid", "LeakyReLU", "RReLU", "ELU", "CELU", "Hardtanh", "Threshold", "HShrink", "SoftShrink", "GLU",
    "get_activation",
]  # fmt: skip


class Tanh(Cell):
    """Layer form of `ops.tanh`.

    >>> nn.Tanh()(Tensor([0.0, 20.0])).tolist()
    [0.0, 1.0]
    """

    tanh = held_operator(lambda _: ops.Tanh())

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "tanh", ops.tanh)(x)


class GELU(Cell):
    """Layer form of `ops.gelu`. Unlike the function, it is the tanh form by default.

    The shape is kept.

    Args:
        approximate: True for the tanh form, or False for `x` times the normal distribution function of `x`.

    >>> round(float(nn.GELU()(Tensor(1.0))), 4), round(float(nn.GELU(approximate=False)(Tensor(1.0))), 4)
    (0.8412, 0.8413)
    """

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate: str | bool = "tanh" if check_bool("approximate", approximate) else "none"

    def construct(self, x: Tensor) -> Tensor:
        form = self.approximate
        return ops.gelu(x, form if isinstance(form, str) else "tanh" if form else "none")


class PReLU(Cell):
    """Layer form of `ops.prelu`. `w` is the first slope of every channel, or a list or Tensor with one for each."""

    prelu = held_operator(lambda _: ops.PReLU())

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
        return operator(self, "prelu", ops.prelu)(x, ops.cast(self.w, x.dtype))


class LogSoftmax(Cell):
    """Layer form of `ops.log_softmax`."""

    log_softmax = held_operator(lambda self: ops.LogSoftmax(self.axis))

    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.axis = check_int("axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "log_softmax", lambda x: ops.log_softmax(x, self.axis))(x)


class LogSoftmaxExt(Cell):
    """Layer form of `ops.LogSoftmaxExt`."""

    log_softmax = held_operator(lambda _: ops.LogSoftmaxExt())

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "log_softmax", ops.LogSoftmaxExt())(x, dim=self.dim)


class PReLUExt(Cell):
    """Layer form of `ops.prelu`, with PyTorch's names."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25, dtype: Any = None) -> None:
        super().__init__()
        slopes = [check_number("init", init)] * check_int("num_parameters", num_parameters, 1)
        self.weight = Parameter(Tensor(slopes, dtype or dtypes.float32), name="weight")

    def construct(self, input: Tensor) -> Tensor:
        return ops.prelu(input, self.weight)


class Softmax(Cell):
    """Layer form of `ops.softmax`. `axis` is an int, or a tuple of axes that are normalized together.

    >>> nn.Softmax(axis=0)(ops.ones((2, 1))).tolist()
    [[0.5], [0.5]]
    """

    softmax = held_operator(lambda self: ops.Softmax(self.axis))

    def __init__(self, axis: int | tuple[int, ...] = -1) -> None:
        super().__init__()
        check_ints("axis", axis)
        self.axis = axis

    def construct(self, input: Tensor) -> Tensor:
        if isinstance(self.axis, int) and not replaced(self, "softmax"):
            return ops.softmax(input, self.axis)
        return operator(self, "softmax")(input)


class Softmax2d(Cell):
    """The softmax over the channels of a CHW or NCHW input."""

    softmax = held_operator(lambda _: ops.Softmax(-3))

    def construct(self, x: Tensor) -> Tensor:
        check_rank("x", x, 3, 4)
        return operator(self, "softmax", lambda x: ops.softmax(x, -3))(x)


class Softmin(Cell):
    """Layer form of `ops.softmin`."""

    def __init__(self, axis: int | tuple[int, ...] = -1) -> None:
        super().__init__()
        self.axis = check_ints("axis", axis)

    def construct(self, x: Tensor) -> Tensor:
        return ops.softmin(x, self.axis)


class ReLU(Cell):
    """Layer form of `ops.relu`.

    >>> nn.ReLU()(Tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """

    relu = held_operator(lambda _: ops.ReLU())

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "relu", ops.relu)(input)


class ReLU6(Cell):
    """Layer form of `ops.relu6`."""

    relu6 = held_operator(lambda _: ops.ReLU6())

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "relu6", ops.relu6)(x)


class Sigmoid(Cell):
    """Layer form of `ops.sigmoid`.

    >>> nn.Sigmoid()(Tensor([0.0])).tolist()
    [0.5]
    """

    sigmoid = held_operator(lambda _: ops.Sigmoid())

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "sigmoid", ops.sigmoid)(x)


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

    selu = held_operator(lambda _: ops.SeLU())

    def construct(self, input_x: Tensor) -> Tensor:
        return operator(self, "selu", ops.selu)(input_x)


class Mish(Cell):
    """Layer form of `ops.mish`."""

    mish = held_operator(lambda _: ops.Mish())

    def construct(self, input_x: Tensor) -> Tensor:
        return operator(self, "mish", ops.mish)(input_x)


class FastGelu(Cell):
    """Layer form of `ops.fast_gelu`."""

    fast_gelu = held_operator(lambda _: ops.FastGeLU())

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "fast_gelu", ops.fast_gelu)(x)


class Softsign(Cell):
    """Layer form of `ops.softsign`."""

    softsign = held_operator(lambda _: ops.Softsign())

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "softsign", ops.softsign)(x)


class Tanhshrink(Cell):
    """Layer form of `ops.tanhshrink`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.tanhshrink(x)


class HSwish(Cell):
    """Layer form of `ops.hardswish`."""

    hswish = held_operator(lambda _: ops.HSwish())

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "hswish", ops.hardswish)(input)


class HSigmoid(Cell):
    """Layer form of `ops.hardsigmoid`."""

    hsigmoid = held_operator(lambda _: ops.HSigmoid())

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "hsigmoid", ops.hardsigmoid)(input)


class LeakyReLU(Cell):
    """Layer form of `ops.leaky_relu`: negative elements are multiplied by the number `alpha`. The shape is kept.

    >>> nn.LeakyReLU(0.25)(Tensor([-2.0, 2.0])).tolist()
    [-0.5, 2.0]
    """

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = check_number("alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return ops.leaky_relu(x, self.alpha)


class RReLU(Cell):
    """Layer form of `ops.rrelu`. In evaluation the slope is the middle of its range."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower = check_number("lower", lower)
        self.upper = check_number("upper", upper, lower)

    def construct(self, x: Tensor) -> Tensor:
        if not self.training:
            return ops.leaky_relu(x, (self.lower + self.upper) / 2)
        return ops.rrelu(x, self.lower, self.upper)


class ELU(Cell):
    """Layer form of `ops.elu`."""

    elu = held_operator(lambda self: ops.Elu(float(self.alpha)))

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = check_number("alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "elu", lambda x: ops.elu(x, self.alpha))(x)


class CELU(Cell):
    """Layer form of `ops.celu`."""

    celu = held_operator(lambda self: ops.CeLU(float(self.alpha)))

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = check_number("alpha", alpha)

    def construct(self, x: Tensor) -> Tensor:
        return operator(self, "celu", lambda x: ops.celu(x, self.alpha))(x)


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

    hshrink = held_operator(lambda self: ops.HShrink(self.lambd))

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = check_number("lambd", lambd)

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "hshrink", lambda x: ops.hardshrink(x, self.lambd))(input)


class SoftShrink(Cell):
    """Layer form of `ops.softshrink`."""

    softshrink = held_operator(lambda self: ops.SoftShrink(self.lambd))

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = check_number("lambd", lambd, 0)

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "softshrink", lambda x: ops.softshrink(x, self.lambd))(input)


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
