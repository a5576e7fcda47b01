"""What may run under a condition on a tensor, or in the body of a staged loop.

Such code runs once while it is traced, however often the program then runs it. So it may call only what is listed
here, whose effects are on Tensors, or on objects that `Variables` and the guards keep watch over.
"""

from __future__ import annotations

import builtins
import collections
import copy
import dataclasses
import functools
import typing
from types import BuiltinMethodType, MethodDescriptorType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from msjax.base.errors import Unstageable, is_library
from msjax.core.guards import CONTAINERS, Watched
from msjax.core.state import current

_TYPES = (
    *CONTAINERS,
    tuple,
    frozenset,
    str,
    bytes,
    int,
    float,
    complex,
    range,
    slice,
    np.ndarray,
    np.generic,
    np.dtype,
)
_BUILTINS = (
    "abs all any ascii bin callable chr complex dict divmod enumerate filter format frozenset getattr hasattr hash hex "
    "id issubclass iter len list map next object oct ord pow repr reversed round set slice sorted str sum super "
    "tuple zip"
)
_FUNCTIONS = {
    *map(id, map(vars(builtins).get, _BUILTINS.split())),
    *map(id, (copy.copy, copy.deepcopy, dataclasses.replace, functools.partial, functools.reduce, typing.cast)),
    *map(id, (collections.OrderedDict, collections.defaultdict, collections.deque, collections.Counter)),
}
_PACKAGES = {"msjax", "mindspore", "numpy", "jax", "math", "cmath", "_operator", "operator", "itertools"}
_EXCEPT = (
    *("numpy.random", "numpy.lib._npyio"),
    *(f"{top}.{room}" for top in ("msjax", "mindspore") for room in ("dataset", "mindrecord", "train", "log")),
)


def is_conditional() -> bool:
    return current.scope is not None and current.scope.conditional


def _is_ours(value: Any) -> bool:
    """Whether an object is a Cell, a Primitive or a transformed function, which all call the user's code rewritten."""
    return isinstance(value, Watched) or (hasattr(type(value), "programs") and is_library(type(value).__module__))


def _is_safe(function: Any) -> bool:
    if id(function) in _FUNCTIONS or isinstance(function, np.ufunc) or _is_ours(function):
        return True
    if isinstance(function, type) and issubclass(function, (BaseException, *_TYPES)):
        return True
    if isinstance(function, (BuiltinMethodType, MethodWrapperType)) and not isinstance(function.__self__, ModuleType):
        owner = function.__self__
        is_plain = isinstance(owner, (*_TYPES, np.ufunc)) or (isinstance(owner, type) and issubclass(owner, _TYPES))
        if owner is not None:
            return is_plain or function.__name__ == "__init__"
    if isinstance(function, MethodDescriptorType):
        return issubclass(function.__objclass__, _TYPES)
    function = getattr(function, "__func__", function)
    module = getattr(function, "__globals__", {}).get("__name__")
    module = module or getattr(function, "__module__", None) or type(function).__module__
    return module.partition(".")[0] in _PACKAGES and not module.startswith(_EXCEPT)


def require_safe(function: Any) -> None:
    if is_conditional() and not _is_safe(function):
        name = getattr(function, "__qualname__", type(function).__name__)
        raise Unstageable(f"it calls {name}, whose effects cannot be made to depend on a tensor's value")


def require_safe_type(value: Any) -> None:
    """Check an object that is about to be changed in place."""
    if is_conditional() and not isinstance(value, (*_TYPES, Watched)) and type(value).__module__[:6] != "msjax.":
        raise Unstageable(f"it changes a {type(value).__name__}, depending on a tensor's value")
