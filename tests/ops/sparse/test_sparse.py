import numpy as np
import pytest
from scipy import sparse, special

import msjax as ms
from msjax import Tensor, nn, ops
from tests.ops.opinfo import covers, randn

A = np.array([[0, 0.5, 0, 0.25], [0, 0, 0, 0], [0.75, 0, -0.125, 0]])
B = np.array([[1, -0.5, 0, 0], [0, 2, 0, 0], [0, 0, 0.25, 3]])


def coo(matrix):
    m = sparse.coo_matrix(matrix)
    return ms.COOTensor(Tensor(np.stack([m.row, m.col], 1)), Tensor(m.data), m.shape)


def csr(matrix):
    m = sparse.csr_matrix(matrix)
    return ms.CSRTensor(Tensor(m.indptr), Tensor(m.indices), Tensor(m.data), m.shape)


def close(found, wanted):
    assert found.shape == np.shape(wanted)
    np.testing.assert_allclose(found.asnumpy(), wanted, 1e-9, 1e-12)


def same(found, wanted):
    assert (type(found), found.shape) == (type(wanted), wanted.shape)
    for part, truth in zip(found.to_tuple()[:-1], wanted.to_tuple()[:-1], strict=True):
        close(part, truth.asnumpy())


ELEMENTWISE = {
    "acos": np.arccos, "acosh": np.arccosh, "asin": np.arcsin, "asinh": np.arcsinh, "atan": np.arctan,
    "atanh": np.arctanh, "inv": np.reciprocal, "neg": np.negative, "sigmoid": special.expit,
    "relu": lambda x: x.clip(0), "relu6": lambda x: x.clip(0, 6), "softsign": lambda x: x / (1 + abs(x)),
    "abs": np.abs, "ceil": np.ceil, "cos": np.cos, "cosh": np.cosh, "exp": np.exp, "expm1": np.expm1,
    "floor": np.floor, "isfinite": np.isfinite, "isinf": np.isinf, "isnan": np.isnan, "log": np.log,
    "log1p": np.log1p, "round": np.round, "sin": np.sin, "sinh": np.sinh, "sqrt": np.sqrt, "square": np.square,
    "tan": np.tan, "tanh": np.tanh,
}  # fmt: skip


@covers(*(getattr(ops, f"{form}_{name}") for form in ("coo", "csr") for name in ELEMENTWISE))
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_functions_change_only_the_stored_values(name):
    matrix = np.array([[0, 0.4, 7.0], [-0.6, 0, np.nan]])
    for make in (coo, csr):
        x = make(matrix)
        with np.errstate(invalid="ignore"):
            wanted = x.with_values(Tensor(ELEMENTWISE[name](x.values.asnumpy())))
        same(getattr(ops, f"{make.__name__}_{name}")(x), wanted)


@covers(ops.dense_to_sparse_coo, ops.dense_to_sparse_csr, ops.csr_to_coo, ops.csr_to_dense, ops.coo2csr, ops.csr2coo)
@pytest.mark.parametrize("matrix", [A, np.zeros((2, 2))], ids=["some", "none"])
def test_conversions(matrix):
    same(Tensor(matrix).to_coo(), coo(matrix))
    same(Tensor(matrix).to_csr(), csr(matrix))
    same(csr(matrix).to_coo(), coo(matrix))
    close(coo(matrix).to_dense(), matrix)
    close(nn.SparseToDense()(csr(matrix)), matrix)


@covers(ops.coalesce, ops.Coalesce)
def test_repeated_and_unsorted_coordinates():
    indices, values = Tensor([[1, 2], [0, 1], [1, 2]]), Tensor([1.0, 2.0, 4.0])
    x, wanted = ms.COOTensor(indices, values, (2, 3)), np.array([[0, 2, 0], [0, 0, 5]])
    close(x.to_dense(), wanted)
    close(x.to_csr().to_dense(), wanted)
    same(x.coalesce(), coo(wanted))
    found = ops.Coalesce()(indices.T, values, Tensor([2, 3]))
    assert [part.tolist() for part in found] == [[[0, 1], [1, 2]], [2, 5], [2, 3]]


@covers(ops.coo_concat)
def test_concat():
    same(ops.coo_concat((coo(A), coo(B)), -1), coo(np.hstack([A, B])))
    same(ops.sparse_concat([coo(A), coo(B[:2])]), coo(np.vstack([A, B[:2]])))
    narrow = ms.COOTensor(Tensor([[29999]], ms.int16), Tensor([1]), (30000,))
    assert ops.coo_concat((narrow, narrow)).indices.tolist() == [[29999], [59999]]


@covers(ops.coo_add, ops.csr_add, ops.SparseTensorDenseAdd)
def test_sums():
    same(ops.coo_add(coo(A), coo(B), Tensor(0.25)), coo(np.where(abs(A + B) < 0.25, 0, A + B)))
    close((coo(A) - coo(B)).to_dense(), A - B)
    close(coo(A) - Tensor(B), A - B)
    same(ops.csr_add(csr(A), csr(B), Tensor(2.0), Tensor([-1.0])), csr(2 * A - B))


@covers(ops.csr_mul, ops.csr_div, ops.csr_gather)
def test_elementwise_products_with_dense_tensors():
    dense, x = randn(3, 4), csr(A)
    same(coo(A) * Tensor(dense), coo(A * dense))
    same(x * Tensor(dense[0]), csr(A * dense[0]))
    same(x / Tensor(dense[:, :1]), csr(A / dense[:, :1]))
    same(Tensor(dense) * x, csr(A * dense))
    same(x * 2, csr(A * 2))
    close(ops.csr_gather(x.indptr, x.indices, Tensor(dense), x.shape), dense[A != 0])


@covers(ops.csr_mv, ops.csr_mm, ops.SparseTensorDenseMatmul)
def test_matrix_products():
    close(csr(A).mv(Tensor(randn(4, 1))), A @ randn(4, 1))
    close(csr(A).mm(csr(B.T)).to_dense(), A @ B.T)
    close(ops.csr_mm(csr(A * 1j), csr(B), adjoint_a=True).to_dense(), -1j * A.T @ B)
    close(nn.SparseTensorDenseMatmul(True, True)(*coo(A).to_tuple(), Tensor(randn(2, 3))), A.T @ randn(2, 3).T)


@covers(ops.csr_reduce_sum, ops.csr_softmax)
def test_sums_and_softmax_along_an_axis():
    close(csr(A).sum(0), A.sum(0, keepdims=True))
    x = csr(A)
    deep = ms.CSRTensor(x.indptr, x.indices, x.values[:, None] * Tensor([1, 2]), (3, 4, 2))
    for axis in (1, -1):
        close(deep.sum(axis), (A[..., None] * [1, 2]).sum(axis, keepdims=True))
    logits = np.where(B != 0, B + 1000, -np.inf)
    same(ops.csr_softmax(csr(logits.clip(0)), ms.float64), csr(special.softmax(logits, 1)))


@covers(ops.DenseToCSRSparseMatrix, ops.CSRSparseMatrixToSparseTensor)
def test_batches_of_matrices():
    batch = np.stack([A, B])
    places = np.argwhere(batch)
    parts = ops.DenseToCSRSparseMatrix()(Tensor(batch), Tensor(places))
    close(parts[1], [0, 4, 9])
    close(parts[2], np.concatenate([sparse.csr_matrix(matrix).indptr for matrix in batch]))
    for found, wanted in zip(
        ops.CSRSparseMatrixToSparseTensor()(*parts), (places, batch[batch != 0], batch.shape), strict=True
    ):
        close(found, wanted)


def test_sparse_tensors_pass_through_compiled_functions():
    same(ms.jit(lambda x: ops.coo_neg(x).to_csr())(coo(A)), csr(-A))
    rows = ms.jit(lambda i, v: ms.RowTensor(i, v * 2, (3, 2)))(Tensor([1]), Tensor([[1.0, 2.0]]))
    assert (rows.indices.tolist(), rows.values.tolist(), rows.dense_shape) == ([1], [[2, 4]], (3, 2))


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit], ids=["eager", "compiled"])
def test_the_gradient_of_a_sparse_tensor_has_its_positions(wrap):
    dense = randn(4, 2)
    gradient = wrap(ms.grad(lambda x: x.mv(Tensor(dense))))(csr(A))
    same(gradient, csr((A != 0) * dense.sum(1)))


def test_positions_have_no_gradient():
    x = coo(A)
    of_indices, of_values = ms.grad(lambda i, v: ms.COOTensor(i, v, x.shape), (0, 1))(x.indices, x.values)
    close(of_indices, np.zeros((4, 2)))
    close(of_values, np.ones(4))


def test_vjp_keeps_the_positions():
    (gradient,) = ms.vjp(lambda x: x.to_dense(), coo(A))[1](Tensor(B + 5))
    same(gradient, coo((A != 0) * (B + 5)))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ms.COOTensor(Tensor([[0.0, 1.0]]), Tensor([1]), (2, 2)), TypeError, "must be integers"),
        (lambda: ms.COOTensor(Tensor([[0, 1]]), Tensor([1, 2]), (2, 2)), ValueError, r"shape \(2, 2\)"),
        (lambda: ms.COOTensor(Tensor([[0, 2]]), Tensor([1]), (2, 2)).to_dense(), IndexError, "2"),
        (lambda: ms.CSRTensor(Tensor([0, 2, 1]), Tensor([0]), Tensor([1]), (2, 2)).to_dense(), ValueError, "must rise"),
        (lambda: ops.coo_abs(csr(A)), TypeError, "must be COOTensor"),
        (lambda: ops.coo_concat((coo(A), coo(B[:2])), 1), ValueError, "only on axis 1"),
        (lambda: csr(A).mv(Tensor(B)), ValueError, "cannot multiply"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
