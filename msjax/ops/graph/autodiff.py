"""The transforms under their names in `ops`, and operators that act on gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax.base.checks import check_type
from msjax.base.errors import bad_type
from msjax.core.casting import detach
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.transforms.autodiff.custom_gradient import on_gradient
from msjax.transforms.autodiff.forward import derivative, jacfwd, jacrev, jet, jvp, linearize
from msjax.transforms.autodiff.grad import GradOperation, get_grad, grad, stop_gradient, value_and_grad, vjp
from msjax.transforms.autodiff.reverse import is_nested
from msjax.transforms.program import traceable
from msjax.transforms.vmap import vmap

__all__ = [
    "GradOperation", "grad", "value_and_grad", "get_grad", "vjp", "vmap",
    "jvp", "linearize", "jacfwd", "jacrev", "jet", "derivative",
    "stop_gradient", "stop_gradient_", "StopGradient", "InsertGradientOf", "HookBackward",
]  # fmt: skip


def stop_gradient_(input: Tensor) -> None:
    """Cut a tensor off from gradients, in place. A Parameter is cut off for the rest of the present gradient."""
    if check_type("input", input, Tensor)._view is not None and is_nested():
        raise RuntimeError("For 'stop_gradient_', a view cannot be cut off apart from its base. Use stop_gradient.")
    if is_nested():
        write(input, detach(input), follows=True)


class StopGradient(Primitive):
    """Operator form of `stop_gradient`."""

    def __call__(self, value: Any) -> Any:
        return stop_gradient(value)


def _checked(name: str, function: Any) -> Callable[..., Any]:
    if not callable(function):
        raise bad_type(f"'{name}' must be a function, but got {function!r:.80}.")
    return function


class InsertGradientOf(Primitive):
    """Passes its input through, and replaces the gradient with `f(gradient)`."""

    @prim_attr_register
    def __init__(self, f: Callable[[Any], Any]) -> None:
        self.f = _checked("f", f)

    def __call__(self, x: Any) -> Any:
        return on_gradient(x, self.f)


class HookBackward(Primitive):
    """Passes its input through, and calls `hook_fn` with a tuple of the gradient. A result replaces that."""

    @prim_attr_register
    def __init__(self, hook_fn: Callable[[Any], Any], cell_id: str = "") -> None:
        self.hook_fn = _checked("hook_fn", hook_fn)

    def __call__(self, *inputs: Any) -> Any:
        outputs = on_gradient(inputs, lambda gradients: traceable(self.hook_fn)(gradients))
        return outputs[0] if len(outputs) == 1 else outputs
