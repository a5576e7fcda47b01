"""Arrays that are cut over the processes of a job, on one mesh with a device from each."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from msjax.base.errors import bad_value
from msjax.base.jax_internals import Tracer, eval_context
from msjax.base.wide_types import wide
from msjax.runtime import devices, process_groups
from msjax.runtime.processes.multiprocess import agree, device_of_each_rank, everyone
from msjax.runtime.processes.tiling import Shape, Tiling
from msjax.runtime.processes.watchdog import waiting_for


def primes(number: int) -> Iterator[int]:
    for factor in range(2, number + 1):
        while number % factor == 0:
            yield factor
            number //= factor


@functools.cache
def mesh_of(pool: tuple[jax.Device, ...], grid: Shape = ()) -> Mesh:
    """Return a mesh with an axis for each prime factor of the number of devices, which so serves every strategy.

    Its first axes make up those of `grid`.
    """
    shape = tuple(prime for size in (*grid, len(pool) // math.prod(grid)) for prime in primes(size))
    return Mesh(np.array(pool).reshape(shape), tuple(f"part{i}" for i in range(len(shape))))


def job_mesh(grid: Shape = ()) -> Mesh:
    return mesh_of(device_of_each_rank(devices.current().platform), grid)


def replicated() -> NamedSharding:
    return NamedSharding(job_mesh(), PartitionSpec())


def axes_of(sharding: Any, ndim: int) -> list[tuple[str, ...]]:
    """Return the axes of the mesh that cut each axis of an array."""
    spec = (*sharding.spec, *[None] * (ndim - len(sharding.spec)))
    return [(entry,) if isinstance(entry, str) else entry if isinstance(entry, tuple) else () for entry in spec]


def over(mesh: Mesh, axes: list[tuple[str, ...]]) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(*(names or None for names in axes)))


def sharding_of(tiling: Tiling) -> NamedSharding:
    size = process_groups.joined.size
    if size % math.prod(tiling.grid):
        raise bad_value(f"{tiling.grid} parts do not divide among {size} ranks. Change the strategy.")
    grid = (size // math.prod(tiling.grid), *tiling.grid)
    mesh = job_mesh(grid)
    names = iter(mesh.axis_names)
    _, *factors = (tuple(itertools.islice(names, len([*primes(length)]))) for length in grid)
    return over(mesh, [tuple(name for axis in cut for name in factors[axis]) for cut in tiling.cuts])


def tiling_of(sharding: Any, ndim: int) -> Tiling:
    mesh = sharding.mesh
    return Tiling(mesh.devices.shape, tuple(tuple(map(mesh.axis_names.index, x)) for x in axes_of(sharding, ndim)))


def is_cut(value: Any) -> bool:
    return isinstance(value, Array) and not isinstance(value, Tracer) and not value.is_fully_addressable


def cut_further(sharding: NamedSharding, shape: Shape, names: list[str]) -> NamedSharding:
    """Cut one axis of an array by as many of the mesh's axes `names` as can be. An axis that is whole comes first."""
    mesh: Any = sharding.mesh
    axes = axes_of(sharding, len(shape))
    for count in range(len(names), 0, -1):
        for i in sorted(range(len(shape)), key=lambda i: bool(axes[i])):
            longer = (*axes[i], *names[:count])
            if shape[i] % math.prod(mesh.shape[name] for name in longer) == 0:
                return over(mesh, [*axes[:i], longer, *axes[i + 1 :]])
    return sharding


@wide
def from_part(part: Any, sharding: NamedSharding, shape: Shape) -> Array:
    """Return the array of which this rank has `part`. Nothing is sent."""
    with eval_context():
        if not (isinstance(part, Array) and part.devices() == sharding.addressable_devices):
            part = jax.device_put(part, *sharding.addressable_devices)
        return jax.make_array_from_single_device_arrays(shape, sharding, [part])


def from_whole(whole: Any, sharding: NamedSharding) -> Array:
    """Return an array that every rank has whole as one that is cut. Nothing is sent."""
    if sharding.is_fully_replicated:
        return from_part(whole, sharding, whole.shape)
    (region,) = sharding.addressable_devices_indices_map(whole.shape).values()
    return from_part(np.array(np.asarray(whole)[region]), sharding, whole.shape)


def without_copies(shape: Shape) -> NamedSharding | None:
    """Return a way to cut an array so that no two ranks hold the same element, if there is one."""
    names = list(job_mesh().axis_names)
    sharding = cut_further(replicated(), shape, names)
    return sharding if tuple(names) in axes_of(sharding, len(shape)) else None


@wide
def moved(array: Array, sharding: NamedSharding) -> Array:
    """Return an array cut in another way. The ranks must have agreed to do this."""
    if array.sharding.is_equivalent_to(sharding, array.ndim):
        return from_part(array.addressable_data(0), sharding, array.shape)
    with eval_context(), waiting_for(everyone()):
        return _mover(sharding)(array)


@functools.cache
def _mover(sharding: NamedSharding) -> Any:
    return jax.jit(lambda x: x, out_shardings=sharding)


def gathered(array: Array, name: str) -> Array:
    """Return the whole of a cut array, on this rank's device. Every rank must ask for it."""
    counts = tiling_of(array.sharding, array.ndim).counts
    described = f"{name}, a {array.dtype}{[*array.shape]} in {counts} parts"
    agree(f"the gathering of {described}, which the ranks must all read together", everyone())
    sharding: Any = array.sharding
    return moved(array, over(sharding.mesh, [])).addressable_data(0)
