"""The base of the optimizers with PyTorch's arguments, for `mint.optim` and `experimental.optim`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_number, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.state import watch
from msjax.core.tensor import Tensor
from msjax.mint.optim.groups import Group, as_rate
from msjax.nn.cell.cell import Cell
from msjax.nn.optim.groups import listed
from msjax.transforms.jit import jit

Tensors = Sequence[Tensor]
NO_STATE = ParameterTuple()


def grown(state: ParameterTuple, more: Sequence[Parameter]) -> ParameterTuple:
    return ParameterTuple((*state, *more))


def check_pair(name: str, value: Any, low: float | None = None, high: float | None = None, ends: str = "[]") -> None:
    if len(check_type(name, value, tuple, list)) != 2:
        raise bad_value(f"'{name}' must be two numbers, but got {value}.")
    for item in value:
        check_number(name, item, low, high, ends)


class Optimizer(Cell):
    """Holds `param_groups`, each with `defaults` for the settings that it leaves out.

    A subclass defines `construct(gradients)`. Group `i` has the rate `lrs[i]`, and the Parameters and gradients from
    `group_start_id[i]` to `group_start_id[i + 1]`.
    """

    _watched_containers = (*Cell._watched_containers, "param_groups")

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        super().__init__(auto_prefix=False)
        given = listed("params", params)
        self.defaults = defaults
        self.state: dict[Any, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        self.lrs: list[Parameter] = []
        self.group_start_id = [0]
        self.map_, self.hyper_map = ops.Map(), ops.HyperMap()
        self.parameters = NO_STATE
        self._add_groups(given if isinstance(given[0], Mapping) else [{"params": given}])

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Optimize further Parameters. Their gradients come after the others."""
        self._add_groups([param_group])

    def _add_groups(self, given: Sequence[Any]) -> None:
        first = len(self.param_groups)
        groups = [self._group(group, first + i) for i, group in enumerate(given)]
        added = [parameter for group in groups for parameter in group["params"]]
        seen = set(self.parameters)
        for parameter in added:
            if parameter in seen:
                raise bad_value(f"'{parameter.name}' is listed twice. Put each Parameter in one group.")
            seen.add(parameter)
        self.parameters = grown(self.parameters, added)
        for group in groups:
            self.param_groups.append(group)
            self.lrs.append(group["lr"])
            self.group_start_id.append(self.group_start_id[-1] + len(group["params"]))
        self._add_state(ParameterTuple(added))

    def _group(self, given: Any, position: int) -> Group:
        if "params" not in check_type("param_group", given, Mapping):
            raise bad_value(f"a group needs the key 'params', but has only {list(given)}.")
        params = given["params"]
        if isinstance(params, set):
            raise bad_type("'params' is a set, whose order can differ from that of the gradients. Pass a list.")
        params = [params] if isinstance(params, Parameter) else [check_type("params", p, Parameter) for p in params]
        settings = {**given, **self.defaults, **given, "params": params}
        settings["lr"] = Parameter(as_rate(settings.get("lr")), f"learning_rate_group_{position}")
        settings["weight_decay"] = float(check_number("weight_decay", settings.get("weight_decay", 0), 0))
        self._check(settings)
        return Group(settings)

    def _check(self, settings: dict[str, Any]) -> None:
        """Refuse a group whose settings are out of range."""

    def _add_state(self, params: ParameterTuple) -> None:
        """Make what is kept for each of these Parameters between steps."""

    def _decay_weight(self, weight_decay: Any, params: Tensors, gradients: Tensors) -> Tensors:
        """Add each Parameter, times the decay, to its gradient."""
        if not isinstance(weight_decay, Tensor) and weight_decay == 0:
            return gradients
        return tuple((grad + weight_decay * p).astype(grad.dtype) for p, grad in zip(params, gradients, strict=True))

    def __repr__(self) -> str:
        lines = [f"{self.cls_name} ("]
        for i, group in enumerate(self.param_groups):
            shown = {key: group[key].value() if key == "lr" else group[key] for key in sorted(group) if key != "params"}
            lines += [*[""] * (i > 0), f"Parameter Group {i}", *(f"    {key}: {value}" for key, value in shown.items())]
        return "\n".join([*lines, ")"])


class Share:
    """One group's part in a step."""

    def __init__(self, group: Group, span: slice, params: Tensors, gradients: Tensors) -> None:
        self.group, self.span, self.params, self.gradients = group, span, params, gradients
        self.lr: Parameter = group["lr"]

    def rows(self, *states: Tensors) -> Iterator[tuple[Tensor, ...]]:
        """Yield each Parameter with its item of each state and its gradient, as an update rule takes them."""
        return zip(self.params, *(state[self.span] for state in states), self.gradients, strict=True)


class CompiledOptimizer(Optimizer):
    """The base of the built-in optimizers. A step is one compiled program in either mode."""

    _decoupled = False  # the update applies the weight decay itself, so it stays out of the gradients

    def _check(self, settings: dict[str, Any]) -> None:
        for name in ("maximize", "amsgrad", "nesterov", "centered"):
            check_bool(name, settings.get(name, False))
        for name in ("eps", "momentum", "alpha", "lr_decay", "momentum_decay", "initial_accumulator_value"):
            check_number(name, settings.get(name, 0), 0)
        for name in ("dampening", "lambd", "t0"):
            check_number(name, settings.get(name, 0))
        check_pair("betas", settings.get("betas", (0, 0)), 0, 1, "[)")

    def _advance(self) -> Any:
        """Count a step, and return its number from 1."""

    def _update(self, share: Share, step: Any) -> None:
        raise NotImplementedError

    @jit
    def construct(self, gradients: Tensors) -> bool:
        watch(self)
        if len(check_type("gradients", gradients, tuple, list)) != len(self.parameters):
            raise bad_value(f"there are {len(self.parameters)} Parameters, but {len(gradients)} gradients.")
        step = self._advance()
        for i, group in enumerate(self.param_groups):
            span = slice(*self.group_start_id[i : i + 2])
            params, grads = self.parameters[span], gradients[span]
            if group.is_on("maximize"):
                grads = [-grad for grad in grads]
            if group.is_on("weight_decay") and not self._decoupled:
                grads = self._decay_weight(group.operands("weight_decay")[0], params, grads)
            self._update(Share(group, span, params, grads), step)
        return True


class CountingOptimizer(CompiledOptimizer):
    """The base of those that count their steps in `step_t`."""

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        super().__init__(params, defaults)
        self.step_t = Parameter(0, "step_t")

    def _advance(self) -> Tensor:
        return self.step_t.set_data(self.step_t + 1)
