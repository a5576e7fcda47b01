"""A JAX function as an operator, and one with a pytree of weights as a Cell."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array

from msjax.base import dtypes
from msjax.base.boxes import signature
from msjax.base.checks import check_bool
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import AS_IS
from msjax.base.wide_types import callers_x64, is_wide, narrowed
from msjax.core.dispatch import Kernel
from msjax.core.failure import refuse_if
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.random import key_of, next_key
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.transforms.pure import is_array
from msjax.transforms.structure import Structure, flatten, unflatten

_MOST_CALLS = 256  # remembered for one function


@dataclass(eq=False)
class _Call:
    """The static part of a call. Its trace leaves here the pytree of the result."""

    structure: Structure
    x64: bool
    tree: Any = None


class _UsersKernel(Kernel):
    def _explained(self, error: Exception, values: Sequence[Any]) -> Exception:
        return error  # its frames are the user's own


def _in_32_bits(tensor: Tensor) -> Tensor:
    narrow = {dtypes.int64: dtypes.int32, dtypes.uint64: dtypes.uint32}.get(tensor.dtype)
    if narrow is None:
        return tensor
    result = tensor.astype(narrow)
    message = f"an integer does not fit in {narrow}, the widest that the function can take. Turn on jax_enable_x64."
    refuse_if(result.astype(tensor.dtype) != tensor, ValueError, message)
    return result


def from_jax(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Return `fn`, a pure function of JAX arrays, as an operator on Tensors.

    Tensors and arrays among the arguments, in tuples, lists and dicts too, reach it as JAX arrays, and all else as
    it is. It returns a pytree of arrays. Gradients and `vmap` use JAX's own rules for it. It runs under the
    program's own `jax_enable_x64`, or with that on if it is given Float64.
    """
    if not callable(fn):
        raise bad_type(f"'fn' must be a function of JAX arrays, but got {fn!r:.80}.")

    def run(*arrays: Any, call: _Call) -> tuple[Array, ...]:
        with jax.enable_x64(call.x64):
            args, kwargs = unflatten(call.structure, map(narrowed, arrays))
            outputs, call.tree = jax.tree.flatten(fn(*args, **kwargs))
        return tuple(outputs)

    run.__name__ = getattr(fn, "__name__", type(fn).__name__)
    operation = _UsersKernel(run, AS_IS, (), tuned=True, on_host=False)

    @functools.lru_cache(_MOST_CALLS)
    def call_for(structure: Structure, signatures: Hashable, x64: bool) -> _Call:
        return _Call(structure, x64)

    @functools.wraps(fn, updated=())
    def operator(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs), is_array)
        tensors = [leaf if isinstance(leaf, Tensor) else Tensor(leaf) for leaf in leaves]
        x64 = callers_x64() or (is_wide() and any(x.dtype in (dtypes.float64, dtypes.complex128) for x in tensors))
        if not x64:
            tensors = [_in_32_bits(tensor) for tensor in tensors]
        call = call_for(structure, tuple(signature(tensor._value) for tensor in tensors), x64)
        outputs = operation(*tensors, call=call)
        return jax.tree.unflatten(call.tree, outputs)

    return operator


class _Tree:
    """A pytree whose arrays are held in Parameters, named by their paths. Its other leaves are kept as they are."""

    def __init__(self, tree: Any, root: str, trained: bool) -> None:
        self._definition: Any
        pairs, self._definition = jax.tree.flatten_with_path(tree)
        self._others = {i: leaf for i, (_, leaf) in enumerate(pairs) if not _is_numeric(leaf)}
        self.parameters = []
        for path, leaf in (pair for i, pair in enumerate(pairs) if i not in self._others):
            name = jax.tree_util.keystr(path, simple=True, separator=".")
            name = (name or root) if trained else f"{root}.{name}".rstrip(".")
            self.parameters.append(Parameter(Tensor(leaf), name, trained and dtypes.is_inexact(leaf.dtype)))

    def rebuilt(self, arrays: Any) -> Any:
        given = iter(arrays)
        leaves = [self._others[i] if i in self._others else next(given) for i in range(self._definition.num_leaves)]
        return jax.tree.unflatten(self._definition, leaves)

    def arrays_in(self, tree: Any) -> list[Any]:
        leaves, definition = jax.tree.flatten(tree)
        if definition != self._definition:
            raise bad_value(f"the new state must be a pytree like the old, {self._definition}, but is {definition}.")
        return [leaf for i, leaf in enumerate(leaves) if i not in self._others]

    def now(self) -> Any:
        return self.rebuilt(parameter.__jax_array__() for parameter in self.parameters)


def _is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, (Array, np.ndarray)) and not jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


class JaxCell(Cell):
    """A Cell that runs `fn(weights, *inputs)`, with each array in the pytree `weights` as a Parameter.

    With `state`, a pytree that is not trained, it runs `fn(weights, state, *inputs)`, which returns the pair of
    its outputs and the new state. `with_key` passes a fresh JAX key as `key=`, and `with_training` the Cell's flag
    as `training=`.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        weights: Any,
        *,
        state: Any = None,
        with_key: bool = False,
        with_training: bool = False,
    ) -> None:
        super().__init__()
        self.fn, self._has_state = fn, state is not None
        self.with_key, self.with_training = check_bool("with_key", with_key), check_bool("with_training", with_training)
        self._weights, self._state = _Tree(weights, "weight", True), _Tree(state, "state", False)
        self._arrays = ParameterTuple([*self._weights.parameters, *self._state.parameters])
        self._operator = from_jax(self._on_arrays)

    @property
    def weights(self) -> Any:
        """The pytree of weights, with the arrays that the Parameters hold now."""
        return self._weights.now()

    @property
    def state(self) -> Any:
        """The pytree of state, as it is now."""
        return self._state.now()

    def construct(self, *inputs: Any, **keywords: Any) -> Any:
        if self.with_training:
            keywords["training"] = self.training
        held = self._weights.parameters, self._state.parameters, next_key() if self.with_key else None
        outputs, state = self._operator(held, inputs, keywords)
        for parameter, value in zip(self._state.parameters, state, strict=True):
            write(parameter, value.astype(parameter.dtype))
        return outputs

    def _on_arrays(self, held: tuple[Any, ...], inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        weights, state, words = held
        keywords = keywords if words is None else keywords | {"key": key_of(words)}
        if not self._has_state:
            return self.fn(self._weights.rebuilt(weights), *inputs, **keywords), []
        outputs, state = self.fn(self._weights.rebuilt(weights), self._state.rebuilt(state), *inputs, **keywords)
        return outputs, self._state.arrays_in(state)
