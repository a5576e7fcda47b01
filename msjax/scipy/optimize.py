"""`mindspore.scipy.optimize`. SciPy takes the steps, on the host, with values and gradients from msjax."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from msjax.base.checks import check_choice, check_int, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.core.tensor import Tensor
from msjax.runtime import context
from msjax.scipy.operands import inexact
from msjax.scipy.ops import LinearSumAssignment
from msjax.transforms.autodiff.grad import value_and_grad
from msjax.transforms.jit import jit

__all__ = ["OptimizeResults", "line_search", "linear_sum_assignment", "minimize"]


class OptimizeResults(NamedTuple):
    """What `minimize` found. `status` is 0 on convergence, 1 at `maxiter`, and 3 if a line search failed."""

    x: Tensor
    success: bool
    status: int
    fun: float
    jac: Tensor
    hess_inv: Tensor | None
    nfev: int
    njev: int
    nit: int


class LineSearchResults(NamedTuple):
    """The step `a_k` that `line_search` found, with the value and gradient there. A failed one has a step of 0."""

    failed: bool
    nit: int
    nfev: int
    ngev: int
    k: int
    a_k: float
    f_k: float
    g_k: Tensor
    status: int


class _Objective:
    """A function of a Tensor and its gradient, as functions of SciPy's flat float64 vectors."""

    def __init__(self, function: Callable[[Tensor], Tensor], jac: Any, like: Tensor) -> None:
        if like.is_complex():
            raise unsupported("a complex variable")
        both = value_and_grad(function) if jac is None else lambda x: (function(x), jac(x))
        self._both = jit(both) if context.get_context("mode") == context.GRAPH_MODE else both
        self._like, self.calls = like, 0
        self._last: tuple[bytes, float, np.ndarray] | None = None

    def tensor(self, x: np.ndarray) -> Tensor:
        return Tensor(x.reshape(self._like.shape), self._like.dtype)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        if self._last is None or self._last[0] != x.tobytes():
            value, gradient = self._both(self.tensor(x))
            if value.size != 1:
                raise bad_value(f"the function must return one number, but returned shape {value.shape}.")
            self._last, self.calls = (x.tobytes(), float(value), _flat(gradient)), self.calls + 1
        return self._last[1], self._last[2].copy()


def _flat(x: Tensor) -> np.ndarray:
    return x.asnumpy().astype(np.float64).reshape(-1)


def minimize(
    func: Callable[..., Tensor], x0: Tensor, args: tuple[Any, ...] = (), method: str | None = None,
    jac: Callable[[Tensor], Tensor] | None = None, hess: None = None, hessp: None = None, bounds: None = None,
    constraints: tuple[Any, ...] = (), tol: float | None = None, callback: None = None,
    options: dict[str, Any] | None = None,
) -> OptimizeResults:  # fmt: skip
    """Find a local minimum of `func(x, *args)`, starting from `x0`.

    Args:
        method: "BFGS" or "LBFGS", in any case.
        jac: The gradient, as a function of `x` alone. By default it is derived.
        tol: The default of `gtol`.
        options: `maxiter` (200 for each variable), and `gtol` (1e-5), the gradient's norm at which to stop. For BFGS
            `norm` (infinity) is that norm's order. LBFGS has `history_size` (20) and `line_search_maxiter` (20).
    """
    import scipy.optimize

    if str(method).lower() == "lagrange":
        raise unsupported("the method 'lagrange'")
    limited = str(check_choice("method", str(method).lower(), ("bfgs", "lbfgs"))) == "lbfgs"
    unused = {"hess": hess, "hessp": hessp, "bounds": bounds, "constraints": constraints or None, "callback": callback}
    for name, value in unused.items():
        if value is not None:
            raise unsupported(f"'{name}'")
    check_type("args", args, tuple)
    x0 = inexact("x0", x0)
    given = {"maxiter": 200 * x0.size, "gtol": 1e-5 if tol is None else tol, "norm": np.inf, "line_search_maxiter": 20}
    given |= {"history_size": 20} if limited else {}
    for name, value in (options or {}).items():
        check_choice("a key of options", name, tuple(given))
        given[name] = given[name] if value is None else value
    settings = {"maxiter": check_int("maxiter", given["maxiter"], 0), "gtol": given["gtol"]}
    if limited:
        check_choice("norm", given["norm"], (np.inf,))
        settings |= {"maxcor": given["history_size"], "maxls": given["line_search_maxiter"]}
        settings |= {"ftol": 0, "maxfun": sys.maxsize}
    else:
        settings["norm"] = given["norm"]
    objective = _Objective(lambda x: func(x, *args), jac, x0)
    found = scipy.optimize.minimize(
        objective, _flat(x0), method="L-BFGS-B" if limited else "BFGS", jac=True, options=settings
    )
    success = bool(np.linalg.norm(found.jac, given["norm"]) <= given["gtol"])
    return OptimizeResults(
        objective.tensor(found.x), success, 0 if success else 1 if found.status == 1 else 3, float(found.fun),
        objective.tensor(found.jac), None if limited else Tensor(found.hess_inv, x0.dtype),
        objective.calls, objective.calls, found.nit,
    )  # fmt: skip


def line_search(
    f: Callable[[Tensor], Tensor], xk: Tensor, pk: Tensor, jac: Callable[[Tensor], Tensor] | None = None,
    gfk: Tensor | None = None, old_fval: Any = None, old_old_fval: Any = None, c1: float = 1e-4, c2: float = 0.9,
    maxiter: int = 20,
) -> LineSearchResults:  # fmt: skip
    """Find a step from `xk` along `pk` that meets the strong Wolfe conditions.

    `gfk` and `old_fval` are the gradient and value at `xk`, if known, and `old_old_fval` the value a step earlier.
    """
    import scipy.optimize

    check_int("maxiter", maxiter, 1)
    objective = _Objective(f, jac, xk := inexact("xk", xk))
    start, direction = _flat(xk), _flat(inexact("pk", pk))
    if start.shape != direction.shape:
        raise bad_value(f"'pk' must have the shape of 'xk', {xk.shape}, but has shape {pk.shape}.")
    value, gradient = objective(start) if gfk is None or old_fval is None else (float(old_fval), _flat(gfk))
    before = objective.calls
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*line search")  # `failed` says so
        step, *_, slope = scipy.optimize.line_search(
            lambda x: objective(x)[0], lambda x: objective(x)[1], start, direction, gradient, value,
            None if old_old_fval is None else float(old_old_fval), c1=c1, c2=c2, maxiter=maxiter,
        )  # fmt: skip
    failed, trials = slope is None, objective.calls - before
    if not failed:
        value, gradient = objective(start + step * direction)
    return LineSearchResults(
        failed, trials, objective.calls, objective.calls, trials + 1, 0.0 if failed else float(step), value,
        objective.tensor(gradient), 1 if step is None else 3 if failed else 0,
    )  # fmt: skip


def linear_sum_assignment(
    cost_matrix: Tensor, maximize: bool = False, dimension_limit: Tensor | int = sys.maxsize
) -> tuple[Tensor, Tensor]:
    """Return the rows and columns of the matching with the least total cost, or with `maximize` the greatest.

    Only the first `dimension_limit` columns take part, and -1 fills the results to the matrix's shorter side.
    """
    return LinearSumAssignment()(cost_matrix, dimension_limit, maximize)
