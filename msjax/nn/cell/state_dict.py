"""Handing a Cell's state out, and taking it back, by attribute path."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from msjax.base.checks import check_bool, check_type
from msjax.base.errors import named
from msjax.core.state import transaction
from msjax.core.tensor import Tensor
from msjax.nn.cell.hooks import of_kind

if TYPE_CHECKING:
    from msjax.nn.cell.cell import Cell

EXTRA = "_extra_state"
_MOST_SHOWN = 20


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` could not match."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not (self.missing_keys or self.unexpected_keys):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def _shown(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_SHOWN} more" if len(items) > _MOST_SHOWN else ""
    return ", ".join(items[:_MOST_SHOWN]) + more


def run_hooks(cell: Cell, kind: str, *args: Any) -> None:
    for hook in of_kind(cell, kind):
        if hook.function(cell, *args) is not None and not kind.endswith("_pre"):
            raise named(RuntimeError, "a hook must change its arguments in place and return None.")


def own_state(cell: Cell) -> dict[str, Tensor]:
    parameters = {name: parameter for name, parameter in cell._params.items() if parameter is not None}
    return parameters | {name: buffer for name, buffer in cell._buffers.items() if cell._persistence[name]}


def save(cell: Cell, destination: Any, prefix: str, keep_vars: bool) -> dict[str, Any]:
    """Do what `Cell.state_dict` says."""
    if destination is None:
        destination = OrderedDict()
        destination._metadata = OrderedDict()
    check_type("destination", destination, dict)
    metadata = getattr(destination, "_metadata", {}).setdefault(check_type("prefix", prefix, str)[:-1], {})
    run_hooks(cell, "save_pre", prefix, check_bool("keep_vars", keep_vars))
    cell._save_to_state_dict(destination, prefix, keep_vars)
    for name, child in cell._cells.items():
        if child is not None:
            child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
    run_hooks(cell, "save", destination, prefix, metadata)
    return destination


def _child_for(cell: Cell, path: str) -> str | None:
    """Return the name of the child that an attribute path leads into."""
    heads = (path[:i] for i, letter in enumerate(path) if letter == ".")
    return next((head for head in heads if cell._cells.get(head) is not None), None)


def load_own(
    cell: Cell, state_dict: dict[str, Any], prefix: str, has_extra: bool,
    missing_keys: list[str], unexpected_keys: list[str], error_msgs: list[str],
) -> None:  # fmt: skip
    """Load one Cell, without its children."""
    wanted: dict[str, Tensor | None] = {prefix + name: tensor for name, tensor in own_state(cell).items()}
    if has_extra:
        wanted[prefix + EXTRA] = None
    for key, tensor in wanted.items():
        if key not in state_dict:
            missing_keys.append(key)
        elif tensor is None:
            cell.set_extra_state(state_dict[key])
        elif not isinstance(value := state_dict[key], Tensor):
            error_msgs.append(f"'{key}' must be a Tensor, but is a {type(value).__name__}")
        elif value.shape != tensor.shape:
            error_msgs.append(f"'{key}' has shape {value.shape}, but the Cell's has shape {tensor.shape}")
        else:
            tensor.assign_value(value.astype(tensor.dtype))
    left = (key for key in state_dict if key.startswith(prefix) and key not in wanted)
    unexpected_keys.extend(key for key in left if _child_for(cell, key[len(prefix) :]) is None)


def _load(cell: Cell, state: dict[str, Any], prefix: str, metadata: Any, keys: IncompatibleKeys, errors: Any) -> None:
    cell._load_from_state_dict(state, prefix, metadata.get(prefix[:-1], {}), True, *keys, errors)
    parts: dict[str, dict[str, Any]] = {name: {} for name, child in cell._cells.items() if child is not None}
    for key, value in state.items():
        if key.startswith(prefix) and (name := _child_for(cell, key[len(prefix) :])) is not None:
            parts[name][key] = value
    for name, part in parts.items():
        _load(cell._cells[name], part, f"{prefix}{name}.", metadata, keys, errors)
    run_hooks(cell, "load", keys)


def load(cell: Cell, state_dict: Mapping[str, Any], strict: bool) -> IncompatibleKeys:
    """Do what `Cell.load_state_dict` says."""
    metadata = getattr(check_type("state_dict", state_dict, Mapping), "_metadata", {})
    keys = IncompatibleKeys([], [])
    errors: list[str] = []
    with transaction():
        _load(cell, OrderedDict(state_dict), "", metadata, keys, errors)
        for verdict, found in zip(("missing", "unexpected"), keys, strict=True):
            if strict and found:
                errors.insert(0, f"these keys are {verdict}: {_shown(found)} (strict=False allows that)")
        if errors:
            raise named(RuntimeError, f"the state does not fit {type(cell).__name__}: {_shown(errors)}.")
    return keys
