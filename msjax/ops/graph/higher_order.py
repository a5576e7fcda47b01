"""The graph language's operators on functions and sequences. Python can do all of this itself, and so they just do."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Sequence
from typing import Any

from msjax.base import dtypes
from msjax.base.boxes import Number
from msjax.base.checks import check_type
from msjax.base.errors import bad_type, bad_value
from msjax.base.jax_internals import eval_context
from msjax.core.primitive import Primitive
from msjax.core.state import concrete, current, is_known, setting
from msjax.core.tensor import Tensor, alias, wrap
from msjax.transforms.control.reads import guard_unseen
from msjax.transforms.control.statements import item
from msjax.transforms.program import traceable
from msjax.transforms.structure import flatten, map_tensors, unflatten

__all__ = [
    "MultitypeFuncGraph", "HyperMap", "Map", "hyper_map", "Partial", "partial", "Depend", "depend", "constexpr",
    "make_tuple", "make_list", "make_range", "tuple_len", "tuple_getitem", "typeof", "mixed_precision_cast",
]  # fmt: skip

_TYPES: dict[str, Any] = {
    "Number": dtypes.number,
    "Int": dtypes.int_,
    "Float": dtypes.float_,
    "Bool": dtypes.bool_,
    "String": dtypes.string,
    "Tensor": dtypes.tensor_type,
    "Tuple": dtypes.tuple_,
    "List": dtypes.list_,
    "Dictionary": dtypes.dict_,
    "Function": dtypes.function,
    "None": dtypes.type_none,
    "TypeType": dtypes.type_type,
}


def typeof(value: Any) -> dtypes.Type:
    """Return the MindSpore type of a value."""
    return dtypes.get_py_obj_dtype(value)


class MultitypeFuncGraph:
    """A function with one body for each list of argument types. The first that fits is called.

    `register` takes a type for each argument: "Tensor", "Number", "Int", "Float", "Bool", "String", "Tuple", "List",
    "Dictionary", "Function" or "None".

    Args:
        name: What errors call it.
        read_value: It has no effect.

    >>> scale = ops.MultitypeFuncGraph("scale")
    >>> @scale.register("Number", "Tensor")
    ... def _(factor, gradient):
    ...     return gradient * factor
    >>> scale(2, Tensor([1.0, 2.0])).tolist()
    [2.0, 4.0]
    """

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: list[tuple[tuple[Any, ...], Callable[..., Any]]] = []

    def register(self, *type_names: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """Return a decorator that adds a body for these types: names such as "Tensor" and "Number", or Types.

        A name that msjax has no type for, such as "RowTensor", fits the objects of a class with that name.
        """
        types = tuple(_TYPES.get(check_type("type_names", name, str, dtypes.Type), name) for name in type_names)

        def add(function: Callable[..., Any]) -> Callable[..., Any]:
            self.entries.append((types, function))
            return function

        return add

    def __call__(self, *args: Any) -> Any:
        for types, function in self.entries:
            if len(types) == len(args) and all(map(_fits, args, types)):
                return traceable(function)(*args)
        given = ", ".join(type(arg).__name__ for arg in args)
        raise ValueError(f"'{self.name}' has no body for the types ({given}). Add one with register().")


def _fits(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, str):
        return any(kind.__name__ == wanted for kind in type(value).__mro__)
    if isinstance(value, Tensor) and isinstance(value._value, Number):
        return dtypes.issubclass_(value.dtype, wanted) or wanted == dtypes.tensor_type
    try:
        return dtypes.issubclass_(typeof(value), wanted)
    except NotImplementedError:  # an object of a class that MindSpore has no type for
        return False


class Map:
    """Calls a function on the items of sequences, in step. The function comes here, or first in the call."""

    def __init__(self, ops: Callable[..., Any] | None = None, reverse: bool = False) -> None:
        self.ops, self.reverse = ops, reverse

    def __call__(self, *args: Any) -> Any:
        function, *sequences = args if self.ops is None else (self.ops, *args)
        return self._over(traceable(function), sequences)

    def _over(self, function: Callable[..., Any], sequences: Sequence[Any]) -> Any:
        return self._items(function, sequences)

    def _items(self, function: Callable[..., Any], sequences: Sequence[Any]) -> Any:
        if not sequences or not all(isinstance(sequence, (tuple, list)) for sequence in sequences):
            raise bad_type(f"every input must be a tuple or list, but got {[type(s).__name__ for s in sequences]}.")
        if len({len(sequence) for sequence in sequences}) > 1:
            raise bad_value(f"the inputs must have one length, but have {[len(s) for s in sequences]}.")
        order = -1 if self.reverse else 1
        results = [function(*row) for row in list(zip(*sequences, strict=True))[::order]][::order]
        return results if isinstance(sequences[0], list) else tuple(results)


class HyperMap(Map):
    """Like `Map`, but it goes on into nested sequences, and calls the function on what they hold.

    The sequences are tuples or lists that are nested alike, and the result is nested as they are.

    Args:
        ops: The function, which takes an item from each sequence. With None it comes first in each call.
        reverse: Whether the calls run from the last item to the first. The results keep their order.

    >>> ops.HyperMap()(lambda a, b: a + b, (1, (2, 3)), (10, (20, 30)))
    (11, (22, 33))
    """

    def _over(self, function: Callable[..., Any], sequences: Sequence[Any]) -> Any:
        if sequences and not isinstance(sequences[0], (tuple, list)):
            return function(*sequences)
        return self._items(lambda *row: self._over(function, row), sequences)


hyper_map = HyperMap()


def partial(func: Callable[..., Any], *args: Any, **kwargs: Any) -> Callable[..., Any]:
    """Return `func` with its first arguments given.

    Args:
        func: Any callable, such as a function, a Primitive or a `MultitypeFuncGraph`.
        args: Its first positional arguments.
        kwargs: Any of its keyword arguments.

    >>> ops.partial(ops.mul, 3)(Tensor([1, 2])).tolist()
    [3, 6]
    """
    return functools.partial(func, *args, **kwargs)


class Partial(Primitive):
    """Operator form of `partial`."""

    def __call__(self, *args: Any) -> Callable[..., Any]:
        return partial(*args)


def depend(value: Any, expr: Any) -> Any:
    """Return `value`. Writes happen in program order in every mode, so `expr` has already taken effect.

    Both may be anything.

    >>> count = ms.Parameter(Tensor(0.0))
    >>> float(ops.depend(Tensor(5.0), ops.assign_add(count, Tensor(1.0)))), float(count)
    (5.0, 1.0)
    """
    return value


class Depend(Primitive):
    """Operator form of `depend`."""

    def __call__(self, value: Any, expr: Any) -> Any:
        return depend(value, expr)


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Mark a function that runs as plain Python while its caller is compiled. It is a decorator.

    Its Tensor arguments have their values where these are constants. Without `get_instance`, the result is a
    class of such functions. The last two flags are hints to MindSpore's compiler, and have no effect.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def evaluate(*args: Any, **kwargs: Any) -> Any:
            if current.scope is None or not all(map(is_known, flatten((args, kwargs))[0])):
                return traceable(function)(*args, **kwargs)
            leaves, structure = flatten((args, kwargs))
            arrays = [concrete(leaf, "constexpr") for leaf in leaves]

            def run() -> Any:
                args, kwargs = unflatten(structure, map(wrap, arrays))
                return function(*args, **kwargs)

            guard_unseen(function, unflatten(structure, leaves))
            with eval_context():
                result = setting(scope=None, graph=None).run(run)
            return map_tensors(lambda x: x if x._is_state else alias(x), result)  # so that no write outlives the call

        evaluate.__name__ = name or evaluate.__name__
        return evaluate if get_instance else type(evaluate.__name__, (Primitive,), {"__call__": staticmethod(evaluate)})

    return decorate if fn is None else decorate(fn)


def make_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def make_list(*items: Any) -> list[Any]:
    return list(items)


def make_range(*bounds: Any) -> tuple[int, ...]:
    return tuple(builtins.range(*bounds))


def tuple_len(sequence: Sequence[Any]) -> int:
    return len(sequence)


def tuple_getitem(sequence: Sequence[Any], index: Any) -> Any:
    return item(sequence, index)


def mixed_precision_cast(dtype: dtypes.Type, value: Any) -> Any:
    """Cast the floating-point Tensors in `value`, a Tensor or a container, and leave the rest."""
    return map_tensors(lambda x: x.astype(dtype, copy=False) if x.is_floating_point() else x, value)
