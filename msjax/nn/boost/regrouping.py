"""Making an optimizer again, with the same settings and other groups of Parameters."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

from msjax import log
from msjax.base.checks import check_type
from msjax.base.errors import unsupported
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.tensor import Tensor
from msjax.nn.boost.less_bn import CommonHeadLastFN
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.convolution import Conv2d
from msjax.nn.optim import FTRL, LARS, Optimizer
from msjax.nn.optim.groups import listed

__all__ = ["OptimizerProcess", "ParameterProcess"]

Groups = list[dict[str, Any]]


def _as_given(optimizer: Optimizer, decay: Any) -> Any:
    """Return a weight decay without the loss scale that the optimizer has multiplied it by."""
    return float(decay) / optimizer.loss_scale if isinstance(decay, Tensor) else decay.weight_decay


def _groups_of(optimizer: Optimizer) -> list[Any]:
    """Return a `params` argument that gives each Parameter the settings that it has now."""
    if not optimizer.is_group:
        return list(optimizer.parameters)
    groups: dict[tuple[int, int, bool], dict[str, Any]] = {}
    rows = zip(optimizer.parameters, optimizer.weight_decay, optimizer.grad_centralization_flags, strict=True)
    for (parameter, decay, centralizes), rate in zip(
        rows, optimizer.get_lr_parameter(list(optimizer.parameters)), strict=True
    ):
        if (key := (id(decay), id(rate), centralizes)) not in groups:
            given = _as_given(optimizer, decay)
            groups[key] = {"params": []} | ({"lr": rate} if optimizer.is_group_lr else {})
            groups[key] |= {"weight_decay": given} if isinstance(given, Cell) or given else {}
            groups[key] |= {"grad_centralization": True} if centralizes else {}
        groups[key]["params"].append(parameter)
    return [*groups.values(), *[{"order_params": list(optimizer.parameters)}] * optimizer.is_group_params_ordered]


def _arguments_of(optimizer: Optimizer) -> dict[str, Any]:
    """Return the arguments after the Parameters and the rate: as recorded, or from the attributes of their names."""
    if "init_args" in vars(optimizer):
        recorded = dict(vars(optimizer)["init_args"])
        return recorded.pop("kwargs", {}) | recorded
    found: dict[str, Any] = {}
    for name, declared in inspect.signature(type(optimizer)).parameters.items():
        value = getattr(optimizer, f"initial_{name}", getattr(optimizer, name, optimizer))
        if name == "weight_decay":
            found[name] = 0.0 if optimizer.is_group else _as_given(optimizer, value)
        elif name in ("params", "learning_rate") or declared.kind is declared.VAR_KEYWORD:
            continue
        elif value is optimizer or isinstance(value, ParameterTuple):
            raise unsupported(
                f"boost for {optimizer.cls_name}, which does not keep its argument '{name}'. "
                "Use a subclass whose __init__ is decorated with `opt_init_args_register`"
            )
        else:
            found[name] = value.item() if isinstance(value, Tensor) else value
    return found


class OptimizerProcess:
    """Makes optimizers like `opt`, for the groups in `origin_params`. They share its rate and its count of steps."""

    def __init__(self, opt: Optimizer) -> None:
        self._outer: Any = check_type("opt", opt, Optimizer)
        self.is_lars = isinstance(opt, LARS)
        self.single_opt: Any = opt.opt if isinstance(opt, LARS) else opt
        self.opt_class: Any = type(self.single_opt)
        self.opt_init_args = _arguments_of(self.single_opt)
        self.origin_params = _groups_of(self.single_opt)

    @staticmethod
    def build_params_dict(network: Cell) -> dict[int, Cell]:
        """Return the Cell that holds each Parameter, by the Parameter's `id`."""
        return {id(p): cell for _, cell in network.cells_and_names() for p in cell.get_parameters(expand=False)}

    @staticmethod
    def build_gc_params_group(params_dict: dict[int, Cell], parameters: Groups) -> Groups:
        """Split each group in two, to centralize its weights, but for a head's and a grouped convolution's."""

        def centralizes(parameter: Parameter) -> bool:
            owner = params_dict.get(id(parameter))
            is_spared = isinstance(owner, CommonHeadLastFN) or (isinstance(owner, Conv2d) and owner.group > 1)
            return not is_spared and not any(word in parameter.name for word in ("beta", "gamma", "bias"))

        groups = []
        for group in parameters:
            if "order_params" in group:
                groups.append(group)
                continue
            if chosen := [p for p in group["params"] if centralizes(p)]:
                groups.append(group | {"params": chosen, "grad_centralization": True})
            if others := [p for p in group["params"] if not centralizes(p)]:
                groups.append(group | {"params": others})
        return groups

    def add_grad_centralization(self, network: Cell) -> None:
        """Ask for gradient centralisation in `origin_params`, which must be groups."""
        if isinstance((given := listed("origin_params", self.origin_params))[0], Parameter):
            log.warning("Gradients are centralized only in groups of Parameters, and the optimizer has none.")
        else:
            self.origin_params = self.build_gc_params_group(self.build_params_dict(network), given)

    def generate_new_optimizer(self) -> Optimizer:
        """Return an optimizer of `origin_params`, with fresh moments."""
        old = self.single_opt
        rate = old.lr if isinstance(old, FTRL) else old.get_lr_parameter(old.parameters[0])
        new = self.opt_class(params=self.origin_params, learning_rate=rate, **self.opt_init_args)
        new.global_step = old.global_step
        if not (old.is_group_lr or new.is_group_lr):
            new.learning_rate = old.learning_rate
        if not self.is_lars:
            return new
        lars = self._outer
        spared = {p for p, flag in zip(lars.parameters, lars.lars_flag, strict=True) if not flag}
        return LARS(new, lars.epsilon, lars.coefficient, lars.use_clip, lambda parameter: parameter not in spared)


class ParameterProcess:
    """Sorts Parameters into groups."""

    def __init__(self) -> None:
        self._fusion = 1

    def assign_parameter_group(self, parameters: Any, split_point: Sequence[int] | None = None) -> Any:
        """Return `parameters`, with a `comm_fusion` that rises at each split point, by default the middle."""
        for position, parameter in enumerate(parameters if isinstance(parameters, (list, tuple)) else ()):
            self._fusion += position in (split_point or [len(parameters) // 2])
            parameter.comm_fusion = self._fusion
        return parameters

    @staticmethod
    def generate_group_params(parameters: Sequence[Parameter], origin_params: Iterable[Any]) -> Groups:
        """Return the groups of `origin_params`, cut down to `parameters`. New ones get the fullest's settings."""
        origin = listed("origin_params", origin_params)
        if isinstance(check_type("origin_params", origin[0], dict, Parameter), Parameter):
            return [{"params": list(parameters)}]
        plain, left = [group for group in origin if "order_params" not in group], {p.name: p for p in parameters}
        groups = [group | {"params": [left.pop(p.name) for p in group["params"] if p.name in left]} for group in plain]
        groups.append(max(plain, key=len) | {"params": list(left.values())})
        order = [{"order_params": list(parameters)}] if len(plain) < len(origin) else []
        return [group for group in groups if group["params"]] + order
