"""Determinants, inverses and powers of matrices, and solutions of linear systems."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import check_bool, check_choice, check_float, check_int, check_rank, check_shape
from msjax.base.dtypes import to_numpy
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import ARITHMETIC, FLOAT_ONLY, widened
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.failure import refuse_if
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.value_checks import check_values
from msjax.runtime.callbacks import call_back
from msjax.runtime.precision import precision
from msjax.transforms.autodiff.custom_gradient import with_gradient

__all__ = [
    "det", "matrix_determinant", "MatrixDeterminant", "DetTriangle",
    "slogdet", "log_matrix_determinant", "LogMatrixDeterminant", "logdet",
    "inverse", "MatrixInverse", "pinv", "matrix_power", "MatrixPower", "matrix_exp", "MatrixExp",
    "MatrixLogarithm",
    "matrix_solve", "MatrixSolve", "solve_triangular", "lstsq", "Lstsq", "MatrixSolveLs",
]  # fmt: skip


def check_square(name: str, x: Array) -> Array:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise bad_value(f"'{name}' must be a square matrix or a batch of them, but has shape {x.shape}.")
    return x


def conjugate_transpose(x: Array) -> Array:
    return jnp.conj(x.mT)


def broadcast_system(matrix: Array, rhs: Array) -> tuple[Array, Array]:
    """Check the two sides of a square system, and give them the same batch axes."""
    check_square("the matrix", matrix)
    if rhs.ndim < 2 or rhs.shape[-2] != matrix.shape[-1]:
        raise bad_value(f"the right side must have shape (..., {matrix.shape[-1]}, k), but has shape {rhs.shape}.")
    batch = jnp.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
    return jnp.broadcast_to(matrix, batch + matrix.shape[-2:]), jnp.broadcast_to(rhs, batch + rhs.shape[-2:])


@kernel(FLOAT_ONLY)
def _det(x: Array) -> Array:
    return jnp.linalg.det(check_square("input", x))


def det(input: Tensor) -> Tensor:
    """Return the determinant of each matrix."""
    return _det(input)


matrix_determinant = det


class MatrixDeterminant(Primitive):
    """Operator form of `det`."""

    def __call__(self, input: Tensor) -> Tensor:
        return det(input)


@kernel(FLOAT_ONLY)
def _det_triangle(x: Array) -> Array:
    return jnp.diagonal(check_square("x", x), 0, -2, -1).prod(-1)


class DetTriangle(Primitive):
    """The determinant of a lower (`fill_mode=0`) or upper (1) triangular matrix, of which it reads the diagonal."""

    @prim_attr_register
    def __init__(self, fill_mode: int = 0) -> None:
        self.fill_mode = check_choice("fill_mode", fill_mode, (0, 1))

    def __call__(self, x: Tensor) -> Tensor:
        return _det_triangle(x)


@kernel(FLOAT_ONLY)
def _slogdet(x: Array) -> tuple[Array, Array]:
    sign, size = jnp.linalg.slogdet(check_square("input", x))
    return sign, size.astype(x.dtype)


def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sign of each determinant, and the logarithm of its magnitude."""
    return _slogdet(input)


log_matrix_determinant = slogdet


class LogMatrixDeterminant(Primitive):
    """Operator form of `slogdet`."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return slogdet(input)


@kernel(FLOAT_ONLY)
def _logdet(x: Array) -> Array:
    sign, size = _slogdet.function(x)
    return jnp.log(sign) + size


def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of each determinant, without overflow. A negative one gives NaN."""
    return _logdet(input)


def _with_breakdown(result: Array, *inputs: Array) -> tuple[Array, Array]:
    """Return the solution of systems, and whether a finite one gave infinities or NaN, as a pivot of 0 does."""
    finite = [jnp.isfinite(x).all((-2, -1)) for x in (result, *inputs)]
    return result, (~finite[0] & jnp.stack(finite[1:]).all(0)).any()


def _unless_singular(result: Tensor, singular: Tensor) -> Tensor:
    refuse_if(singular, ValueError, "the matrix must be invertible, but is singular. Add to its diagonal, or use pinv.")
    return result


@kernel(FLOAT_ONLY)
def _inverse(x: Array, *, adjoint: bool) -> tuple[Array, Array]:
    check_square("input", x)
    return _with_breakdown(jnp.linalg.inv(conjugate_transpose(x) if adjoint else x), x)


def inverse(input: Tensor) -> Tensor:
    """Return the inverse of each matrix. A singular one is a ValueError."""
    return _unless_singular(*_inverse(input, adjoint=False))


class _MaybeAdjoint(Primitive):
    @prim_attr_register
    def __init__(self, adjoint: bool = False) -> None:
        self.adjoint = check_bool("adjoint", adjoint)


class MatrixInverse(_MaybeAdjoint):
    """Operator form of `inverse`; with `adjoint`, of the conjugate transpose."""

    def __call__(self, x: Tensor) -> Tensor:
        return _unless_singular(*_inverse(x, adjoint=self.adjoint))


@jax.custom_jvp
def _pseudo_inverse(x: Array, atol: Array, rtol: Array) -> Array:
    u, s, vh = jnp.linalg.svd(x, full_matrices=False)
    cutoff = jnp.maximum(atol[..., None], rtol[..., None] * s[..., :1])
    scaled = jnp.where(s <= cutoff, 0, 1 / s)[..., None] * conjugate_transpose(u)
    return jnp.matmul(conjugate_transpose(vh), scaled, precision=precision("exact"))


@_pseudo_inverse.defjvp
def _pseudo_inverse_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    # The derivative at constant rank. That of the SVD is not finite where singular values repeat or vanish.
    x, dx, p = primals[0], tangents[0], _pseudo_inverse(*primals)
    ph, dxh = conjugate_transpose(p), conjugate_transpose(dx)
    with jax.default_matmul_precision("highest"):
        left, right = p @ ph @ dxh, dxh @ ph @ p
        return p, left - left @ x @ p + right - p @ (x @ right) - p @ dx @ p


@kernel(FLOAT_ONLY, raw=("atol", "rtol"))
def _pinv(x: Array, atol: Array | None, rtol: Array | None, *, hermitian: bool) -> Array:
    check_rank("x", x, at_least=2)
    if hermitian:
        x = jnp.tril(check_square("x", x)) + conjugate_transpose(jnp.tril(x, -1))
    default = max(x.shape[-2:]) * jnp.finfo(x.dtype).eps if atol is None else 0.0
    bounds = 0.0 if atol is None else atol, default if rtol is None else rtol
    return _pseudo_inverse(x, *(jnp.asarray(bound, x.real.dtype) for bound in bounds))


def pinv(x: Tensor, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Tensor:
    """Return the pseudo-inverse. Singular values up to `atol`, or to `rtol` times the largest, count as zero."""
    return _pinv(x, atol, rtol, hermitian=check_bool("hermitian", hermitian))


@kernel(ARITHMETIC)
def _matrix_power(x: Array, *, n: int) -> Array:
    with jax.default_matmul_precision("highest"):
        return jnp.linalg.matrix_power(check_square("input", x), n)


def matrix_power(input: Tensor, n: int) -> Tensor:
    """Return each matrix to the power `n`. A negative power inverts."""
    if check_int("n", n) >= 0:
        return _matrix_power(input, n=n)
    x = as_tensor(input)
    if not (x.is_floating_point() or x.is_complex()):
        raise bad_value(f"an integer matrix has no power {n}. Cast it to a float dtype first.")
    return _matrix_power(inverse(x.astype(widened(to_numpy(x.dtype)))), n=-n).astype(x.dtype)


class MatrixPower(Primitive):
    """Operator form of `matrix_power`."""

    @prim_attr_register
    def __init__(self, n: int) -> None:
        self.n = check_int("n", n)

    def __call__(self, x: Tensor) -> Tensor:
        return matrix_power(x, self.n)


@kernel(FLOAT_ONLY)
def _matrix_exp(x: Array) -> Array:
    return jax.scipy.linalg.expm(check_square("input", x), max_squarings=32)


def matrix_exp(input: Tensor) -> Tensor:
    """Return the exponential of each matrix. One whose norm is past about 1e10 gives NaN."""
    return _matrix_exp(input)


class MatrixExp(Primitive):
    """Operator form of `matrix_exp`."""

    def __call__(self, input: Tensor) -> Tensor:
        return matrix_exp(input)


def _logm(matrices: np.ndarray) -> np.ndarray:
    from scipy.linalg import logm  # it loads slowly

    flat = matrices.reshape(-1, *matrices.shape[-2:]).astype(np.complex128)
    found = [logm(one) if np.isfinite(one).all() else np.full_like(one, np.nan) for one in flat]
    return np.reshape(found, matrices.shape).astype(matrices.dtype)


@kernel()
def _matrix_log(x: Array) -> Array:
    if not jnp.iscomplexobj(check_square("x", x)):
        raise bad_type(f"'x' must be complex, but has dtype {x.dtype}.")
    return call_back(_logm, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


@kernel()
def _matrix_log_grad(x: Array, dout: Array) -> Array:
    """A function of the block matrix [[A, E], [0, A]] holds its derivative at A, along E, in the upper right."""
    adjoint, size = x.conj().mT, x.shape[-1]
    return _matrix_log.function(jnp.block([[adjoint, dout], [jnp.zeros_like(x), adjoint]]))[..., :size, size:]


class MatrixLogarithm(Primitive):
    """Return the principal logarithm of each complex matrix. SciPy computes it, on the host."""

    def __call__(self, x: Tensor) -> Tensor:
        return with_gradient(lambda: _matrix_log(x), [x], lambda saved, _, dout: [_matrix_log_grad(*saved, dout)])


@kernel(FLOAT_ONLY)
def _matrix_solve(matrix: Array, rhs: Array, *, adjoint: bool) -> tuple[Array, Array]:
    matrix, rhs = broadcast_system(matrix, rhs)
    return _with_breakdown(jnp.linalg.solve(conjugate_transpose(matrix) if adjoint else matrix, rhs), matrix, rhs)


def matrix_solve(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    """Return the `x` for which `matrix @ x` is `rhs`; with `adjoint`, for the conjugate transpose of `matrix`."""
    return _unless_singular(*_matrix_solve(matrix, rhs, adjoint=check_bool("adjoint", adjoint)))


class MatrixSolve(_MaybeAdjoint):
    """Operator form of `matrix_solve`."""

    def __call__(self, matrix: Tensor, rhs: Tensor) -> Tensor:
        return matrix_solve(matrix, rhs, self.adjoint)


@kernel(FLOAT_ONLY)
def _solve_triangular(a: Array, b: Array, *, trans: Any, lower: bool, unit: bool) -> Array:
    vector = b.ndim == a.ndim - 1
    x = lax.linalg.triangular_solve(
        *broadcast_system(a, b[..., None] if vector else b),
        left_side=True,
        lower=lower,
        transpose_a=trans not in (0, "N"),
        conjugate_a=trans in (2, "C"),
        unit_diagonal=unit,
    )
    return x[..., 0] if vector else x


def solve_triangular(a: Tensor, b: Tensor, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False) -> Tensor:
    """Solve `a @ x = b` for a triangle of `a`, transposed if `trans` is 1 or "T", and conjugated too if 2 or "C"."""
    trans, lower = check_choice("trans", trans, (0, 1, 2, "N", "T", "C")), check_bool("lower", lower)
    return _solve_triangular(a, b, trans=trans, lower=lower, unit=check_bool("unit_diagonal", unit_diagonal))


@kernel(FLOAT_ONLY, raw="ridge")
def _least_squares(matrix: Array, rhs: Array, ridge: Array | None) -> Array:
    check_rank("matrix", matrix, at_least=2)
    check_shape("rhs", rhs, matrix.shape[:-1] + rhs.shape[-1:])
    if ridge is not None:
        size = matrix.shape[-1]
        penalty = jnp.sqrt(jnp.asarray(ridge, matrix.real.dtype)) * jnp.eye(size, dtype=matrix.dtype)
        matrix = jnp.concatenate([matrix, jnp.broadcast_to(penalty, (*matrix.shape[:-2], size, size))], -2)
    solver = _pinv.function(matrix, None, None, hermitian=False)
    return jnp.matmul(solver[..., : rhs.shape[-2]], rhs, precision=precision("exact"))


@kernel(FLOAT_ONLY)
def _lstsq(matrix: Array, rhs: Array, *, ridge: float) -> Array:
    check_rank("input", matrix, 2)
    check_rank("A", rhs, 1, 2)
    check_shape("A", rhs, matrix.shape[:1] + rhs.shape[1:])
    return _least_squares.function(matrix, rhs[:, None] if rhs.ndim == 1 else rhs, ridge or None)


def lstsq(input: Tensor, A: Tensor) -> Tensor:
    """Return the smallest `x` among those that bring `input @ x` closest to `A`."""
    return _lstsq(input, A, ridge=0.0)


class Lstsq(Primitive):
    """Operator form of `lstsq`, with a penalty on the squares of `x`. Either `fast` gives the stable method."""

    @prim_attr_register
    def __init__(self, fast: bool = True, l2_regularizer: float = 0.0) -> None:
        self.fast, self.l2_regularizer = check_bool("fast", fast), check_float("l2_regularizer", l2_regularizer, 0)

    def __call__(self, x: Tensor, a: Tensor) -> Tensor:
        return _lstsq(x, a, ridge=self.l2_regularizer)


class MatrixSolveLs(Primitive):
    """`Lstsq` for batches of matrices, with the penalty as an input. As in MindSpore, it counts only if `fast`."""

    @prim_attr_register
    def __init__(self, fast: bool = True) -> None:
        self.fast = check_bool("fast", fast)

    def __call__(self, matrix: Tensor, rhs: Tensor, l2_regularizer: Any) -> Tensor:
        ridge = as_tensor(l2_regularizer)
        check_shape("l2_regularizer", ridge, ())
        check_values("l2_regularizer", ridge, lambda x: x >= 0, "at least 0")
        return _least_squares(matrix, rhs, ridge if self.fast else None)
