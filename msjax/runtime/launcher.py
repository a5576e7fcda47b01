"""`jax.jit` for programs that gain from being tuned to the device on which they run."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from msjax.base.jax_internals import is_top_level
from msjax.runtime import devices, process_groups
from msjax.runtime.cpu.rewrite import rewritten
from msjax.runtime.processes.multiprocess import Spread

# By default YNNPACK also takes convolutions, whose weight gradients it runs at half of Eigen's speed.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
}
_REPEATABLE: dict[str, Any] = {"xla_gpu_deterministic_ops": True}


@functools.cache
def _cpu_options() -> dict[str, Any] | None:
    """Return the options if this version of XLA has them, which only compiling with them shows."""
    try:
        jax.jit(jax.lax.neg).lower(np.float32(0)).compile(_CPU_OPTIONS)
    except jax.errors.JaxRuntimeError:
        return None
    return _CPU_OPTIONS


class Launcher:
    """A function compiled in two forms. Inside any of JAX's transforms, or off the CPU, the plain one runs.

    `for_cpu` computes the same through `cpu.rewrite`. The other arguments are those of `jax.jit`.
    """

    def __init__(self, function: Callable[..., Any], for_cpu: Callable[..., Any] | None = None, **options: Any) -> None:
        self._function, self.plain = function, jax.jit(function, **options)
        self._for_cpu, self._options = for_cpu or rewritten(function), options

    @functools.cached_property
    def _tuned(self) -> Callable[..., Any]:
        return jax.jit(self._for_cpu, compiler_options=_cpu_options(), **self._options)

    @functools.cached_property
    def _repeatable(self) -> Callable[..., Any]:
        return jax.jit(self._function, compiler_options=_REPEATABLE, **self._options)

    @functools.cached_property
    def _repeatable_in_job(self) -> Spread:
        return Spread(self._repeatable, self._function, "donate_argnums" in self._options, _REPEATABLE)

    @functools.cached_property
    def _in_job(self) -> Spread:
        """The form for a process that is one of several, where the function may hold collectives."""
        donates = "donate_argnums" in self._options
        if devices.tunes_for_cpu:
            return Spread(self._tuned, self._for_cpu, donates, _cpu_options())
        return Spread(self.plain, self._function, donates, None)

    def clear_cache(self) -> None:
        for name in ("plain", "_tuned", "_repeatable"):
            if name in vars(self):
                vars(self)[name].clear_cache()
        for name in ("_in_job", "_repeatable_in_job"):
            vars(self).pop(name, None)

    def chosen(self) -> Callable[..., Any]:
        """Return the form to call here and now."""
        if not is_top_level():
            return self.plain
        if devices.must_repeat and not devices.is_cpu:
            return self._repeatable_in_job if process_groups.joined.size > 1 else self._repeatable
        return self._in_job if process_groups.joined.size > 1 else self._tuned if devices.tunes_for_cpu else self.plain

    def __call__(self, *args: Any, **static: Any) -> Any:
        return self.chosen()(*args, **static)
