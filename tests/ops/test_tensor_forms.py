"""Operators and methods that are another spelling of something else, and the refusals of the less common operators."""

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn, ops
from tests.ops.opinfo import covers, randn


@covers(ops.Tensor, ops.type_as, ops.zero_, ops.put_)
def test_function_forms_of_methods():
    x = ops.Tensor([[1.5, 2.5], [3.5, 4.5]])
    cast = ops.type_as(x, Tensor(0, ms.int8))
    assert (cast.tolist(), cast.dtype) == ([[1, 2], [3, 4]], ms.int8)
    assert ops.put_(x, Tensor([3, 3]), Tensor([1.0, 2.0]), True) is x
    assert x.tolist() == [[1.5, 2.5], [3.5, 7.5]]
    assert ops.zero_(x) is x
    assert x.tolist() == [[0, 0], [0, 0]]


def test_matrix_methods():
    a, b = randn(3, 3) + 4 * np.eye(3), randn(3, 2)
    x = Tensor(b)
    assert x.addmm_(Tensor(a), Tensor(b), beta=2, alpha=3) is x
    np.testing.assert_allclose(x.asnumpy(), 2 * b + 3 * a @ b)
    solution, matrix = Tensor(b).triangular_solve(Tensor(a), transpose=True)
    np.testing.assert_allclose(solution.asnumpy(), np.linalg.solve(np.triu(a).T, b))
    np.testing.assert_array_equal(matrix.asnumpy(), a)


def test_requires_grad_switches_a_plain_tensors_gradient(mode):
    x = Tensor([2.0])
    for flag, of_input, of_step in ((False, 0, 0), (True, 4, 16)):  # recorded from MindSpore 2.10
        assert ms.grad(lambda a: a * a)(x.requires_grad_(flag)) == of_input
        assert ms.grad(lambda a, flag=flag: (a * 2).requires_grad_(flag) ** 2)(Tensor([2.0])) == of_step


def test_dlpack_methods():
    assert Tensor.from_dlpack(Tensor([1.0, 2.0]).to_dlpack()).tolist() == [1, 2]


def test_to_empty_keeps_the_parameters_and_their_types():
    net = nn.SequentialCell(nn.Dense(2, 3, "ones", dtype=ms.float16))
    weight = net[0].weight
    assert net.to_empty(recurse=False)[0].weight.sum() == 6
    assert net.to_empty(device="CPU")[0].weight is weight
    assert (weight.shape, weight.dtype, weight.sum()) == ((3, 2), ms.float16, 0)


def test_grey_pixels_have_finite_gradients():
    grey = Tensor([[[0.0, 0.0, 0.0], [0.5, 0.5, 0.5]]])
    assert np.isfinite(ms.grad(ops.RGBToHSV())(grey).asnumpy()).all()


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ops.UnravelIndex()(Tensor([6]), Tensor([2, 3])), ValueError, r"\[0, 6\), but holds 6"),
        (lambda: ops.ConfusionMatrix(2)(Tensor([0]), Tensor([-1])), IndexError, "'predictions'"),
        (lambda: ops.RaggedRange(ms.int32)(Tensor(0), Tensor(3), Tensor(0)), ValueError, "no step 0"),
        (lambda: ops.RaggedRange(ms.int32)(Tensor(0), Tensor(2**40), Tensor(1)), ValueError, "number of values"),
        (lambda: ops.RGBToHSV()(ops.ones((2, 4))), ValueError, "3 channels"),
        (lambda: ops.block_diag(ops.ones((1, 1, 1))), ValueError, "rank"),
        (lambda: ops.NuclearNorm()(ops.ones((2, 2, 2))), ValueError, "two axes"),
        (lambda: ops.MatrixSolveLs()(ops.eye(2), ops.eye(2), -1.0), ValueError, "'l2_regularizer'"),
        (lambda: ops.rotary_position_embedding(*[ops.ones((1, 1, 1, 3))] * 3), ValueError, "even size"),
    ],
)
def test_bad_input_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call()
