"""MindSpore's strategies and layouts as sharding constraints over the devices of one process."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from msjax.base.checks import check_choice, check_ints, check_type
from msjax.base.errors import bad_value, unsupported, warn_once
from msjax.core.dispatch import kernel
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.runtime import devices, process_groups

__all__ = ["Layout", "shard"]


class Layout:
    """A named grid of devices. Called with a name for each axis of a tensor, or "None", it says how to cut that."""

    def __init__(
        self, device_matrix: tuple[int, ...], alias_name: tuple[str, ...], rank_list: list[int] | None = None
    ) -> None:
        self._sizes = check_ints("device_matrix", check_type("device_matrix", device_matrix, tuple), low=1)
        self._names = tuple(check_type("alias_name", name, str) for name in check_type("alias_name", alias_name, tuple))
        if len(self._sizes) != len(self._names) or len({*self._names} - {"", "None"}) != len(self._names):
            raise bad_value(f"'alias_name' needs a distinct name for each of {device_matrix}, but got {alias_name}.")
        if rank_list not in (None, list(range(math.prod(self._sizes)))) or "interleaved_parallel" in self._names:
            raise unsupported("a Layout with its own 'rank_list', or with 'interleaved_parallel'")
        self._cuts: tuple[tuple[int, ...], ...] = ()  # for each axis of the tensor, the axes of the grid that cut it

    def __call__(self, *tensor_map: str | tuple[str, ...]) -> Layout:
        named = [(entry,) if isinstance(entry, str) else entry for entry in tensor_map]
        used = [check_choice("tensor_map", name, self._names) for entry in named for name in entry if name != "None"]
        if len(set(used)) != len(used):
            raise bad_value(f"'tensor_map' uses a name twice: {tensor_map}.")
        result = copy.copy(self)
        result._cuts = tuple(tuple(self._names.index(name) for name in entry if name != "None") for entry in named)
        return result


def _layout(strategy: Any) -> Layout | None:
    """Return a strategy, which is a number of parts for each axis, as a Layout."""
    if strategy is None or isinstance(strategy, Layout):
        return strategy
    counts = check_ints("a strategy", check_type("a strategy", strategy, tuple), low=1)
    names = tuple(map(str, range(len(counts))))
    return Layout(counts, names)(*names)


def _primes(number: int) -> Iterator[int]:
    for factor in range(2, number + 1):
        while number % factor == 0:
            yield factor
            number //= factor


@functools.cache
def _mesh(pool: tuple[jax.Device, ...]) -> Mesh:
    """Return the one mesh that serves every strategy, with an axis for each prime factor of the number of devices."""
    shape = tuple(_primes(len(pool)))
    return Mesh(np.array(pool).reshape(shape), tuple(f"part{i}" for i in range(len(shape))))


def _sharding(layout: Layout, shape: tuple[int, ...], mesh: Mesh) -> NamedSharding:
    counts = tuple(math.prod(layout._sizes[i] for i in cut) for cut in layout._cuts)
    if len(counts) != len(shape) or any(size % count for size, count in zip(shape, counts, strict=True)):
        raise bad_value(f"a tensor of shape {shape} cannot be cut into {counts} equal parts. Change the strategy.")
    if mesh.size % math.prod(layout._sizes):
        raise bad_value(f"{layout._sizes} parts do not divide among {mesh.size} devices. Change the strategy.")
    free = dict(mesh.shape)

    def take(prime: int) -> str:
        name = next(name for name, size in free.items() if size == prime)
        del free[name]
        return name

    axes = [[take(prime) for prime in _primes(size)] for size in layout._sizes]
    return NamedSharding(mesh, PartitionSpec(*(tuple(a for i in cut for a in axes[i]) or None for cut in layout._cuts)))


@kernel()
def _constrain(x: Array, *, sharding: NamedSharding) -> Array:
    return lax.with_sharding_constraint(x, sharding)


def _leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, (tuple, list)) else [value]


def _rebuilt(value: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(value, (tuple, list)):
        return next(leaves)
    items = [_rebuilt(item, leaves) for item in value]
    return getattr(type(value), "_make", type(value))(items)


class Plan:
    """How to cut the inputs and outputs of a function, and the Parameters that it uses."""

    def __init__(self, in_strategy: Any, out_strategy: Any = None, weights: Sequence[tuple[Tensor, Any]] = ()) -> None:
        self._inputs, self._outputs = (
            None if given is None else [_layout(item) for item in check_type(name, given, tuple)]
            for name, given in (("in_strategy", in_strategy), ("out_strategy", out_strategy))
        )
        self._weights = [weight for weight, _ in weights], [_layout(strategy) for _, strategy in weights]
        layouts = [*(self._inputs or ()), *(self._outputs or ()), *self._weights[1]]
        self._needed = max((math.prod(layout._sizes) for layout in layouts if layout is not None), default=1)

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` under the constraints, or as it is if the devices are too few."""
        if self._needed == 1:
            return function(*args, **kwargs)
        device = devices.current()
        pool = (device,) if process_groups.joined.size > 1 else tuple(jax.local_devices(backend=device.platform))
        if self._needed > len(pool):
            warn_once(
                f"A strategy asks for {self._needed} devices and this process has {len(pool)}, so it is not used."
            )
            return function(*args, **kwargs)
        mesh, given = _mesh(pool), _leaves(args)
        _cut(*self._weights, mesh)
        inputs = _cut(given, self._inputs, mesh)
        copies = [(old, new, new._value) for old, new in zip(given, inputs, strict=True) if old is not new]
        result = function(*_rebuilt(args, iter(inputs)), **kwargs)
        for old, new, before in copies:
            if new._value is not before:  # the function wrote to its input
                write(old, new)
        return _rebuilt(result, iter(_cut(_leaves(result), self._outputs, mesh)))


def _cut(values: Sequence[Any], layouts: Sequence[Layout | None] | None, mesh: Mesh) -> list[Any]:
    """Constrain each Tensor by its layout. A Parameter is cut in place, so it stays itself and stays cut."""
    results = list(values)
    if layouts is None:
        return results
    places = [i for i, value in enumerate(values) if len(layouts) == len(values) or isinstance(value, Tensor)]
    if len(places) != len(layouts):
        raise bad_value(f"there are {len(layouts)} strategies for {len(places)} tensors. Give one for each, or None.")
    for i, layout in zip(places, layouts, strict=True):
        if layout is not None and isinstance(tensor := values[i], Tensor):
            cut = _constrain(tensor, sharding=_sharding(layout, tensor.shape, mesh))
            if tensor._is_state:
                write(tensor, cut)
            else:
                results[i] = cut
    return results


def plan_for(owner: Any, in_strategy: Any, out_strategy: Any, parameter_plan: dict[str, Any] | None) -> Plan:
    """Return the Plan for a function or Cell. `parameter_plan` names Parameters by their names or their paths."""
    known: dict[str, Tensor] = {}
    for path, weight in owner.parameters_and_names() if hasattr(owner, "parameters_and_names") else ():
        known |= {path: weight, f"self.{path}": weight, weight.name: weight}
    wanted = {} if parameter_plan is None else check_type("parameter_plan", parameter_plan, dict)
    if unknown := [name for name in wanted if name not in known]:
        raise bad_value(f"'parameter_plan' names {unknown}, which are not Parameters of {owner!r:.80}.")
    return Plan(in_strategy, out_strategy, [(known[name], strategy) for name, strategy in wanted.items()])


def shard(
    fn: Callable[..., Any], in_strategy: Any, out_strategy: Any = None, parameter_plan: dict[str, Any] | None = None
) -> Callable[..., Any]:
    """Return `fn` with its inputs and outputs cut over this process's devices, by a strategy or Layout for each."""
    return functools.partial(plan_for(fn, in_strategy, out_strategy, parameter_plan).run, fn)


def honour_plans(kind: type[Any]) -> None:
    """Make a class of operators look for an instance's Plan. Classes that are never sharded pay nothing for it."""
    call = kind.__call__
    if getattr(call, "_owner", None) is kind:
        return

    @functools.wraps(call)
    def planned(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._plan is None or type(self) is not kind:
            return call(self, *args, **kwargs)
        return self._plan.run(functools.partial(call, self), *args, **kwargs)

    vars(planned)["_owner"] = kind
    kind.__call__ = planned
