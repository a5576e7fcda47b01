"""Recomputation: trading time for memory in the backward pass."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import jax

from msjax.base.boxes import Value
from msjax.base.checks import check_bool
from msjax.base.errors import unsupported
from msjax.core.state import current, read, rebind, setting, transaction
from msjax.core.tape import Node, Tape
from msjax.core.tensor import Tensor, alias
from msjax.transforms.program import commit, stage, stand_in, traceable
from msjax.transforms.structure import flatten, unflatten


def checkpointed(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    function = traceable(function)
    if current.scope is None and current.tape is not None:
        return _Replay(function, args, kwargs).first_run(current.tape, args, kwargs)
    if current.scope is None or not current.scope.differentiated:
        return function(*args, **kwargs)
    program = stage(lambda: function(*args, **kwargs))

    def run(values: list[Value]) -> tuple[list[Value], list[Value]]:
        outputs, written = program(dict(zip(program.reads, values, strict=True)))
        return outputs, list(written.values())

    outputs, written = jax.checkpoint(run)(list(program.values().values()))
    commit(dict(zip(program.writes, written, strict=True)))
    return program.result(outputs)


def checkpointed_map(function: Callable[..., Any], *stacks: Tensor) -> Any:
    """In a trace, return `function` of each row of `stacks`, stacked. One row's intermediate values live at a time."""
    likes = [jax.eval_shape(lambda x: jax.tree.map(lambda array: array[0], x), read(stack)) for stack in stacks]
    rows = dict(zip(map(stand_in, likes), likes, strict=True))
    program = stage(lambda: traceable(function)(*rows), rows)
    values, changed = program.values(rows), [tensor for tensor in program.writes if tensor not in rows]

    def run(carried: list[Value], given: list[Value]) -> tuple[list[Value], list[Value]]:
        outputs, written = program(values | dict(zip([*changed, *rows], [*carried, *given], strict=True)))
        return [written[tensor] for tensor in changed], outputs

    step = jax.checkpoint(run, prevent_cse=False)
    written, outputs = jax.lax.scan(step, [*map(read, changed)], [*map(read, stacks)])
    commit(dict(zip(changed, written, strict=True)))
    return program.result(outputs)


class _Replay:
    """One eager call whose nodes on the tape keep no values. The backward pass runs it again to get them."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self._function, self._settings = function, {"precision": current.precision, "graph": current.graph}
        tensors, self._structure = flatten((args, kwargs))
        self._inputs = [x if x._is_state else alias(x) for x in tensors]
        self._nodes: dict[int, Node] = {}

    def first_run(self, tape: Tape, args: Any, kwargs: Any) -> Any:
        first, writes = len(tape.nodes), transaction()
        result = writes.run(self._function, *args, **kwargs)
        self._before, self._count = writes.replaced, len(tape.nodes) - first
        self._tape = copy.copy(tape)
        self._tape.nodes = []
        for i, node in enumerate(tape.nodes[first:]):
            tape.nodes[first + i] = node._replace(pullback=functools.partial(self._pull_back, i))
        return result

    def _pull_back(self, position: int, *request: Any) -> Any:
        if position not in self._nodes:
            self._run_again()
        return self._nodes.pop(position).pullback(*request)

    def _run_again(self) -> None:
        """Run from the state that the first run found, random keys too, and then put the present state back."""
        tape = current.tape or self._tape
        first, now = len(tape.nodes), {tensor: read(tensor) for tensor in self._before}
        args, kwargs = unflatten(self._structure, [x if x._is_state else alias(x) for x in self._inputs])
        try:
            for tensor, value in self._before.items():
                rebind(tensor, value)
            setting(tape=tape, undo=None, **self._settings).run(self._function, *args, **kwargs)
        finally:
            for tensor, value in now.items():
                rebind(tensor, value)
        self._nodes, self._tape.nodes = dict(enumerate(tape.nodes[first:])), []
        if len(self._nodes) != self._count:
            raise RuntimeError(
                f"For 'recompute', the block ran {self._count} operators, and {len(self._nodes)} when it was repeated "
                "for the gradient. It must do the same both times."
            )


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
