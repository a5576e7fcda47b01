"""Collectives of parts that differ in size, which travel padded to the largest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax import ops
from msjax.base.checks import check_ints, check_type
from msjax.base.errors import bad_value
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.ops.collectives import check_eager
from msjax.runtime.process_groups import members
from msjax.runtime.processes.multiprocess import agree, from_each_rank

Shape = tuple[int, ...]


def one_each(items: Any, group: str) -> Sequence[Any]:
    if len(check_type("the list", items, list, tuple)) != len(members(group)):
        raise bad_value(f"the group has {len(members(group))} ranks, but the list has {len(items)} tensors.")
    return items


def row_shapes(shape: Shape, sizes: Any, group: str) -> list[Shape]:
    """Return the shapes of the parts into which `sizes` cut a first axis, which without them are equal."""
    count = len(members(group))
    rows = check_ints("the split sizes", sizes, low=0) if sizes else (shape[0] // count,) * count if shape else ()
    if len(rows) != count or not shape or sum(rows) != shape[0]:
        raise bad_value(
            f"the first axis of shape {shape} does not cut into {sizes or 'equal parts'} for {count} ranks."
        )
    return [(size, *shape[1:]) for size in rows]


def rows_of(x: Tensor, sizes: Any, group: str) -> Sequence[Tensor]:
    return ops.split(x, [shape[0] for shape in row_shapes(check_type("input", x, Tensor).shape, sizes, group)])


def _padded(parts: Sequence[Tensor], size: int) -> Tensor:
    rows = [check_type("input", x, Tensor).reshape(x.size) for x in parts]
    return ops.stack([ops.cat([x, ops.zeros(size - x.size, x.dtype)]) if x.size < size else x for x in rows])


def _trimmed(rows: Tensor, shapes: Sequence[Shape]) -> list[Tensor]:
    return [row[: math.prod(shape)].reshape(shape) for row, shape in zip(ops.unstack(rows), shapes, strict=True)]


def gathered(x: Tensor, shapes: Sequence[Shape], group: str) -> list[Tensor]:
    """Return each rank's tensor. All know the shapes."""
    if check_type("input", x, Tensor).shape != (own := one_each(shapes, group)[ops.AllGather(group).rank]):
        raise bad_value(f"this rank's place in the output has shape {own}, but its input has shape {x.shape}.")
    return _trimmed(ops.AllGather(group)(_padded([x], max(map(math.prod, shapes)))), shapes)


def scattered(parts: Sequence[Tensor], op: str, group: str) -> Tensor:
    """Combine the tensors that the ranks have at this rank's place in `parts`."""
    combine = ops.ReduceScatter(op, group)
    rows = combine(_padded(parts, max(x.size for x in one_each(parts, group))))
    return _trimmed(rows, [parts[combine.rank].shape])[0]


def swapped(parts: Sequence[Tensor], shapes: Sequence[Shape], group: str) -> list[Tensor]:
    """Send one of `parts` to each rank, and return one of `shapes` from each."""
    ranks = members(group)
    sizes = np.array([[x.size for x in one_each(parts, group)], [*map(math.prod, one_each(shapes, group))]], np.int32)
    if current.scope is None or len(set(sizes.flat)) > 1:  # a rank knows only the sizes that concern it
        check_eager()
        agree("an exchange of parts of any sizes", ranks)
        sizes = from_each_rank(sizes, ranks)
        if (sizes[:, 0] != sizes[:, 1].T).any():
            raise bad_value(f"the ranks send {sizes[:, 0].tolist()} elements, but expect {sizes[:, 1].T.tolist()}.")
    return _trimmed(ops.AlltoAll(len(ranks), 0, 0, group)(_padded(parts, int(sizes.max()))), shapes)
