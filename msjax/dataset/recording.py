"""Remembering the arguments from which a dataset, sampler or transform was made, for `serialize`."""

from __future__ import annotations

import functools
from typing import Any


class Recorded:
    """Keeps `_made_from` in each object of msjax's own subclasses. Attributes cannot serve: many are normalised."""

    _is_recorded = True  # false where the arguments do not tell all, or hold data that would then be kept twice
    _made_from: tuple[tuple[Any, ...], dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if (init := vars(cls).get("__init__")) is None or not cls.__module__.startswith("msjax."):
            return

        @functools.wraps(init)
        def __init__(self: Recorded, *args: Any, **kwargs: Any) -> None:
            if self._is_recorded and type(self).__init__ is __init__:
                self._made_from = tuple(map(_own, args)), {name: _own(value) for name, value in kwargs.items()}
            init(self, *args, **kwargs)

        setattr(cls, "__init__", __init__)  # noqa: B010  Jedi would take an assignment for every subclass's signature


def _own(value: Any) -> Any:
    """Copy a list, to which its owner may go on adding."""
    return value.copy() if type(value) is list else value
