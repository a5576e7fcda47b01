"""Cells that hold other Cells."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Self

from msjax.base.checks import check_type
from msjax.base.errors import bad_type
from msjax.core.state import touch, watch
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.transforms.control.branching import choose

__all__ = ["SequentialCell", "CellList", "CellDict"]


class _Container(Cell):
    """Children in order. Their Parameters are named after the child, behind the container's own prefix."""

    def _prefix(self) -> str:
        """Guess the prefix from the first two children that have weights, as MindSpore does.

        The guess is often wrong, as for a container that was attached empty, but published checkpoints have its names.
        """
        weights = (
            (key, next(iter(cell.get_parameters()), None)) for key, cell in self._cells.items() if cell is not None
        )
        samples = list(islice(((key, weight.name.split(".")) for key, weight in weights if weight is not None), 2))
        if not samples:
            return ""
        (key, parts), (next_key, next_parts) = samples[0], samples[-1]
        places = [place for place, part in enumerate(parts) if part == key]
        agreed = [place for place in places if len(samples) == 2 and next_parts[place : place + 1] == [next_key]]
        return "".join(f"{part}." for part in parts[: (agreed or places[-1:] or [0])[0]])

    def _put(self, name: str, cell: Any, prefix: str | None = None) -> None:
        if not isinstance(cell, Cell):
            raise bad_type(f"every item must be a Cell, but got {cell!r:.80}.")
        if self._auto_prefix and any(True for _ in cell.get_parameters()):
            cell.update_parameters_name(f"{self._prefix() if prefix is None else prefix}{name}.")
        touch(self)
        self._cells[name] = cell
        if not name.isdigit() and not hasattr(type(self), name):
            vars(self)[name] = cell

    def _items(self) -> list[tuple[str, Cell]]:
        watch(self)
        return [(name, cell) for name, cell in self._cells.items() if cell is not None]

    def _child(self, name: Any) -> Cell | None:
        watch(self)
        return self._cells.get(name)

    def _refill(self, items: Iterable[tuple[str, Cell]]) -> None:
        prefix = self._prefix()
        touch(self)
        for name in self._cells:
            vars(self).pop(name, None)
        self._cells.clear()
        for name, cell in items:
            self._put(name, cell, prefix)

    def __len__(self) -> int:
        return len(self._items())

    def __bool__(self) -> bool:
        return len(self) > 0


class _Sequence(_Container):
    def __getattr__(self, name: str) -> Any:
        if name.isdigit() and name in self._cells:
            return self._cells[name]
        return super().__getattr__(name)  # type: ignore[misc]

    def __iter__(self) -> Iterator[Any]:
        return (cell for _, cell in self._items())

    def _position(self, index: Any) -> int:
        position = index.__index__() if isinstance(index, Tensor) else check_type("index", index, int)
        if not -len(self) <= position < len(self):
            raise IndexError(f"The index {position} is out of range for a {self.cls_name} of {len(self)} Cells.")
        return position % len(self)

    def _item(self, position: int) -> tuple[str, Cell]:
        return self._items()[position]

    def _renumber(self, items: Iterable[tuple[str, Cell]]) -> None:
        self._refill([(str(i) if name.isdigit() else name, cell) for i, (name, cell) in enumerate(items)])

    def _part(self, items: list[tuple[str, Cell]]) -> Any:
        """Return a container of some of the Cells, which keep their Parameters' names."""
        part = object.__new__(SequentialCell if isinstance(self, SequentialCell) else CellList)
        Cell.__init__(part, auto_prefix=False)
        part._renumber(items)
        return part

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._part(self._items()[index])
        if isinstance(index, Tensor):
            return choose(list(self), index)
        return self._item(self._position(index))[1]

    def __setitem__(self, index: int, cell: Cell) -> None:
        self._put(self._item(self._position(index))[0], cell)

    def __delitem__(self, index: int | slice) -> None:
        items = self._items()
        del items[index if isinstance(index, slice) else self._position(index)]
        self._renumber(items)

    def append(self, cell: Cell) -> None:
        self._put(str(len(self._cells)), cell)


class SequentialCell(_Sequence):
    """Runs Cells one after another. They come as arguments, in a list, or by name in an OrderedDict.

    Each takes the one result of the Cell before it. Without names they are called "0", "1" and so on, which is how
    their Parameters' names begin. It has a length, and can be indexed, sliced and appended to.

    >>> net = nn.SequentialCell(nn.Dense(3, 8), nn.ReLU(), nn.Dense(8, 2))
    >>> net(ops.ones((5, 3))).shape
    (5, 2)
    >>> net[2].weight.name
    '2.weight'
    """

    def __init__(self, *args: Any) -> None:
        super().__init__()
        given = args[0] if len(args) == 1 and not isinstance(args[0], Cell) else args
        check_type("args", given, list, tuple, dict)
        for name, cell in given.items() if isinstance(given, dict) else enumerate(given):
            self._put(str(name), cell, "")

    @property
    def cell_list(self) -> list[Cell]:
        return list(self)

    @cell_list.setter
    def cell_list(self, cells: Iterable[Cell]) -> None:
        if (cells := list(cells)) != list(self):
            names = [name for name, _ in self._items()] if len(cells) == len(self) else map(str, range(len(cells)))
            self._refill(zip(names, cells, strict=True))

    def construct(self, input_data: Any) -> Any:
        for cell in self:
            input_data = cell(input_data)
        return input_data


class CellList(_Sequence):
    """A list of Cells whose Parameters belong to the enclosing network.

    It has no computation of its own: loop over it or index it in `construct`.

    Args:
        args: An iterable of Cells, or nothing. `append`, `extend` and `insert` add more.
        auto_prefix: Whether each Parameter's name begins with its Cell's position.

    >>> layers = nn.CellList([nn.Dense(3, 4), nn.Dense(4, 2)])
    >>> x = ops.ones((5, 3))
    >>> for layer in layers:
    ...     x = layer(x)
    >>> x.shape
    (5, 2)
    """

    _is_ensemble = True  # `vmap` maps over its Cells

    def __init__(self, *args: Iterable[Cell], auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        for cells in args:
            self.extend(cells)

    def __len__(self) -> int:
        watch(self)
        return len(self._cells)

    def _item(self, position: int) -> tuple[str, Cell]:
        """A Cell is named after its position, unless it was attached as an attribute."""
        cell = self._child(name := str(position))
        return super()._item(position) if cell is None else (name, cell)

    def extend(self, cells: Iterable[Cell]) -> Self:
        if not isinstance(cells, Iterable):
            raise bad_type(f"'cells' must be a list of Cells, but got {type(cells).__name__}.")
        prefix = self._prefix()
        for cell in list(cells):
            self._put(str(len(self._cells)), cell, prefix)
        return self

    __iadd__ = extend

    def insert(self, index: int, cell: Cell) -> None:
        items = self._items()
        items.insert(
            len(items) if index == len(items) else self._position(index), ("0", check_type("cell", cell, Cell))
        )
        self._renumber(items)


class CellDict(_Container):
    """A dict of Cells whose Parameters belong to the enclosing network."""

    def __init__(self, *args: Any, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        for cells in args:
            self.update(cells)

    def __getitem__(self, key: str) -> Any:
        if (cell := self._child(key)) is None:
            raise KeyError(key)
        return cell

    def __setitem__(self, key: str, cell: Cell) -> None:
        if not check_type("key", key, str) or "." in key or (hasattr(self, key) and key not in self):
            raise KeyError(f"A key must be a name that has no dot and is not an attribute, but got {key!r}.")
        self._put(key, cell)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: object) -> bool:
        return self._child(key) is not None

    def keys(self) -> Any:
        return OrderedDict(self._items()).keys()

    def values(self) -> Any:
        return OrderedDict(self._items()).values()

    def items(self) -> Any:
        return OrderedDict(self._items()).items()

    def clear(self) -> None:
        self._refill([])

    def pop(self, key: str) -> Cell:
        cell = self[key]
        self._refill([item for item in self._items() if item[0] != key])
        return cell

    def update(self, cells: Any) -> None:
        """Add the Cells of a mapping, or of a sequence of (key, Cell) pairs."""
        for key, cell in cells.items() if isinstance(cells, (Mapping, CellDict)) else cells:
            self[key] = cell
