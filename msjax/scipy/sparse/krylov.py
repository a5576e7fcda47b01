"""Iterative solvers on arrays, with the derivative of the exact solution.

`jax.scipy` does not say whether its `cg` and `bicgstab` converged, so those two are written here.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import jax.scipy.sparse.linalg
from jax import Array, lax

Product: TypeAlias = Callable[[Array], Array]
# Takes A, M, b, the residual to reach and the most steps. Starts from zero, and gives x and whether it got there.
Method: TypeAlias = Callable[[Product, Product, Array, Array, Array], tuple[Array, Array]]

_norm = jnp.linalg.norm


def _dot(x: Array, y: Array) -> Array:
    return (x * y).sum()


def _iterate(step: Callable[..., Any], start: tuple[Array, ...], goal: Array, most: Array) -> tuple[Array, Array]:
    """Repeat `step` on a state that begins with x and its residual. A breakdown gives NaN, which ends the loop."""
    _, (x, residual, *_) = lax.while_loop(
        lambda state: (state[0] < most) & (_norm(state[1][1]) > goal),
        lambda state: (state[0] + 1, step(*state[1])),
        (jnp.zeros_like(most), start),
    )
    return x, _norm(residual) <= goal


def cg(a: Product, m: Product, b: Array, goal: Array, most: Array) -> tuple[Array, Array]:
    def step(x: Array, r: Array, p: Array, last_rho: Array) -> tuple[Array, ...]:
        rho = _dot(r, z := m(r))
        p = z + rho / last_rho * p
        alpha = rho / _dot(p, q := a(p))
        return x + alpha * p, r - alpha * q, p, rho

    zero = jnp.zeros_like(b)
    return _iterate(step, (zero, b, zero, jnp.ones((), b.dtype)), goal, most)


def bicgstab(a: Product, m: Product, b: Array, goal: Array, most: Array) -> tuple[Array, Array]:
    def step(x: Array, r: Array, p: Array, v: Array, last_rho: Array, alpha: Array, omega: Array) -> tuple[Array, ...]:
        rho = _dot(b, r)
        p = r + rho / last_rho * alpha / omega * (p - omega * v)
        v = a(along_p := m(p))
        alpha = rho / _dot(b, v)
        s = r - alpha * v
        t = a(along_s := m(s))
        omega = jnp.where(_norm(s) <= goal, 0, _dot(t, s) / _dot(t, t))
        return x + alpha * along_p + omega * along_s, s - omega * t, p, v, rho, alpha, omega

    zero, one = jnp.zeros_like(b), jnp.ones((), b.dtype)
    return _iterate(step, (zero, b, zero, zero, one, one, one), goal, most)


def gmres(a: Product, m: Product, b: Array, goal: Array, most: Array, *, restart: int) -> tuple[Array, Array]:
    # JAX's has absolute thresholds, and judges the preconditioned residual. So it gets one cycle at a time, of a
    # system that is scaled to 1, and the true residual is judged here.
    def step(x: Array, r: Array) -> tuple[Array, Array]:
        size = _norm(start := m(r))
        gain = _norm(m(a(start / size)))
        change, _ = jax.scipy.sparse.linalg.gmres(
            lambda v: m(a(v)) / gain, start / size, tol=jnp.maximum(goal / _norm(r), jnp.finfo(b.dtype).eps),
            restart=restart, maxiter=1, solve_method="incremental",
        )  # fmt: skip
        x = x + change * (size / gain)
        return x, b - a(x)

    return _iterate(step, (jnp.zeros_like(b), b), goal, most)


def solve(
    method: Method, a: Callable[[Any, Array], Array], m: Callable[[Any, Array], Array], a_parts: Any, m_parts: Any,
    b: Array, x0: Array, tol: Any, atol: Any, most: Any,
) -> tuple[Array, Array]:  # fmt: skip
    """Return the `x` for which `a(a_parts, x)` is `b`, and 0; or `most` if unconverged, or -1 if broken down."""
    fixed, m_parts, target, x0, tol, atol = lax.stop_gradient((a_parts, m_parts, b, x0, tol, atol))
    tol, atol, most = jnp.asarray(tol, b.dtype), jnp.asarray(atol, b.dtype), jnp.asarray(most, jnp.int32)
    precondition = functools.partial(m, m_parts)

    def length(v: Array) -> Array:  # without overflow or underflow in the squares
        largest = jnp.abs(v).max(initial=jnp.finfo(v.dtype).tiny)
        return largest * _norm(v / largest)

    def scaled(product: Product, inverse: Product, rhs: Array, goal: Array) -> tuple[Array, Array]:
        size = jnp.where(rhs.any(), length(rhs), 1)
        x, converged = method(product, inverse, rhs / size, goal / size, most)
        return x * size, converged

    x0 = jnp.where(target.any(), x0, 0)
    goal = jnp.maximum(tol * length(target), atol)
    change, converged = scaled(functools.partial(a, fixed), precondition, target - a(fixed, x0), goal)
    x = x0 + change
    info = jnp.where(converged, 0, jnp.where(jnp.isfinite(x).all(), most, -1))

    def transposed(v: Array) -> Array:
        return jax.linear_transpose(precondition, v)(v)[0]

    def for_derivative(inverse: Product) -> Callable[[Product, Array], Array]:
        return lambda product, rhs: scaled(product, inverse, rhs, tol * length(rhs))[0]

    # The right side is zero, so this takes no step. Its derivative is that of the solution, whatever `x0` was.
    residual = b - a(a_parts, x)
    nothing = jnp.where(info < 0, 0, residual - lax.stop_gradient(residual))
    product = functools.partial(a, a_parts)
    return x + lax.custom_linear_solve(product, nothing, for_derivative(precondition), for_derivative(transposed)), info
