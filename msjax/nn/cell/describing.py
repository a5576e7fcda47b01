"""Describing a Cell to its user: its settings in `print`, and its place in an error."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

from msjax.base.dtypes import Type
from msjax.base.errors import is_library

if TYPE_CHECKING:
    from msjax.nn.cell.cell import Cell

_PLACE = "The layer that failed is "


def _short(value: Any) -> Any:
    """Layers keep one size as a tuple with it for each axis."""
    return value[0] if isinstance(value, tuple) and value and all(x == value[0] for x in value) else value


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value)) if isinstance(value, (tuple, list)) else isinstance(value, (int, float, str, Type))
    )


def settings(cell: Cell) -> str:
    """Return the Cell's own `extend_repr`. One of msjax's adds each other argument that is not at its default."""
    text = cell.extend_repr()
    if not is_library(type(cell).__module__):
        return text
    defaults: dict[str, Any] = {}
    for kind in type(cell).__mro__:
        parameters = inspect.signature(kind.__init__).parameters.values()  # type: ignore[misc]
        defaults = defaults | {p.name: p.default for p in parameters if p.name not in defaults}
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            break
    shown = [text] if text else []
    for name, default in defaults.items():
        value = vars(cell).get(name)
        is_told = f"{name.removeprefix('data_')}=" in text or (bool(text) and default is inspect.Parameter.empty)
        if _is_plain(value) and _short(value) != _short(default) and not is_told:
            shown.append(f"{name}={value}")
    return ", ".join(shown)


def note_place(error: Exception, cell: Cell) -> None:
    """As an error leaves each Cell, keep a note on it with the path from that one to the innermost."""
    if (inner := vars(error).setdefault("_msjax_cell_id", id(cell))) == id(cell):
        return
    path = next((path for path, child in cell.cells_and_names() if id(child) == inner), "")
    if path and cell._auto_prefix:
        others = [note for note in getattr(error, "__notes__", ()) if not note.startswith(_PLACE)]
        error.__notes__ = [*others, f"{_PLACE}'{path}' of {type(cell).__name__}."]
