"""The part of Cell that names things: paths, scopes, and the marks that MindSpore's own runtime would read."""

from __future__ import annotations

from collections import Counter, OrderedDict
from typing import TYPE_CHECKING, Any

from msjax.base.checks import check_int
from msjax.core.parameter import Parameter
from msjax.nn.cell.state_dict import Stateful

if TYPE_CHECKING:
    from msjax.nn.cell.cell import Cell


class Named(Stateful):
    """The base of Cell that checks Parameters' names and records where each Cell is."""

    _param_prefix = ""
    _scope: str | None = None
    cell_type: str | None = None
    pipeline_stage: int | None = None

    @property
    def param_prefix(self) -> str:
        """This Cell's path, as the last `update_cell_prefix` above it found it."""
        return self._param_prefix

    @property
    def parameter_layout_dict(self) -> dict[str, Any]:
        """How automatic parallelism has sliced the Parameters. It slices none."""
        return {}

    def _get_name(self) -> str:
        return type(self).__name__

    def update_cell_prefix(self) -> None:
        for path, cell in self.cells_and_names():
            cell._param_prefix = path

    def update_cell_type(self, cell_type: str) -> None:
        self.cell_type = cell_type

    def generate_scope(self) -> None:
        """Give each Cell below this one a scope such as "Default/body-SequentialCell/0-Dense"."""
        scopes = {"": "Default"}
        for path, cell in self.cells_and_names():
            if path:
                parent, _, name = path.rpartition(".")
                scopes[path] = cell._scope = f"{scopes.get(parent, parent)}/{name}-{type(cell).__name__}"

    def get_scope(self) -> str | None:
        return self._scope

    def _repeated_names(self: Cell) -> list[str]:  # type: ignore[misc]
        return [name for name, count in Counter(p.name for p in self.get_parameters()).items() if count > 1]

    def check_names(self: Cell) -> None:  # type: ignore[misc]
        """Raise ValueError if two Parameters share a name."""
        if repeated := self._repeated_names():
            raise ValueError(f"Several Parameters of {self.cls_name} are named '{repeated[0]}'. Rename all but one.")

    def check_names_and_refresh_name(self: Cell) -> None:  # type: ignore[misc]
        """If two Parameters share a name, name every one after its attribute path."""
        if self._repeated_names():
            self.update_parameters_name()
            self.check_names()

    def parameters_broadcast_dict(self: Cell, recurse: bool = True) -> dict[str, Parameter] | None:  # type: ignore[misc]
        """Return by name the Parameters that every device holds whole, or None if there are none."""
        return OrderedDict((p.name, p) for p in self.get_parameters(recurse) if not p.layerwise_parallel) or None

    def set_comm_fusion(self: Cell, fusion_type: int, recurse: bool = True) -> Cell:  # type: ignore[misc]
        """Store a hint on which gradients to send together. It has no effect, since XLA groups them itself."""
        check_int("fusion_type", fusion_type, 0)
        for parameter in self.trainable_params(recurse):
            parameter.comm_fusion = fusion_type
        return self

    def flatten_weights(self, fusion_size: int = 0) -> None:
        """Take 1.8's request to keep the Parameters in one buffer. It has no effect, since XLA lays out memory."""
        check_int("fusion_size", fusion_size, 0)

    def _get_attr_from_cell(self, network: Any) -> None:
        """Take over the marks of a wrapped network. Users' wrappers call this."""
        marks = getattr(network, "__dict__", {})
        vars(self).update({name: marks[name] for name in ("jit_config_dict", "_amp_level") if name in marks})
