"""The layer that tracks a tensor's range and rounds it to a few levels, and the settings that make one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from msjax import ops
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.parameter import Parameter
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.dtype import QuantDtype
from msjax.nn.cell.cell import Cell

__all__ = ["FakeQuantWithMinMaxObserver", "QuantConfig", "create_quant_config", "quant_config_default"]

Bound = float | list[float]


class _Preset(functools.partial[Any]):
    """A class of observer with some of its arguments."""

    @property
    def p(self) -> _Preset:
        return self

    def partial_init(self, **kwargs: Any) -> _Preset:
        return _Preset(self.func, **(self.keywords | kwargs))


class FakeQuantWithMinMaxObserver(Cell):
    """Round to the levels of `quant_dtype` between the Parameters `minq` and `maxq`. The shape and dtype are kept.

    Inside that range the slope is 1. In training, each call first sets the range to its input's, widened to hold zero.

    Args:
        min_init: The first lower end: a number, or a list with one for each channel. So is `max_init`.
        ema: Whether the range is a moving average, in which the old one has the weight `ema_decay`.
        per_channel: Whether each of the `num_channels` along `channel_axis` has its own range.
        symmetric: Whether the range is widened to have zero in its middle.
        narrow_range: Whether there is one level fewer.
        quant_delay: The number of calls in training before rounding starts.
        mode: With "LEARNED_SCALE", `maxq` is trained by its gradient. The range is then from `-maxq`, which needs
            `narrow_range`, or with `neg_trunc` from 0. Both need `symmetric`.

    >>> nn.FakeQuantWithMinMaxObserver(0, 3, quant_dtype=ms.QuantDtype.UINT2)(Tensor([0.4, 1.7, 9.0])).tolist()
    [0.0, 2.0, 3.0]
    """

    def __init__(
        self, min_init: Bound = -6, max_init: Bound = 6, ema: bool = False, ema_decay: float = 0.999,
        per_channel: bool = False, channel_axis: int = 1, num_channels: int = 1,
        quant_dtype: QuantDtype = QuantDtype.INT8, symmetric: bool = False, narrow_range: bool = False,
        quant_delay: int = 0, neg_trunc: bool = False, mode: str = "DEFAULT",
    ) -> None:  # fmt: skip
        super().__init__()
        self.ema, self.ema_decay, self.quant_delay = ema, ema_decay, quant_delay
        self.per_channel, self.channel_axis = check_bool("per_channel", per_channel), channel_axis
        self.num_channels = check_int("num_channels", num_channels, 1)
        self.symmetric, self.narrow_range, self.neg_trunc = symmetric, narrow_range, neg_trunc
        self.mode = check_choice("mode", mode, ("DEFAULT", "LEARNED_SCALE"))
        low, high = self._set_range(quant_dtype, min_init, max_init)
        axis = {"channel_axis": channel_axis} if per_channel else {}
        rounding: Any
        if mode == "DEFAULT":
            self.minq = Parameter(low, "quant_min", requires_grad=False)
            self.maxq = Parameter(high, "quant_max", requires_grad=False)
            update: Any = ops.MinMaxUpdatePerChannel if per_channel else ops.MinMaxUpdatePerLayer
            self.ema_update = update(ema, ema_decay, **axis)
            rounding = ops.FakeQuantPerChannel if per_channel else ops.FakeQuantPerLayer
            settings: tuple[Any, ...] = self.num_bits, ema, ema_decay, quant_delay, symmetric, narrow_range
        else:
            if not symmetric or narrow_range == neg_trunc:
                raise bad_value("'LEARNED_SCALE' needs symmetric=True, and just one of 'narrow_range' and 'neg_trunc'.")
            self.minq, self.maxq = Parameter(low, "minq"), Parameter(high, "maxq")
            self.quant_max = Parameter(self._top_level(), "quant_max", requires_grad=False)
            rounding = ops.FakeLearnedScaleQuantPerChannel if per_channel else ops.FakeLearnedScaleQuantPerLayer
            settings = quant_delay, neg_trunc
        self.fake_quant_train, self.fake_quant_infer = (rounding(*settings, x, **axis) for x in (True, False))

    @classmethod
    def partial_init(cls, **kwargs: Any) -> _Preset:
        """Return a function that makes this layer with these arguments, and takes the others."""
        return _Preset(cls, **kwargs)

    def _set_range(self, quant_dtype: QuantDtype, min_init: Bound, max_init: Bound) -> tuple[Tensor, Tensor]:
        """Check and store these settings, and return the ends of the range."""
        count = self.num_channels if self.per_channel else 1
        min_init = 0 if self.neg_trunc and self.mode == "LEARNED_SCALE" else min_init
        for name, given in (("min_init", min_init), ("max_init", max_init)):
            if isinstance(check_type(name, given, int, float, list), list) and np.shape(given) != (count,):
                raise bad_value(f"'{name}' must be a number or a list of {count}, but got {given!r:.80}.")
        low, high = (np.full(count, given, np.float32) for given in (min_init, max_init))
        if not (low < high).all():
            raise bad_value(f"'min_init' must be below 'max_init', but got {min_init!r:.80} and {max_init!r:.80}.")
        self.num_bits = check_int("num_bits", check_type("quant_dtype", quant_dtype, QuantDtype).num_bits, 2)
        self.quant_dtype, self.min_init, self.max_init = quant_dtype, min_init, max_init
        return Tensor(low), Tensor(high)

    def _top_level(self) -> Tensor:
        return Tensor([2.0 ** (self.num_bits - (not self.neg_trunc)) - 1])

    def reset(self, quant_dtype: QuantDtype = QuantDtype.INT8, min_init: Bound = -6, max_init: Bound = 6) -> None:
        """Start a learned scale again, with another dtype or range."""
        if self.mode != "LEARNED_SCALE":
            raise bad_value(f"only mode='LEARNED_SCALE' can be reset, but this layer has {self.mode!r}.")
        values = *self._set_range(quant_dtype, min_init, max_init), self._top_level()
        for parameter, value in zip((self.minq, self.maxq, self.quant_max), values, strict=True):
            parameter.set_data(value)

    def construct(self, x: Tensor) -> Tensor:
        rounding = self.fake_quant_train if self.training else self.fake_quant_infer
        if self.mode == "LEARNED_SCALE":
            if self.training and not self.neg_trunc:
                write(self.minq, (-self.maxq).astype(self.minq.dtype))
            return rounding(x, self.maxq, self.quant_max).astype(x.dtype)
        if self.training:
            for end, value in zip((self.minq, self.maxq), self.ema_update(x, self.minq, self.maxq), strict=True):
                write(end, value.astype(end.dtype))
        return rounding(x, self.minq, self.maxq).astype(x.dtype)


class QuantConfig(NamedTuple):
    """What makes a layer's observers: each is the result of a `partial_init`."""

    weight: _Preset
    activation: _Preset


quant_config_default = QuantConfig(*[FakeQuantWithMinMaxObserver.partial_init()] * 2)


def create_quant_config(
    quant_observer: Sequence[Any] = (FakeQuantWithMinMaxObserver, FakeQuantWithMinMaxObserver),
    quant_delay: Sequence[int] = (0, 0), quant_dtype: Sequence[QuantDtype] = (QuantDtype.INT8, QuantDtype.INT8),
    per_channel: Sequence[bool] = (False, False), symmetric: Sequence[bool] = (False, False),
    narrow_range: Sequence[bool] = (False, False), mode: str = "DEFAULT",
) -> QuantConfig:  # fmt: skip
    """Return a `quant_config`. Each setting of `FakeQuantWithMinMaxObserver` is a pair: (weights, activations)."""
    pairs = {
        "quant_delay": quant_delay, "quant_dtype": quant_dtype, "per_channel": per_channel, "symmetric": symmetric,
        "narrow_range": narrow_range,
    }  # fmt: skip
    for name, pair in pairs.items():
        if len(check_type(name, pair, tuple, list)) not in (1, 2):
            raise bad_value(f"'{name}' takes a value for the weights and one for the activations, but got {pair}.")
    if per_channel[-1]:
        raise bad_value(f"activations have one range, so 'per_channel' must end in False, but got {per_channel}.")
    presets = (
        quant_observer[i].partial_init(mode=mode, **{name: pair[i] for name, pair in pairs.items()}) for i in (0, -1)
    )
    return QuantConfig(*presets)
