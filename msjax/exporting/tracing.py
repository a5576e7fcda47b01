"""A network as a jaxpr with named weights and open axes, from which every format is written."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import jax
from jax import Array

from msjax.base.boxes import aval_of
from msjax.base.dtypes import string
from msjax.base.errors import bad_type, bad_value, unsupported, warn_once
from msjax.base.jax_internals import ClosedJaxpr
from msjax.core.living import enrolled
from msjax.core.parameter import Parameter
from msjax.core.state import setting
from msjax.core.tensor import ANY_RANK, Tensor
from msjax.exporting.open_sizes import Assumptions, Sizes, as_variable, search
from msjax.nn.cell.cell import Cell
from msjax.transforms.pure import is_array, run_pure
from msjax.transforms.structure import flatten, map_tensors, statics


class Network(NamedTuple):
    name: str
    jaxpr: ClosedJaxpr  # takes the weights and then the inputs, and gives the leaves of the result
    weights: dict[str, Parameter]  # those that it reads
    inputs: dict[str, Any]  # the shape and dtype of each array. An open size is one of JAX's symbolic sizes
    result: Any  # the containers that the network returns, with a shape and dtype for each Tensor
    assumed: Assumptions  # of the open sizes. The jaxpr is right for no others
    layout: (
        Any  # the result with the place of each Tensor among the leaves. Its dicts keep their order, which JAX sorts
    )
    written: tuple[str, ...]  # the weights whose new values follow the leaves of the result


def unique(name: str, taken: Collection[str]) -> str:
    """Return `name`, with a number after it if it is taken."""
    return next(x for x in itertools.chain([name], (f"{name}_{n}" for n in itertools.count(1))) if x not in taken)


def examples_of(net: Any, inputs: tuple[Any, ...]) -> list[Tensor]:
    """Return the arrays among the inputs, or among those of `set_inputs`. A size of -1 is open."""
    leaves = flatten(getattr(net, "_declared_inputs", None) or inputs, is_array)[0]
    examples = [leaf if isinstance(leaf, Tensor) else Tensor(leaf) for leaf in leaves]
    if any(example.shape == ANY_RANK for example in examples):
        raise bad_value("an exported input needs a rank. Give it a shape, with None for each open size.")
    if any(example.dtype is string for example in examples):
        raise bad_type("an exported input must hold numbers, but one is a Tensor of strings.")
    return examples


def input_shapes(net: Any, inputs: tuple[Any, ...]) -> dict[str, Sizes]:
    """Return each array's shape, by its name. Open batches are one size, and each other open size is its own."""
    names = _input_names(net, getattr(net, "_declared_inputs", None) or inputs)
    return {
        name: tuple(
            size if size >= 0 else as_variable(f"{name}_{axis}") if axis else "batch"
            for axis, size in enumerate(example.shape)
        )
        for name, example in zip(names, examples_of(net, inputs), strict=True)
    }


def trace(
    net: Any,
    inputs: tuple[Any, ...],
    shapes: Sequence[Sizes] | None = None,
    adapts: bool = True,
    may_write: bool = False,
) -> Network:
    """Trace a Cell or function. Numbers among the inputs keep their values. `shapes` replace those of the arrays.

    If it `adapts`, the open sizes are limited as far as the network needs. `may_write` is of its Parameters.
    """
    inputs = getattr(net, "_declared_inputs", None) or inputs
    for value in statics(flatten(inputs, is_array)[1]):
        if isinstance(value, (str, bytes)):
            raise bad_type(f"an input must be a Tensor or a number, or a container of those, but got {value!r:.80}.")
    named, dtypes = input_shapes(net, inputs), [example._value.dtype for example in examples_of(net, inputs)]

    def attempt(assumed: Assumptions) -> Network:
        likes = map(jax.ShapeDtypeStruct, assumed.symbolic_shapes(), dtypes)
        return _trace(net, inputs, dict(zip(named, likes, strict=True)), assumed, may_write)

    first = Assumptions(tuple(named.values() if shapes is None else shapes))
    network, assumed = search(first, attempt) if adapts else (attempt(first), first)
    if limits := assumed.surprises():
        warn_once(f"The exported network takes only inputs where {limits}. For others, its shapes or its steps differ.")
    return network


def _input_names(net: Any, inputs: tuple[Any, ...]) -> list[str]:
    """Name each array after the argument that holds it."""
    try:
        parameters = inspect.signature(net.construct if isinstance(net, Cell) else net).parameters.values()
    except (TypeError, ValueError):
        parameters = {}.values()
    given = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names: list[str] = []
    for name, value in zip(itertools.chain(given, itertools.repeat("input")), inputs, strict=False):
        for _ in flatten(value, is_array)[0]:
            names.append(unique(name if name.isascii() else "input", names))
    return names


def _parameters(net: Any) -> Iterable[Parameter]:
    """A function may close over any Parameter."""
    if isinstance(owner := getattr(net, "__self__", net), Cell):
        return owner.get_parameters()
    return [x for x in enrolled() if isinstance(x, Parameter) and is_array(x._value) and x.dtype is not string]


def _no_key(stream: int) -> NoReturn:
    raise bad_value("the network draws random numbers, which an exported program cannot. Call set_train(False) first.")


def _trace(net: Any, inputs: tuple[Any, ...], avals: dict[str, Any], assumed: Assumptions, may_write: bool) -> Network:
    structure, parameters = flatten((inputs, {}), is_array)[1], list(dict.fromkeys(_parameters(net)))
    layout, written = None, dict[Any, Any]()

    def run(weights: list[Array], arrays: list[Array]) -> Any:
        nonlocal layout, written
        with setting(portable=True):
            outcome = run_pure(net, structure, arrays, dict(zip(parameters, weights, strict=True)), _no_key)
        allowed = set(parameters if may_write else ())
        if refused := [tensor for tensor in outcome.written if tensor not in allowed]:
            name = getattr(refused[0], "name", "a tensor")
            raise bad_value(
                f"the network writes to {name}, which an exported program cannot. Call set_train(False) first."
            )
        if outcome.failed is not None:
            raise unsupported("exporting a network with a `raise` or an `assert` that depends on a tensor")
        places = {id(leaf): place for place, leaf in enumerate(jax.tree.leaves(outcome.result))}
        layout = map_tensors(lambda leaf: places[id(leaf)], outcome.result, lambda value: id(value) in places)
        written = outcome.written
        return outcome.result, list(written.values())

    closed, (result, _) = jax.make_jaxpr(run, return_shape=True)(
        [aval_of(x._value) for x in parameters], [*avals.values()]
    )
    jaxpr = closed.jaxpr
    used = {id(atom) for atoms in (jaxpr.outvars, *(equation.invars for equation in jaxpr.eqns)) for atom in atoms}
    weights: dict[str, Parameter] = {}
    variables = []
    for parameter, variable in zip(parameters, jaxpr.invars, strict=False):
        if id(variable) in used or parameter in written:
            weights[unique(parameter.name, weights)] = parameter
            variables.append(variable)
    names, taken = {parameter: name for name, parameter in weights.items()}, dict.fromkeys(weights)
    for name in avals:
        taken[unique(name, taken)] = None
    variables += jaxpr.invars[len(parameters) :]
    return Network(
        getattr(net, "__name__", type(net).__name__),
        closed.replace(jaxpr=jaxpr.replace(invars=variables, debug_info=jaxpr.debug_info.with_unknown_names())),
        weights,
        dict(zip(list(taken)[len(weights) :], avals.values(), strict=True)),
        result,
        assumed,
        layout,
        tuple(names[parameter] for parameter in written),
    )
