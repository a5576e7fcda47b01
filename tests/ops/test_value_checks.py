"""What MindSpore refuses by value is refused in eager and in compiled code."""

import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, mint, ops
from msjax import numpy as mnp
from msjax.runtime import context


def floats(values):
    return Tensor(np.array(values, np.float32))


def ints(values):
    return Tensor(np.array(values, np.int32))


ROWS, SCORES, FRAMES = floats([[1], [2]]), floats([[1, 2]]), floats(np.zeros((2, 1, 3)))
DEFINITE, INDEFINITE, SINGULAR = floats([[2, 1], [1, 2]]), floats([[1, 2], [2, 1]]), floats([[1, 2], [2, 4]])
IMAGE, PLACES = floats(np.ones((1, 1, 4, 4))), Tensor([[0, 0], [0, 1]])
ROI = floats([[0, 0, 0, 2, 2]])

# The error, a function of one Tensor, a value that it takes, and one of that shape that it refuses.
REFUSALS = {
    "cholesky": (RuntimeError, ops.cholesky, DEFINITE, INDEFINITE),
    "inverse": (ValueError, ops.inverse, INDEFINITE, SINGULAR),
    "matrix_power": (ValueError, lambda x: ops.matrix_power(x, -2), INDEFINITE, SINGULAR),
    "matrix_solve": (ValueError, lambda x: ops.matrix_solve(x, ROWS), INDEFINITE, SINGULAR),
    "lu_solve": (ValueError, lambda p: ops.lu_solve(ROWS, DEFINITE, p), ints([2, 2]), ints([0, 2])),
    "cross_entropy": (ValueError, lambda y: ops.cross_entropy(SCORES, y), ints([-100]), ints([2])),
    "nll_loss": (ValueError, lambda y: ops.nll_loss(SCORES, y), ints([1]), ints([-1])),
    "multi_margin_loss": (ValueError, lambda y: ops.multi_margin_loss(SCORES, y), ints([1]), ints([2])),
    "bce": (RuntimeError, lambda p: ops.binary_cross_entropy(p, floats([1])), floats([np.nan]), floats([1.5])),
    "ctc label": (ValueError, lambda y: ops.ctc_loss(FRAMES, y, [2], [1])[0], ints([[1, 9]]), ints([[9, 1]])),
    "ctc frames": (ValueError, lambda n: ops.ctc_loss(FRAMES, ints([[1]]), n, [1])[0], ints([2]), ints([3])),
    "ctc long": (RuntimeError, lambda n: ops.ctc_loss(FRAMES, ints([[1, 2]]), n, [2])[0], ints([2]), ints([1])),
    "CTCLoss": (RuntimeError, lambda n: ops.CTCLoss()(FRAMES, PLACES, ints([0, 1]), n)[0], ints([2]), ints([1])),
    "segments": (IndexError, lambda i: ops.unsorted_segment_sum(ROWS, i, 2), ints([-1, 1]), ints([0, 2])),
    "reverse_sequence": (ValueError, lambda n: ops.reverse_sequence(SCORES, n, 1), ints([2]), ints([3])),
    "masked_scatter": (ValueError, lambda m: SCORES.masked_scatter(m > 0, ROWS[0]), ints([0, 1]), ints([1, 1])),
    "UnravelIndex": (ValueError, lambda i: ops.UnravelIndex()(i, ints([2, 3])), ints([5]), ints([6])),
    "ROIAlign": (IndexError, lambda rois: ops.ROIAlign(1, 1, 1.0)(IMAGE, rois), ROI, ROI + 1),
    "bernoulli": (ValueError, lambda p: ops.bernoulli(p, p), floats([1]), floats([1.5])),
    "multinomial": (ValueError, lambda w: ops.multinomial(w, 1), floats([0, 1]), floats([0, 0])),
    "mvlgamma": (ValueError, lambda x: ops.mvlgamma(x, 3), floats([1.5]), floats([1])),
    "quantile": (ValueError, lambda q: ops.quantile(ROWS, q), floats(1), floats(1.5)),
    "histc": (ValueError, lambda x: ops.histc(x, 2), floats([1, 2]), floats([1, np.inf])),
    "bucketize": (ValueError, lambda edges: ops.bucketize(ROWS, edges), floats([1, 1]), floats([2, 1])),
    "CheckNumerics": (ValueError, ops.CheckNumerics(), floats([1]), floats([np.nan])),
    "clip_by_norm": (RuntimeError, lambda x: ops.clip_by_norm(x, 1, 2, True), floats([3]), floats([np.inf])),
    "csr2coo": (ValueError, lambda ends: ops.csr2coo(ends, 2), ints([0, 1, 2]), ints([0, 3, 2])),
    "gcd": (ValueError, lambda x: mnp.gcd(x, 4), floats([6]), floats([6.5])),
    "digitize": (ValueError, lambda edges: mnp.digitize(ROWS, edges), floats([3, 2, 1]), floats([1, 3, 2])),
    "geomspace": (ValueError, lambda x: mnp.geomspace(x, 8, 3), floats(2), floats(0)),
    "gather": (IndexError, lambda i: ops.gather(ROWS, i, 0), ints([-2]), ints([2])),
    "gather_nd": (IndexError, lambda i: ops.gather_nd(ROWS, i), ints([[1, 0]]), ints([[-1, 0]])),
    "gather_elements": (IndexError, lambda i: ops.gather_elements(ROWS, 0, i), ints([[-1]]), ints([[2]])),
    "embedding": (IndexError, lambda i: ops.embedding(i, ROWS), ints([1]), ints([2])),
    "take": (IndexError, lambda i: mint.take(ROWS, i), ints([-2]), ints([-3])),
    "scatter_nd": (IndexError, lambda i: ops.scatter_nd(i, floats([1]), (2,)), ints([[1]]), ints([[-1]])),
    "index_add": (IndexError, lambda i: mint.index_add(ROWS, 0, i, floats([[1]])), ints([1]), ints([-1])),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSALS)
def test_refused_eagerly_and_compiled(name):
    kind, function, good, bad = REFUSALS[name]
    compiled = ms.jit(lambda x: function(x))
    np.testing.assert_allclose(compiled(good).asnumpy(), function(good).asnumpy(), 1e-5)
    for form in (function, compiled):
        with pytest.raises(kind, match=r"must|holds|selects"):
            form(bad).asnumpy()
    compiled(good).asnumpy()  # the error is raised once


def test_a_check_in_a_branch_that_is_not_taken_does_not_raise():
    @ms.jit
    def factor(x):
        return ops.cholesky(x) if ops.det(x) > 0 else x

    assert factor(INDEFINITE).tolist() == INDEFINITE.tolist()


def test_a_compiled_step_names_its_bad_label_and_leaves_no_nan():
    table = Parameter(floats([[1, 2], [3, 4]]))

    @ms.jit
    def step(tokens, labels):
        gradient = ms.grad(lambda: ops.cross_entropy(ops.embedding(tokens, table), labels), None, [table])()[0]
        return ops.assign_sub(table, gradient)

    with pytest.raises(ValueError, match="holds 7"):
        step(ints([0]), ints([7])).asnumpy()
    with pytest.raises(IndexError, match="got 5"):
        step(ints([5]), ints([0])).asnumpy()
    assert np.isfinite(table.asnumpy()).all()


def test_a_compiled_write_out_of_range_is_dropped():
    weight = Parameter(floats([1, 2]))
    with pytest.raises(IndexError):
        ms.jit(lambda rows: ops.scatter_add(weight, rows, floats([5, 6, 7])))(ints([0, -1, 2])).asnumpy()
    assert weight.tolist() == [6, 2]


def test_one_bad_example_among_those_mapped_raises():
    with pytest.raises(RuntimeError, match="positive definite"):
        ms.vmap(ops.cholesky)(ops.stack([DEFINITE, INDEFINITE])).asnumpy()


def test_nan_in_a_system_is_not_called_singular():
    assert np.isnan(ops.inverse(floats([[np.nan, 0], [0, 1]])).asnumpy()).any()
    assert np.isnan(ops.matrix_solve(DEFINITE, floats([[np.nan], [1]])).asnumpy()).all()


def test_a_refused_update_leaves_the_parameter_alone():
    weight = Parameter(floats([1, 2]))
    with pytest.raises(IndexError, match="-1"):
        ops.scatter_add(weight, ints([0, -1]), floats([5, 5]))
    with pytest.raises(ValueError, match="other than 0"):
        ops.scatter_div(weight, ints([0]), floats([0]))
    assert weight.tolist() == [1, 2]


def test_a_scatter_at_coordinates_saturates_integers_that_it_divides_by_0():
    found = ops.scatter_nd_div(Parameter(ints([7, -7, 0, 7])), ints([[0], [1], [2], [3]]), ints([0, 0, 0, -2]))
    assert found.tolist() == [2**31 - 1, -(2**31), 0, -3]


def test_on_a_gpu_gathers_read_zeros_and_scatters_skip(monkeypatch):
    monkeypatch.setitem(context.options, "device_target", "GPU")
    rows, updates, x = ints([1, 2, -1]), floats([10, 20, 30]), floats([1, 2])
    assert ops.gather(x, rows, 0).tolist() == ops.gather_nd(x, rows[:, None]).tolist() == [2, 0, 0]
    assert ops.tensor_scatter_add(x, rows[:, None], updates).tolist() == [1, 12]
    assert ops.scatter_add(Parameter(x), rows, updates).tolist() == [1, 12]
    assert ops.unsorted_segment_sum(updates, rows, 2).tolist() == [0, 10]
