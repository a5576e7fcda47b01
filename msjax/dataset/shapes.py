"""The sizes that vary from row to row: as a pass finds them, and as 1.x programs declare them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from msjax.base import versions
from msjax.dataset.rows import Row

Shape = list[int]
Declared = Mapping[str, Sequence[int | None]]


class Extent(NamedTuple):
    """The least and the greatest size along each axis of a column."""

    least: Shape
    most: Shape

    def shape(self) -> list[int | None]:
        """Return the sizes, with None for one that varies, or up to 1.8 with -1."""
        varying = -1 if versions.version in versions.span(end="1.9") else None
        return [low if low == high else varying for low, high in zip(self.least, self.most, strict=True)]


def extents(names: Sequence[str], rows: Iterable[Row]) -> dict[str, Extent]:
    found: dict[str, Extent] = {}
    for row in rows:
        for name, shape in zip(names, map(list, map(np.shape, row)), strict=True):
            least, most = found.get(name, (shape, shape))
            if len(shape) != len(most):
                raise RuntimeError(
                    f"Column {name!r} has rows of {len(most)} axes and of {len(shape)}, so no one shape."
                )
            found[name] = Extent(list(map(min, least, shape)), list(map(max, most, shape)))
    return found


def as_declared(name: str, found: Extent, declared: Declared) -> Extent:
    """Check a column against its declaration. As in MindSpore, a size that is declared to vary begins at 1."""
    sizes = declared.get(name, found.most)
    pairs = zip(sizes, *found, strict=False)
    if len(sizes) != len(found.most) or any(size is not None and not size == low == high for size, low, high in pairs):
        raise RuntimeError(
            f"Column {name!r} has shapes from {found.least} to {found.most}, but is declared as {declared.get(name)}. "
            "Give set_dynamic_columns a None for each size that varies."
        )
    return Extent([1 if size is None else size for size in sizes], found.most)
