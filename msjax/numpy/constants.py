"""Dtypes, their promotion, and constants."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from msjax.base import dtypes
from msjax.base.dtypes import Type, from_numpy, to_numpy
from msjax.base.errors import bad_value
from msjax.base.wide_types import wide
from msjax.numpy.arguments import to_dtype, to_tensor

__all__ = [
    "bool_", "int8", "int16", "int32", "int_", "int64", "uint8", "uint16", "uint32", "uint", "uint64", "float16",
    "float32", "float_", "float64", "nan", "inf", "PINF", "NINF", "pi", "e", "newaxis", "promote_types", "result_type",
]  # fmt: skip


bool_ = dtypes.bool_
int8 = dtypes.int8
int16 = dtypes.int16
int32 = int_ = dtypes.int32
int64 = dtypes.int64
uint8 = dtypes.uint8
uint16 = dtypes.uint16
uint32 = uint = dtypes.uint32
uint64 = dtypes.uint64
float16 = dtypes.float16
float32 = float_ = dtypes.float32
float64 = dtypes.float64

nan = math.nan
inf = PINF = math.inf
NINF = -math.inf
pi = math.pi
e = math.e
newaxis = None


def promote_types(type1: Any, type2: Any) -> Type:
    """Return the dtype in which two dtypes meet. Any float beats any integer."""
    return from_numpy(wide(jnp.promote_types)(to_numpy(to_dtype(type1)), to_numpy(to_dtype(type2))))


def result_type(*arrays_and_dtypes: Any) -> Type:
    """Return the dtype in which all these dtypes and arrays meet."""
    if not arrays_and_dtypes:
        raise bad_value("there is nothing to promote. Pass at least one array or dtype.")
    found = (x if isinstance(x, (Type, str, type, np.dtype)) else to_tensor(x).dtype for x in arrays_and_dtypes)
    start: Type = bool_
    return functools.reduce(promote_types, found, start)
