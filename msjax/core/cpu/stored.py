"""Finding a large program's machine code from its jaxpr.

JAX's cache finds it from the lowered module, so a new process would first rewrite and lower the program, which takes as
long as loading it. An entry here lies in the same folder, and whatever it cannot serve goes to JAX's cache.

A program takes a list of arrays to update, then other arguments. It returns the new list, then other results.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import pickle
import platform
import tempfile
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable

from msjax.core import compile_cache, devices
from msjax.core.cpu.memory import pages_mapped
from msjax.core.fingerprint import digest, fingerprint

FEWEST_EQUATIONS = 500  # lowering a smaller program takes less than a tenth of a second


@functools.cache
def _installation() -> tuple[Any, ...]:
    """The compiler, the machine, and the source that turns a jaxpr into what is compiled."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    machine = platform.node(), platform.machine(), np.show_config("dicts").get("SIMD Extensions")
    return jax.__version__, jaxlib.__version__, machine, digest(source)


def place(function: Any, args: tuple[Any, ...]) -> Path | None:
    """Return the file for a call of a `jax.jit`, unless it is one that is not stored."""
    if compile_cache.folder is None:
        return None
    arrays, sharding = jax.tree.leaves(args), jax.sharding.SingleDeviceSharding(devices.current())
    if not all(isinstance(x, jax.Array) and x.sharding == sharding for x in arrays):
        return None
    traced = function.trace(*args)
    if (found := fingerprint(traced.jaxpr)) is None or found.equations < FEWEST_EQUATIONS:
        return None
    call = traced.in_tree, traced.out_tree, sharding, [x.committed for x in arrays]
    settings = sorted(jax.config.values.items()), os.environ.get("XLA_FLAGS")
    return compile_cache.folder / f"jaxpr-{digest(repr((found, call, settings, _installation())).encode())}-cache"


def save(path: Path, function: Any, args: tuple[Any, ...]) -> None:
    """Compile a `jax.jit`, which then need not compile again, and store the result if XLA has just made it.

    One that was loaded from JAX's cache serialises without its kernels, and that shows only when it is run.
    """
    events = set()

    def listen(event: str, **_: Any) -> None:
        events.add((threading.get_ident(), event))

    jax.monitoring.register_event_listener(listen)
    try:
        compiled = function.lower(*args).compile()
    finally:
        jax.monitoring.unregister_event_listener(listen)
    if (threading.get_ident(), "/jax/compilation_cache/cache_misses") in events:
        with contextlib.suppress(OSError, ValueError, NotImplementedError):
            entry = compiled.memory_analysis().temp_size_in_bytes, serialize_executable.serialize(compiled)[0]
            descriptor, name = tempfile.mkstemp("-cache", dir=path.parent)
            with open(descriptor, "wb") as file:
                file.write(zlib.compress(pickle.dumps(entry), 1))
            os.replace(name, path)


class _Landing(list[Any]):
    """A pytree node for a program's updated arrays. JAX rebuilds it by adding them to this list, with no Python."""

    def __init__(self, size: int) -> None:
        self.size = size  # only so many at the end count, since a first call rebuilds its results twice


jax.tree_util.register_pytree_node(_Landing, lambda node: (node[-node.size :], node.__iadd__), operator.call)


def load(path: Path, function: Any, args: tuple[Any, ...]) -> Callable[..., Any] | None:
    """Return the stored form of a `jax.jit`, or None if its file is absent or damaged.

    For arrays that are typed or placed otherwise than `args`, that form raises TypeError or ValueError at once.
    """
    traced, device = function.trace(*args), devices.current()
    new, others = traced.out_tree.unflatten(range(traced.out_tree.num_leaves))
    landed = _Landing(len(new))
    landed += new
    trees = traced.in_tree, jax.tree.structure((landed, others))
    landed.clear()
    try:
        scratch, code = pickle.loads(zlib.decompress(path.read_bytes()))
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(serialize_executable.deserialize_and_load, code, *trees, device.client, [device])
            with pages_mapped(scratch):  # XLA loads on one core, and the first run would otherwise wait for each page
                compiled = loading.result()
    except Exception:  # that costs only time
        return None

    def run(updated: list[Any], *rest: Any) -> Any:
        try:
            results = compiled(updated, *rest)[1]
        finally:  # JAX makes this call through Python. After Ctrl-C there, the caller's list must hold live arrays
            if landed:
                updated[:], landed[:] = landed[-landed.size :], ()
        return updated[:], results

    return run
