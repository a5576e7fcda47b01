"""Functions that run before and after a Cell, forward and backward."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from msjax.base import versions
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.parameter import Parameter
from msjax.transforms.autodiff.custom_gradient import around_gradient, on_gradient
from msjax.transforms.program import traceable

if TYPE_CHECKING:
    from msjax.nn.cell.cell import Cell


class HookHandle:
    """One registered hook. As a context manager, it removes itself at the end of the block."""

    parameters: list[Parameter] | None = None  # those that a hook on Parameters is for

    def __init__(self, cell: Cell, kind: str, function: Callable[..., Any], with_kwargs: bool = False) -> None:
        if not callable(function):
            raise bad_type(f"'hook_fn' must be a function, but got {function!r:.80}.")
        self.cell, self.kind, self.function = cell, kind, function
        self.with_kwargs = check_bool("with_kwargs", with_kwargs)
        # An old hook gets the Cell's name and id in place of the Cell, and its two gradients in the other order.
        self.is_old = versions.before("backward_hook") if kind == "backward" else versions.before("forward_hook")
        cell._hooks = (*cell._hooks, self)

    def remove(self) -> None:
        self.cell._hooks = tuple(hook for hook in self.cell._hooks if hook is not self)

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __call__(self, *args: Any) -> Any:
        subject = f"{type(self.cell).__name__}({id(self.cell)})" if self.is_old else self.cell
        return traceable(self.function)(subject, *args)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _is_among(value: Any, parameters: dict[Parameter, Any]) -> bool:
    return isinstance(value, Parameter) and value in parameters


def hook_parameters(cell: Cell, hook: Any) -> None:
    """Register what `Cell.register_parameter_forward_hook` is given."""
    groups: Any = [{"params": None, "hook": hook}] if callable(hook) else check_type("hook", hook, list)
    for group in groups:
        if set(check_type("hook", group, dict)) != {"params", "hook"}:
            raise bad_value(f"each dict must have the keys 'params' and 'hook', but one has {list(group)}.")
        for parameter in group["params"] or ():
            check_type("params", parameter, Parameter)
    for group in groups:
        HookHandle(cell, "parameter", group["hook"]).parameters = group["params"]


@contextlib.contextmanager
def _hooked_parameters(cell: Cell) -> Iterator[None]:
    """Put the hooks' results where the Cells keep their Parameters, for the length of a block."""
    values: dict[Parameter, Any] = {}
    for hook in of_kind(cell, "parameter"):
        for parameter in cell.trainable_params() if hook.parameters is None else hook.parameters:
            values[parameter] = traceable(hook.function)(values.get(parameter, parameter))
    cells = cell.cells_and_names() if values else ()
    places = [(vars(c), name, p) for _, c in cells for name, p in vars(c).items() if _is_among(p, values)]
    try:
        for attributes, name, parameter in places:
            attributes[name] = values[parameter]
        yield
    finally:
        for attributes, name, parameter in places:
            attributes[name] = parameter


def of_kind(cell: Cell, kind: str) -> list[HookHandle]:
    return [hook for hook in cell._hooks if hook.kind == kind]


def run_with_hooks(cell: Cell, forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for hook in of_kind(cell, "forward_pre"):
        if hook.with_kwargs:
            if (replaced := hook(args, kwargs)) is not None:
                if not isinstance(replaced, tuple) or len(replaced) != 2:
                    raise RuntimeError(f"This hook must give None or (args, kwargs), but gave {replaced!r:.80}.")
                args, kwargs = replaced
        elif (replaced := hook(args)) is not None:
            args = _as_tuple(replaced)
    with _hooked_parameters(cell):
        output = _run_with_backward_hooks(cell, forward, args, kwargs)
    for hook in of_kind(cell, "forward"):
        if (replaced := hook(args, kwargs, output) if hook.with_kwargs else hook(args, output)) is not None:
            output = replaced
    return output


def _run_with_backward_hooks(
    cell: Cell, forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    before, after = of_kind(cell, "backward_pre"), of_kind(cell, "backward")
    if not (before or after):
        return forward(*args, **kwargs)

    def on_output(gradient: Any) -> Any:
        gradients = _as_tuple(gradient)
        for hook in before:
            gradients = gradients if (replaced := hook(gradients)) is None else _as_tuple(replaced)
        return gradients

    def on_inputs(gradients: tuple[Any, ...], of_output: Any) -> tuple[Any, ...]:
        for hook in after:
            pair = (gradients, _as_tuple(of_output))
            replaced = hook(*(pair[::-1] if hook.is_old else pair))
            gradients = gradients if replaced is None else _as_tuple(replaced)
        return gradients

    if after:
        output = around_gradient(lambda *given: forward(*given, **kwargs), args, on_inputs)
    else:
        output = forward(*args, **kwargs)
    return on_gradient(output, on_output) if before else output
