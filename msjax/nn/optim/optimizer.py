"""The base of optimizers: rates, weight decay and the preparation of gradients."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax import ops
from msjax.base import dtypes, versions
from msjax.base.checks import check_bool, check_choice, check_number, check_rank, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import LIKE_FIRST
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.row_gradients import RowGradient, has_rows, is_row_sparse, merged, packed, unpacked
from msjax.core.state import watch
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import CellList
from msjax.nn.optim.groups import Member, listed, members
from msjax.nn.optim.subclassing import SubclassHelpers
from msjax.ops.optim.update_rule import in_used_rows
from msjax.runtime import context
from msjax.runtime.devices import TARGETS
from msjax.transforms.jit import jit

Tensors = Sequence[Tensor]
Params = Iterable[Parameter] | Iterable[dict[str, Any]]  # Parameters, or groups of them
Rate = float | Iterable[float] | Tensor | Cell  # one for all steps, one for each, or a schedule
Decay = float | Cell
# MindSpore centralizes a gradient only if its axis 1 is a multiple of this, which spares a network's first layer.
_CENTRALIZED_WIDTH = 16


@kernel(LIKE_FIRST)
def _decayed(grad: Array, weight: Array, decay: Array) -> Array:
    return grad + decay.reshape(()) * weight


@kernel(raw=("rows", "values", "weight", "decay"))
def _decayed_rows(rows: Array, values: Array, weight: Array, decay: Array) -> tuple[Array, Array]:
    rows, summed = merged(rows, values, len(weight))
    return rows, _decayed.function(summed, weight.at[rows].get(mode="clip"), decay).astype(values.dtype)


def _with_decay(grad: Any, weight: Parameter, decay: Tensor) -> Tensor:
    if has_rows(grad):
        return RowGradient(*_decayed_rows(grad.rows, grad.values_of_rows, weight, decay), grad.length)
    decayed = _decayed(grad, weight, decay)
    return in_used_rows(decayed, grad, grad) if is_row_sparse(weight) else decayed


def _with_scale(grad: Any, scale: Tensor) -> Tensor:
    if has_rows(grad):
        return RowGradient(grad.rows, _scaled(grad.values_of_rows, scale), grad.length)
    return _scaled(grad, scale)


@kernel(LIKE_FIRST)
def _scaled(grad: Array, scale: Array) -> Array:
    return grad * scale


@kernel(LIKE_FIRST)
def _centralized(grad: Array) -> Array:
    if grad.ndim < 2 or grad.shape[1] % _CENTRALIZED_WIDTH:
        return grad
    return grad - grad.mean(tuple(range(1, grad.ndim)), keepdims=True)


@kernel()
def _rate_at(rates: Array, step: Array) -> Array:
    return jnp.take(rates.reshape(-1), jnp.where(step < 0, step + rates.size, step), mode="clip")


def scalar(value: Any) -> Tensor:
    """Return a setting as the float32 Tensor in which MindSpore keeps it."""
    return Tensor(value, dtypes.float32)


class RateTable(Cell):
    """A rate for each step. The last holds from then on."""

    def __init__(self, learning_rate: Parameter) -> None:
        super().__init__()
        self.learning_rate = learning_rate

    def construct(self, global_step: Tensor) -> Tensor:
        return _rate_at(self.learning_rate, global_step)


class _ScaledDecay(Cell):
    def __init__(self, weight_decay: Cell, loss_scale: float) -> None:
        super().__init__()
        self.weight_decay, self.loss_scale = weight_decay, loss_scale

    def construct(self, global_step: Tensor) -> Tensor:
        return self.weight_decay(global_step) * self.loss_scale


def _rate(value: Any, name: str) -> Parameter | Cell:
    """Return a fixed rate as a Parameter, and any other as a Cell that takes the step."""
    if isinstance(value, Cell):
        return value
    if isinstance(value, (int, float, np.number)):
        return Parameter(scalar(check_number("learning_rate", value, 0)), name)
    if not isinstance(value, Iterable) or isinstance(value, str):
        raise bad_type(f"'learning_rate' must be a number, Tensor, list or schedule, but got {value!r:.80}.")
    rates = Parameter(scalar(value if isinstance(value, (Tensor, np.ndarray)) else list(map(float, value))), name)
    check_rank("learning_rate", rates, 0, 1)
    if not rates.size:
        raise bad_value("'learning_rate' is empty. Give a rate for each step.")
    return RateTable(rates) if rates.ndim else rates


class Optimizer(SubclassHelpers):
    """The base of optimizers. A subclass defines `construct(gradients)`, which updates `parameters` in place.

    `parameters` lists Parameters, or groups: dicts with "params" and optionally "lr", "weight_decay" and
    "grad_centralization", and one with only "order_params". Without groups, a Parameter with "gamma" or "beta" in
    its name is not decayed.
    """

    def __init__(
        self, learning_rate: Rate, parameters: Params, weight_decay: Decay = 0.0, loss_scale: float = 1.0
    ) -> None:
        super().__init__(auto_prefix=False)
        given = listed("params", parameters)
        self.loss_scale = float(check_number("loss_scale", loss_scale, 0, ends="()"))
        self.need_scale, self.reciprocal_scale = self.loss_scale != 1, scalar(1 / self.loss_scale)
        self.global_step = Parameter(Tensor([0], dtypes.int32), "global_step")
        self.global_step_increase_tensor, self.assignadd = Tensor([1], dtypes.int32), ops.AssignAdd()
        self.map_, self.map_reverse, self.hyper_map = ops.Map(), ops.Map(reverse=True), ops.HyperMap()
        self._target, self._unique = context.get_context("device_target"), True

        self.is_group = isinstance(given[0], dict)
        self.is_group_params_ordered = self.is_group and any("order_params" in group for group in given)
        found = members(given) if self.is_group else [Member(check_type("params", p, Parameter), 0, {}) for p in given]
        self._set_rates(learning_rate, found)
        self.parameters = self._parameters = ParameterTuple(member.parameter for member in found)
        self.param_length = len(found)
        self.optim_filter = (True,) * len(found)
        self._set_decays(weight_decay, found)
        self.grad_centralization_flags = tuple(m.settings.get("grad_centralization", False) for m in found)

    def _set_rates(self, learning_rate: Any, found: list[Member]) -> None:
        default = _rate(learning_rate, "learning_rate")
        given = {m.group: m.settings["lr"] for m in found if "lr" in m.settings}
        own = {group: _rate(value, f"learning_rate_group_{group}") for group, value in given.items()}
        rates = [default, *own.values()]
        if len(lengths := {rate.learning_rate.size for rate in rates if isinstance(rate, RateTable)}) > 1:
            raise bad_value(f"the lists of rates must be of one length, but have lengths {sorted(lengths)}.")
        self.is_group_lr = bool(own)
        self.dynamic_lr = any(isinstance(rate, Cell) for rate in rates)
        each: list[Any] = [own.get(member.group, default) for member in found]
        self.learning_rate: Any
        if not own:
            self.learning_rate = default
        elif self.dynamic_lr:
            cells = {rate: rate if isinstance(rate, Cell) else RateTable(rate) for rate in rates}
            self.learning_rate = CellList([cells[rate] for rate in each], auto_prefix=False)
        else:
            self.learning_rate = ParameterTuple(each)

    def _decay(self, value: Any) -> Tensor | Cell:
        """The decay joins gradients that still carry the loss scale, so it is scaled too."""
        if isinstance(value, Cell):
            return _ScaledDecay(value, self.loss_scale)
        return scalar(check_number("weight_decay", value, 0) * self.loss_scale)

    def _set_decays(self, weight_decay: Any, found: list[Member]) -> None:
        given = {member.group: member.settings.get("weight_decay", weight_decay) for member in found}
        decays = {group: self._decay(value) for group, value in given.items()}
        active = {group: isinstance(value, Cell) or bool(value > 0) for group, value in given.items()}
        self.exec_weight_decay = any(active.values())
        self.dynamic_weight_decay = any(isinstance(decay, Cell) for decay in decays.values())
        self.weight_decay: Any = tuple(decays[member.group] for member in found) if self.is_group else decays[0]
        if self.is_group:
            self.decay_flags = tuple(active[member.group] for member in found)
        else:
            self.decay_flags = tuple("beta" not in p.name and "gamma" not in p.name for p in self.parameters)

    @property
    def target(self) -> str:
        """Where MindSpore would run a sparse update. It has no effect."""
        return self._target

    @target.setter
    def target(self, value: str) -> None:
        self._target = check_choice("target", value, TARGETS)

    @property
    def unique(self) -> bool:
        """Whether MindSpore would merge repeated rows of a sparse gradient. It has no effect: they are summed."""
        return self._unique

    @unique.setter
    def unique(self, value: bool) -> None:
        self._unique = check_bool("unique", value)

    def _now(self, settings: Iterable[Any]) -> tuple[Tensor, ...]:
        """Return the value of each setting at this step. A schedule that several Parameters share runs once."""
        settings = list(settings)
        schedules = dict.fromkeys(setting for setting in settings if isinstance(setting, Cell))
        values = {schedule: scalar(schedule(self.global_step)).reshape(()) for schedule in schedules}
        return tuple(values.get(setting, setting) for setting in settings)

    def _rates(self) -> Any:
        rates = self._now(self.learning_rate if self.is_group_lr else [self.learning_rate])
        return rates if self.is_group_lr else rates[0]

    def get_lr(self) -> Any:
        """Return this step's rate, or one for each Parameter if groups set them. Before 2.2 a schedule advances."""
        rates = self._rates()
        if (self.dynamic_lr or self.dynamic_weight_decay) and versions.before("get_lr"):
            ops.assign_add(self.global_step, 1)
        return rates

    def get_weight_decay(self) -> Any:
        """Return this step's weight decay, or one for each Parameter if there are groups."""
        return self._now(self.weight_decay) if self.is_group else self._now([self.weight_decay])[0]

    def get_lr_parameter(self, param: Parameter | list[Parameter]) -> Any:
        """Return what holds the rate of a Parameter, or of each in a list: a Parameter or a schedule."""
        if isinstance(param, list):
            return [self.get_lr_parameter(item) for item in param]
        rates = dict(zip(self.parameters, self._for_each(self.learning_rate, self.is_group_lr), strict=True))
        if check_type("param", param, Parameter) not in rates:
            raise bad_value(f"{param} is not one of this optimizer's Parameters.")
        rate = rates[param]
        return rate.learning_rate if isinstance(rate, RateTable) else rate

    def _for_each(self, setting: Any, separate: bool) -> tuple[Any, ...]:
        return tuple(setting) if separate else (setting,) * self.param_length

    def _decays(self) -> list[Tensor | None]:
        """Return each Parameter's weight decay at this step, and None where it has none."""
        if not self.exec_weight_decay:
            return [None] * self.param_length
        decays = self._for_each(self.get_weight_decay(), self.is_group)
        return [decay if flag else None for decay, flag in zip(decays, self.decay_flags, strict=True)]

    def decay_weight(self, gradients: Tensors) -> Tensors:
        """Add each Parameter, times its weight decay, to its gradient. A sparse table's unused rows are spared."""
        rows = zip(gradients, self.parameters, self._decays(), strict=True)
        return tuple(grad if decay is None else _with_decay(grad, weight, decay) for grad, weight, decay in rows)

    def gradients_centralization(self, gradients: Tensors) -> Tensors:
        """Subtract the mean of each output channel from the gradients whose group asks for it."""
        rows = zip(gradients, self.grad_centralization_flags, strict=True)
        return tuple(_centralized(grad) if flag else grad for grad, flag in rows)

    def scale_grad(self, gradients: Tensors) -> Tensors:
        """Divide the gradients by `loss_scale`."""
        return tuple(_with_scale(grad, self.reciprocal_scale) for grad in gradients) if self.need_scale else gradients

    def flatten_gradients(self, gradients: Tensors) -> Tensors:
        """Return the gradients as they are, since Parameters are never fused into one buffer."""
        return gradients


class CompiledOptimizer(Optimizer):
    """The base of the built-in optimizers. As in MindSpore, a step is one compiled program in either mode."""

    _decoupled = False  # the update applies the weight decay itself, so it stays out of the gradients

    def _update(self, gradients: Tensors, rates: Tensors, decays: Sequence[Tensor | None]) -> None:
        raise NotImplementedError

    def _state(self, prefix: str, init: Any = "zeros") -> ParameterTuple:
        return self.parameters.clone(prefix, init)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Hand our own `construct` a sparse gradient as its rows, since a compiled call would take the whole array."""
        if len(args) == 1 and type(args[0]) in (tuple, list) and RowGradient in map(type, args[0]):
            is_ours = type(self).construct is CompiledOptimizer.construct and "construct" not in vars(self)
            args = (tuple(map(packed, args[0])),) if is_ours and not self._hooks else args
        return super().__call__(*args, **kwargs)

    @jit
    def construct(self, gradients: Tensors) -> tuple[bool, ...]:
        watch(self)
        if len(check_type("gradients", gradients, tuple, list)) != self.param_length:
            raise bad_value(f"there are {self.param_length} Parameters, but {len(gradients)} gradients.")
        gradients = tuple(map(unpacked, gradients))
        decays = self._decays() if self._decoupled else ()
        if not self._decoupled:
            gradients = self.decay_weight(gradients)
        gradients = self.scale_grad(self.gradients_centralization(gradients))
        rates = self._for_each(self.get_lr(), self.is_group_lr)
        if not ((self.dynamic_lr or self.dynamic_weight_decay) and versions.before("get_lr")):
            ops.assign_add(self.global_step, 1)
        self._update(gradients, rates, decays)
        return (True,) * self.param_length
