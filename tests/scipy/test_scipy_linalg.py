"""`scipy.linalg` and `scipy.fft`, against SciPy."""

import numpy as np
import pytest
import scipy.fft
import scipy.linalg

import msjax as ms
from msjax import Tensor
from msjax.scipy import fft, linalg

RNG = np.random.default_rng(0)
A, B, TALL = RNG.normal(size=(4, 4)), RNG.normal(size=(4, 2)), RNG.normal(size=(4, 3))
COMPLEX = A + 1j * RNG.normal(size=(4, 4))
CASES = {
    "block_diag": (lambda m, a, b: m.block_diag(a, b[0], b), A, B),
    "triangular": (lambda m, a, b: m.solve_triangular(a, b, "T", True), A, B[:, 0]),
    "inv": (lambda m, a: m.inv(a), A),
    "det": (lambda m, a: m.det(a), A),
    "cholesky": (lambda m, a: m.cholesky(a @ a.T), A),
    "cholesky_complex": (lambda m, a: m.cholesky(a), COMPLEX @ COMPLEX.conj().T),
    "cho_solve": (lambda m, a, b: m.cho_solve(m.cho_factor(a @ a.T), b), A, B[:, 0]),
    "cho_solve_lower": (lambda m, a, b: m.cho_solve(m.cho_factor(a @ a.T, True), b), A, B),
    "eigenvalues": (lambda m, a: m.eigh(a, lower=False, eigvals_only=True), A),
    "eigenvectors": (lambda m, a: m.eigh(a)[1] ** 2, A),
    "lu": (lambda m, a: m.lu(a), TALL),
    "lu_permuted": (lambda m, a: m.lu(a, True), A),
    "lu_factor": (lambda m, a: m.lu_factor(a), A),
    "lu_solve": (lambda m, a, b: m.lu_solve(m.lu_factor(a), b, 1), A, B[:, 0]),
    "lu_solve_complex": (lambda m, a, b: m.lu_solve(m.lu_factor(a), b, 2), COMPLEX, B + 1j),
    "lstsq": (lambda m, a, b: m.lstsq(a, b)[0], TALL, B),
}


def each(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("name", CASES)
def test_values_eager_and_compiled(name):
    call, *arrays = CASES[name]
    for run in (lambda *x: call(linalg, *x), ms.jit(lambda *x: call(linalg, *x))):
        for got, want in zip(each(run(*map(Tensor, arrays))), each(call(scipy.linalg, *arrays)), strict=True):
            np.testing.assert_allclose(got.asnumpy(), want, atol=1e-9)


@pytest.mark.parametrize("name", ["cho_solve", "eigenvalues", "lu_solve", "lstsq"])
def test_gradient_matches_differences_of_scipy(name):
    call, a, *rest = CASES[name]
    step = np.random.default_rng(1).normal(size=a.shape) * 1e-7
    want = (call(scipy.linalg, a + step, *rest) - call(scipy.linalg, a - step, *rest)).sum() / 2
    got = ms.grad(lambda x: call(linalg, x, *map(Tensor, rest)))(Tensor(a))
    np.testing.assert_allclose((got.asnumpy() * step).sum(), want, rtol=1e-5)


def test_lstsq_driver_chooses_the_results():
    for got, want in zip(
        linalg.lstsq(Tensor(TALL), Tensor(B), driver="gelsd"), scipy.linalg.lstsq(TALL, B), strict=True
    ):
        np.testing.assert_allclose(got.asnumpy(), want)
    assert [x.shape for x in linalg.lstsq(Tensor(TALL), Tensor(B[:, 0]))] == [(3,), (0,), (), (0,)]


def test_eigenvectors_have_a_fixed_sign():
    columns = np.linalg.eigh(A)[1]
    np.testing.assert_allclose(linalg.eigh(Tensor(A))[1].asnumpy(), columns * np.sign(columns[0]))


def test_pivots_give_the_order_of_rows():
    order = linalg.lu_pivots_to_permutation(linalg.lu_factor(Tensor(A))[1], 4)
    np.testing.assert_array_equal(order.asnumpy(), scipy.linalg.lu(A)[0].argmax(0))


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: linalg.inv(Tensor(TALL)), ValueError, "square"),
        (lambda: linalg.inv(Tensor(A, ms.float16)), TypeError, "Float16"),
        (lambda: linalg.cholesky(Tensor(-np.eye(2))), RuntimeError, "positive definite"),
        (lambda: linalg.eigh(Tensor(A), Tensor(A)), ValueError, "'b' is not implemented"),
        (lambda: linalg.solve_triangular(Tensor(A), Tensor(B[0])), ValueError, "shapes"),
        (lambda: linalg.lu_solve((Tensor(A), Tensor([0, 1, 2, 4])), Tensor(B)), ValueError, "pivots"),
        (lambda: fft.dct(Tensor(A), norm="forward"), ValueError, "norm"),
        (lambda: fft.dctn(Tensor(A), axes=(0, -2)), ValueError, "distinct"),
    ],
)
def test_bad_input(call, kind, text):
    with pytest.raises(kind, match=text):
        call()


@pytest.mark.parametrize(
    ("name", "x", "options"),
    [
        ("dct", TALL, {"n": 6, "axis": 0}),
        ("dct", COMPLEX, {}),
        ("idct", TALL, {"n": 2}),
        ("dctn", TALL, {}),
        ("idctn", TALL, {"s": (5,)}),
        ("idctn", TALL, {"s": (1, 7), "axes": (1, 0)}),
    ],
)
def test_cosine_transforms_are_orthonormal(name, x, options):
    want = getattr(scipy.fft, name)(x, norm="ortho", **options)
    np.testing.assert_allclose(getattr(fft, name)(Tensor(x), **options).asnumpy(), want, atol=1e-12)
