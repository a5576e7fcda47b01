"""Which part of an array each rank holds, as plain numbers that a file can keep."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
Region = tuple[slice, ...]
MOST_RANKS = 1 << 20


class Tiling(NamedTuple):
    """The ranks as a grid, and the axes of it that cut each axis of an array.

    The grid is filled by rows, and repeated if there are more ranks. Where several cut one axis,
    the first makes the coarsest cut.
    """

    grid: Shape
    cuts: tuple[tuple[int, ...], ...]

    @property
    def counts(self) -> Shape:
        """The number of parts along each axis of the array."""
        return tuple(math.prod(self.grid[axis] for axis in cut) for cut in self.cuts)

    @property
    def tensor_map(self) -> list[Any]:
        """`cuts` as MindSpore writes it: counted from the grid's end, with -1 for none, and nested only if need be."""
        nested = [[len(self.grid) - 1 - axis for axis in cut] or [-1] for cut in self.cuts]
        return nested if any(len(cut) > 1 for cut in nested) else [axis for (axis,) in nested]

    def checked(self, ndim: int) -> Tiling:
        """Raise ValueError unless this, read from a file, can be the tiling of an array with `ndim` axes."""
        used = [axis for cut in self.cuts for axis in cut]
        sizes_fit = min(self.grid) > 0 and math.prod(self.grid) <= MOST_RANKS
        if not (sizes_fit and len(self.cuts) == ndim and len(used) == len({*used} & {*range(len(self.grid))})):
            raise ValueError(f"{self} is no tiling of {ndim} axes.")
        return self

    def divides(self, shape: Shape) -> bool:
        return len(shape) == len(self.cuts) and not any(n % count for n, count in zip(shape, self.counts, strict=True))

    def part_shape(self, shape: Shape) -> Shape:
        return tuple(size // count for size, count in zip(shape, self.counts, strict=True))

    def whole_shape(self, part: Shape) -> Shape:
        return tuple(size * count for size, count in zip(part, self.counts, strict=True))

    def place(self, rank: int) -> Shape:
        """Return the number of a rank's part along each axis of the array."""
        at = np.unravel_index(rank % math.prod(self.grid), self.grid)
        return tuple(
            sum(int(at[axis]) * math.prod(self.grid[finer] for finer in cut[i + 1 :]) for i, axis in enumerate(cut))
            for cut in self.cuts
        )

    def region(self, rank: int, shape: Shape) -> Region:
        """Return where a rank's part lies in an array of `shape`."""
        pairs = zip(self.place(rank), self.part_shape(shape), strict=True)
        return tuple(slice(number * size, (number + 1) * size) for number, size in pairs)

    def holders(self) -> list[int]:
        """Return the first rank that holds each part."""
        return sorted({self.place(rank): rank for rank in reversed(range(math.prod(self.grid)))}.values())

    def simplified(self) -> Tiling:
        """Return the same tiling, with no axis of size 1, and with neighbours joined that cut one axis in turn."""
        if 1 in self.grid and (kept := [axis for axis, size in enumerate(self.grid) if size > 1]):
            cuts = tuple(tuple(kept.index(axis) for axis in cut if axis in kept) for cut in self.cuts)
            return Tiling(tuple(self.grid[axis] for axis in kept), cuts).simplified()
        for i, cut in enumerate(self.cuts):
            for axis, finer in itertools.pairwise(cut):
                if finer == axis + 1:
                    grid = (*self.grid[:axis], self.grid[axis] * self.grid[finer], *self.grid[finer + 1 :])
                    cuts = (*self.cuts[:i], tuple(x for x in cut if x != finer), *self.cuts[i + 1 :])
                    return Tiling(grid, tuple(tuple(x - (x > finer) for x in cut) for cut in cuts)).simplified()
        return self


def by_counts(counts: Shape) -> Tiling:
    """Return the tiling of a strategy, which gives the number of parts along each axis."""
    return Tiling(counts or (1,), tuple((axis,) for axis in range(len(counts))))
