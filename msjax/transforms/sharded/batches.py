"""The ranks' inputs to a sharded program as one batch, and each rank's share of the outputs."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from msjax.base.errors import bad_value
from msjax.core.parts import in_parts
from msjax.core.sharding import Layout
from msjax.core.state import read, write
from msjax.core.tensor import Tensor
from msjax.runtime import parallel_context, process_groups
from msjax.runtime.processes import global_arrays
from msjax.runtime.processes.tiling import Shape, Tiling, by_counts
from msjax.transforms.structure import map_tensors


def _is_data(value: Any) -> bool:
    return type(value) is Tensor and not value.const_arg and value._value.dtype.kind not in "US"


def _tilings(tensors: list[Tensor]) -> list[Tiling]:
    """Return how the option `dataset_strategy` says that each tensor has been cut."""
    strategy = parallel_context.batch_strategy()
    if isinstance(strategy, int):
        return [by_counts((strategy, *[1] * (x.ndim - 1))[: x.ndim]) for x in tensors]
    tilings = [given.tiling if isinstance(given, Layout) else by_counts(tuple(given)) for given in strategy]
    if tensors and [len(tiling.cuts) for tiling in tilings] != [x.ndim for x in tensors]:
        raise bad_value(
            f"dataset_strategy={strategy} needs a number for each axis of each input, but their shapes are "
            f"{[x.shape for x in tensors]}."
        )
    return tilings


class Batch:
    """The arguments of a call, with each Tensor that is one rank's share replaced by the whole. Nothing is sent."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = [*args, *kwargs.values()]
        places = [i for i, value in enumerate(given) if _is_data(value)]
        self._joined: list[tuple[Tensor, Tensor, Any, Tiling]] = []
        for i, tiling in zip(places, _tilings([given[i] for i in places]), strict=False):
            if math.prod(tiling.counts) > 1:
                share = given[i]
                array = global_arrays.from_part(
                    read(share), global_arrays.sharding_of(tiling), tiling.whole_shape(share.shape)
                )
                given[i] = in_parts(array)
                self._joined.append((share, given[i], array, tiling))
        self.args, self.kwargs = tuple(given[: len(args)]), dict(zip(kwargs, given[len(args) :], strict=True))

    def own_share(self, result: Any, gradients: Collection[Shape]) -> Any:
        """Cut those outputs as the batch was whose rows follow its own, but for those with a gradient's shape."""
        shares, rows = {}, None
        for share, whole, array, tiling in self._joined:
            shares[whole] = share
            if whole._value is not array:  # the program wrote to its input
                write(share, _part(whole, tiling))
            if rows is None and tiling.counts[0] > 1 and len(whole):
                rows = len(whole), tiling
        if not shares:
            return result

        def share_of(x: Tensor) -> Tensor:
            if x in shares or rows is None or x._is_state or not x.ndim or len(x) % rows[0] or x.shape in gradients:
                return shares.get(x, x)
            return _part(x, Tiling(rows[1].grid, (rows[1].cuts[0], *[()] * (x.ndim - 1))))

        return map_tensors(share_of, result)


def _part(whole: Tensor, tiling: Tiling) -> Tensor:
    return Tensor(np.asarray(read(whole))[tiling.region(process_groups.joined.rank, whole.shape)])
