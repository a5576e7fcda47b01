"""MindSpore's strategies and layouts as sharding constraints over the devices of a process or of a job."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding

from msjax.base.checks import check_choice, check_ints, check_type
from msjax.base.errors import bad_value, unsupported, warn_once
from msjax.core.dispatch import kernel
from msjax.core.state import current, write
from msjax.core.tensor import Tensor
from msjax.runtime import devices, parallel_context, process_groups
from msjax.runtime.processes.global_arrays import job_mesh, mesh_of, over, primes
from msjax.runtime.processes.tiling import Tiling, by_counts

__all__ = ["Layout", "shard", "reshard"]

_WEIGHT_AT = {"MatMul": 1, "Dense": 1, "Conv2D": 1, "Gather": 0}  # the operand whose first axis is not the batch's


class Layout:
    """A named grid of devices. Called with a name for each axis of a tensor, or "None", it says how to cut that."""

    def __init__(
        self, device_matrix: tuple[int, ...], alias_name: tuple[str, ...], rank_list: list[int] | None = None
    ) -> None:
        self._sizes = check_ints("device_matrix", check_type("device_matrix", device_matrix, tuple), low=1)
        self._names = tuple(check_type("alias_name", name, str) for name in check_type("alias_name", alias_name, tuple))
        if len(self._sizes) != len(self._names) or len({*self._names} - {"", "None"}) != len(self._names):
            raise bad_value(f"'alias_name' needs a distinct name for each of {device_matrix}, but got {alias_name}.")
        if rank_list not in (None, list(range(math.prod(self._sizes)))):
            raise unsupported("a Layout with its own 'rank_list'")
        if "interleaved_parallel" in self._names:  # an axis of time, on which MindSpore overlaps work and messages
            pairs = zip(self._sizes, self._names, strict=True)
            self._sizes = tuple(1 if name == "interleaved_parallel" else size for size, name in pairs)
        self._cuts: tuple[tuple[int, ...], ...] = ()  # for each axis of the tensor, the axes of the grid that cut it

    def __call__(self, *tensor_map: str | tuple[str, ...]) -> Layout:
        named = [(entry,) if isinstance(entry, str) else entry for entry in tensor_map]
        used = [check_choice("tensor_map", name, self._names) for entry in named for name in entry if name != "None"]
        if len(set(used)) != len(used):
            raise bad_value(f"'tensor_map' uses a name twice: {tensor_map}.")
        result = copy.copy(self)
        result._cuts = tuple(tuple(self._names.index(name) for name in entry if name != "None") for entry in named)
        return result

    @property
    def tiling(self) -> Tiling:
        return Tiling(self._sizes, self._cuts)


class _Trace(threading.local):
    for_job = False


_trace = _Trace()


@contextlib.contextmanager
def tracing_for_job() -> Iterator[None]:
    """Have the strategies that a trace meets cut over the devices of all the ranks."""
    before, _trace.for_job = _trace.for_job, True
    try:
        yield
    finally:
        _trace.for_job = before


class _Cut(NamedTuple):
    """A strategy or Layout."""

    tiling: Tiling
    has_rows: bool  # the first axis is taken for the batch's, whose ranks lie further apart than those of any other


def _cut_of(strategy: Any, has_rows: bool) -> _Cut | None:
    if strategy is None or isinstance(strategy, Layout):
        return None if strategy is None else _Cut(strategy.tiling, False)
    return _Cut(by_counts(check_ints("a strategy", check_type("a strategy", strategy, tuple), low=1)), has_rows)


def _cuts_of(name: str, strategies: Any, weight_at: int | None) -> list[_Cut | None] | None:
    """An operand is no batch if it is the operator's weight, or is broadcast against another."""
    if strategies is None:
        return None
    ranks = [len(x) if isinstance(x, tuple) else 0 for x in check_type(name, strategies, tuple)]
    return [
        _cut_of(x, i != weight_at and (weight_at is not None or ranks[i] == max(ranks)))
        for i, x in enumerate(strategies)
    ]


def _take(free: dict[str, int], size: int, last: bool) -> list[str]:
    """Take those axes of a mesh out of `free` whose sizes multiply to `size`: the first that serve, or the last."""
    names = []
    for prime in sorted(primes(size), reverse=last):
        names.append([name for name, length in free.items() if length == prime][-last])
        del free[names[-1]]
    return names[::-1] if last else names


def stage_axes(mesh: Mesh) -> list[str]:
    """Return the axes of a job's mesh along which the stages of a pipeline lie. No strategy uses them."""
    return _take(dict(mesh.shape), mesh.size // parallel_context.stage_size(), False) if _is_job(mesh) else []


def _is_job(mesh: Mesh) -> bool:
    return mesh.is_multi_process and parallel_context.is_automatic()


def _sharding(cut: _Cut, tensor: Tensor, mesh: Mesh) -> NamedSharding:
    grid, stages = cut.tiling.grid, stage_axes(mesh)
    free = {name: size for name, size in mesh.shape.items() if name not in stages}
    if not cut.tiling.divides(tensor.shape):
        raise bad_value(
            f"a tensor of shape {tensor.shape} cannot be cut into {cut.tiling.counts} equal parts. Change the strategy."
        )
    if (count := math.prod(free.values())) % math.prod(grid):
        raise bad_value(f"{grid} parts do not divide among {count} devices. Change the strategy.")
    axes = {0: _take(free, grid[0], False)} if cut.has_rows and not tensor._is_state else {}
    axes |= {i: _take(free, grid[i], True) for i in reversed(range(len(axes), len(grid)))}
    return over(mesh, [tuple(name for i in each for name in axes[i]) for each in cut.tiling.cuts])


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

    def __init__(
        self, in_strategy: Any, out_strategy: Any = None, weights: Sequence[tuple[Tensor, Any]] = (), operator: str = ""
    ) -> None:
        if operator == "OneHot" and in_strategy:  # whose first strategy is for its result
            in_strategy, out_strategy = None, check_type("in_strategy", in_strategy, tuple)[:1]
        self._inputs = _cuts_of("in_strategy", in_strategy, _WEIGHT_AT.get(operator))
        self._is_sum = operator == "ReduceSum"
        self._outputs = _cuts_of("out_strategy", out_strategy, None)
        self._weights = [weight for weight, _ in weights], [_cut_of(strategy, False) for _, strategy in weights]
        cuts = [*(self._inputs or ()), *(self._outputs or ()), *self._weights[1]]
        self._needed = max((math.prod(cut.tiling.grid) for cut in cuts if cut is not None), default=1)

    def _mesh(self) -> Mesh | None:
        """Return the devices to cut over. In a job, a call that is not a sharded program is one rank's own."""
        if self._needed == 1:
            return None
        if _trace.for_job and current.scope is not None:
            return job_mesh()
        device = devices.current()
        pool = (device,) if process_groups.joined.size > 1 else tuple(jax.local_devices(backend=device.platform))
        if self._needed > len(pool) and not parallel_context.cuts_over_job():
            warn_once(
                f"A strategy asks for {self._needed} devices and this process has {len(pool)}, so it is not used."
            )
        return mesh_of(pool) if self._needed <= len(pool) else None

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` under the constraints, or as it is if the devices are too few."""
        mesh = self._mesh()
        result = function(*args, **kwargs) if mesh is None else self._run_over(mesh, function, args, kwargs)
        if self._is_sum and self._needed > 1 and self._inputs and self._inputs[0] is not None:
            axes = (*args[1:], kwargs.get("axis"))[0]
            vars(result)["_summed_parts"] = _parts_along(self._inputs[0].tiling.counts, axes)
        return result

    def _run_over(self, mesh: Mesh, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        given = _leaves(args)
        _cut(*self._weights, mesh)
        inputs = _cut(given, self._inputs, mesh)
        copies = [(old, new, new._value) for old, new in zip(given, inputs, strict=True) if old is not new]
        result = function(*_rebuilt(args, iter(inputs)), **kwargs)
        for old, new, before in copies:
            if new._value is not before:  # the function wrote to its input
                write(old, new)
        return _rebuilt(result, iter(_cut(_leaves(result), self._outputs, mesh)))


def _parts_along(counts: tuple[int, ...], axes: Any) -> int:
    listed = _leaves(axes.tolist() if isinstance(axes, Tensor) else () if axes is None else axes)
    return math.prod(count for i, count in enumerate(counts) if not listed or {i, i - len(counts)} & {*listed})


def _cut(values: Sequence[Any], layouts: Sequence[_Cut | None] | None, mesh: Mesh) -> list[Any]:
    """Constrain each Tensor by its layout. Within a process, a Parameter is cut in place, and so stays cut."""
    results = list(values)
    if layouts is None:
        return results
    places = [i for i, value in enumerate(values) if len(layouts) == len(values) or isinstance(value, Tensor)]
    if len(places) != len(layouts):
        raise bad_value(f"there are {len(layouts)} strategies for {len(places)} tensors. Give one for each, or None.")
    for i, layout in zip(places, layouts, strict=True):
        if layout is not None and isinstance(tensor := values[i], Tensor):
            cut = _constrain(tensor, sharding=_sharding(layout, tensor, mesh))
            if tensor._is_state and not mesh.is_multi_process:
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
    """Return `fn` with its inputs and outputs cut over the devices, by a strategy or Layout for each."""
    return functools.partial(plan_for(fn, in_strategy, out_strategy, parameter_plan).run, fn)


def spread_rows(x: Tensor, axis: int = 0) -> Tensor:
    """In a sharded program, give each rank its share of an axis, if that divides."""
    if not _trace.for_job or current.scope is None or x.shape[axis] % job_mesh().size:
        return x
    return _constrain(x, sharding=over(job_mesh(), [*[()] * axis, job_mesh().axis_names]))


def reshard(tensor: Tensor, layout: Layout) -> Tensor:
    """Return `tensor`, cut as `layout` says."""
    return Plan(None, (check_type("layout", layout, Layout),)).run(lambda: check_type("tensor", tensor, Tensor))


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
