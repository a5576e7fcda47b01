"""What keeps the copies of a network in several processes equal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.parameter import Parameter
from msjax.core.state import current, write
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.ops.collectives import Broadcast, reduce_gradients
from msjax.runtime import process_groups
from msjax.runtime.parallel_context import get_auto_parallel_context, replicas
from msjax.runtime.process_groups import WORLD_NAMES, GlobalComm, Ranks, members
from msjax.runtime.processes import multiprocess

__all__ = ["DistributedGradReducer"]


class DistributedGradReducer(Cell):
    """Takes the gradients of `parameters`, and returns their sums over a group, with `mean` divided by `degree`.

    The gradient of a Parameter that is `layerwise_parallel` stays as it is.

    Args:
        parameters: The Parameters, in the order of their gradients. Each result has its gradient's shape.
        mean: Whether to divide. None follows the option `gradients_mean`.
        degree: The divisor, by default the size of the group.
        fusion_type: It has no effect.
        group: The name of a group of processes, by default all of them.

    >>> ms.communication.init()
    >>> reducer = nn.DistributedGradReducer([ms.Parameter(ops.zeros(2))], mean=True, degree=2)
    >>> reducer((Tensor([2.0, 4.0]),))[0].tolist()
    [1.0, 2.0]
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = GlobalComm.WORLD_COMM_GROUP,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.group = check_type("group", group, str)
        self.mean = get_auto_parallel_context("gradients_mean") if mean is None else check_bool("mean", mean)
        self.degree = len(members(group)) if degree is None else check_int("degree", degree, 1)
        weights = list(parameters)
        self.allreduce_filter = tuple(not weight.layerwise_parallel for weight in weights)
        if group in WORLD_NAMES:  # a hand-written training loop has no other place for it
            broadcast_if_asked(weights)

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if len(grads) != len(self.allreduce_filter):
            raise bad_value(f"there are {len(self.allreduce_filter)} Parameters, but {len(grads)} gradients.")
        pairs = list(zip(grads, self.allreduce_filter, strict=True))
        chosen = [grad for grad, shared in pairs if shared]
        reduced = iter(reduce_gradients(chosen, self.degree if self.mean else 1, self.group))
        return tuple(next(reduced) if shared else grad for grad, shared in pairs)


def broadcast_if_asked(parameters: Iterable[Parameter]) -> None:
    """Under the option `parameter_broadcast`, give every process the values that rank 0 has."""
    if get_auto_parallel_context("parameter_broadcast") and current.scope is None and replicas() > 1:
        for weight in parameters:  # one at a time, since a program for all would be slow to compile and run once
            if not weight.layerwise_parallel:
                write(weight, Broadcast(0)((weight,))[0])


def own_group(groups: Sequence[Sequence[int]] | None) -> Ranks:
    """Return this process's list among disjoint lists of ranks. None means all, and a rank in no list is alone."""
    everyone, rank = members(), process_groups.joined.rank
    if groups is None:
        return everyone
    lists = [tuple(check_type("process_groups", one, list)) for one in check_type("process_groups", groups, list)]
    named = [check_int("a rank in process_groups", item, 0, len(everyone) - 1) for one in lists for item in one]
    if len(set(named)) != len(named):
        raise bad_value(f"'process_groups' must name no rank twice, but got {groups}.")
    mine = next((one for one in lists if rank in one), (rank,))
    if mine != everyone:
        multiprocess.meet(mine)
    return mine
