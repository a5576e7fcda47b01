"""`_Function`, whose forward and backward functions share a context as in PyTorch, and `custom_vjp`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from msjax.base.checks import check_bool
from msjax.core.state import current, write
from msjax.core.tensor import Tensor
from msjax.transforms.autodiff.custom_gradient import with_bprop, with_gradient
from msjax.transforms.autodiff.grad import stop_gradient
from msjax.transforms.autodiff.reverse import is_nested
from msjax.transforms.program import traceable

__all__ = ["_Function"]


class _Function:
    """A subclass defines the static methods `forward(ctx, ...)` and `backward(ctx, ...)`, and is run by `apply`.

    With a static `setup_context(ctx, inputs, output)`, `forward` takes no context. The context is an instance.
    """

    saved_tensors: tuple[Tensor | None, ...] = ()
    non_differentiable: tuple[Tensor, ...] = ()
    dirty_tensors: tuple[Tensor, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()
    materialize_grads = True

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("A subclass of _Function must define the static method forward().")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("A subclass of _Function must define the static method backward().")

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, which `backward` finds in `saved_tensors`."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Cut these outputs off from gradients."""
        self.non_differentiable = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Name the inputs that `forward` writes in place and returns. Their gradients then pass through `backward`."""
        self.dirty_tensors = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, an eager `backward` gets None, and not zeros, for an output that nothing used."""
        self.materialize_grads = check_bool("value", value)

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Return what `forward` does. `backward` then gives a gradient or None for each positional argument."""
        ctx, setup = object.__new__(cls), getattr(cls, "setup_context", None)
        if current.scope is not None:
            current.scope.compilation.guards.made[id(ctx)] = ctx
        if setup is not None:
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        places = [i for i, arg in enumerate(args) if isinstance(arg, Tensor)]
        ctx.needs_input_grad = tuple(i in places and is_nested() for i in range(len(args)))
        cut: list[bool] = []
        dirty: dict[int, Tensor] = {}  # by their places among the outputs

        def forward() -> tuple[Any, dict[str, Any]]:
            output = traceable(cls.forward)(*(args if setup else (ctx, *args)), **kwargs)
            if setup is not None:
                setup(ctx, args, output)
            cut[:] = [any(x is y for y in ctx.non_differentiable) for x in _several(output)]
            for tensor in ctx.dirty_tensors:
                found = [i for i, x in enumerate(_several(output)) if x is tensor]
                if not found:
                    raise RuntimeError(f"{cls.__name__}.forward must return each tensor that it gives to mark_dirty.")
                dirty[found[0]] = tensor
            # The context's tensors leave as outputs, since a compiled `backward` can reach nothing else of `forward`.
            kept = {name: value for name, value in vars(ctx).items() if isinstance(value, Tensor)}
            return output, {**kept, "saved_tensors": ctx.saved_tensors}

        def backward(_inputs: list[Tensor], out: Any, dout: Any) -> list[Any]:
            vars(ctx).update(out[1])
            found = _several(traceable(cls.backward)(ctx, *_several(dout[0])))
            if len(found) < len(args) or any(gradient is not None for gradient in found[len(args) :]):
                raise RuntimeError(f"{cls.__name__}.backward must give {len(args)} gradients, but gave {len(found)}.")
            for i, gradient in enumerate(found):
                if gradient is not None and not (i in places and isinstance(gradient, Tensor)):
                    wanted = "a Tensor or None" if i in places else "None, since that is no Tensor,"
                    raise RuntimeError(
                        f"{cls.__name__}.backward must give {wanted} for input {i}, but gave {gradient!r:.80}."
                    )
            return [found[i] for i in places]

        output, _ = with_gradient(forward, [args[i] for i in places], backward, lambda: ctx.materialize_grads)
        if not any(cut) and not dirty:
            return output
        results = [stop_gradient(x) if stop else x for x, stop in zip(_several(output), cut, strict=True)]
        for i, tensor in dirty.items():
            write(tensor, results[i])
        outputs = tuple(dirty.get(i, x) for i, x in enumerate(results))
        return outputs if isinstance(output, (tuple, list)) else outputs[0]


class _CustomVjp:
    def __init__(self, forward: Callable[..., Any]) -> None:
        self.fwd = forward
        self.bwd: Callable[..., Any] | None = None

    def defbwd(self, bwd: Callable[..., Any]) -> None:
        """Set the backward function, which takes the inputs, the output and its gradient."""
        self.bwd = bwd

    def __call__(self, *args: Any) -> Any:
        return with_bprop(traceable(self.fwd), self.bwd or self._undefined, args)

    def _undefined(self, *_: Any) -> None:
        raise TypeError("A function under custom_vjp has no gradient until its defbwd has been called.")


def custom_vjp(fn: Callable[..., Any] | None = None) -> Any:
    """Decorate a function, so that `defbwd` can give it a backward function like a Cell's `bprop`."""
    return _CustomVjp if fn is None else _CustomVjp(fn)


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)
