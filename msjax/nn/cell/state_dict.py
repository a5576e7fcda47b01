"""The part of Cell that holds buffers, and hands its state out and takes it back by attribute path."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_type, named
from msjax.core.state import transaction, write
from msjax.core.tensor import Tensor
from msjax.nn.cell.hooks import HookHandle, Hooks

if TYPE_CHECKING:
    from msjax.nn.cell.cell import Cell

_EXTRA = "_extra_state"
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


class Stateful(Hooks):
    """The base of Cell that has buffers, `state_dict` and `to`."""

    _params: dict[str, Any]
    _cells: dict[str, Any]
    _persistence: Mapping[str, bool] = {}  # of each buffer, whose value is an ordinary attribute

    if TYPE_CHECKING:

        def _changed(self) -> None: ...

        def cells_and_names(self, cells: Any = None, name_prefix: str = "") -> Iterator[tuple[str, Cell]]: ...

    @property
    def _buffers(self) -> dict[str, Tensor]:
        held = {name: vars(self).get(name) for name in self._persistence if self._params.get(name) is None}
        return {name: value for name, value in held.items() if isinstance(value, Tensor)}

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a Tensor that is not trained as an attribute, and with `persistent` in `state_dict` too."""
        if not check_type("name", name, str) or "." in name:
            raise KeyError(f"A buffer's name must not be empty or hold a dot, but got {name!r}.")
        if hasattr(self, name) and name not in self._persistence:
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r} that is not a buffer.")
        check_bool("persistent", persistent)
        vars(self)[name] = tensor if tensor is None else check_type("tensor", tensor, Tensor)
        self._persistence = {**self._persistence, name: persistent}
        self._changed()

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their attribute paths; without `recurse`, only this Cell's own."""
        seen: set[Tensor] = set()
        for path, cell in self.cells_and_names(name_prefix=prefix) if recurse else [(prefix, self)]:
            for name, buffer in cell._buffers.items():
                if not (remove_duplicate and buffer in seen):
                    seen.add(buffer)
                    yield f"{path}.{name}" if path else name, buffer

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_sub_cell(self, target: str) -> Any:
        """Return the Cell at a dotted path. The empty path is this Cell."""
        cell = self
        for name in target.split(".") if check_type("target", target, str) else ():
            if cell._cells.get(name) is None:
                raise AttributeError(f"{type(cell).__name__} has no Cell named {name!r}, which {target!r} asks for.")
            cell = cell._cells[name]
        return cell

    def get_buffer(self, target: str) -> Tensor | None:
        """Return the buffer at a dotted path."""
        path, _, name = check_type("target", target, str).rpartition(".")
        if name not in (cell := self.get_sub_cell(path))._persistence:
            raise AttributeError(f"{type(cell).__name__} has no buffer named {name!r}, which {target!r} asks for.")
        return getattr(cell, name)

    def to(self, *args: Any, device: str | None = None, dtype: Any = None, non_blocking: bool = False) -> Self:
        """Move the Parameters and buffers to a device, or convert those that are floating point to a dtype.

        A Tensor as the argument stands for its device and dtype.
        """
        for arg in args:
            if isinstance(check_type("args", arg, str, dtypes.Type, Tensor, bool), Tensor):
                device, dtype = arg.device, arg.dtype
            elif not isinstance(arg, bool):
                device, dtype = (arg, dtype) if isinstance(arg, str) else (device, arg)
        if dtype is not None and not dtypes.is_inexact(dtypes.to_numpy(dtype)):
            raise bad_type(f"'dtype' must be floating point or complex, but got {dtype}.")
        with transaction():
            for _, cell in self.cells_and_names():
                for tensor in (*cell._params.values(), *cell._buffers.values()):
                    if tensor is not None:
                        converts = dtype is not None and dtypes.is_inexact(dtypes.to_numpy(tensor.dtype))
                        write(tensor, Tensor(tensor.asnumpy(), dtype if converts else tensor.dtype, device=device))
        return self

    def to_empty(self, *, device: str | None = None, recurse: bool = True) -> Self:
        """Give the Parameters and buffers new memory on a device, without reading their values. It holds zeros."""
        cells = [cell for _, cell in self.cells_and_names()] if check_bool("recurse", recurse) else [self]
        with transaction():
            for cell in cells:
                for tensor in (*cell._params.values(), *cell._buffers.values()):
                    if tensor is not None:
                        write(tensor, Tensor(np.zeros(tensor.shape, dtypes.to_numpy(tensor.dtype)), device=device))
        return self

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, prefix, keep_vars)` before `state_dict` reads this Cell."""
        return HookHandle(self, "save_pre", hook)

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, state_dict, prefix, local_metadata)` after it has. The hook changes the dict in place."""
        return HookHandle(self, "save", hook)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, *arguments of _load_from_state_dict)` before this Cell is loaded."""
        return HookHandle(self, "load_pre", hook)

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(cell, incompatible_keys)` after it is. The hook may change the two lists in place."""
        return HookHandle(self, "load", hook)

    def _run_state_hooks(self, kind: str, *args: Any) -> None:
        for hook in self._of_kind(kind):
            if hook.function(self, *args) is not None and not kind.endswith("_pre"):
                raise named(RuntimeError, "a hook must change its arguments in place and return None.")

    def get_extra_state(self) -> Any:
        """A subclass defines this to put any further value into `state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state().")

    def set_extra_state(self, state: Any) -> None:
        """A subclass defines this to take that value back from `load_state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state().")

    def _own_state(self) -> dict[str, Tensor]:
        parameters = {name: parameter for name, parameter in self._params.items() if parameter is not None}
        return parameters | {name: buffer for name, buffer in self._buffers.items() if self._persistence[name]}

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination.update((prefix + name, tensor) for name, tensor in self._own_state().items())
        if type(self).get_extra_state is not Stateful.get_extra_state:
            destination[prefix + _EXTRA] = self.get_extra_state()

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """Return the Parameters and persistent buffers, themselves and not copies, by attribute path."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        check_type("destination", destination, dict)
        metadata = getattr(destination, "_metadata", {}).setdefault(check_type("prefix", prefix, str)[:-1], {})
        self._run_state_hooks("save_pre", prefix, check_bool("keep_vars", keep_vars))
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, cell in self._cells.items():
            if cell is not None:
                cell.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        self._run_state_hooks("save", destination, prefix, metadata)
        return destination

    def _child_for(self, path: str) -> str | None:
        """Return the name of the child that an attribute path leads into."""
        heads = (path[:i] for i, letter in enumerate(path) if letter == ".")
        return next((head for head in heads if self._cells.get(head) is not None), None)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], strict: bool,
        missing_keys: list[str], unexpected_keys: list[str], error_msgs: list[str],
    ) -> None:  # fmt: skip
        self._run_state_hooks(
            "load_pre", state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        wanted: dict[str, Tensor | None] = {prefix + name: tensor for name, tensor in self._own_state().items()}
        if type(self).set_extra_state is not Stateful.set_extra_state:
            wanted[prefix + _EXTRA] = None
        for key, tensor in wanted.items():
            if key not in state_dict:
                missing_keys.append(key)
            elif tensor is None:
                self.set_extra_state(state_dict[key])
            elif not isinstance(value := state_dict[key], Tensor):
                error_msgs.append(f"'{key}' must be a Tensor, but is a {type(value).__name__}")
            elif value.shape != tensor.shape:
                error_msgs.append(f"'{key}' has shape {value.shape}, but the Cell's has shape {tensor.shape}")
            else:
                write(tensor, value.astype(tensor.dtype))
        left = (key for key in state_dict if key.startswith(prefix) and key not in wanted)
        unexpected_keys.extend(key for key in left if self._child_for(key[len(prefix) :]) is None)

    def _load(self, state: dict[str, Any], prefix: str, metadata: Any, keys: IncompatibleKeys, errors: Any) -> None:
        self._load_from_state_dict(state, prefix, metadata.get(prefix[:-1], {}), True, *keys, errors)
        parts: dict[str, dict[str, Any]] = {name: {} for name, cell in self._cells.items() if cell is not None}
        for key, value in state.items():
            if key.startswith(prefix) and (name := self._child_for(key[len(prefix) :])) is not None:
                parts[name][key] = value
        for name, part in parts.items():
            self._cells[name]._load(part, f"{prefix}{name}.", metadata, keys, errors)
        self._run_state_hooks("load", keys)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> IncompatibleKeys:
        """Copy values in by attribute path. With `strict` the keys must match. A failure changes no Tensor."""
        metadata = getattr(check_type("state_dict", state_dict, Mapping), "_metadata", {})
        keys = IncompatibleKeys([], [])
        errors: list[str] = []
        with transaction():
            self._load(OrderedDict(state_dict), "", metadata, keys, errors)
            for verdict, found in zip(("missing", "unexpected"), keys, strict=True):
                if strict and found:
                    errors.insert(0, f"these keys are {verdict}: {_shown(found)} (strict=False allows that)")
            if errors:
                raise named(RuntimeError, f"the state does not fit {type(self).__name__}: {_shown(errors)}.")
        return keys
