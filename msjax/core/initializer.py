"""`mindspore.common.initializer`: first values for weights.

They are drawn on the host by NumPy, which `set_seed` seeds, so building a network compiles nothing.

Pass one as a layer's `weight_init`, or to `initializer` with a shape. For a weight of shape `(out, in, *kernel)`,
`fan_in` is `in` times the kernel's size, and `fan_out` is `out` times that size.

>>> from mindspore.common.initializer import One
>>> nn.Dense(2, 1, weight_init=One()).weight.tolist()
[[1.0, 1.0]]
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from msjax.base import dtypes, versions
from msjax.base.checks import check_choice, check_int, check_ints, check_number
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor

__all__ = [
    "Initializer", "Zero", "One", "Constant", "Identity", "Dirac", "Uniform", "Normal", "TruncatedNormal",
    "XavierUniform", "XavierNormal", "HeUniform", "HeNormal", "VarianceScaling", "Orthogonal", "Sparse", "initializer",
]  # fmt: skip

_TRUNCATED_STD = 0.87962566103423978  # of a standard normal cut at two deviations
_GAINS = {"sigmoid": 1.0, "tanh": 5 / 3, "relu": math.sqrt(2), "linear": 1.0}
_GAINS |= {f"conv{kind}{rank}d": 1.0 for kind in ("", "_transpose") for rank in (1, 2, 3)}


def _assignment(arr: np.ndarray, num: Any) -> np.ndarray:
    """Fill `arr` in place. Users' initializers import this helper and the next four by name."""
    arr[...] = num
    return arr


def _calculate_fan_in_and_fan_out(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) < 2:
        raise bad_value(f"fan-in and fan-out need a weight of rank 2 or more, but the shape is {shape}.")
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _calculate_in_and_out(arr: Any) -> tuple[int, int]:
    return _calculate_fan_in_and_fan_out(arr.shape)


def _calculate_correct_fan(shape: tuple[int, ...], mode: str) -> int:
    mode = check_choice("mode", mode, ("fan_in", "fan_out"), any_case=True)
    return _calculate_fan_in_and_fan_out(shape)[mode == "fan_out"]


def _calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if check_choice("nonlinearity", nonlinearity, [*_GAINS, "leaky_relu"]) in _GAINS:
        return _GAINS[nonlinearity]
    return math.sqrt(2 / (1 + (0.01 if param is None else check_number("negative_slope", param)) ** 2))


def _random() -> np.random.Generator:
    return np.random.default_rng(np.random.randint(2**32, size=2, dtype=np.uint32))


def _draw_dtype(arr: np.ndarray) -> Any:
    return np.float64 if arr.dtype == np.float64 else np.float32


def _fill_uniform(arr: np.ndarray, bound: float) -> None:
    arr[...] = (_random().random(arr.shape, _draw_dtype(arr)) * 2 - 1) * bound


def _fill_normal(arr: np.ndarray, sigma: float, mean: float = 0.0) -> None:
    arr[...] = _random().standard_normal(arr.shape, _draw_dtype(arr)) * sigma + mean


def _truncated_normal(size: int, low: float, high: float) -> np.ndarray:
    """Draw standard normal values within the bounds, by rejection from a proposal that suits the interval."""
    if high < 0:
        return -_truncated_normal(size, -high, -low)
    rng, found, nearest = _random(), [np.empty(0)], max(low, 0.0)
    while size > 0:
        if (high - low) * max(nearest, 1.0) < 2:
            draws = rng.uniform(low, high, size)
            keep = rng.random(size) < np.exp((nearest**2 - draws**2) / 2)
        elif low > 1:
            draws = low + rng.exponential(1 / low, size)
            keep = (rng.random(size) < np.exp(-((draws - low) ** 2) / 2)) & (draws <= high)
        else:
            draws = rng.standard_normal(size)
            keep = (low <= draws) & (draws <= high)
        found.append(draws[keep])
        size -= len(found[-1])
    return np.concatenate(found)


class Initializer:
    """The base of initializers. A subclass fills a NumPy array in place in `_initialize`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: np.ndarray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(self, arr).")

    def __call__(self, arr: np.ndarray) -> None:
        self._initialize(arr)


class Constant(Initializer):
    """Every element is `value`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.value


class Zero(Constant):
    """Zeros, for any shape. Its name as a string is "zeros".

    >>> from mindspore.common.initializer import Zero, initializer
    >>> initializer(Zero(), 3).tolist()
    [0.0, 0.0, 0.0]
    """

    def __init__(self) -> None:
        super().__init__(0)


class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)


class Identity(Initializer):
    """Ones on the diagonal of a matrix."""

    def _initialize(self, arr: np.ndarray) -> None:
        if arr.ndim != 2:
            raise bad_value(f"Identity fills a matrix, but the shape is {arr.shape}.")
        arr[...] = np.eye(*arr.shape)


class Dirac(Initializer):
    """A convolution weight that passes each channel of each group through unchanged."""

    def __init__(self, groups: int = 1) -> None:
        self.groups = check_int("groups", groups, 1)

    def _initialize(self, arr: np.ndarray) -> None:
        if arr.ndim not in (3, 4, 5) or len(arr) % self.groups:
            raise bad_value(f"Dirac needs rank 3 to 5 and axis 0 divisible by {self.groups}, but got {arr.shape}.")
        per_group = len(arr) // self.groups
        channels = np.arange(min(per_group, arr.shape[1]))
        arr[...] = 0
        arr[(np.arange(self.groups)[:, None] * per_group + channels, channels, *(n // 2 for n in arr.shape[2:]))] = 1


class Uniform(Initializer):
    """Uniform between `-scale` and `scale`, for any shape.

    >>> from mindspore.common.initializer import Uniform, initializer
    >>> float(initializer(Uniform(0.5), (10, 10)).abs().max()) <= 0.5
    True
    """

    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_uniform(arr, self.scale)


class Normal(Initializer):
    """Normal, for any shape.

    Args:
        sigma: The standard deviation, which is not negative. It comes before the mean.
        mean: The centre.

    >>> from mindspore.common.initializer import Normal, initializer
    >>> round(float(initializer(Normal(2.0), (100, 100)).asnumpy().std()))
    2
    """

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        self.sigma, self.mean = sigma, mean

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_normal(arr, check_number("sigma", self.sigma, 0), self.mean)


class TruncatedNormal(Initializer):
    """Normal, cut at the values `a` and `b`: by default -2 and 2, or before 1.9 two deviations from the mean.

    Args:
        sigma: The standard deviation before the cut, which is not negative.
        mean: The centre before the cut.
        a: The least value. It is not a count of deviations.
        b: The greatest value, above `a`.

    >>> from mindspore.common.initializer import TruncatedNormal, initializer
    >>> float(initializer(TruncatedNormal(1.0, a=-0.5, b=0.5), 100).abs().max()) <= 0.5
    True
    """

    def __init__(self, sigma: float = 0.01, mean: float = 0.0, a: float | None = None, b: float | None = None) -> None:
        low, high = (mean - 2 * sigma, mean + 2 * sigma) if versions.before("truncated_normal") else (-2.0, 2.0)
        self.sigma, self.mean = check_number("sigma", sigma, 0), mean
        self.a, self.b = low if a is None else a, high if b is None else b

    def _initialize(self, arr: np.ndarray) -> None:
        if self.sigma == 0:
            arr[...] = self.mean
            return
        if not self.a < self.b:
            raise bad_value(f"TruncatedNormal needs a < b, but got a={self.a} and b={self.b}.")
        draws = _truncated_normal(arr.size, (self.a - self.mean) / self.sigma, (self.b - self.mean) / self.sigma)
        arr[...] = draws.reshape(arr.shape) * self.sigma + self.mean


class _Xavier(Initializer):
    def __init__(self, gain: float = 1) -> None:
        self.gain = gain

    def _deviation(self, arr: np.ndarray) -> float:
        return self.gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(arr.shape)), 1))


class XavierUniform(_Xavier):
    """Uniform, with variance `gain**2 * 2 / (fan_in + fan_out)`.

    The shape is `(out, in, *kernel)`, and values lie within `gain * sqrt(6 / (fan_in + fan_out))` of 0.

    >>> from mindspore.common.initializer import XavierUniform, initializer
    >>> float(initializer(XavierUniform(), (8, 16)).abs().max()) <= 0.5
    True
    """

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._deviation(arr))


class XavierNormal(_Xavier):
    """Normal, with variance `gain**2 * 2 / (fan_in + fan_out)`."""

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_normal(arr, self._deviation(arr))


class _He(Initializer):
    def __init__(self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> None:
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity

    def _deviation(self, arr: np.ndarray) -> float:
        fan = _calculate_correct_fan(arr.shape, self.mode)
        return _calculate_gain(self.nonlinearity, self.negative_slope) / math.sqrt(max(fan, 1))


class HeUniform(_He):
    """Uniform, with variance `gain**2 / fan` for the gain of `nonlinearity`.

    The shape is `(out, in, *kernel)`.

    Args:
        negative_slope: That of the leaky ReLU which follows, whose gain is `sqrt(2 / (1 + slope**2))`.
        mode: "fan_in" keeps the scale of the outputs, and "fan_out" that of the gradients.
        nonlinearity: What follows the layer, such as "leaky_relu", "relu", "tanh", "sigmoid" or "linear".

    >>> from mindspore.common.initializer import HeUniform, initializer
    >>> float(initializer(HeUniform(nonlinearity="relu"), (8, 24)).abs().max()) <= 0.5
    True
    """

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._deviation(arr))


class HeNormal(_He):
    """Normal, with variance `gain**2 / fan` for the gain of `nonlinearity`.

    The shape is `(out, in, *kernel)`, and the arguments are those of `HeUniform`.

    >>> from mindspore.common.initializer import HeNormal, initializer
    >>> round(float(initializer(HeNormal(mode="fan_out"), (200, 50)).asnumpy().std()), 2)
    0.1
    """

    def _initialize(self, arr: np.ndarray) -> None:
        _fill_normal(arr, self._deviation(arr))


class VarianceScaling(Initializer):
    """Variance `scale / fan`, from the chosen distribution."""

    def __init__(self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal") -> None:
        self.scale = check_number("scale", scale, 0, ends="()")
        self.mode = check_choice("mode", mode, ("fan_in", "fan_out", "fan_avg"))
        choices = ("uniform", "truncated_normal", "untruncated_normal")
        self.distribution = check_choice("distribution", distribution, choices)

    def _initialize(self, arr: np.ndarray) -> None:
        fan_in, fan_out = _calculate_fan_in_and_fan_out(arr.shape)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        deviation = math.sqrt(self.scale / max(fan, 1))
        if self.distribution == "uniform":
            _fill_uniform(arr, math.sqrt(3) * deviation)
        elif self.distribution == "untruncated_normal":
            _fill_normal(arr, deviation)
        else:
            arr[...] = _truncated_normal(arr.size, -2, 2).reshape(arr.shape) * deviation / _TRUNCATED_STD


class Orthogonal(Initializer):
    """A random orthogonal matrix times `gain`; the axes after the first count as one."""

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def _initialize(self, arr: np.ndarray) -> None:
        if arr.ndim < 2:
            raise bad_value(f"Orthogonal needs rank 2 or more, but the shape is {arr.shape}.")
        rows, columns = len(arr), math.prod(arr.shape[1:])
        q, r = np.linalg.qr(_random().standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(np.diagonal(r))
        arr[...] = self.gain * (q if rows >= columns else q.T).reshape(arr.shape)


class Sparse(Initializer):
    """A normal matrix with the share `sparsity` of each column set to zero."""

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        self.sparsity, self.sigma = check_number("sparsity", sparsity, 0, 1), sigma

    def _initialize(self, arr: np.ndarray) -> None:
        if arr.ndim != 2:
            raise bad_value(f"Sparse fills a matrix, but the shape is {arr.shape}.")
        _fill_normal(arr, self.sigma)
        order = _random().random(arr.shape).argsort(axis=0)
        arr[order < math.ceil(self.sparsity * len(arr))] = 0


_BY_NAME: dict[str, type[Initializer]] = {
    "zeros": Zero,
    "zero": Zero,
    "ones": One,
    "one": One,
    "identity": Identity,
    "dirac": Dirac,
    "uniform": Uniform,
    "normal": Normal,
    "truncatednormal": TruncatedNormal,
    "xavieruniform": XavierUniform,
    "xaviernormal": XavierNormal,
    "heuniform": HeUniform,
    "henormal": HeNormal,
    "variancescaling": VarianceScaling,
    "orthogonal": Orthogonal,
}


def _register(*aliases: str) -> Callable[[type[Initializer]], type[Initializer]]:
    """Return a decorator that lets a user's Initializer be named by a string: its class's name, or an alias."""

    def add(cls: type[Initializer]) -> type[Initializer]:
        for name in (cls.__name__, *aliases):
            _BY_NAME.setdefault(name.lower().replace("_", ""), cls)
        return cls

    return add


def initializer(init: Any, shape: Any = None, dtype: dtypes.Type = dtypes.float32) -> Tensor:
    """Return a Tensor of `shape` and `dtype` that is filled by `init`.

    Args:
        init: An Initializer, a number, or a Tensor of that shape, which is returned as it is. Or the name of an
            Initializer with its defaults, in any letter case, such as "zeros", "ones", "normal", "uniform",
            "truncated_normal", "xavier_uniform" or "he_normal".
        shape: One size, or a tuple or list of them. None gives a scalar.
        dtype: The dtype of the result.

    >>> from mindspore.common.initializer import initializer
    >>> initializer("ones", (1, 2), ms.float32).tolist()
    [[1.0, 1.0]]
    """
    if isinstance(init, Tensor):
        if shape is not None and check_ints("shape", shape) != init.shape:
            raise bad_value(f"'init' has shape {init.shape}, but shape {shape} is needed.")
        return init
    if isinstance(init, str):
        init = _BY_NAME[check_choice("init", init.replace("_", ""), _BY_NAME, any_case=True)]()
    elif isinstance(init, (int, float, np.number)):
        init = Constant(init)
    elif not isinstance(init, Initializer):
        raise bad_type(f"'init' must be an Initializer, a name, a number or a Tensor, but got {init!r:.80}.")
    return Tensor(shape=() if shape is None else check_ints("shape", shape, low=0), dtype=dtype, init=init)
