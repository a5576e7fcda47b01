"""Recomputation: trading time for memory in the backward pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from msjax.base.boxes import Value
from msjax.base.checks import check_bool
from msjax.base.errors import unsupported
from msjax.core.state import current
from msjax.transforms.compiled import Transformed
from msjax.transforms.program import commit, stage, traceable


class _Checkpointed(Transformed):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if current.scope is None and current.tape is not None and not current.interpreting:
            # On the tape a compiled call is one node, which keeps its inputs alone.
            return self._compiled(self.function, args, kwargs)
        if current.scope is None or not current.scope.differentiated:
            return traceable(self.function)(*args, **kwargs)
        program = stage(lambda: traceable(self.function)(*args, **kwargs))

        def run(values: list[Value]) -> tuple[list[Value], list[Value]]:
            outputs, written = program(dict(zip(program.reads, values, strict=True)))
            return outputs, list(written.values())

        outputs, written = jax.checkpoint(run)(list(program.values().values()))
        commit(dict(zip(program.writes, written, strict=True)))
        return program.result(outputs)


def checkpointed(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return _Checkpointed(function)(*args, **kwargs)


def recompute(
    block: Callable[..., Any],
    *args: Any,
    use_reentrant: bool = True,
    output_recompute: bool = False,
    early_stop: bool = True,
    context_fn: Any = None,
    **kwargs: Any,
) -> Any:
    """Return `block(*args, **kwargs)`, keeping only its inputs for the backward pass.

    The three flags choose among MindSpore's ways of doing so, which give the same gradients.
    """
    for name, flag in (
        ("use_reentrant", use_reentrant),
        ("output_recompute", output_recompute),
        ("early_stop", early_stop),
    ):
        check_bool(name, flag)
    if context_fn is not None:
        raise unsupported("'context_fn'")
    return checkpointed(block, *args, **kwargs)
