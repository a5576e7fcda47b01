"""The Primitives over the parts of sparse tensors, against dense NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse

import msjax as ms
from msjax import Tensor, ops
from msjax.ops.sparse import coordinate_operators as coo
from msjax.ops.sparse import matrix_operators as csr
from msjax.ops.sparse import segment_operators as segments
from tests.ops.opinfo import covers

A = np.array([[0, 2, 0, -1], [0, 0, 0, 0], [3, 0, 4, 5]], np.float32)
B = np.array([[1, -2, 0, 0], [0, -6, 0, 0], [0, 0, 7, 0]], np.float32)
ROW = np.array([1, 2, 4, 8], np.float32)


def parts(x):
    return Tensor(np.argwhere(x)), Tensor(x[x != 0]), Tensor(x.shape)


def dense(indices, values, shape):
    result = np.zeros(shape.asnumpy(), np.float32)
    result[tuple(indices.asnumpy().T)] = values.asnumpy()
    return result


def softmax(x):
    powers = np.exp(x) * (x != 0)
    return powers / np.maximum(powers.sum(-1, keepdims=True), 1e-30)


def same(got, want):
    np.testing.assert_allclose(np.asarray(got), want, rtol=1e-6)


def test_with_a_dense_operand():
    same(coo.SparseDenseCwiseAdd()(*parts(A), Tensor(ROW)), (A + ROW)[A != 0])
    same(coo.SparseDenseCwiseMul()(*parts(A), Tensor(ROW[:3, None])), (A * ROW[:3, None])[A != 0])
    same(coo.SparseDenseCwiseDiv()(*parts(A), Tensor(ROW)), (A / ROW)[A != 0])
    same(coo.SparseAddmm()(*parts(A), Tensor(B.T), Tensor(B[:, :3]), 2.0, 3.0), 2 * A @ B.T + 3 * B[:, :3])


def test_with_a_sparse_operand():
    same(dense(*coo.SparseSparseMaximum()(*parts(A), *parts(B)), Tensor(A.shape)), np.maximum(A, B))
    same(dense(*coo.SparseSparseMinimum()(*parts(A), *parts(B)), Tensor(A.shape)), np.minimum(A, B))
    same(dense(*coo.SparseAdd()(*parts(A), *parts(B), Tensor(0.0))), A + B)
    same(dense(*coo.SparseConcat(1)(*zip(parts(A), parts(B), strict=True))), np.hstack([A, B]))


@covers(ops.SparseSlice)
def test_slice_and_its_gradient():
    indices, values, shape = parts(A)
    same(dense(*ops.SparseSlice()(indices, values, shape, Tensor([1, 1]), Tensor([9, 2]))), A[1:, 1:3])
    same(ms.grad(lambda v: ops.SparseSlice()(indices, v, shape, (0, 2), (3, 2))[1])(values), [0, 1, 0, 1, 1])


def test_rearranging():
    indices, values, shape = parts(A)
    pieces = coo.SparseSplit(3)(Tensor(1), indices, values, shape)
    for i, want in enumerate(np.array_split(A, 3, 1)):
        same(dense(*pieces[i::3]), want)
    moved, new_shape = coo.SparseReshape()(indices, shape, Tensor([2, -1, 3]))
    same(dense(moved, values, new_shape), A.reshape(2, 2, 3))
    same(coo.SparseReorder()(indices[::-1], values[::-1], shape)[1], A[A != 0])
    same(coo.SparseSoftmax()(indices, values, shape), softmax(A)[A != 0])


def test_fill_empty_rows():
    indices, values, empty, moved = coo.SparseFillEmptyRows()(*parts(A), Tensor(9.0))
    same(dense(indices, values, Tensor(A.shape)), [A[0], [9, 0, 0, 0], A[2]])
    assert (empty.tolist(), moved.tolist()) == ([False, True, False], [0, 1, 3, 4, 5])


def test_coordinates_outside_the_shape_are_refused():
    with pytest.raises((IndexError, ValueError), match="3"):
        coo.SparseDenseCwiseAdd()(Tensor([[3, 0]]), Tensor([1.0]), Tensor([3, 4]), Tensor(ROW))


@pytest.mark.parametrize(("a", "b"), [(A, B), (np.stack([A, B]), np.stack([B, B]))])
def test_csr_matrices(a, b):
    x, y = (csr.SparseTensorToCSRSparseMatrix()(*parts(m)) for m in (a, b))
    same(x[2][:4], scipy.sparse.csr_array(A).indptr)
    same(csr.SparseMatrixNNZ()(*x), np.count_nonzero(a, (-2, -1)))
    to_dense = csr.CSRSparseMatrixToDense()
    same(to_dense(*csr.SparseMatrixTranspose()(*x)), a.swapaxes(-1, -2))
    same(to_dense(*csr.SparseMatrixSoftmax(ms.float32)(*x)), softmax(a))
    same(to_dense(*csr.SparseMatrixAdd()(*x, *y, Tensor(2.0), Tensor(3.0))), 2 * a + 3 * b)


def test_segments():
    inputs, sums = (Tensor(B), Tensor([0, 2, 1]), Tensor([0, 0, 2])), np.array([B[0] + B[2], 0 * ROW, B[1], 0 * ROW])
    sizes = np.array([[2], [1], [1], [1]])
    same(segments.SparseSegmentSum()(*inputs), sums[:3])
    same(segments.SparseSegmentSqrtN()(*inputs), (sums / sizes**0.5)[:3])
    same(segments.SparseSegmentSumWithNumSegments()(*inputs, Tensor([4])), sums)
    same(segments.SparseSegmentSqrtNWithNumSegments()(*inputs, Tensor(4)), sums / sizes**0.5)
    same(segments.SparseSegmentMeanWithNumSegments()(*inputs, Tensor([4])), sums / sizes)
