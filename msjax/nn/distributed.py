"""What keeps the copies of a network in several processes equal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msjax.core.checks import check_bool, check_int, check_type
from msjax.core.errors import bad_value
from msjax.core.parallel_context import get_auto_parallel_context, reduces_gradients, replicas
from msjax.core.parameter import Parameter
from msjax.core.process_groups import GlobalComm, members
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.nn.cell import Cell
from msjax.ops.collectives import AllReduce, Broadcast, reduce_gradients

__all__ = ["DistributedGradReducer"]


class DistributedGradReducer(Cell):
    """Takes the gradients of `parameters`, and returns their sums over a group, with `mean` divided by `degree`.

    The gradient of a Parameter that is `layerwise_parallel` stays as it is.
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
        self.allreduce_filter = tuple(not weight.layerwise_parallel for weight in parameters)

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if len(grads) != len(self.allreduce_filter):
            raise bad_value(f"there are {len(self.allreduce_filter)} Parameters, but {len(grads)} gradients.")
        pairs = list(zip(grads, self.allreduce_filter, strict=True))
        chosen = [grad for grad, shared in pairs if shared]
        reduced = iter(reduce_gradients(chosen, self.degree if self.mean else 1, self.group))
        return tuple(next(reduced) if shared else grad for grad, shared in pairs)


def broadcast_if_asked(network: Cell) -> None:
    """Under the option `parameter_broadcast`, give every process the Parameters that rank 0 has."""
    if get_auto_parallel_context("parameter_broadcast") and replicas() > 1:
        weights = [weight for weight in network.get_parameters() if not weight.layerwise_parallel]
        for weight, value in zip(weights, Broadcast(0)(weights), strict=True):
            write(weight, value)


def across_replicas(x: Tensor, op: str) -> Tensor:
    """Return `x` combined over the processes that train one network together."""
    return AllReduce(op)(x) if reduces_gradients() else x
