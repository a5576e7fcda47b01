"""Users' own operators: `Custom`, `PyFunc`, `Morph`, and Primitives with a body in Python."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from msjax.base import dtypes
from msjax.base.boxes import unbox
from msjax.base.checks import check_ints, check_type
from msjax.base.errors import Unstageable, bad_value, named, unsupported
from msjax.core.primitive import Primitive
from msjax.core.state import current, read
from msjax.core.tensor import Tensor, wrap
from msjax.runtime.callbacks import call_back
from msjax.transforms.autodiff.custom_gradient import with_bprop
from msjax.transforms.autodiff.reverse import is_nested
from msjax.transforms.program import traceable

__all__ = ["Custom", "PyFunc", "Morph", "PrimitiveWithInfer", "PrimitiveWithCheck", "bprop_getters"]


def _listed(value: Any, is_one: bool) -> list[Any]:
    return [value] if is_one else list(value)


def _call_python(function: Callable[..., Any], inputs: Sequence[Any], shapes: Any, types: Any) -> Any:
    """Run a function of NumPy arrays whose results have the given shapes and dtypes: one of each, or sequences."""
    is_one = isinstance(types, dtypes.Type)
    likes = [
        jax.ShapeDtypeStruct(check_ints("the output shape", shape), dtypes.to_numpy(dtype))
        for shape, dtype in zip(_listed(shapes, is_one), _listed(types, is_one), strict=True)
    ]
    known = all(size >= 0 for like in likes for size in like.shape)

    def on_host(*arrays: Any) -> list[np.ndarray]:
        results = function(*map(np.array, arrays))
        results = [] if results is None else _listed(results, len(likes) == 1 and not isinstance(results, tuple))
        found = [np.asarray(result, like.dtype) for result, like in zip(results, likes, strict=False)]
        if len(results) != len(likes) or (known and any(x.shape != y.shape for x, y in zip(found, likes, strict=True))):
            declared = [like.shape for like in likes]
            raise bad_value(f"the function must return shapes {declared}, but gave {[np.shape(x) for x in results]}.")
        return found

    tensors = [value if isinstance(value, Tensor) else Tensor(value) for value in inputs]
    if current.scope is None:
        outputs = [Tensor(array) for array in on_host(*(tensor.asnumpy() for tensor in tensors))]
    elif not (known and likes):
        raise Unstageable("a Python operator has no output, or one whose shape is not declared")
    else:
        current.scope.compilation.calls_back = True
        arrays = [lax.stop_gradient(unbox(read(tensor))) for tensor in tensors]
        outputs = [wrap(array) for array in call_back(on_host, likes, *arrays)]
    return outputs[0] if is_one else tuple(outputs)


def _differentiated(
    name: str, forward: Callable[..., Any], bprop: Callable[..., Any] | None, args: Sequence[Any]
) -> Any:
    """Run an operator that JAX cannot see into. Without a `bprop`, a gradient through it is an error."""

    def refuse(*_: Any) -> Any:
        if current.scope is not None:  # whether the gradient is really needed shows only on the tape
            raise Unstageable(f"the operator '{name}' has no bprop")
        raise RuntimeError(f"The operator '{name}' has no gradient. Give it a bprop, or use stop_gradient on it.")

    return with_bprop(forward, bprop or refuse, args, name=f"The bprop of '{name}'")


class Custom(Primitive):
    """An operator whose body `func` is Python on NumPy arrays. Compiled code reaches it by `jax.pure_callback`.

    `out_shape` and `out_dtype` are values, or functions of the inputs' shapes and dtypes; by default they are those
    of the first input. `bprop(*inputs, out, dout)` gives the gradients. `reg_info` describes kernels to MindSpore,
    and has no effect.
    """

    def __init__(
        self,
        func: Any,
        out_shape: Any = None,
        out_dtype: Any = None,
        func_type: str = "pyfunc",
        bprop: Callable[..., Any] | None = None,
        reg_info: Any = None,
    ) -> None:
        if func_type != "pyfunc":
            raise unsupported(f"func_type={func_type!r}, which is a vendor kernel; write the operator as a 'pyfunc'")
        if not callable(func):
            raise named(TypeError, f"'func' must be a function, but got {func!r:.80}.")
        self.func, self.out_shape, self.out_dtype, self.bprop = func, out_shape, out_dtype, bprop

    def __call__(self, *args: Any) -> Any:
        return _differentiated(getattr(self.func, "__name__", self.name), self._forward, self.bprop, args)

    def _forward(self, *args: Any) -> Any:
        tensors = [arg if isinstance(arg, Tensor) else Tensor(arg) for arg in args]

        def declared(given: Any, of_inputs: list[Any]) -> Any:
            return of_inputs[0] if given is None else given(*of_inputs) if callable(given) else given

        shapes = declared(self.out_shape, [list(tensor.shape) for tensor in tensors])
        return _call_python(self.func, tensors, shapes, declared(self.out_dtype, [tensor.dtype for tensor in tensors]))


class PyFunc(Primitive):
    """`Custom` with the dtypes and shapes of its inputs and outputs as lists. If `stateful`, it is never compiled."""

    def __init__(
        self,
        fn: Callable[..., Any],
        in_types: Any,
        in_shapes: Any,
        out_types: Any,
        out_shapes: Any,
        stateful: bool = True,
    ) -> None:
        self.fn, self.stateful = fn, stateful
        self.in_types, self.in_shapes = check_type("in_types", in_types, list, tuple), in_shapes
        self.out_types, self.out_shapes = check_type("out_types", out_types, list, tuple), out_shapes

    def __call__(self, args: Sequence[Tensor]) -> tuple[Tensor, ...]:
        check_type("args", args, tuple, list)
        given = [(x.dtype, x.shape) for x in args]
        if given != [(dtype, tuple(shape)) for dtype, shape in zip(self.in_types, self.in_shapes, strict=True)]:
            raise bad_value(f"the inputs were declared as {self.in_types} of shapes {self.in_shapes}, but are {given}.")
        if self.stateful and current.scope is not None:
            raise Unstageable("a stateful PyFunc must run exactly once, in order")
        run = functools.partial(_call_python, self.fn, shapes=self.out_shapes, types=self.out_types)
        return _differentiated(self.name, lambda *inputs: run(inputs), None, args)


class Morph(Primitive):
    """An operator whose body `fn` is made of other operators, so it needs neither of the two inference functions."""

    def __init__(self, fn: Callable[..., Any], infer_shape: Any, infer_dtype: Any, bprop_fn: Any = None) -> None:
        self.fn, self.bprop_fn = fn, bprop_fn

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        forward = functools.partial(traceable(self.fn), **kwargs)
        return forward(*args) if self.bprop_fn is None else with_bprop(forward, self.bprop_fn, args)


class _BpropGetters:
    """`@bprop_getters.register(Op)` marks a function that takes an `Op` and returns its `bprop`."""

    def register(self, prim: type[Primitive]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        if not (isinstance(prim, type) and issubclass(prim, Primitive)):
            raise TypeError(f"A bprop is registered for a subclass of Primitive, but got {prim!r:.80}.")

        def add(getter: Callable[..., Any]) -> Callable[..., Any]:
            body = getattr(prim.__call__, "without_bprop", prim.__call__)

            def call(self: Primitive, *args: Any) -> Any:
                forward = functools.partial(traceable(body), self)
                if not is_nested():
                    return forward(*args)
                return with_bprop(forward, getter(self), args, name=f"The bprop of '{self.name}'")

            call.without_bprop = body  # type: ignore[attr-defined]
            prim.__call__ = call  # type: ignore[method-assign]
            return getter

        return add


bprop_getters = _BpropGetters()


class PrimitiveWithInfer(Primitive):
    """The base of 1.x's user operators. The body is `__call__`, or else `infer_value` on the inputs' values.

    A subclass with `get_bprop` is differentiated by the function that it returns.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "get_bprop" in vars(cls):
            bprop_getters.register(cls)(cls.get_bprop)  # type: ignore[attr-defined]

    def __call__(self, *args: Any) -> Any:
        if hasattr(self, "infer_value") and (result := self.infer_value(*args)) is not None:
            return result
        return super().__call__(*args)


PrimitiveWithCheck = PrimitiveWithInfer
