"""`_pynative_executor`, through which libraries switch gradients off, and record them by hand."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from msjax import ops
from msjax.base.errors import Unstageable, bad_value, unsupported
from msjax.compat.weights import living_weights
from msjax.core.state import current
from msjax.core.tape import Tape, pull_back
from msjax.core.tensor import Tensor, alias
from msjax.core.views import renew
from msjax.nn.cell import no_grad
from msjax.transforms.autodiff.grad import GradOperation, cotangents_for
from msjax.transforms.autodiff.reverse import conjugated, fitted, is_nested
from msjax.transforms.structure import flatten, map_tensors

__all__ = ["_pynative_executor"]


@dataclass
class _Graph:
    """What ran between `new_graph` and `end_graph`."""

    tape: Tape
    outer: Tape | None
    first: int
    slots: dict[Tensor, int]  # of the inputs and weights, as they were at the start
    output: Any = None
    nodes: Sequence[Any] | None = field(default=None, repr=False)


class _PyNativeExecutor(threading.local):
    _graph: _Graph | None = None
    _gradients: Any = None

    def sync(self) -> None:
        """Wait for the work that has been dispatched."""
        jax.block_until_ready(jax.live_arrays())

    def set_async_for_graph(self, flag: bool) -> None:
        """Take the hint. JAX decides whether a compiled call waits for its results."""

    def set_is_run_recompute(self, flag: bool) -> None:
        """Take the hint. A gradient inside a `bprop` is taken like any other."""

    def enable_grad(self) -> bool:
        """Whether a gradient that is being taken would follow what runs now."""
        return no_grad.is_grad_enabled()

    def set_enable_grad(self, flag: bool) -> None:
        no_grad.set_grad_enabled(flag)

    def grad_flag(self) -> bool:
        """Whether a gradient is following what runs now."""
        return is_nested() and no_grad.is_grad_enabled()

    requires_grad = grad_flag

    def set_grad_flag(self, flag: bool) -> None:
        """Pause or resume the gradient that is being taken. Only `new_graph` begins one."""
        if is_nested():
            no_grad.set_grad_enabled(flag)

    def new_graph(self, obj: Any, *args: Any, **kwargs: Any) -> None:
        """Begin to record what is computed from these arguments, and from every trainable Parameter."""
        if current.scope is not None:
            raise Unstageable("it records a gradient through _pynative_executor")
        self.clear_res()
        tape, slots = current.tape or Tape(), {}
        for weight in (weights := living_weights()):
            if weight._view is not None:  # whose gradient would go to the Tensor that it was made from
                renew(weight)
        for tensor in dict.fromkeys([*flatten((args, kwargs))[0], *weights]):
            if tensor.is_floating_point() or tensor.is_complex():
                tape.record([tensor._slot], [tensor], lambda cotangents, _: cotangents)
                slots[tensor] = tensor._slot
        self._graph = _Graph(tape, current.tape, len(tape.nodes), slots)
        current.tape = tape

    def end_graph(self, obj: Any, output: Any, *args: Any, **kwargs: Any) -> None:
        """Stop recording. `output` is what `grad` differentiates."""
        if (graph := self._graph) is None or graph.nodes is not None:
            raise RuntimeError("end_graph needs a new_graph before it, and such pairs cannot be nested.")
        graph.output, graph.nodes = map_tensors(alias, output), graph.tape.nodes[graph.first :]
        current.tape = graph.outer

    def grad(self, obj: Any, grad: GradOperation, weights: Any, grad_position: Any, *args: Any) -> Any:
        """Return the gradients that `grad` asks for, of the graph that has just ended. That frees the graph."""
        if (graph := self._graph) is None or graph.nodes is None:
            raise RuntimeError("There is no graph to differentiate. Call new_graph and end_graph first.")
        if grad_position is not None:
            raise unsupported("_pynative_executor.grad with a grad_position. Call mindspore.grad")
        self._graph = None
        *given, sens = args if grad.sens_param else (*args, None)
        ends = zip(flatten(graph.output)[0], cotangents_for(graph.output, sens), strict=True)
        seeds = [
            (end._slot, conjugated(fitted(end, seed)))
            for end, seed in ends
            if end.is_floating_point() or end.is_complex()
        ]
        found = pull_back(graph.nodes, seeds, graph.slots.values(), ops.add)

        def gradient(tensor: Tensor) -> Tensor:
            if tensor not in graph.slots and tensor.is_floating_point() and getattr(tensor, "requires_grad", True):
                raise bad_value(f"{tensor!r:.80} was neither a Parameter nor an argument when new_graph was called.")
            slot = graph.slots.get(tensor, 0)
            result = alias(conjugated(found[slot])) if slot in found else ops.zeros_like(tensor)
            for hook in tensor._gradient_hooks:
                result = hook(result)
            return result

        inputs = [x for x in given if isinstance(x, Tensor)]
        if not grad.get_by_list:
            self._gradients = tuple(map(gradient, inputs)) if grad.get_all else gradient(inputs[0])
        else:
            of_weights = gradient(weights) if isinstance(weights, Tensor) else tuple(map(gradient, weights))
            self._gradients = (tuple(map(gradient, inputs)), of_weights) if grad.get_all else of_weights
        return self._gradients

    def __call__(self) -> Any:
        """Return the result of the last `grad`, which is how releases before 2.3 gave it."""
        return self._gradients

    def clear_res(self) -> None:
        """Drop the last graph, as one that an exception left open."""
        if self._graph is not None and self._graph.nodes is None and no_grad.unpaused() is self._graph.tape:
            current.tape = self._graph.outer
        self._graph = self._gradients = None


_pynative_executor = _PyNativeExecutor()
