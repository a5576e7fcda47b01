"""Learning rates as lists, with one for each step. All but the first function change the rate once an epoch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from msjax.base.checks import check_bool, check_int, check_number, check_type
from msjax.base.errors import bad_value
from msjax.nn.optim.schedules import positive, rate_range

__all__ = [
    "piecewise_constant_lr", "exponential_decay_lr", "natural_exp_decay_lr", "inverse_decay_lr", "cosine_decay_lr",
    "polynomial_decay_lr", "warmup_lr",
]  # fmt: skip


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """Return each rate repeated up to the step that its milestone gives."""
    check_type("milestone", milestone, tuple, list)
    if len(milestone) != len(check_type("learning_rates", learning_rates, tuple, list)):
        raise bad_value(f"there are {len(milestone)} milestones but {len(learning_rates)} rates. Give one for each.")
    rates: list[float] = []
    for end, rate in zip(milestone, learning_rates, strict=True):
        if check_int("milestone", end, 1) < len(rates):
            raise bad_value(f"'milestone' must not decrease, but got {milestone}.")
        rates += [check_number("learning_rates", rate, -math.inf, math.inf, "()")] * (end - len(rates))
    return rates


def _by_epoch(rate: Callable[[int], float], total_step: int, step_per_epoch: int) -> list[float]:
    check_int("step_per_epoch", step_per_epoch, 1)
    return [rate(step // step_per_epoch) for step in range(check_int("total_step", total_step, 1))]


def _periods(learning_rate: float, decay_rate: float, decay_epoch: int, is_stair: bool) -> Callable[[int], float]:
    """Check the settings of a decay, and return the function from an epoch to the periods that have passed."""
    positive("learning_rate", learning_rate)
    positive("decay_rate", decay_rate)
    check_int("decay_epoch", decay_epoch, 1)
    check_bool("is_stair", is_stair)
    return lambda epoch: epoch // decay_epoch if is_stair else epoch / decay_epoch


def exponential_decay_lr(
    learning_rate: float, decay_rate: float, total_step: int, step_per_epoch: int, decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:  # fmt: skip
    """List form of `ExponentialDecayLR`."""
    periods = _periods(learning_rate, decay_rate, decay_epoch, is_stair)
    return _by_epoch(lambda epoch: learning_rate * decay_rate ** periods(epoch), total_step, step_per_epoch)


def natural_exp_decay_lr(
    learning_rate: float, decay_rate: float, total_step: int, step_per_epoch: int, decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:  # fmt: skip
    """List form of `NaturalExpDecayLR`."""
    periods = _periods(learning_rate, decay_rate, decay_epoch, is_stair)
    return _by_epoch(
        lambda epoch: learning_rate * math.exp(-decay_rate * (decay_epoch * periods(epoch))), total_step, step_per_epoch
    )


def inverse_decay_lr(
    learning_rate: float, decay_rate: float, total_step: int, step_per_epoch: int, decay_epoch: int,
    is_stair: bool = False,
) -> list[float]:  # fmt: skip
    """List form of `InverseDecayLR`."""
    periods = _periods(learning_rate, decay_rate, decay_epoch, is_stair)
    return _by_epoch(lambda epoch: learning_rate / (1 + decay_rate * periods(epoch)), total_step, step_per_epoch)


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """List form of `CosineDecayLR`."""
    rate_range(min_lr, max_lr)
    check_int("decay_epoch", decay_epoch, 1)

    def rate(epoch: int) -> float:
        return min_lr + (max_lr - min_lr) / 2 * (1 + math.cos(math.pi * min(epoch, decay_epoch) / decay_epoch))

    return _by_epoch(rate, total_step, step_per_epoch)


def polynomial_decay_lr(
    learning_rate: float, end_learning_rate: float, total_step: int, step_per_epoch: int, decay_epoch: int,
    power: float, update_decay_epoch: bool = False,
) -> list[float]:  # fmt: skip
    """List form of `PolynomialDecayLR`."""
    fall = positive("learning_rate", learning_rate) - check_number("end_learning_rate", end_learning_rate, 0)
    positive("power", power)
    check_int("decay_epoch", decay_epoch, 1)
    check_bool("update_decay_epoch", update_decay_epoch)

    def rate(epoch: int) -> float:
        span = decay_epoch * max(math.ceil(epoch / decay_epoch), 1) if update_decay_epoch else decay_epoch
        return fall * (1 - min(epoch, span) / span) ** power + end_learning_rate

    return _by_epoch(rate, total_step, step_per_epoch)


def warmup_lr(learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int) -> list[float]:
    """List form of `WarmUpLR`."""
    check_number("learning_rate", learning_rate, 0)
    check_int("warmup_epoch", warmup_epoch, 1)
    return _by_epoch(lambda epoch: learning_rate * min(epoch, warmup_epoch) / warmup_epoch, total_step, step_per_epoch)
