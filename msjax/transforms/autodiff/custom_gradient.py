"""A backward function of the user's own: what `Cell.bprop`, hooks and `InsertGradientOf` are made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from msjax.base.boxes import Shadowed, Value, carrier, differentiable, is_traced, with_carrier
from msjax.base.errors import Unstageable
from msjax.core.state import current, read, setting, watch, write
from msjax.core.tensor import Tensor, alias, wrap
from msjax.runtime import context
from msjax.transforms.autodiff.grad import cotangents_for
from msjax.transforms.autodiff.reverse import as_gradient, conjugated, fitted, gradient_for, is_nested
from msjax.transforms.compiled import Programs
from msjax.transforms.program import active_scope, commit, stage, stand_in, traceable
from msjax.transforms.structure import flatten, unflatten

# Takes the inputs, the output and its gradient; gives a gradient or None for each input.
Backward: TypeAlias = Callable[[list[Tensor], Any, Any], Sequence[Any]]


def with_gradient(
    forward: Callable[[], Any], inputs: Sequence[Tensor], backward: Backward, zeros: Callable[[], bool] = lambda: True
) -> Any:
    """Return `forward()`. Gradients pass from its output to `inputs` through `backward`, and to nothing else.

    An output that nothing used has zeros for its gradient. On the tape it has None instead, unless `zeros()`.
    """
    if current.scope is not None:
        return _staged(forward, inputs, backward) if current.scope.differentiated else forward()
    if current.tape is not None:
        return _on_tape(forward, inputs, backward, zeros)
    if is_traced([tensor._value for tensor in inputs]):  # inside one of JAX's own transforms
        return Programs(forward).call(lambda *given: _staged(forward, given, backward), tuple(inputs), {})
    return forward()


def _follows_integers(inputs: Sequence[Value]) -> Callable[[Value], Value]:
    return differentiable if any(isinstance(value, Shadowed) for value in inputs) else lambda value: value


def _on_tape(
    forward: Callable[[], Any], inputs: Sequence[Tensor], backward: Backward, zeros: Callable[[], bool]
) -> Any:
    tape, saved = current.tape, [alias(tensor) for tensor in inputs]
    assert tape is not None
    leaves, structure = flatten(setting(tape=None).run(forward))
    lift = _follows_integers([tensor._value for tensor in saved])
    outputs = [wrap(lift(read(leaf))) for leaf in leaves]

    def pullback(cotangents: list[Tensor | None], wanted: tuple[bool, ...]) -> list[Tensor | None]:
        douts = [
            conjugated(gradient_for(out, dout, nested=is_nested())) if dout is not None or zeros() else None
            for out, dout in zip(kept, cotangents, strict=True)
        ]
        found = backward(saved, unflatten(structure, kept), unflatten(structure, douts))
        return [
            conjugated(fitted(tensor, gradient))
            if want and gradient is not None and carrier(tensor._value) is not None
            else None
            for tensor, gradient, want in zip(saved, found, wanted, strict=True)
        ]

    tape.record([tensor._slot for tensor in saved], outputs, pullback)
    kept = [alias(tensor) for tensor in outputs]
    return unflatten(structure, outputs)


def _staged(forward: Callable[[], Any], inputs: Sequence[Tensor], backward: Backward) -> Any:
    starts = [read(tensor) for tensor in inputs]
    lift = _follows_integers(starts)
    ahead = stage(forward)
    avals = [jax.eval_shape(lift, like) for like in ahead.outputs]
    saved, outs = [stand_in(value) for value in starts], [stand_in(like) for like in avals]
    douts = [stand_in(jax.ShapeDtypeStruct(like.shape, like.dtype)) for like in avals]

    def run_backward() -> list[Any]:
        found = backward(saved, unflatten(ahead.structure, outs), unflatten(ahead.structure, map(conjugated, douts)))
        return [
            None if g is None or carrier(x._value) is None else conjugated(fitted(x, g))
            for x, g in zip(saved, found, strict=True)
        ]

    compilation = active_scope().compilation
    was_backward, compilation.in_backward = compilation.in_backward, True
    try:
        back = stage(run_backward, {tensor: tensor._value for tensor in (*saved, *outs, *douts)})
    finally:
        compilation.in_backward = was_backward
    local = {*saved, *outs, *douts}
    if back.writes.keys() - local:
        raise Unstageable("a backward function or hook writes to a tensor in place, draws random numbers or raises")
    closure = {tensor: read(tensor) for tensor in (*ahead.reads, *back.reads) if tensor not in local}

    @jax.custom_vjp
    def run(given: list[Value], others: list[Value]) -> tuple[list[Value], list[Value]]:
        outputs, written = ahead(dict(zip(closure, others, strict=True)))
        return [lift(value) for value in outputs], list(written.values())

    def run_and_save(given: list[Value], others: list[Value]) -> tuple[Any, Any]:
        result = run(given, others)
        return result, (given, others, result[0])

    def pull(kept: Any, cotangents: Any) -> tuple[Any, Any]:
        given, others, outputs = kept
        seeds = [
            as_gradient(v, None if carrier(v) is None else carrier(c), nested=False)
            for v, c in zip(outputs, cotangents[0], strict=True)
        ]
        values = dict(zip((*closure, *saved, *outs, *douts), (*others, *given, *outputs, *seeds), strict=True))
        found = unflatten(back.structure, back(values)[0])
        return [
            None if g is None else with_carrier(_no_gradient(v), g) for v, g in zip(given, found, strict=True)
        ], None

    run.defvjp(run_and_save, pull)
    outputs, written = run(starts, list(closure.values()))
    commit(dict(zip(ahead.writes, written, strict=True)))
    return ahead.result(outputs)


def _no_gradient(value: Value) -> Any:
    return Shadowed(None, value.shadow) if isinstance(value, Shadowed) else value  # type: ignore[arg-type]


def with_bprop(
    forward: Callable[..., Any],
    bprop: Callable[..., Any],
    args: Sequence[Any],
    weights: Sequence[Tensor] = (),
    name: str = "bprop",
) -> Any:
    """Return `forward(*args)`, differentiated by MindSpore's `bprop(*args, out, dout)`.

    That returns a gradient for each argument, or the pair of those and a dict from weight to gradient.
    """
    tensors, structure = flatten(list(args))

    def backward(inputs: list[Tensor], out: Any, dout: Any) -> list[Any]:
        by_weight: dict[Tensor, Any] = {}
        found = traceable(bprop)(*unflatten(structure, inputs), out, dout)
        if (
            isinstance(found, tuple)
            and len(found) == 2
            and isinstance(found[1], dict)
            and not isinstance(args[-1], dict)
        ):
            found, by_weight = found
        found = found if isinstance(found, (tuple, list)) else (found,)
        if len(found) != len(args):
            raise TypeError(f"{name} must return {len(args)} gradients, one for each input, but gave {len(found)}.")
        if context.options["check_bprop"]:
            _check_exact(name, args, found)
        return [
            *(g for pair in zip(args, found, strict=True) for g in cotangents_for(*pair)),
            *map(by_weight.get, weights),
        ]

    return with_gradient(lambda: forward(*args), [*tensors, *weights], backward)


def _check_exact(name: str, args: Sequence[Any], gradients: Sequence[Any]) -> None:
    """Refuse the gradients that would otherwise be cast or broadcast to fit their inputs."""
    for i, (arg, gradient) in enumerate(zip(args, gradients, strict=True)):
        if isinstance(arg, Tensor) and getattr(gradient, "dtype", None) is not arg.dtype:
            raise TypeError(f"{name} must give a Tensor of {arg.dtype} for input {i}, but gave {gradient!r:.80}.")
        if isinstance(arg, Tensor) and gradient.shape != arg.shape:
            raise ValueError(f"{name} must give shape {arg.shape} for input {i}, but gave {gradient.shape}.")


def on_gradient(value: Any, hook: Callable[[Any], Any]) -> Any:
    """Return `value`, with `hook` called on its gradient. What the hook returns, unless None, replaces that."""

    def backward(_inputs: list[Tensor], _out: Any, dout: Any) -> list[Any]:
        replaced = traceable(hook)(dout)
        return cotangents_for(value, dout if replaced is None else replaced)

    return with_gradient(lambda: value, flatten(value)[0], backward)


class TensorHook:
    """A hook on one tensor's gradient: of an input or weight from now on, or of a value being differentiated now."""

    def __init__(self, tensor: Tensor, function: Callable[[Tensor], Any]) -> None:
        if not callable(function):
            raise TypeError(f"For 'register_hook', 'hook' must be a function, but got {function!r:.80}.")
        self._tensor, self._function, self._removed = tensor, function, False
        if is_nested() and not tensor._is_state:
            hooked = on_gradient(alias(tensor), self)
            tensor._view = None  # so that the write below changes the gradient's path alone
            write(tensor, hooked)
        else:
            tensor._gradient_hooks += (self,)

    def __call__(self, gradient: Tensor) -> Tensor:
        watch(self, "_removed")
        replaced = None if self._removed else traceable(self._function)(gradient)
        return gradient if replaced is None else replaced

    def remove(self) -> None:
        self._removed = True
        self._tensor._gradient_hooks = tuple(hook for hook in self._tensor._gradient_hooks if hook is not self)


def around_gradient(forward: Callable[..., Any], args: tuple[Any, ...], hook: Callable[[Any, Any], Any]) -> Any:
    """Return `forward(*args)`, with `hook(gradients of args, gradient of the output)` replacing the former.

    The output's gradient reaches the hook as that of a spare value, which is made beside the arguments.
    """
    if not is_nested():
        return forward(*args)
    if current.scope is None:
        arrived: list[Any] = []
        output = forward(*on_gradient(args, lambda gradients: hook(gradients, arrived[-1])))
        return on_gradient(output, arrived.append)

    preview = stage(lambda: forward(*args))
    blanks = preview.result(jnp.zeros(like.shape, like.dtype) for like in preview.outputs)
    given, spare = on_gradient((args, blanks), lambda gradients: (hook(*gradients), None))
    output = forward(*given)
    return with_gradient(lambda: output, flatten((output, spare))[0], lambda _, __, dout: flatten((dout, dout))[0])
