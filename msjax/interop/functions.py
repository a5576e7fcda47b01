"""A Cell as a pure JAX function of its Parameters."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.boxes import is_traced
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_value
from msjax.base.wide_types import available, narrowed, wide
from msjax.core.failure import raise_recorded
from msjax.core.guards import Guards
from msjax.core.state import transaction, write
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.runtime.launcher import Launcher
from msjax.transforms.pure import is_array, run_pure
from msjax.transforms.structure import Structure, flatten

_MOST_VERSIONS = 8


class _Version:
    """One state of a Cell and of all that it reads. JAX traces anew for each."""

    def __init__(self) -> None:
        self.guards: list[Guards] = []

    def holds(self) -> bool:
        return all(guards.change() is None for guards in self.guards)


def _named_state(cell: Cell) -> dict[str, Tensor]:
    """Return the Parameters by name, then the buffers by path."""
    found: dict[str, Tensor] = {}
    parameters = check_type("cell", cell, Cell).get_parameters()
    for name, tensor in [*((parameter.name, parameter) for parameter in parameters), *cell.named_buffers()]:
        if found.setdefault(name, tensor) is not tensor:
            raise bad_value(f"two Parameters are named {name!r}. Call update_parameters_name() on the Cell first.")
    return found


def _fitted(state: Mapping[str, Tensor], params: Mapping[str, Any]) -> dict[Tensor, Array]:
    """Return the array for each Tensor that `params` names, in that Tensor's dtype."""
    if unknown := sorted(set(check_type("params", params, Mapping)) - set(state)):
        raise bad_value(f"'params' has {unknown[:5]}, which the Cell lacks. Its first names are {list(state)[:5]}.")
    arrays = {name: jnp.asarray(narrowed(value)) for name, value in params.items()}
    for name, array in arrays.items():
        if array.shape != state[name].shape:
            raise bad_value(f"{name!r} must have shape {state[name].shape}, but has shape {array.shape}.")
    return {
        state[name]: lax.convert_element_type(array, available(state[name]._value.dtype))
        for name, array in arrays.items()
    }


def _raise_if(failed: Any) -> None:
    if failed.any():
        raise RuntimeError("The Cell reached a `raise`. Call the Cell itself on the same inputs for its exception.")


def _words(key: Array | None, stream: int) -> Array:
    if key is None:
        raise bad_value("the Cell draws random numbers. Pass key=jax.random.key(0), or call set_train(False) on it.")
    return jax.random.bits(jax.random.fold_in(key, stream), (2,), jnp.uint32)


def to_jax(cell: Cell) -> tuple[dict[str, Array], Callable[..., Any]]:
    """Return `params`, a dict from each Parameter's name to its array, and the pure function `apply`.

    `apply(params, *inputs, key=None, return_state=False, **keywords)` runs the Cell as it is set at that call, in
    training or not. `key` is a JAX key for its random operators. With `return_state` the result is the pair of the
    outputs and a dict of the entries that the Cell wrote, such as BatchNorm's statistics.
    """
    state = _named_state(cell)
    names = {tensor: name for name, tensor in state.items()}

    def run(params: Any, arrays: list[Array], key: Any, *, structure: Structure, version: _Version) -> Any:
        if absent := [name for name in state if name not in params]:
            raise bad_value(f"'params' lacks {absent[:5]}. Pass every entry that to_jax returned, trained or not.")
        outcome = run_pure(cell, structure, arrays, _fitted(state, params), lambda stream: _words(key, stream))
        version.guards.append(outcome.guards)
        if stray := [tensor for tensor in outcome.written if tensor not in names]:
            raise bad_value(
                f"the Cell writes to a tensor of shape {stray[0].shape} that is none of its Parameters or buffers, "
                "so a pure function cannot return the write. Make that tensor a Parameter of the Cell."
            )
        if outcome.failed is not None:
            jax.debug.callback(_raise_if, outcome.failed)
        return outcome.result, {names[tensor]: array for tensor, array in outcome.written.items()}, outcome.refused

    run.__name__ = type(cell).__name__
    launch = Launcher(run, static_argnames=("structure", "version"))
    versions: collections.deque[_Version] = collections.deque(maxlen=_MOST_VERSIONS)

    def apply(
        params: Mapping[str, Any],
        /,
        *inputs: Any,
        key: Array | None = None,
        return_state: bool = False,
        **keywords: Any,
    ) -> Any:
        arrays, structure = flatten((inputs, keywords), is_array)
        arrays = [narrowed(array.__jax_array__() if isinstance(array, Tensor) else array) for array in arrays]
        if (version := next((known for known in versions if known.holds()), None)) is None:
            versions.appendleft(version := _Version())
        with jax.enable_x64(jax.enable_x64.value):  # the caller's setting holds inside
            outputs, written, refused = launch(params, arrays, key, structure=structure, version=version)
        if refused is not None and not is_traced(refused):
            raise_recorded(refused)
        return (outputs, written) if check_bool("return_state", return_state) else outputs

    return {name: narrowed(tensor.__jax_array__()) for name, tensor in state.items()}, apply


def trainable(cell: Cell) -> dict[str, bool]:
    """Return for each name in `to_jax`'s dict whether it is trained. That is the mask that optax takes."""
    return {name: getattr(tensor, "requires_grad", False) for name, tensor in _named_state(cell).items()}


@wide
def load_params(cell: Cell, params: Mapping[str, Any]) -> None:
    """Write arrays into the Parameters that they name. If one does not fit, none is written."""
    with transaction():
        for tensor, array in _fitted(_named_state(cell), params).items():
            write(tensor, Tensor(array))
