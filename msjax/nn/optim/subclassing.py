"""What optimizers written for MindSpore import and call, beyond the step that `Optimizer` prepares."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from msjax.base.checks import check_choice
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.runtime.devices import TARGETS

_F = TypeVar("_F", bound=Callable[..., None])


def opt_init_args_register(fn: _F) -> _F:
    """Decorate an optimizer's `__init__`, to keep its arguments in `init_params`, `init_learning_rate`, `init_args`."""

    # As in MindSpore, the signature is hidden: libraries that read it pass every option to one that takes `kwargs`.
    def recording(self: Cell, *args: Any, **kwargs: Any) -> None:
        bound = inspect.signature(fn).bind(self, *args, **kwargs)
        bound.apply_defaults()
        given = dict(list(bound.arguments.items())[1:])
        if "params" in given:
            vars(self)["init_params"] = {"params": given.pop("params")}
        if "optimizer" in given:
            vars(self)["init_params"] = {"params": list(given.pop("optimizer").parameters)}
        if "learning_rate" in given:
            rate = given.pop("learning_rate")
            rate = rate.tolist() if isinstance(rate, Tensor) else rate
            vars(self)["init_learning_rate"] = None if isinstance(rate, Cell) else rate
        vars(self)["init_args"] = given
        fn(self, *args, **kwargs)

    recording.__doc__ = fn.__doc__
    return cast(_F, recording)


class SubclassHelpers(Cell):
    """The base of `Optimizer` that answers for a setting with dense gradients and no parameter server."""

    param_length: int
    dynamic_lr: bool
    dynamic_weight_decay: bool
    use_parallel = False
    _is_device = True

    @property
    def ps_parameters(self) -> tuple[bool, ...]:
        """For each Parameter, whether a parameter server holds it."""
        return (False,) * self.param_length

    cache_enable = ps_parameters

    def _is_dynamic_lr_or_weight_decay(self) -> bool:
        return self.dynamic_lr or self.dynamic_weight_decay

    def _set_base_target(self, value: str) -> None:
        self._target = check_choice("target", value, TARGETS)

    def _grad_sparse_indices_deduplicate(self, gradients: Any) -> Any:
        return gradients
