"""Adaptive summation (Maleki et al., 2020): updates are summed where orthogonal, and averaged where parallel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_int
from msjax.base.errors import bad_type, bad_value, named, unsupported
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.training.distributed import own_group
from msjax.ops.collectives import _reduce_gradients, together
from msjax.runtime.parallel_context import get_auto_parallel_context, is_automatic, replicas
from msjax.runtime.process_groups import Ranks
from msjax.runtime.processes.exchange import exchange

__all__ = ["AdaSumByDeltaWeightWrapCell", "AdaSumByGradWrapCell"]

Tensors = Sequence[Tensor]


def _combined(a: Array, b: Array) -> Array:
    peak = jnp.maximum(jnp.abs(a).max(), jnp.abs(b).max())
    u, v = (x / jnp.where(peak > 0, peak, 1) for x in (a, b))  # so that no square underflows
    first, second = (1 - (u * v).sum() / jnp.maximum(2 * (x * x).sum(), jnp.finfo(x.dtype).tiny) for x in (u, v))
    return first * a + second * b


@kernel(tuned=True)
def _adaptive_sums(*updates: Array, ranks: Ranks) -> tuple[Array, ...]:
    """Combine each update with that of the other of two ranks. All travel in one message."""
    parts = [x.ravel().astype(jnp.promote_types(x.dtype, jnp.float32)) for x in updates]
    ends = [sum(x.size for x in parts[:count]) for count in range(1, len(parts))]
    pairs = jnp.split(exchange(jnp.concatenate(parts), "gather", ranks), ends, 1)
    return tuple(_combined(*pair).reshape(x.shape).astype(x.dtype) for pair, x in zip(pairs, updates, strict=True))


def can_pair(processes: int, per_server: int) -> bool:
    """Whether the processes fill 2, 4, 8 or a higher power of two of servers."""
    servers, rest = divmod(processes, per_server)
    return servers > 1 and not rest and servers.bit_count() == 1


class AdaSum(Cell):
    """Takes updates, Parameters and their old values. Sets each to its old value less the servers' adaptive sum.

    There are `group_number` servers of `device_number` processes each. Those of one server must agree already.
    """

    def __init__(self, rank: int, device_number: int, group_number: int, parameter_tuple: Sequence[Parameter]) -> None:
        super().__init__(auto_prefix=False)
        count = check_int("device_number", device_number, 1) * check_int("group_number", group_number, 1)
        if not can_pair(count, device_number):
            raise bad_value(f"'group_number' must be a power of two above 1, but got {group_number}.")
        self.rank, self.device_number, self.group_number = rank, device_number, group_number
        gaps = [device_number << level for level in range(group_number.bit_length() - 1)]
        self._pairs = tuple(own_group([[r, r + gap] for r in range(count) if not r // gap % 2]) for gap in gaps)

    def sums(self, updates: Tensors) -> Tensors:
        """Return the adaptive sum of each update."""
        for pair in self._pairs:
            updates = together(_adaptive_sums, *updates, ranks=pair)
        return updates

    def construct(self, delta_weights: Tensors, parameters: Tensors, old_parameters: Tensors) -> Tensors:
        for parameter, old, update in zip(parameters, old_parameters, self.sums(delta_weights), strict=True):
            write(parameter, old - update)
        return parameters


class _AdaSumWrapper(Cell):
    reduces_gradients = True  # so a training step must not

    def __init__(self, optimizer: Any, *, device_number: int = 8) -> None:
        super().__init__(auto_prefix=False)
        if not (isinstance(optimizer, Cell) and hasattr(optimizer, "parameters")):
            raise bad_type(f"'optimizer' must be an Optimizer, but got {type(optimizer).__name__}.")
        if is_automatic():
            raise unsupported("adaptive summation in a sharded program. Use DATA_PARALLEL and boost_level='O2'")
        if not can_pair(replicas(), check_int("device_number", device_number, 1)):
            raise named(
                RuntimeError,
                f"adaptive summation needs data parallelism over 2, 4, 8, ... servers of {device_number} processes, "
                f"but there are {replicas()} processes in all.",
            )
        self.optimizer, self.parameters = optimizer, optimizer.parameters
        rank = get_auto_parallel_context("global_rank")
        self.adasum = AdaSum(rank, device_number, replicas() // device_number, self.parameters)
        self._server = own_group([list(range(r, r + device_number)) for r in range(0, replicas(), device_number)])
        self._degree = device_number if get_auto_parallel_context("gradients_mean") else 1

    def _within_server(self, grads: Tensors) -> Tensors:
        return together(_reduce_gradients, *grads, degree=self._degree, ranks=self._server)


class AdaSumByGradWrapCell(_AdaSumWrapper):
    """Wraps an optimizer, and takes each process's own gradients.

    They are reduced within each server of `device_number` processes, and summed adaptively between the servers.
    """

    def construct(self, grads: Tensors) -> Any:
        return self.optimizer(self.adasum.sums(self._within_server(grads)))


class AdaSumByDeltaWeightWrapCell(_AdaSumWrapper):
    """As `AdaSumByGradWrapCell`, but each server takes the optimizer's step, and the steps are summed adaptively."""

    def construct(self, grads: Tensors) -> Tensors:
        before = [weight.value() for weight in self.parameters]
        self.optimizer(self._within_server(grads))
        steps = [old - weight for old, weight in zip(before, self.parameters, strict=True)]
        return self.adasum(steps, self.parameters, before)
