"""LAPACK's routines, one matrix at a time.

Before 0.12, jaxlib hands a batch to the thread pool on which the call itself runs, and waits for it. A program with as
many such calls side by side as the pool has threads never ends.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

from msjax.base.jax_internals import JaxprEqn
from msjax.runtime.cpu.layout import upright
from msjax.runtime.jaxprs import avals_in, bind

_CAN_DEADLOCK = jax.__version_info__ < (0, 12)
_ROUTINES = frozenset(
    {"cholesky", "eig", "eigh", "geqp3", "geqrf", "hessenberg", "householder_product", "lu", "schur", "svd"}
    | {"triangular_solve", "tridiagonal"}
)


def may_deadlock(equation: JaxprEqn) -> bool:
    return _CAN_DEADLOCK and equation.primitive.name in _ROUTINES and math.prod(avals_in(equation)[0].shape[:-2]) > 1


def one_by_one(equation: JaxprEqn, operands: Sequence[Any]) -> Any:
    batch = avals_in(equation)[0].shape[:-2]
    stacks = [lax.collapse(upright(x), 0, len(batch)) for x in operands]
    results = lax.map(lambda matrices: list(bind(equation, matrices, equation.params)), stacks)
    results = [result.reshape(*batch, *result.shape[1:]) for result in results]
    return results if equation.primitive.multiple_results else results[0]
