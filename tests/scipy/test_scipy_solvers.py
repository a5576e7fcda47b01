"""The iterative solvers and `scipy.optimize`, against direct solutions."""

import itertools

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor
from msjax.scipy import optimize
from msjax.scipy.sparse.linalg import bicgstab, cg, gmres

RNG = np.random.default_rng(0)
GENERAL, B = RNG.normal(size=(6, 6)) + 4 * np.eye(6), RNG.normal(size=6)
DEFINITE = GENERAL @ GENERAL.T
SYSTEMS = pytest.mark.parametrize(("solver", "a"), [(cg, DEFINITE), (bicgstab, GENERAL), (gmres, GENERAL)])


@SYSTEMS
def test_solution_and_convergence_at_any_scale(solver, a):
    for of_a, of_b in [(1, 1), (1, 1e-25), (1e-9, 1), (1, 0)]:
        x, info = solver(Tensor(a * of_a, ms.float32), Tensor(B * of_b, ms.float32))
        np.testing.assert_allclose(x.asnumpy(), np.linalg.solve(a * of_a, B * of_b), rtol=2e-3)
        assert info == 0
    assert solver(Tensor(a, ms.float32), Tensor(B, ms.float32), tol=1e-30, maxiter=2)[1] == 2


@SYSTEMS
def test_gradient_is_that_of_the_solution_even_when_it_starts_there(solver, a):
    x, back = np.linalg.solve(a, B), np.linalg.solve(a.T, np.ones(6))
    m = Tensor(np.diag(1 / np.diag(a)))
    da, db = ms.grad(lambda a, b: solver(a, b, Tensor(x), tol=1e-11, M=m)[0], (0, 1))(Tensor(a), Tensor(B))
    np.testing.assert_allclose(db.asnumpy(), back, rtol=1e-7)
    np.testing.assert_allclose(da.asnumpy(), -np.outer(back, x), rtol=1e-7)


def test_sparse_matrix():
    x, _ = bicgstab(Tensor(np.triu(GENERAL)).to_csr(), Tensor(B[:, None]), tol=1e-12)
    np.testing.assert_allclose(x.asnumpy(), np.linalg.solve(np.triu(GENERAL), B))


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit])
def test_function_for_a_matrix_passes_gradients_to_what_it_reads(wrap):
    def total(a):
        return cg(lambda v: a @ v * 2.0, Tensor(B), tol=1e-12, M=lambda v: v / 3)[0].sum()

    x, back = np.linalg.solve(2 * DEFINITE, B), np.linalg.solve(DEFINITE, np.ones(6))
    value, gradient = wrap(ms.value_and_grad(total))(Tensor(DEFINITE))
    np.testing.assert_allclose(value.asnumpy(), x.sum())
    np.testing.assert_allclose(gradient.asnumpy(), -np.outer(back, x))


def test_breakdown_is_reported():
    assert cg(Tensor(np.zeros((6, 6), np.float32)), Tensor(B, ms.float32))[1] == -1


def valley(x, centre):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (centre - x[0]) ** 2


@pytest.mark.parametrize("method", ["BFGS", "lbfgs"])
def test_minimize(method):
    found = optimize.minimize(valley, Tensor(np.zeros(2)), (2.0,), method)
    np.testing.assert_allclose(found.x.asnumpy(), [2, 4], rtol=1e-4)
    assert (found.success, found.status) == (True, 0)
    cut = optimize.minimize(valley, Tensor(np.zeros(2)), (2.0,), method, options={"maxiter": 2})
    assert (cut.success, cut.status, cut.nit) == (False, 1, 2)


def test_minimize_in_graph_mode(graph_mode):
    found = optimize.minimize(lambda x: ((x - 3) ** 2).sum(), Tensor([[0.0, 1.0]]), method="BFGS")
    np.testing.assert_allclose(found.x.asnumpy(), [[3, 3]], rtol=1e-5)


def test_minimize_does_not_ignore_bounds():
    with pytest.raises(NotImplementedError, match="bounds"):
        optimize.minimize(valley, Tensor(np.zeros(2)), (2.0,), "BFGS", bounds=[(0, 1)] * 2)


def test_line_search():
    found = optimize.line_search(lambda x: (x**2).sum(), Tensor([1.0, 2.0]), Tensor([-4.0, -8.0]))
    assert (found.failed, found.a_k, found.f_k) == (False, pytest.approx(0.25), pytest.approx(0))
    assert optimize.line_search(lambda x: (x**2).sum(), Tensor([1.0]), Tensor([1.0])).failed


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit])
def test_assignment(wrap):
    cost = GENERAL[:4, :4]
    best = min(itertools.permutations(range(4)), key=lambda columns: cost[range(4), columns].sum())
    assert wrap(optimize.linear_sum_assignment)(Tensor(cost), False)[1].tolist() == list(best)
    rows, columns = wrap(optimize.linear_sum_assignment)(Tensor([[0, 9], [1, 16], [4, 25]]), True, Tensor(1))
    assert (rows.tolist(), columns.tolist()) == ([2, -1], [0, -1])
    with pytest.raises(ValueError, match="NaN"):
        wrap(optimize.linear_sum_assignment)(Tensor(cost * np.nan), False)[0].asnumpy()
