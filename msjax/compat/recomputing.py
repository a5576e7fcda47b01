"""The private names of `mindspore.common.recompute`, from which libraries build a recomputation of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msjax import log, ops
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.transforms.recompute import checkpointed

__all__ = ["recompute_registry"]


def _check_input_args_validate(block: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    if not any(isinstance(value, Tensor) for value in (*args, *kwargs.values())):
        log.warning("No input of the recomputed %s is a Tensor.", type(block).__name__)


def _padding_input_grads(args: Sequence[Any], input_grads: list[Any]) -> None:
    """Spread the gradients of the arguments that are Tensors over all arguments, in place. The others get None."""
    if len(input_grads) != (count := sum(isinstance(value, Tensor) for value in args)):
        raise bad_value(f"{count} arguments are Tensors, but there are {len(input_grads)} gradients.")
    for position, value in enumerate(args):
        if not isinstance(value, Tensor):
            holds_tensors = isinstance(value, (list, tuple)) and any(isinstance(item, Tensor) for item in value)
            input_grads.insert(position, [None] * len(value) if holds_tensors else None)


class _RecomputeCell(Cell):
    """Calls a Cell, or a method of one, under `recompute`."""

    def __init__(self, block: Any) -> None:
        super().__init__(auto_prefix=False)
        if not isinstance(owner := getattr(block, "__self__", block), Cell):
            raise bad_type(f"'block' must be a Cell or a method of one, but got {block!r:.80}.")
        self.net, self.internal_params = block, owner.trainable_params()
        # Subclasses that write their own `bprop` use these.
        self.args: list[Any] = []
        self.kwargs: list[Any] = []
        self.grad = ops.GradOperation(get_all=True, get_by_list=True, sens_param=True)

    def construct(self, *args: Any, save_rng_state: bool = True, **kwargs: Any) -> Any:
        return checkpointed(self.net, *args, **kwargs)


class _Registry:
    """Holds the function that wraps a block for recomputation.

    Libraries register one to restore their own random generators. `Cell.recompute` restores every one without it.
    """

    recompute_generator: Callable[..., Any] = _RecomputeCell

    def register(self, fn: Callable[..., Any]) -> None:
        if not callable(fn):
            raise bad_type(f"'fn' must be a function, but got {fn!r:.80}.")
        self.recompute_generator = fn

    def get(self) -> Callable[..., Any]:
        return self.recompute_generator


recompute_registry = _Registry()
