"""`grad`, `value_and_grad`, `GradOperation` and `vjp`: MindSpore's spellings of reverse mode."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msjax.base import versions
from msjax.base.checks import check_bool, check_ints, check_type
from msjax.base.errors import Unstageable, bad_type, bad_value, hides_own_frames, named
from msjax.core.casting import detach
from msjax.core.numbers import StagedNumber
from msjax.core.parameter import Parameter
from msjax.core.row_gradients import has_rows, is_packed, is_row_sparse, packed, unpacked
from msjax.core.sparse import SparseBase
from msjax.core.state import current, watch
from msjax.core.tensor import Tensor
from msjax.core.views import sharing
from msjax.runtime import context, parallel_context
from msjax.transforms.autodiff.reverse import gradient_for, record
from msjax.transforms.compiled import Transformed
from msjax.transforms.graphs import is_argument
from msjax.transforms.mutable import Mutable, MutableFloat, MutableInt
from msjax.transforms.program import traceable
from msjax.transforms.sharded import gradients as sharded_gradients
from msjax.transforms.structure import carried_back, flatten, has_changed, map_tensors, opened, unflatten


def stop_gradient(value: Any) -> Any:
    """Return `value`, a Tensor or a container of them, cut off from gradients. Eagerly they share memory.

    >>> float(ms.grad(lambda x: x * ops.stop_gradient(x))(Tensor(3.0)))
    3.0
    """
    return map_tensors(lambda tensor: sharing(detach(tensor), tensor, detached=True), value)


def split_aux(result: Any, has_aux: bool) -> tuple[Any, Any]:
    """Return the part of a function's result that is differentiated, and the rest."""
    if not has_aux:
        return result, None
    if not isinstance(result, (tuple, list)) or len(result) < 2:
        raise bad_value(f"with has_aux=True the function must return two or more values, but it gave {result!r:.80}.")
    return result[0], tuple(result[1:])


def cotangents_for(output: Any, sens: Any) -> list[Any]:
    """Return the item of `sens` for each Tensor in `output`. Items for other values in the output are dropped."""
    if sens is None:
        return [None] * len(flatten(output)[0])
    if isinstance(output, Tensor):
        if isinstance(sens, (tuple, list)) and len(sens) == 1:
            return cotangents_for(output, sens[0])
        return [check_type("sens", sens, Tensor, int, float)]
    if (found := opened(output)) is None:
        return []
    keys, items = found[0].keys or [name for name, _ in found[0].attributes], found[1]
    if isinstance(sens, dict) and keys:
        sens = [sens[key] for key in keys]
    sens = sens if isinstance(sens, (tuple, list)) else [sens]
    if len(sens) != len(items):
        raise bad_type(f"the function has {len(items)} outputs, so it needs as many gradients, but got {len(sens)}.")
    return [seed for pair in zip(items, sens, strict=True) for seed in cotangents_for(*pair)]


@contextlib.contextmanager
def _unchanged(arguments: Iterable[Any]) -> Iterator[None]:
    """In a trace, what a function puts in its copy of a container cannot be carried out of the gradient."""
    copies = [(value, found) for value in arguments if current.scope is not None and (found := opened(value))]
    yield
    if any(itertools.starmap(has_changed, copies)):
        raise Unstageable("a function changes a container that it is differentiated with respect to")


class Differentiated:
    """One run of a function, with the gradients of its chosen arguments and weights on demand."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Sequence[int],
        weights: Sequence[Tensor],
        has_aux: bool,
    ) -> None:
        count, args = len(args), [*args, *kwargs.values()]  # keyword arguments take the next positions
        inputs, self._structure = flatten([_as_variable(args[i]) for i in positions], _is_variable)

        def run(tensors: list[Tensor]) -> tuple[Any, Any]:
            chosen = dict(zip(positions, unflatten(self._structure, tensors), strict=True))
            pairs = [*zip(inputs, tensors, strict=True), *((args[i], copy) for i, copy in chosen.items())]
            given = list((dict(enumerate(args)) | chosen).values())
            named = dict(zip(kwargs, given[count:], strict=True))
            with carried_back(pairs if current.scope is None else ()), _unchanged(chosen.values()):
                return split_aux(traceable(function)(*given[:count], **named), has_aux)

        self._count = len(inputs)
        self._sparse = flatten([args[i] for i in positions], _is_sparse)[0]
        self._hooked = [
            *inputs,
            *(weight for weight in dict.fromkeys(weights) if getattr(weight, "requires_grad", True)),
        ]
        self._order = weights
        self.output, self.aux, self._pullback = record(run, inputs, self._hooked[self._count :])

    def gradients(self, sens: Any = None) -> tuple[tuple[Any, ...], tuple[Tensor, ...]]:
        """Return the gradients of the arguments and of the weights. A weight that was or is now frozen gets zeros."""
        found = self._pullback(cotangents_for(self.output, sens))
        for i, tensor in enumerate(self._hooked):
            watch(tensor, "_gradient_hooks")
            for hook in tensor._gradient_hooks:
                found[i] = hook(found[i])
        of_weights = dict(zip(self._hooked[self._count :], found[self._count :], strict=True))
        for weight in self._order:
            if weight not in of_weights or not getattr(weight, "requires_grad", True):
                of_weights[weight] = gradient_for(weight, None, nested=False)
        if parallel_context.chosen and parallel_context.is_automatic() and of_weights:
            sharded_gradients.check_whole_batch()
            sharded_gradients.accumulate(of_weights)
        of_inputs = _with_positions(unflatten(self._structure, found[: self._count]), self._sparse)
        return tuple(map(_unmarked, of_inputs)), tuple(of_weights[w] for w in self._order)


def _is_sparse(value: Any) -> bool:
    return isinstance(value, SparseBase)


def _with_positions(gradients: Any, originals: Sequence[SparseBase]) -> Any:
    """Give each sparse gradient the indices of its tensor, in place of their own gradient."""
    if not originals:
        return gradients
    found, structure = flatten(gradients, _is_sparse)
    return unflatten(structure, (x.with_values(g.values) for x, g in zip(originals, found, strict=True)))


def _is_variable_number(value: Any) -> bool:
    return context.options["grad_for_scalar"] and type(value) in (int, float, MutableInt, MutableFloat)


def _is_variable(value: Any) -> bool:
    """A number stays one, so that it can be an axis or a size, and keeps a float16 operand's dtype."""
    return isinstance(value, Tensor) and (context.options["grad_for_scalar"] or not isinstance(value, StagedNumber))


def _as_variable(argument: Any) -> Any:
    leaves, structure = flatten(argument, _is_variable_number)
    return unflatten(structure, map(Tensor, leaves)) if leaves else argument


def _unmarked(gradient: Any) -> Any:
    """Return gradients in plain containers, or in 1.x in tuples alone. A number's is zero."""
    if isinstance(gradient, StagedNumber) and not _is_variable(gradient):
        gradient = gradient.example()
    if isinstance(gradient, (int, float)):
        return 0 if isinstance(gradient, int) else 0.0
    if isinstance(gradient, dict) and versions.before("dict_gradient"):
        return tuple(map(_unmarked, gradient.values()))
    if isinstance(gradient, dict):
        return {key: _unmarked(item) for key, item in gradient.items()}
    if isinstance(gradient, list) and not versions.before("dict_gradient"):
        return list(map(_unmarked, gradient))
    return tuple(map(_unmarked, gradient)) if isinstance(gradient, (tuple, list)) else gradient


def _weight_list(weights: Any) -> list[Tensor]:
    found = [] if weights is None else [weights] if isinstance(weights, Tensor) else weights
    if not isinstance(found, (tuple, list)) or not all(isinstance(weight, Tensor) for weight in found):
        raise bad_type(f"'weights' must be a Parameter, or a list or tuple of them, but got {weights!r:.80}.")
    return list(found)


def checked_positions(grad_position: Any) -> tuple[int, ...]:
    return tuple(
        dict.fromkeys(check_ints("grad_position", check_type("grad_position", grad_position, int, tuple), low=0))
    )


def check_in_range(positions: Sequence[int], args: Sequence[Any]) -> None:
    if max(positions, default=-1) >= len(args):
        raise IndexError(f"'grad_position' is {tuple(positions)}, but the function got {len(args)} arguments.")


class _Gradient(Transformed):
    """A gradient function. In GRAPH_MODE it compiles whole, forward and backward together."""

    def __init__(self, function: Callable[..., Any], weights: Any, sens_param: bool, *settings: Any) -> None:
        self.weights, self.one_weight = _weight_list(weights), isinstance(weights, Tensor)
        self.sens_param = sens_param
        super().__init__(function, self.weights, self.one_weight, weights is None, sens_param, *settings)

    @hides_own_frames
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        sens = None
        if self.sens_param:
            if "sens" not in kwargs and not args:
                raise TypeError("With sens_param=True, pass the gradient of the output as the last argument.")
            args, sens = (args, kwargs.pop("sens")) if "sens" in kwargs else (args[:-1], args[-1])
        compiles = context.options["mode"] == context.GRAPH_MODE and current.graph is None
        positions = self._positions((*args, *kwargs.values()), outermost_graph=compiles)
        given = (*args, tuple(kwargs), positions, sens)  # the keywords' order counts, which compiled calls do not keep
        if not compiles:
            return self._run(*given, **kwargs)
        result = self._compiled(self._run_packed, given, kwargs)
        return map_tensors(unpacked, result, is_packed) if any(map(is_row_sparse, self.weights)) else result

    def _run_packed(self, *given: Any, **kwargs: Any) -> Any:
        return map_tensors(packed, self._run(*given, **kwargs), has_rows)

    def _run(self, *given: Any, **kwargs: Any) -> Any:
        *args, names, positions, sens = given
        return self._evaluate(args, {name: kwargs[name] for name in names}, positions, sens)

    def _positions(self, args: Sequence[Any], outermost_graph: bool) -> tuple[int, ...]:
        raise NotImplementedError

    def _evaluate(self, args: Sequence[Any], kwargs: dict[str, Any], positions: tuple[int, ...], sens: Any) -> Any:
        raise NotImplementedError


def _is_constant_container(argument: Any) -> bool:
    """A container is a variable only if it is `mutable`, or if a graph has made it."""
    is_plain = isinstance(argument, (tuple, list, dict)) and not isinstance(argument, Mutable)
    return is_plain and (current.graph is None or is_argument(argument))


def _has_gradient(argument: Any, outermost_graph: bool = False) -> bool:
    """Whether an argument can have a gradient. A number has one only in a graph, and must be `mutable`."""
    kinds = (Tensor, MutableInt, MutableFloat) if outermost_graph or current.graph is not None else Tensor
    return bool(flatten(argument, lambda value: isinstance(value, kinds) or _is_variable_number(value))[0])


class _Grad(_Gradient):
    def __init__(
        self,
        function: Callable[..., Any],
        grad_position: Any,
        weights: Any,
        has_aux: bool,
        return_ids: bool,
        with_value: bool,
        sens_param: bool = False,
    ) -> None:
        if grad_position is None and weights is None:
            raise bad_value("'grad_position' and 'weights' are both None. Say what to differentiate with respect to.")
        if grad_position == ():
            raise named(RuntimeError, "'grad_position' is empty. Pass None to differentiate only the weights.")
        self.positions = None if grad_position is None else checked_positions(grad_position)
        self.has_aux, self.return_ids = check_bool("has_aux", has_aux), check_bool("return_ids", return_ids)
        self.with_value, self.with_weights = with_value, weights is not None
        super().__init__(
            function, weights, check_bool("sens_param", sens_param), self.positions, has_aux, return_ids, with_value
        )

    def _positions(self, args: Sequence[Any], outermost_graph: bool) -> tuple[int, ...]:
        check_in_range(self.positions or (), args)
        return tuple(
            i for i in self.positions or () if _has_gradient(args[i], outermost_graph and isinstance(args[i], Mutable))
        )

    def _evaluate(self, args: Sequence[Any], kwargs: dict[str, Any], positions: tuple[int, ...], sens: Any) -> Any:
        run = Differentiated(self.function, args, kwargs, positions, self.weights, self.has_aux)
        of_inputs: Any
        of_weights: Any
        of_inputs, of_weights = run.gradients(sens)
        if self.return_ids:
            of_inputs = tuple(zip(positions, of_inputs, strict=True))
            of_weights = tuple(zip([getattr(w, "name", None) for w in self.weights], of_weights, strict=True))
        of_inputs = of_inputs[0] if len(of_inputs) == 1 else of_inputs
        of_weights = of_weights[0] if self.one_weight else of_weights
        found = of_weights if self.positions is None else (of_inputs, of_weights) if self.with_weights else of_inputs
        if self.with_value:
            return (run.output, *run.aux) if self.has_aux else run.output, found
        return (found, run.aux) if self.has_aux else found


def grad(
    fn: Callable[..., Any],
    grad_position: int | tuple[int, ...] | None = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., Any]:
    """Return a function that gives the gradient of the sum of all that `fn` returns.

    The gradient is with respect to the arguments at `grad_position`, to `weights`, or the pair of both. With
    `has_aux` only the first output counts, and the result is (gradient, other outputs). With `return_ids` each
    gradient is paired with its position or name. With `sens_param`, which was the third argument in 1.8, the
    gradient of the output is passed last.
    """
    if isinstance(weights, bool):
        weights, sens_param = None, weights
    return _Grad(fn, grad_position, weights, has_aux, return_ids, False, sens_param)


def value_and_grad(
    fn: Callable[..., Any],
    grad_position: int | tuple[int, ...] | None = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., Any]:
    """Like `grad`, but the function returns (all outputs, gradient)."""
    return _Grad(fn, grad_position, weights, has_aux, return_ids, True, sens_param)


def get_grad(gradients: Any, identifier: int | Parameter) -> Any:
    """Return the gradient of one position or Parameter from a result made with `return_ids=True`."""
    check_type("identifier", identifier, int, Parameter)
    wanted, pending = identifier if isinstance(identifier, int) else identifier.name, [gradients]
    while pending:
        if isinstance(item := pending.pop(), tuple):
            if len(item) == 2 and isinstance(item[0], (int, str)):
                if item[0] == wanted:
                    return item[1]
            else:
                pending += reversed(item)
    raise RuntimeError(f"There is no gradient for {wanted!r}. Make the gradients with return_ids=True.")


class _NotingWeights:
    """Runs a Cell on the tape, and notes which of its weights it uses, in the order of their first use."""

    def __init__(self, cell: Any) -> None:
        self._cell, self.weights = cell, cell.trainable_params()
        self.used: list[int] = []

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        assert current.tape is not None
        places, first = {weight._slot: i for i, weight in enumerate(self.weights)}, len(current.tape.nodes)
        output = self._cell(*args, **kwargs)
        slots = [slot for node in current.tape.nodes[first:] for slot in node.inputs]
        slots += [tensor._slot for tensor in flatten(output)[0]]
        self.used = [places[slot] for slot in dict.fromkeys(slots) if slot in places]
        return output


class _Operation(_Gradient):
    def __init__(self, function: Callable[..., Any], weights: Any, flags: GradOperation, with_value: bool) -> None:
        self.get_all, self.get_by_list, self.with_value = flags.get_all, flags.get_by_list, with_value
        self.finds_weights = self.get_by_list and weights is None and hasattr(function, "trainable_params")
        weights = weights if self.get_by_list else None
        super().__init__(function, weights, flags.sens_param, self.get_all, self.get_by_list, with_value)

    def _positions(self, args: Sequence[Any], outermost_graph: bool) -> tuple[int, ...]:
        found = (i for i, x in enumerate(args) if _has_gradient(x, outermost_graph) and not _is_constant_container(x))
        return tuple(itertools.islice(found, None if self.get_all else 0 if self.get_by_list else 1))

    def _evaluate(self, args: Sequence[Any], kwargs: dict[str, Any], positions: tuple[int, ...], sens: Any) -> Any:
        if self.finds_weights and current.scope is None and current.graph is None:
            noting = _NotingWeights(self.function)
            run = Differentiated(noting, args, kwargs, positions, noting.weights, False)
            of_inputs, of_all = run.gradients(sens)
            of_weights = tuple(of_all[i] for i in noting.used)
        else:
            run = Differentiated(self.function, args, kwargs, positions, self.weights, False)
            of_inputs, of_weights = run.gradients(sens)
        found: Any = of_weights[0] if self.one_weight else of_weights
        if self.get_all:
            found = (of_inputs, found) if self.get_by_list else of_inputs
        elif not self.get_by_list:
            found = of_inputs[0] if of_inputs else ()
        return (run.output, found) if self.with_value else found


class GradOperation:
    """Makes gradient functions. Call it with a function or Cell, and under `get_by_list` with the weights too.

    Each gradient has the shape of its input or weight. Outputs that are not scalars are summed. Eagerly, a Cell's
    weights default to those that it uses, in the order of their first use.

    Args:
        get_all: Whether to give a tuple with the gradient of each Tensor input. By default it is the first's alone.
        get_by_list: Whether to give a tuple with the gradient of each weight. With both, the result is
            `(those of the inputs, those of the weights)`.
        sens_param: Whether the gradient function takes one more argument, last: the gradient of the output.

    >>> gradients = ops.GradOperation(get_all=True)(lambda x, y: x * y)(Tensor(2.0), Tensor(5.0))
    >>> [float(gradient) for gradient in gradients]
    [5.0, 2.0]
    """

    def __init__(self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False) -> None:
        self.get_all = check_bool("get_all", get_all)
        self.get_by_list = check_bool("get_by_list", get_by_list)
        self.sens_param = check_bool("sens_param", sens_param)

    def __call__(self, fn: Callable[..., Any], weights: Any = None) -> Callable[..., Any]:
        return _Operation(fn, weights, self, False)

    def with_value(self, fn: Callable[..., Any], weights: Any = None) -> Callable[..., Any]:
        """Like calling it, but the function returns (output, gradient) from one forward pass."""
        return _Operation(fn, weights, self, True)


def _takes(fn: Callable[..., Any], count: int) -> bool | None:
    """Whether `fn` accepts so many positional arguments, or None if its signature does not say."""
    try:
        parameters = inspect.signature(getattr(fn, "construct", fn))
        if any(p.kind is p.VAR_POSITIONAL for p in parameters.parameters.values()):
            return None
        parameters.bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        return None
    return True


def vjp(fn: Callable[..., Any], *inputs: Any, weights: Any = None, has_aux: bool = False, v: Any = None) -> Any:
    """Return `fn(*inputs)` and a function from the gradients of its outputs to those of its inputs.

    1.8's `vjp(fn, inputs, v)` returns the output and those gradients themselves. It is recognised where `fn`
    does not take the two arguments, and before 2.0.
    """
    if (
        v is None
        and len(inputs) == 2
        and weights is None
        and not has_aux
        and (_takes(fn, 2) is False or versions.before("vjp"))
    ):
        v = inputs[1]
    if v is not None:
        check_type("v", v, Tensor, tuple, list)
        args = [inputs[0]] if isinstance(check_type("inputs", inputs[0], Tensor, tuple, list), Tensor) else inputs[0]
        output, found = GradOperation(get_all=True, sens_param=True).with_value(fn)(*args, v)
        return output, found[0] if len(args) == 1 else found
    for value in inputs:
        check_type("inputs", value, Tensor, tuple, list, SparseBase)
    run = Differentiated(fn, inputs, {}, range(len(inputs)), _weight_list(weights), check_bool("has_aux", has_aux))

    def pullback(*sens: Any) -> Any:
        of_inputs, of_weights = run.gradients(sens[0] if len(sens) == 1 else sens)
        return (
            of_inputs if weights is None else (of_inputs, of_weights[0] if isinstance(weights, Tensor) else of_weights)
        )

    if not has_aux:
        return run.output, pullback
    return run.output, pullback, run.aux[0] if len(run.aux) == 1 else run.aux
