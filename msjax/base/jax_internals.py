"""All that msjax takes from the parts of JAX that may change in any release.

Other modules import these names from here, never from `jax.core`, `jax.extend`, `jax.interpreters`,
`jax.experimental` or `jaxlib`. So a new JAX is this file's concern.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import lax
from jax._src import config, dtypes
from jax._src.config import config_ext
from jax._src.core import trace_ctx
from jax.core import ShapedArray, Trace, Tracer, eval_context, eval_jaxpr, max_dim, min_dim
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.backend import clear_backends
from jax.extend.core import (
    ClosedJaxpr,
    Jaxpr,
    JaxprEqn,
    Literal,
    Primitive,
    find_top_trace,
    jaxprs_in_params,
    set_current_trace,
    take_current_trace,
)
from jax.extend.random import threefry2x32_p
from jax.interpreters import ad, batching, mlir

__all__ = [
    "ClosedJaxpr", "Jaxpr", "JaxprEqn", "Literal", "Primitive", "ShapedArray", "Tracer",
    "ad", "batching", "mlir", "clear_backends", "eval_context", "eval_jaxpr", "jaxprs_in_params",
    "set_current_trace", "set_xla_metadata", "take_current_trace",
    "is_top_level", "empty_like", "refusing_operations", "gloo_listening_on", "get_x64", "set_x64", "UNSET_X64",
    "reset_cache", "replace_cache_writer", "threefry2x32_p", "integer_aval",
    "plain_jaxpr", "register_size_type", "scan_counts", "splat_constant",
    "without_source_lines", "stablehlo_version", "max_dim", "min_dim",
]  # fmt: skip

# This thread's own setting of 64-bit types. These are C functions: quicker than the context, and safe from Ctrl-C.
get_x64, set_x64, UNSET_X64 = jax.enable_x64.get_local, jax.enable_x64.set_local, config_ext.unset

with eval_context():
    _NO_TRACE = find_top_trace(())


def is_top_level() -> bool:
    """Whether this code runs outside all of JAX's transforms."""
    return trace_ctx.trace is _NO_TRACE


def empty_like(like: Any) -> Any:
    """Inside `jax.shard_map`, an array's type also says over which axes of the mesh it varies."""
    empty = lax.empty(like.shape, jax.dtypes.canonicalize_dtype(like.dtype))
    axes = jax.typeof(like).mat.varying if isinstance(like, Tracer) else ()
    return lax.pcast(empty, tuple(axes), to="varying") if axes else empty


def plain_jaxpr(function: Callable[..., Any], likes: Any) -> tuple[ClosedJaxpr, Any]:
    """Return a function's jaxpr, with JAX's composite primitives spelt out, and the shapes of its results."""
    traced = jax.jit(function).trace(*likes)
    return traced.lojax.jaxpr, traced.out_info


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    """Return how many of a scan's operands are the same at every step, and how many are carried."""
    if "ft_in" not in params:
        return params["num_consts"], params["num_carry"]
    fixed, carried, _ = params["ft_in"].unpack()
    return len(fixed), len(carried)


@contextlib.contextmanager
def without_source_lines() -> Iterator[None]:
    """Lower programs with no record of the files and lines that made them."""
    with config.include_full_tracebacks_in_locations(True), config.traceback_in_locations_limit(0):
        yield


def stablehlo_version() -> str:
    """Return the newest version of StableHLO that this JAX reads."""
    from jax.extend.mlir.dialects import stablehlo

    return stablehlo.get_current_version()


def splat_constant(element: bytes, aval: Any) -> Any:
    """While lowering, return a constant that holds one element for all. JAX's own way writes a broadcast."""
    from jax.extend.mlir import ir
    from jax.extend.mlir.dialects import stablehlo

    bits, kind = np.frombuffer(element, f"u{len(element)}").copy(), mlir.dtype_to_ir_type(aval.dtype)
    return stablehlo.constant(ir.DenseElementsAttr.get(bits.data, type=kind, shape=aval.shape))


def integer_aval() -> ShapedArray:
    """Return the abstract value of a Python int."""
    return jax.typeof(1)


def register_size_type(kind: type) -> None:
    """Have JAX take instances of a class where it takes a Python int, as it does its own symbolic sizes."""
    dtypes.python_scalar_types.add(kind)
    dtypes.python_scalar_types_to_dtypes[kind] = dtypes.python_scalar_types_to_dtypes[int]
    dtypes.register_weak_scalar_type(kind)
    dtypes.register_canonicalize_value_handler(kind, None)


def refusing_operations(refuse: Callable[..., Any]) -> contextlib.AbstractContextManager[Any]:
    """Return a context for the rest of a process, in which every operation that would run calls `refuse` instead."""
    global _NO_TRACE
    methods = ("process_primitive", "stage_value", "process_custom_jvp_call", "process_custom_vjp_call")
    _NO_TRACE = type("Refusal", (Trace,), dict.fromkeys(methods, refuse))()
    return set_current_trace(_NO_TRACE)


@contextlib.contextmanager
def gloo_listening_on(address: str) -> Iterator[None]:
    """Gloo listens on whatever the host's name resolves to, and JAX has no setting that passes it another address."""
    import jaxlib._jax  # type: ignore[import-not-found]  # here, so that a change to it can break nothing but a job

    make = jaxlib._jax.make_gloo_tcp_collectives
    jaxlib._jax.make_gloo_tcp_collectives = functools.partial(make, hostname=address)
    try:
        yield
    finally:
        jaxlib._jax.make_gloo_tcp_collectives = make


def coordinator() -> Any:
    """Return the client of the job's coordinator, which has barriers and a store of keys and values."""
    from jax._src import distributed

    return distributed.global_state.client


def replace_cache_writer(folder: str, writing: Callable[[str], contextlib.AbstractContextManager[Any]]) -> None:
    """Have each compiled program stored in `folder` inside `writing(name of its file)`, by whichever process made it.

    JAX lets only the first process of a job write, though the others' keys can differ and their hosts do.
    """
    from jax._src import compilation_cache, compiler

    original = inspect.unwrap(compiler._cache_write)

    @functools.wraps(original)
    def write(key: str, seconds: float, name: str, backend: Any, executable: Any, *callbacks: Any) -> None:
        settings = jax.config.values
        if settings["jax_compilation_cache_dir"] != folder:
            original(key, seconds, name, backend, executable, *callbacks)
        elif not any(callbacks) and seconds >= settings["jax_persistent_cache_min_compile_time_secs"]:
            with writing(f"{key}-cache"):
                compilation_cache.put_executable_and_time(key, name, executable, backend, int(seconds))

    vars(compiler).update(_cache_write=write)
