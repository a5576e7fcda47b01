"""Learning rates as Cells: each takes the optimizer's step, and gives the rate for it inside the compiled update."""

from __future__ import annotations

import math

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_number
from msjax.base.errors import bad_value
from msjax.core.dispatch import as_tensor
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = [
    "LearningRateSchedule", "ExponentialDecayLR", "NaturalExpDecayLR", "InverseDecayLR", "CosineDecayLR",
    "PolynomialDecayLR", "WarmUpLR",
]  # fmt: skip


def positive(name: str, value: float) -> float:
    """Require a finite number above zero."""
    return check_number(name, value, 0, math.inf, "()")


def rate_range(min_lr: float, max_lr: float) -> tuple[float, float]:
    """Require two rates, of which the first is the lower."""
    if check_number("min_lr", min_lr, 0) >= positive("max_lr", max_lr):
        raise bad_value(f"'max_lr' must be greater than 'min_lr', but they are {max_lr} and {min_lr}.")
    return min_lr, max_lr


def _counted(global_step: Tensor) -> Tensor:
    return as_tensor(global_step).astype(dtypes.float32)


class LearningRateSchedule(Cell):
    """The base of schedules. A subclass defines `construct(global_step)`, which returns the rate."""

    def __init__(self) -> None:
        super().__init__()


class _Decay(LearningRateSchedule):
    def __init__(self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False) -> None:
        super().__init__()
        self.learning_rate = positive("learning_rate", learning_rate)
        self.decay_rate = positive("decay_rate", decay_rate)
        self.decay_steps = check_int("decay_steps", decay_steps, 1)
        self.is_stair = check_bool("is_stair", is_stair)

    def _periods(self, global_step: Tensor) -> Tensor:
        return _counted(global_step // self.decay_steps) if self.is_stair else _counted(global_step) / self.decay_steps


class ExponentialDecayLR(_Decay):
    """`learning_rate * decay_rate ** (step / decay_steps)`. With `is_stair` the quotient is rounded down."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * self.decay_rate ** self._periods(global_step)


class NaturalExpDecayLR(_Decay):
    """`learning_rate * exp(-decay_rate * step)`. With `is_stair` the step moves `decay_steps` at a time."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * ops.exp(-self.decay_rate * self.decay_steps * self._periods(global_step))


class InverseDecayLR(_Decay):
    """`learning_rate / (1 + decay_rate * step / decay_steps)`. With `is_stair` the quotient is rounded down."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate / (1 + self.decay_rate * self._periods(global_step))


class CosineDecayLR(LearningRateSchedule):
    """Half a cosine from `max_lr` down to `min_lr`, which holds after `decay_steps`."""

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        self.min_lr, self.max_lr = rate_range(min_lr, max_lr)
        self.decay_steps = check_int("decay_steps", decay_steps, 1)

    def construct(self, global_step: Tensor) -> Tensor:
        done = ops.minimum(_counted(global_step) / self.decay_steps, 1)
        return self.min_lr + (self.max_lr - self.min_lr) / 2 * (1 + ops.cos(math.pi * done))


class PolynomialDecayLR(LearningRateSchedule):
    """From one rate to the other as `(1 - step / decay_steps) ** power`.

    Then the last rate holds, or with `update_decay_steps` the span grows by `decay_steps` each time it is passed.
    """

    def __init__(
        self, learning_rate: float, end_learning_rate: float, decay_steps: int, power: float,
        update_decay_steps: bool = False,
    ) -> None:  # fmt: skip
        super().__init__()
        self.start_learning_rate = positive("learning_rate", learning_rate)
        self.end_learning_rate = check_number("end_learning_rate", end_learning_rate, 0)
        self.decay_steps = check_int("decay_steps", decay_steps, 1)
        self.power = positive("power", power)
        self.update_decay_steps = check_bool("update_decay_steps", update_decay_steps)

    def construct(self, global_step: Tensor) -> Tensor:
        span: Tensor | int = self.decay_steps
        if self.update_decay_steps:  # counted in integers, since a rounded quotient can miss the end of a span
            span = ops.maximum(-(-global_step // span), 1) * span
        left = _counted(ops.maximum(span - global_step, 0)) / span
        return (self.start_learning_rate - self.end_learning_rate) * left**self.power + self.end_learning_rate


class WarmUpLR(LearningRateSchedule):
    """A straight line from 0 to `learning_rate`, which holds after `warmup_steps`."""

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        self.learning_rate = check_number("learning_rate", learning_rate, 0)
        self.warmup_steps = check_int("warmup_steps", warmup_steps, 1)

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * ops.minimum(_counted(global_step) / self.warmup_steps, 1)
