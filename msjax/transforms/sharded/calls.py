"""Deciding whether a compiled call in a job is the rank's own, or one that all the ranks make together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax.base.errors import Unstageable
from msjax.base.jax_internals import is_top_level
from msjax.core.parts import Parts
from msjax.core.sharding import tracing_for_job
from msjax.core.state import current, transaction
from msjax.runtime.memory import no_collections
from msjax.runtime.parallel_context import cuts_over_job
from msjax.transforms.compiled import Programs, _Call, _described_call, _Entry
from msjax.transforms.sharded.batches import Batch
from msjax.transforms.sharded.executable import ShardedExecutable


class _Sharded(Programs):
    """The programs that are traced for the whole batch of a job, with the constraints of their strategies."""

    _executable = ShardedExecutable

    def _compile(self, call: _Call) -> tuple[_Entry, Unstageable | None]:
        with tracing_for_job():
            return super()._compile(call)

    def entry_for(self, call: _Call) -> tuple[_Entry, Unstageable | None]:
        entry, changed = self._find(call.key)
        if entry is not None:
            return entry, None
        self._count(call.key, changed)
        with no_collections():
            entry, problem = self._compile(call)
        if problem is None:
            self._remember(call.key, entry)
        return entry, problem


class _InJob(Programs):
    """The programs of a process that is one of several, where a call may have to span them all."""

    def __init__(self, owner: Any, method: Any = None) -> None:
        super().__init__(owner, method)
        self._sharded = _Sharded(owner, method)

    @staticmethod
    def _may_span() -> bool:
        """Under an eager gradient or a transform of JAX's, a call is local, and gathers the weights that it reads."""
        return (cuts_over_job() or Parts.exist) and current.graph is current.tape is None and is_top_level()

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._may_span():
            return super().call(function, args, kwargs)
        batch = Batch(args, kwargs)
        call = _described_call(function, batch.args, batch.kwargs)
        entry, problem = self._sharded.entry_for(call)
        program, tensors = entry.executable, entry.guards._tensors
        if isinstance(program, ShardedExecutable) and not program.spans_job:
            return super().call(function, args, kwargs)
        if problem is None:
            result = self._run(entry, call)
        else:  # each rank then computes the whole batch
            result = transaction().run(self._sharded._fall_back, entry, problem, call)
        differentiates = getattr(program, "differentiates", True)
        return batch.own_share(result, {x.shape for x in tensors if x._is_state} if differentiates else ())

    def prepare(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not self._may_span():
            return super().prepare(function, args, kwargs)
        batch = Batch(args, kwargs)
        self._sharded.prepare(function, batch.args, batch.kwargs)
        entry, _ = self._sharded._find(_described_call(function, batch.args, batch.kwargs).key)
        if entry is not None and isinstance(entry.executable, ShardedExecutable) and entry.executable.spans_job:
            entry.executable.place()


Programs.in_job = _InJob
