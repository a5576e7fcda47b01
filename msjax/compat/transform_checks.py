"""`dataset.transforms.validators`: the checks with which users decorate the `__init__` of their own `Compose`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from msjax.base.checks import check_number
from msjax.dataset.transforms.compound import CompoundOperation

__all__ = ["check_compose_list", "check_random_transform_ops"]


def check_random_transform_ops(method: Callable[..., Any]) -> Callable[..., Any]:
    """Require a method's first argument to be a list of transforms, and any second one to be a probability."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def checked(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        _, transforms, *others = bound.arguments.values()
        CompoundOperation(transforms)
        if len(others) == 1:
            check_number("prob", others[0], 0, 1)
        return method(*args, **kwargs)

    return checked


check_compose_list = check_random_transform_ops
