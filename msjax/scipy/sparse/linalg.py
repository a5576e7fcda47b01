"""`mindspore.scipy.sparse.linalg`: iterative solvers for a Tensor, a CSRTensor, or a function that multiplies."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax.numpy as jnp
from jax import Array

from msjax.base.boxes import unbox
from msjax.base.checks import check_choice, check_int, check_number, check_shape
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.core.dispatch import kernel
from msjax.core.sparse import CSRTensor
from msjax.core.state import current, read
from msjax.core.tensor import Tensor, wrap
from msjax.ops.array.creation import zeros_like
from msjax.ops.sparse.formats import csr_to_coo
from msjax.runtime.precision import precision
from msjax.scipy.operands import check_absent, inexact
from msjax.scipy.sparse import krylov
from msjax.transforms.compiled import Programs
from msjax.transforms.program import stage, stand_in, traceable

__all__ = ["bicgstab", "cg", "gmres"]

Operator: TypeAlias = Tensor | CSRTensor | Callable[[Tensor], Tensor]
_Parts: TypeAlias = tuple[Any, Any]  # a matrix's values, and the row and column of each if it is sparse


def _times(parts: _Parts, x: Array) -> Array:
    values, places = parts
    if values is None:
        return x
    if places is None:
        return jnp.matmul(values, x, precision=precision("exact"))
    return jnp.zeros_like(x).at[places[:, 0]].add(values * x[places[:, 1]])


def _method(name: str, restart: int) -> krylov.Method:
    if name == "gmres":
        return functools.partial(krylov.gmres, restart=restart)
    return krylov.cg if name == "cg" else krylov.bicgstab


@kernel()
def _solve_matrices(
    a: Array, a_places: Array | None, m: Array | None, m_places: Array | None, *rest: Array, name: str, restart: int
) -> tuple[Array, Array]:
    return krylov.solve(_method(name, restart), _times, _times, (a, a_places), (m, m_places), *rest)


def _parts(name: str, matrix: Any, b: Tensor) -> _Parts:
    if matrix is None and name == "M":
        return None, None
    if not isinstance(matrix, (Tensor, CSRTensor)):
        raise bad_type(f"'{name}' must be a Tensor, a CSRTensor or a function, but got {type(matrix).__name__}.")
    check_shape(name, matrix, b.shape * 2)
    values = inexact(name, matrix.values if isinstance(matrix, CSRTensor) else matrix)
    if values.dtype != b.dtype:
        raise bad_type(f"'{name}' must have the dtype of 'b', {b.dtype}, but has {values.dtype}. Cast one of them.")
    return values, csr_to_coo(matrix).indices if isinstance(matrix, CSRTensor) else None


def _staged(name: str, operator: Any, b: Tensor) -> tuple[Callable[[Any, Array], Array], Any]:
    """Return a product as a pure function, and the arrays that it takes beside the vector."""
    if not callable(operator):
        return _times, tuple(None if part is None else unbox(read(part)) for part in _parts(name, operator, b))
    vector = stand_in(read(b))
    program = stage(lambda: traceable(operator)(vector).reshape(b.shape), {vector: vector._value})
    if program.writes:
        raise bad_value(f"'{name}' must be a fixed linear function, but it writes a Tensor, draws or may raise.")
    others = [tensor for tensor in program.reads if tensor is not vector]

    def product(values: Any, x: Array) -> Array:
        return unbox(program({**dict(zip(others, values, strict=True)), vector: x})[0][0]).astype(x.dtype)

    return product, [read(tensor) for tensor in others]


def _solve(
    name: str, a: Any, b: Tensor, x0: Tensor | None, m: Any, tol: float, atol: float, maxiter: int | None,
    restart: int = 0,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    b = inexact("b", b)
    if b.is_complex():
        raise unsupported("a complex system")
    if b.ndim not in (1, 2) or b.shape[1:] not in ((), (1,)):
        raise bad_value(f"'b' must have shape (n,) or (n, 1), but has shape {b.shape}.")
    b = b.reshape(-1)
    start = zeros_like(b) if x0 is None else inexact("x0", x0).astype(b.dtype).reshape(-1)
    check_shape("x0", start, b.shape)
    most = min(10 * b.size if maxiter is None else check_int("maxiter", maxiter, 1), 2**31 - 1)
    limits = check_number("tol", tol, 0), check_number("atol", atol, 0), most
    if not (callable(a) or callable(m)):
        return _solve_matrices(*_parts("A", a, b), *_parts("M", m, b), b, start, *limits, name=name, restart=restart)

    def run(rhs: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        if current.scope is None:
            raise unsupported("a function for 'A' or 'M' that cannot be compiled")
        (times_a, a_parts), (times_m, m_parts) = _staged("A", a, rhs), _staged("M", m, rhs)
        vectors = unbox(read(rhs)), unbox(read(first))
        x, info = krylov.solve(_method(name, restart), times_a, times_m, a_parts, m_parts, *vectors, *limits)
        return wrap(x), wrap(info)

    return run(b, start) if current.scope is not None else Programs(run).call(run, (b, start), {})


def cg(
    A: Operator, b: Tensor, x0: Tensor | None = None, *, tol: float = 1e-5, atol: float = 0.0,
    maxiter: int | None = None, M: Operator | None = None, callback: None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Solve `A @ x = b` by conjugate gradients, for a symmetric positive definite `A`.

    Args:
        b: Shape `(n,)` or `(n, 1)`.
        x0: Where to start; zeros by default.
        tol: It stops once the residual's norm is at most `max(tol * norm(b), atol)`.
        maxiter: The most steps; `10 * n` by default.
        M: A preconditioner, close to the inverse of `A`.

    Returns:
        `x` of shape `(n,)`, and 0 if it converged, the number of steps if not, or -1 after a breakdown.
    """
    check_absent(callback=callback)
    return _solve("cg", A, b, x0, M, tol, atol, maxiter)


def bicgstab(
    A: Operator, b: Tensor, x0: Tensor | None = None, *, tol: float = 1e-5, atol: float = 0.0,
    maxiter: int | None = None, M: Operator | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Solve `A @ x = b` for any square `A`, by stabilised biconjugate gradients. See `cg`."""
    return _solve("bicgstab", A, b, x0, M, tol, atol, maxiter)


def gmres(
    A: Operator, b: Tensor, x0: Tensor | None = None, *, tol: float = 1e-5, restart: int = 20,
    maxiter: int | None = None, M: Operator | None = None, callback: None = None, restrt: None = None,
    atol: float = 0.0, callback_type: None = None, solve_method: str = "batched",
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Solve `A @ x = b` for any square `A`, in at most `maxiter` cycles of `restart` steps. See `cg`.

    Either `solve_method` gives the stable one, "incremental".
    """
    check_absent(callback=callback, restrt=restrt, callback_type=callback_type)
    check_choice("solve_method", solve_method, ("batched", "incremental"))
    return _solve("gmres", A, b, x0, M, tol, atol, maxiter, check_int("restart", restart, 1))
