"""Private names of `mindspore.train` and `mindspore.log` that users' callbacks and training scripts import."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from msjax.base import dtypes
from msjax.core.tensor import Tensor
from msjax.nn.amp import levels
from msjax.nn.cell.cell import Cell
from msjax.train.callback.kept_files import CheckpointManager

__all__ = ["CheckpointManager", "set_cur_net"]


def _handle_loss(loss: Any) -> Any:
    """Return the first of a step's several results, or the mean of its only one as a float."""
    if isinstance(loss, (tuple, list)):
        return loss[0] if isinstance(loss[0], Tensor) else loss
    return float(loss.asnumpy().mean()) if isinstance(loss, Tensor) else loss


def set_cur_net(net: Cell) -> None:
    """Take the network that is about to be saved. MindSpore copies its weights from the chip; here they are at hand."""


_set_cur_net = set_cur_net


def _auto_black_list(network: Cell, black_list: Iterable[type], dtype: dtypes.Type = dtypes.float16) -> Cell:
    """Run `network` in `dtype`, but for the listed Cells."""
    return levels._lower_unlisted(network, black_list, dtype)


def _auto_white_list(network: Cell, white_list: Iterable[type], dtype: dtypes.Type = dtypes.float16) -> Cell:
    """Run the listed Cells and Primitives of `network` in `dtype`."""
    levels._lower_listed(network, tuple(white_list), dtype)
    return network


def _auto_mixed_precision_rewrite(
    network: Cell, dtype: dtypes.Type, *, white_list: list[type] | None = None, black_list: list[type] | None = None
) -> Cell:
    return levels.custom_mixed_precision(network, white_list=white_list, black_list=black_list, dtype=dtype)


class _LogActionOnce:
    """Decorates a function, so that its warnings through `logger` show once for each `key`, or never."""

    is_logged: ClassVar[dict[str, bool]] = {}

    def __init__(self, logger: Any, key: str, no_warning: bool = False) -> None:
        self.logger, self.key, self.no_warning = logger, key, no_warning

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(func)
        def quieted(*args: Any, **kwargs: Any) -> Any:
            if not (self.no_warning or self.key in self.is_logged):
                self.is_logged[self.key] = True
                return func(*args, **kwargs)
            warning, self.logger.warning = self.logger.warning, lambda *_, **__: None
            try:
                return func(*args, **kwargs)
            finally:
                self.logger.warning = warning

        return quieted
