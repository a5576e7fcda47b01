"""The one dispatcher: it runs a JAX function on Tensors, eagerly, on the tape or inside a trace."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeAlias, TypeVar, overload

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.boxes import Number, Value, carrier, with_carrier
from msjax.base.checks import check_axis, is_open, plain
from msjax.base.dtypes import Type, is_inexact, to_numpy
from msjax.base.errors import bad_type, bad_value, named
from msjax.base.jax_internals import get_x64, is_top_level, set_x64
from msjax.base.promotion import AS_IS, COMMON, Rule, run_with_rule
from msjax.base.wide_types import may_widen, narrowed
from msjax.core.state import LEAKED, current, read
from msjax.core.tape import Tape
from msjax.core.tensor import Tensor, wrap
from msjax.runtime import devices
from msjax.runtime.host.kernels import SIZED, HostKernel, closed, opened, quiet
from msjax.runtime.host.writer import COMPILE
from msjax.runtime.jaxprs import given_results
from msjax.runtime.launcher import Launcher

MOST_COMPILED = 2000  # eager compilations that are kept. Each holds memory maps, and XLA crashes at the system's limit
_compiled: list[weakref.ref[Operation]] = []
_new, _HOST = object.__new__, np.ndarray
_SCALARS = {kind: kind.__name__ for kind in (bool, int, float, complex, type(None))}
_ATTRIBUTES = {*_SCALARS, str}
_SHAPE_WORDS = ("shape", "dimension", "rank", "size")
Precision = Literal["half", "float32"]
Operand: TypeAlias = "Tensor | Array | np.ndarray | np.generic | complex | Sequence[Any] | None"
_Result_co = TypeVar("_Result_co", covariant=True)


class Operation:
    """A function of values, run on Tensors: over NumPy where that is quicker, and else as a cached `jax.jit`.

    Positional arguments are operands: Tensors, numbers or None. Keyword arguments are static attributes.
    The result is a Tensor or a tuple of them. One that is `tuned` is compiled through a `Launcher`, and one that is not
    `on_host` is always compiled.
    """

    is_profiled = False  # of all operations. JAX's profiler sees a kernel on the host only if it is told
    autocast: Precision | None = None
    _follows_precision = _reuses = False

    def __init__(
        self, function: Callable[..., Any], attributes: Iterable[str] = (), tuned: bool = False, on_host: bool = True
    ) -> None:
        self._body, self._attributes, self._tuned, self._may_use_host = function, tuple(attributes), tuned, on_host
        self._request = f"_gradient{len(self._attributes)}"  # the further attribute that the backward step has
        self._sized = [name for name in self._attributes if name in SIZED]

    @functools.cached_property
    def _run(self) -> Any:
        """Made at the first call, since a program uses few of the many operations that an import defines."""
        return jax.jit(self._body, static_argnames=self._attributes)

    @functools.cached_property
    def _launcher(self) -> Launcher:
        """The form for eager calls, whose compilations are counted."""

        @functools.wraps(self._body)
        def counted(*values: Any, **attributes: Any) -> Any:
            _compiled.append(weakref.ref(self))
            return self._body(*values, **attributes)

        return Launcher(counted, static_argnames=self._attributes)

    @functools.cached_property
    def _host(self) -> HostKernel:
        def reclosed(sizes: list[Any], /, *values: Any, **attributes: Any) -> Any:
            given = iter(sizes)
            restored = {name: closed(attributes[name], given) for name in self._sized if name in attributes}
            return self._body(*values, **attributes | restored)

        return HostKernel(reclosed)

    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        # Every eager operation passes here, so this makes no call of Python's that it can avoid.
        if attributes:
            for name, attribute in attributes.items():
                if type(attribute) not in _ATTRIBUTES:
                    attributes[name] = to_numpy(attribute) if isinstance(attribute, Type) else plain(attribute)
        if not devices.uses_host:
            devices.settle()
        if current.scope is not None or current.precision is not None:
            return self._observed([x if type(x) is Tensor else _operand(x) for x in operands], attributes)
        values: list[Any] = []
        for x in operands:
            if type(x) is Tensor and x._view is None and type(value := x._value) is _HOST:
                values.append(value)
            elif type(x) in _SCALARS:
                values.append(x)
            elif isinstance(x, Tensor):
                values.append(read(x))
            else:
                return self(*map(_operand, operands), **attributes)
        if (tape := current.tape) is not None:
            slots = [getattr(x, "_slot", 0) for x in operands]
            if tape.follows(slots):
                return self._record(tape, values, slots, attributes)
        result = self._execute(values, attributes)
        if type(result) is tuple:
            return tuple(map(wrap, result))
        tensor = _new(Tensor)
        tensor._value = result
        return tensor

    def _execute(self, values: Sequence[Any], attributes: dict[str, Any]) -> Any:
        try:
            if not (devices.uses_host and self._may_use_host and current.scope is None and is_top_level()):
                return self._compiled(values, attributes)
            key: tuple[Any, ...] = ()
            operands, opened_ = values, attributes
            for value in values:
                if type(value) is _HOST:
                    key += value.dtype, value.ndim
                elif type(value) in _SCALARS:
                    key += (_SCALARS[type(value)],)
                elif (array := devices.seen_from_host(value)) is None:
                    return self._compiled(values, attributes)
                else:
                    key, operands = (*key, array.dtype, array.ndim), [array if x is value else x for x in operands]
            if attributes:
                if self._sized:
                    operands = list(operands)  # the sizes follow them
                    opened_ = attributes | {n: opened(attributes[n], operands) for n in self._sized if n in attributes}
                for name, attribute in opened_.items():
                    key += name, attribute, type(attribute)  # since 1, 1.0 and True are equal
            run = self._run_annotated if Operation.is_profiled else quiet.run
            for trace in self._host.traces.get(key, ()):
                if (result := run(trace, *operands)) is not None:
                    break
            else:
                result = run(self._host.add(key, operands, len(values), opened_), *operands)
            return self._compiled(values, attributes) if result is COMPILE else result
        except Exception as error:
            failure = self._explained(error, values)
        raise failure

    def _run_annotated(self, trace: Callable[..., Any], *operands: Any) -> Any:
        with jax.profiler.TraceAnnotation(self._body.__name__):
            return quiet.run(trace, *operands)

    def _compiled(self, values: Sequence[Any], attributes: dict[str, Any]) -> Any:
        before = get_x64()
        try:
            if may_widen():
                set_x64(True)
            elif not jax.enable_x64.value:
                values = [narrowed(value) for value in values]
            if current.scope is not None:
                return self._run(*values, **attributes)
            if len(_compiled) > MOST_COMPILED:
                _forget_compilations()
            has_forms = self._tuned or (devices.must_repeat and not devices.is_cpu)
            return (self._launcher.chosen() if has_forms else self._launcher.plain)(*values, **attributes)
        finally:
            set_x64(before)

    def _explained(self, error: Exception, values: Sequence[Any]) -> Exception:
        return _translated(error, values)

    def _observed(self, operands: list[Any], attributes: dict[str, Any]) -> Any:
        if hasattr(current.precision, "cast"):  # the "auto" level of mixed precision
            operands = current.precision.cast(self, operands)
        elif current.precision is not None and self._follows_precision:
            operands = [x.astype(current.precision, False) if _is_float_state(x) else x for x in operands]
        values = [_value(x) for x in operands]
        if (scope := current.scope) is None and (tape := current.tape) is not None:
            slots = [getattr(x, "_slot", 0) for x in operands]
            if tape.follows(slots):
                return self._record(tape, values, slots, attributes)
        result = self._execute(values, attributes)
        many = type(result) is tuple
        outputs = tuple(map(wrap, result)) if many else (wrap(result),)
        if scope is not None and all(map(scope.compilation.is_constant, values)):
            for i, output in enumerate(outputs):
                again = functools.partial(self._one_output, i if many else None, attributes)
                scope.compilation.derive(output._value, again, values)
        return outputs if many else outputs[0]

    def _record(self, tape: Tape, values: list[Any], slots: list[int], attributes: dict[str, Any]) -> Any:
        """Run the operation and put it on the tape."""
        result = self._execute(values, attributes)
        if type(result) is not tuple:
            output = wrap(result)
            if carrier(result) is not None:
                kept: tuple[Any, ...] = (result,) if self._reuses else ()
                tape.record(slots, (output,), functools.partial(self._pull_back, values, slots, attributes, (0,), kept))
            return output
        outputs = tuple(map(wrap, result))
        kept = result if self._reuses else ()
        if live := tuple([i for i, value in enumerate(result) if carrier(value) is not None]):
            pullback = functools.partial(self._pull_back, values, slots, attributes, live, kept)
            tape.record(slots, [outputs[i] for i in live], pullback)
        return outputs

    def _one_output(self, index: int | None, attributes: dict[str, Any], *values: Any) -> Value:
        result = self._execute(values, attributes)
        return result if index is None else result[index]

    def _pull_back(
        self,
        values: list[Any],
        slots: list[int],
        attributes: dict[str, Any],
        live: tuple[int, ...],
        results: Sequence[Any],
        cotangents: list[Tensor | None],
        wanted: tuple[bool, ...],
    ) -> list[Tensor | None]:
        wanted = tuple([want and carrier(x) is not None for want, x in zip(wanted, values, strict=True)])
        attributes = attributes | {self._request: (live, wanted)}
        found: Iterator[Tensor]
        if current.tape is None and current.scope is None:
            seeds = [None if seed is None else read(seed) for seed in cotangents]
            found = map(wrap, self._backward._execute([*values, *seeds, *results], attributes))
        else:  # through the dispatcher and from the inputs alone, so that an enclosing gradient records it
            inputs = [x if type(x) in _SCALARS else wrap(x, slot) for x, slot in zip(values, slots, strict=True)]
            found = iter(self._backward(*inputs, *cotangents, **attributes))
        return [next(found) if want else None for want in wanted]

    @functools.cached_property
    def _backward(self) -> Operation:
        return Operation(self._vjp, [*self._attributes, self._request], self._tuned, self._may_use_host)

    def _replay(self, *values: Any, **attributes: Any) -> Any:
        """Compute the outputs again for the backward step. Whatever the derivative does not need is then dropped."""
        return self._body(*values, **attributes)

    def _vjp(self, *operands: Any, **attributes: Any) -> tuple[Any, ...]:
        """The operands are those of the forward call, a cotangent for each live output, and any results it kept."""
        live, wanted = attributes.pop(self._request)
        values, cotangents = operands[: len(wanted)], operands[len(wanted) :][: len(live)]
        chosen = [i for i, want in enumerate(wanted) if want]

        def forward(*carriers: Any) -> tuple[list[Any], tuple[Any, ...]]:
            inputs = list(values)
            for i, array in zip(chosen, carriers, strict=True):
                inputs[i] = with_carrier(values[i], array)
            result = self._replay(*inputs, **attributes)
            outputs = result if type(result) is tuple else (result,)
            return [carrier(outputs[i]) for i, seed in zip(live, cotangents, strict=True) if seed is not None], outputs

        def both() -> tuple[Any, Any]:
            _, pull, outputs = jax.vjp(forward, *(carrier(values[i]) for i in chosen), has_aux=True)
            return outputs, pull([seed for seed in cotangents if seed is not None])

        kept = operands[len(wanted) + len(live) :]
        return given_results(both, kept) if kept else both()[1]


def _forget_compilations() -> None:
    operations = {reference() for reference in _compiled}
    _compiled.clear()
    for operation in filter(None, operations):
        operation._launcher.clear_cache()


class Kernel(Operation, Generic[_Result_co]):
    """A function of plain arrays, with the rule that settles its operands' dtypes. Made by `@kernel`."""

    if TYPE_CHECKING:

        def __call__(self, *operands: Operand, **attributes: object) -> _Result_co: ...

    def __init__(
        self,
        function: Callable[..., Any],
        rule: Rule,
        raw: Sequence[str],
        tuned: bool = False,
        autocast: Precision | None = None,
        reuses: bool = False,
        on_host: bool = True,
    ) -> None:
        self.function, self.autocast, self._reuses = function, autocast, reuses
        self._follows_precision = rule is not AS_IS and not rule.like_first  # updates and statistics stay exact
        parameters = inspect.signature(function).parameters.values()
        names = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        if unknown := set(raw) - set(names):
            raise ValueError(f"raw={sorted(unknown)} are not operands of {function.__name__}.")
        required = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and _needs_array(p)]

        def run(*operands: Any, **attributes: Any) -> Any:
            labels = [names[min(i, len(names) - 1)] for i in range(len(operands))]  # the last may be *args
            data = []
            for i, (label, operand) in enumerate(zip(labels, operands, strict=True)):
                if operand is None and label in required:
                    raise bad_type(f"'{label}' must be a Tensor, but got None.")
                if operand is not None and label not in raw:
                    data.append(i)
            return run_with_rule(functools.partial(function, **attributes), rule, operands, data, devices.is_cpu)

        run.__name__ = run.__qualname__ = function.__name__.lstrip("_")
        super().__init__(run, [p.name for p in parameters if p.kind is p.KEYWORD_ONLY], tuned, on_host)


class KernelMaker(Protocol):
    """A decorator whose Kernel returns a Tensor for each array that the function does."""

    @overload
    def __call__(self, function: Callable[..., Array], /) -> Kernel[Tensor]: ...
    @overload
    def __call__(self, function: Callable[..., tuple[Array, Array]], /) -> Kernel[tuple[Tensor, Tensor]]: ...
    @overload
    def __call__(
        self, function: Callable[..., tuple[Array, Array, Array]], /
    ) -> Kernel[tuple[Tensor, Tensor, Tensor]]: ...
    @overload
    def __call__(self, function: Callable[..., tuple[Array, ...]], /) -> Kernel[tuple[Tensor, ...]]: ...
    @overload
    def __call__(self, function: Callable[..., object], /) -> Kernel[Any]: ...


def _needs_array(parameter: inspect.Parameter) -> bool:
    return parameter.annotation in ("Array", jax.Array)


def kernel(
    rule: Rule = AS_IS,
    *,
    raw: str | Sequence[str] = (),
    tuned: bool = False,
    autocast: Precision | None = None,
    reuses: bool = False,
) -> KernelMaker:
    """Turn a function of arrays into one of Tensors.

    Its positional parameters are operands and its keyword-only ones static attributes. `rule` converts every
    operand but those named in `raw`, such as indices and masks. Another kernel calls the original as `.function`.
    A kernel that convolves or pools is `tuned`, so that eager calls get what compiled programs do. At the "auto" level
    of mixed precision, its operands are cast as `autocast` says: "half" for speed, or "float32" for range. If its
    derivative needs its results, as that of `exp` does, it `reuses` them: an eager gradient then keeps them.
    """
    return lambda function: Kernel(function, rule, [raw] if isinstance(raw, str) else raw, tuned, autocast, reuses)


def as_tensor(value: Any) -> Tensor:
    """Return a Tensor as it is, and make one of anything else."""
    return value if isinstance(value, Tensor) else Tensor(value)


@kernel(COMMON)
def stack_along(*tensors: Array, axis: int) -> Array:
    for x in tensors:
        if x.shape != tensors[0].shape:
            raise bad_value(f"the tensors must have one shape, but got {tensors[0].shape} and {x.shape}.")
    return jnp.stack(tensors, check_axis(axis, tensors[0].ndim + 1))


def _holds_tensors(items: Sequence[Any]) -> bool:
    return any(isinstance(x, Tensor) or (isinstance(x, (list, tuple)) and _holds_tensors(x)) for x in items)


def _operand(value: Any) -> Any:
    if isinstance(value, Tensor) or type(value) in _SCALARS:
        return value
    if isinstance(value, (np.number, np.bool_)):
        return value.item()
    if isinstance(value, (list, tuple)) and _holds_tensors(value):  # `Tensor` would cut their gradients off
        return stack_along(*map(_operand, value), axis=0)
    if isinstance(value, (np.ndarray, jax.Array, list, tuple)):
        return Tensor(value)
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    if is_open(value):
        return wrap(Number(jnp.asarray(value)))
    raise bad_type(f"an input must be a Tensor or a number, but got {value!r:.80} of type {type(value).__name__}.")


def _is_float_state(operand: Any) -> bool:
    return isinstance(operand, Tensor) and operand._is_state and operand.is_floating_point()


def _value(operand: Any) -> Any:
    return read(operand) if isinstance(operand, Tensor) else operand


def _translated(error: Exception, values: Sequence[Any]) -> Exception:
    """Return `error` as MindSpore would raise it: its type, the operator's name, and none of JAX's frames."""
    if isinstance(error, jax.errors.UnexpectedTracerError):
        return named(RuntimeError, LEAKED)
    message = str(error).strip().split("\nThe error occurred while tracing")[0]
    kind = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
    if message.startswith("For '"):
        return kind(message)
    if kind is TypeError and "dtype" not in message and any(word in message for word in _SHAPE_WORDS):
        kind = ValueError
    inputs = ", ".join(_described(value) for value in values[:8] if value is not None)
    return named(kind, f"{message.rstrip('.')}. The inputs are {inputs}." if inputs else message)


def _described(value: Any) -> str:
    return repr(value) if type(value) in _SCALARS else f"{wrap(value).dtype}{list(value.shape)}"


def gradient_kernel(forward: Kernel, wrt: int | tuple[int, ...] = 0) -> Operation:
    """Return the operation `(dout, *operands, **attributes)` that gives the gradient of `forward`.

    This is how a `*Grad` primitive shares its forward kernel. `dout` belongs to the first output.
    """
    positions = (wrt,) if isinstance(wrt, int) else wrt
    parameters = inspect.signature(forward.function).parameters.values()

    def backward(dout: Any, *operands: Any, **attributes: Any) -> Any:
        def first_output(*chosen: Any) -> Any:
            inputs = dict(enumerate(operands)) | dict(zip(positions, chosen, strict=True))
            result = forward._run(*inputs.values(), **attributes)
            return result[0] if type(result) is tuple else result

        # JAX differentiates only floats, so integers go through float32 and back.
        primals = [jnp.asarray(operands[i]) for i in positions]
        out, pull = jax.vjp(first_output, *(x if is_inexact(x.dtype) else x.astype(jnp.float32) for x in primals))
        dout = jnp.asarray(dout, out.dtype)
        if dout.size not in (1, out.size) or (dout.shape != out.shape and min(dout.ndim, out.ndim) > 1):
            raise named(ValueError, f"the gradient has shape {dout.shape}, but the output has shape {out.shape}.")
        seed = dout.reshape(out.shape) if dout.size == out.size else jnp.broadcast_to(dout.reshape(()), out.shape)
        found = tuple(g.astype(x.dtype) for g, x in zip(pull(seed), primals, strict=True))
        return found[0] if isinstance(wrt, int) else found

    return Operation(backward, [p.name for p in parameters if p.kind is p.KEYWORD_ONLY], forward._tuned)
