"""Schedulers, which write the rates of an optimizer's groups in place.

No step branches in Python on a Tensor, so `step` can be called inside a compiled function as well as between calls.
Most multiply the present rate, and so several can act on one optimizer.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_choice, check_int, check_number, check_type
from msjax.base.errors import bad_value, named
from msjax.core.dispatch import as_tensor
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.mint.optim.optimizer import Optimizer
from msjax.transforms.control.statements import either
from msjax.transforms.program import traceable

__all__ = [
    "LRScheduler", "StepLR", "MultiStepLR", "ConstantLR", "LinearLR", "ExponentialLR", "PolynomialLR", "LambdaLR",
    "MultiplicativeLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "SequentialLR",
    "ReduceLROnPlateau",
]  # fmt: skip


def _per_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    count = len(check_type("optimizer", optimizer, Optimizer).param_groups)
    if not isinstance(value, (tuple, list)):
        return [value] * count
    if len(value) != count:
        raise bad_value(f"'{name}' has {len(value)} items, but the optimizer has {count} groups. Give one for each.")
    return list(value)


def _store(parameter: Parameter, value: Any) -> None:
    parameter.set_data(as_tensor(value).reshape(()))


class _Rates:
    def __init__(self, optimizer: Optimizer, last_epoch: float) -> None:
        self.optimizer = check_type("optimizer", optimizer, Optimizer)
        self._last_lr = list(optimizer.lrs)
        self.last_epoch = Parameter(float(last_epoch), f"last_epoch_{type(self).__name__}")

    def get_last_lr(self) -> list[Tensor]:
        """Return each group's present rate."""
        return [lr.value() for lr in self._last_lr]


class LRScheduler(_Rates):
    """The base of schedulers. A subclass defines `get_lr`, which returns each group's rate at `last_epoch`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer, check_int("last_epoch", last_epoch, -1))
        for i, group in enumerate(optimizer.param_groups):
            if last_epoch != -1 and "initial_lr" not in group:
                raise named(KeyError, f"to resume from epoch {last_epoch}, group {i} needs the key 'initial_lr'.")
            group.setdefault("initial_lr", group["lr"].value())
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.groups_num = len(self.base_lrs)
        self.step()

    def get_lr(self) -> Sequence[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define get_lr().")

    def _get_closed_form_lr(self) -> Sequence[Any]:
        """Return the rates at `last_epoch` without regard to the present ones."""
        return traceable(self.get_lr)()

    @property
    def _epoch(self) -> Tensor:
        """In float64, since the rounding of a factor would add up over thousands of steps."""
        return self.last_epoch.astype(dtypes.float64)

    def step(self, epoch: Any = None) -> bool:
        """Set the rates for the next epoch, or for the one given."""
        _store(self.last_epoch, self.last_epoch + 1 if epoch is None else epoch)
        rates = traceable(self.get_lr if epoch is None else self._get_closed_form_lr)()
        for lr, value in zip(self._last_lr, rates, strict=True):
            _store(lr, value)
        return True


class _Factor(LRScheduler):
    """A schedule that is the first rate times a function of the epoch."""

    def _total(self, epoch: Tensor) -> Tensor:
        raise NotImplementedError

    def _change(self, epoch: Tensor) -> Tensor:
        """Return the factor from the epoch before to this one."""
        before = ops.where(epoch == 0, 1.0, self._total(epoch - 1))
        return ops.where(before == 0, 1.0, self._total(epoch) / before)

    def get_lr(self) -> list[Tensor]:
        change = self._change(self._epoch)
        return [(lr * change).astype(dtypes.float32) for lr in self._last_lr]

    def _get_closed_form_lr(self) -> list[Tensor]:
        total = self._total(self._epoch)
        return [(base * total).astype(dtypes.float32) for base in self.base_lrs]


class StepLR(_Factor):
    """Multiply the rates by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = check_int("step_size", step_size, 1), check_number("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _total(self, epoch: Tensor) -> Tensor:
        return self.gamma ** (epoch // self.step_size)


class ExponentialLR(StepLR):
    """Multiply the rates by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, 1, gamma, last_epoch)

    def _total(self, epoch: Tensor) -> Tensor:
        return self.gamma**epoch


class MultiStepLR(_Factor):
    """Multiply the rates by `gamma` at each of `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: Sequence[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones = [check_int("milestones", n) for n in check_type("milestones", milestones, list, tuple)]
        self.gamma = check_number("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _total(self, epoch: Tensor) -> Tensor:
        return self.gamma ** (Tensor(self.milestones, epoch.dtype) <= epoch).astype(epoch.dtype).sum()


class ConstantLR(_Factor):
    """Hold the rates at `factor` times their value for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        self.factor, self.total_iters = check_number("factor", factor, 0, 1), check_int("total_iters", total_iters, 0)
        super().__init__(optimizer, last_epoch)

    def _total(self, epoch: Tensor) -> Tensor:
        return ops.where(epoch < self.total_iters, self.factor, ops.ones_like(epoch))

    def get_lr(self) -> list[Tensor]:
        if self.factor:
            return super().get_lr()
        pairs = zip(self._get_closed_form_lr(), self._last_lr, strict=True)  # no factor brings a rate back from 0
        return [ops.where(self.last_epoch <= self.total_iters, due, lr) for due, lr in pairs]


class LinearLR(_Factor):
    """Move the rates in a straight line from `start_factor` to `end_factor` times their value."""

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:  # fmt: skip
        self.start_factor = check_number("start_factor", start_factor, 0, 1, "(]")
        self.end_factor = check_number("end_factor", end_factor, 0, 1)
        self.total_iters = check_int("total_iters", total_iters, 0)
        super().__init__(optimizer, last_epoch)

    def _total(self, epoch: Tensor) -> Tensor:
        done = ops.minimum(epoch, self.total_iters) / max(self.total_iters, 1)
        return self.start_factor + (self.end_factor - self.start_factor) * done


class PolynomialLR(_Factor):
    """Bring the rates to 0 as `(1 - epoch / total_iters) ** power`."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = check_int("total_iters", total_iters, 1), check_number("power", power, 0)
        super().__init__(optimizer, last_epoch)

    def _total(self, epoch: Tensor) -> Tensor:
        return (ops.maximum(self.total_iters - epoch, 0) / self.total_iters) ** self.power


class LambdaLR(LRScheduler):
    """Set each rate to its first value times `lr_lambda(epoch)`. A list has a function for each group."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = _per_group("lr_lambda", lr_lambda, optimizer)
        super().__init__(optimizer, last_epoch)

    def _times(self, rates: Sequence[Any]) -> list[Tensor]:
        return [lr * traceable(f)(self.last_epoch.value()) for lr, f in zip(rates, self.lr_lambdas, strict=True)]

    def get_lr(self) -> list[Tensor]:
        return self._times(self.base_lrs)


class MultiplicativeLR(LambdaLR):
    """Multiply each rate by `lr_lambda(epoch)` every epoch after the first."""

    def get_lr(self) -> list[Tensor]:
        return either(self.last_epoch > 0, lambda: self._times(self._last_lr), self.get_last_lr)


def _falling(done: Tensor) -> Tensor:
    """Half a cosine, from 1 at 0 to 0 at 1."""
    return (1 + ops.cos(math.pi * done)) / 2


class CosineAnnealingLR(LRScheduler):
    """Follow a cosine that reaches `eta_min` after `T_max` epochs, and then rises again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = check_int("T_max", T_max, 1), check_number("eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def _get_closed_form_lr(self) -> list[Tensor]:
        height = _falling(self._epoch / self.T_max)
        return [(self.eta_min + (base - self.eta_min) * height).astype(dtypes.float32) for base in self.base_lrs]

    def get_lr(self) -> list[Tensor]:
        epoch = self._epoch
        now, before = _falling(epoch / self.T_max), _falling(ops.maximum(epoch - 1, 0) / self.T_max)
        rates = []
        for lr, base in zip(self._last_lr, self.base_lrs, strict=True):
            span = base - self.eta_min
            # At the bottom, and so near it that float32 has rounded its height away, a rate cannot be scaled.
            is_flat = (epoch > 0) & (before * abs(span) <= 1e-3 * abs(self.eta_min))
            rate = ops.where(is_flat, self.eta_min + span * now, self.eta_min + (lr - self.eta_min) * now / before)
            rates.append(rate.astype(dtypes.float32))
        return rates


class CosineAnnealingWarmRestarts(LRScheduler):
    """Fall to `eta_min` along a cosine and start again: first over `T_0` epochs, then `T_mult` times longer each."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0, last_epoch: int = -1
    ) -> None:
        self.T_0, self.T_mult = check_int("T_0", T_0, 1), check_int("T_mult", T_mult, 1)
        self.eta_min = check_number("eta_min", eta_min)
        self.T_i, self.T_cur = Parameter(float(T_0), "T_i"), Parameter(0.0, "T_cur")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Tensor]:
        return [self.eta_min + (base - self.eta_min) * _falling(self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: Any = None) -> bool:
        """Set the rates for the next epoch, or for the one given, which may be a fraction."""
        if epoch is not None and not isinstance(epoch, Tensor):
            check_number("epoch", epoch, 0)
        at = self._epoch + 1 + self.T_cur % 1 if epoch is None else Tensor(epoch, dtypes.float64)
        if self.T_mult == 1:
            _store(self.T_cur, at % self.T_0)
        else:
            restarts = ops.floor(ops.log(at / self.T_0 * (self.T_mult - 1) + 1) / math.log(self.T_mult) + 1e-12)
            _store(self.T_i, ops.round(self.T_0 * self.T_mult**restarts))
            _store(self.T_cur, at - (self.T_i - self.T_0) / (self.T_mult - 1))
        return super().step(ops.floor(at))


class CyclicLR(LRScheduler):
    """Rise from `base_lr` towards `max_lr` and fall back, again and again.

    The height is constant, or halves each cycle, or is scaled by `gamma ** step`, or by the user's `scale_fn`.
    """

    def __init__(
        self, optimizer: Optimizer, base_lr: Any, max_lr: Any, step_size_up: float = 2000,
        step_size_down: float | None = None, mode: str = "triangular", gamma: float = 1.0,
        scale_fn: Callable[[Tensor], Any] | None = None, scale_mode: str = "cycle", last_epoch: int = -1,
    ) -> None:  # fmt: skip
        self._low, self.max_lrs = _per_group("base_lr", base_lr, optimizer), _per_group("max_lr", max_lr, optimizer)
        self._up = check_number("step_size_up", step_size_up, 0, ends="()")
        self._down = self._up if step_size_down is None else check_number("step_size_down", step_size_down, 0)
        self.gamma, self._scale_fn = check_number("gamma", gamma), scale_fn
        if scale_fn is None:
            check_choice("mode", mode, ("triangular", "triangular2", "exp_range"))
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.scale_mode = mode, check_choice("scale_mode", scale_mode, ("cycle", "iterations"))
        if last_epoch == -1:
            for group, rate in zip(optimizer.param_groups, self._low, strict=True):
                group["lr"] = rate
        super().__init__(optimizer, last_epoch)

    def scale_fn(self, x: Tensor) -> Any:
        """Return the height of cycle `x`, or at step `x`."""
        if self._scale_fn is not None:
            return traceable(self._scale_fn)(x)
        return self.gamma**x if self.mode == "exp_range" else 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Tensor]:
        epoch, period = self._epoch, self._up + self._down
        at = epoch % period
        height = ops.where(at <= self._up, at / self._up, (period - at) / self._down)
        height = height * self.scale_fn(epoch // period + 1 if self.scale_mode == "cycle" else epoch)
        pairs = zip(self._low, self.max_lrs, strict=True)
        return [(low + (high - low) * height).astype(dtypes.float32) for low, high in pairs]


class SequentialLR(_Rates):
    """Use schedulers one after another. Each of `milestones` is the epoch at which the next starts afresh."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, check_int("last_epoch", last_epoch, -1) + 1)
        if any(check_type("schedulers", item, LRScheduler).optimizer is not optimizer for item in schedulers):
            raise bad_value("every scheduler must belong to 'optimizer', but one has another.")
        if len(milestones) != len(schedulers) - 1 or list(milestones) != sorted(milestones):
            raise bad_value(f"{len(schedulers)} schedulers need one milestone fewer, in order, but got {milestones}.")
        self._schedulers, self.milestones = schedulers, milestones
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"]
        for scheduler in schedulers:
            _store(scheduler.last_epoch, scheduler.last_epoch - 1)
        schedulers[0].step()

    def _step_within(self, scheduler: LRScheduler, start: float, end: float) -> None:
        def advance(*epoch: int) -> None:
            traceable(scheduler.step)(*epoch)

        if start < end:
            either(self.last_epoch == start, lambda: advance(0), lambda: None)
            either((self.last_epoch > start) & (self.last_epoch < end), advance, lambda: None)

    def step(self) -> None:
        """Set the rates for the next epoch."""
        _store(self.last_epoch, self.last_epoch + 1)
        for turn in zip(self._schedulers, [-1, *self.milestones], [*self.milestones, math.inf], strict=True):
            self._step_within(*turn)


class ReduceLROnPlateau(_Rates):
    """Multiply the rates by `factor` once a metric has not improved by `threshold` for more than `patience` steps."""

    def __init__(
        self, optimizer: Optimizer, mode: str = "min", factor: float = 0.1, patience: int = 10, threshold: float = 1e-4,
        threshold_mode: str = "rel", cooldown: int = 0, min_lr: Any = 0, eps: float = 1e-8,
    ) -> None:  # fmt: skip
        super().__init__(optimizer, 0)
        self.mode = check_choice("mode", mode, ("min", "max"))
        self.threshold_mode = check_choice("threshold_mode", threshold_mode, ("rel", "abs"))
        self.factor, self.threshold = check_number("factor", factor, 0, 1, "[)"), check_number("threshold", threshold)
        self.patience, self.cooldown = check_int("patience", patience, 0), check_int("cooldown", cooldown, 0)
        self.min_lrs, self.eps = _per_group("min_lr", min_lr, optimizer), check_number("eps", eps)
        self.best = Parameter(math.inf if mode == "min" else -math.inf, "best")
        self.wait, self.cooldown_counter = Parameter(0.0, "wait"), Parameter(0.0, "cooldown_counter")

    def in_cooldown(self) -> Tensor:
        return self.cooldown_counter > 0

    def _is_improvement(self, current: Tensor, best: Tensor) -> Tensor:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return current < bar if self.mode == "min" else current > bar

    def step(self, metrics: Any) -> bool:
        """Take the metric's latest value, and lower the rates if that is due."""
        current = Tensor(metrics, dtypes.float32).reshape(())
        improved = self._is_improvement(current, self.best)
        waited = ops.where(improved | self.in_cooldown(), 0.0, self.wait + 1)
        due = waited > self.patience
        for lr, least in zip(self._last_lr, self.min_lrs, strict=True):
            lower = ops.maximum(lr * self.factor, least)
            _store(lr, ops.where(due & (lr > lower + self.eps), lower, lr))
        _store(self.best, ops.where(improved, current, self.best))
        _store(self.wait, ops.where(due, 0.0, waited))
        _store(self.cooldown_counter, ops.where(due, self.cooldown, ops.maximum(self.cooldown_counter - 1, 0)))
        _store(self.last_epoch, self.last_epoch + 1)
        return True
