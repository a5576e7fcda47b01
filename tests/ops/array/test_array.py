"""Array operators: errors, views, the forms of 1.8, and gradients that the records do not reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers


def ramp(*shape):
    return Tensor(np.arange(np.prod(shape), dtype=np.float32).reshape(shape))


VIEWS = {
    "reshape": lambda x: x.reshape(3, 2),
    "ravel": lambda x: x.ravel(),
    "T": lambda x: x.T,
    "swapaxes": lambda x: x.swapaxes(0, 1),
    "squeeze": lambda x: x[:1].squeeze(),
    "diagonal": lambda x: x.diagonal(1),
}
PIECES = {
    "split": (lambda x: ops.split(x, 2, 1)[1], np.s_[:, 2:]),
    "unstack": (lambda x: ops.unstack(x, 1)[1], np.s_[:, 1]),
    "narrow": (lambda x: x.narrow(1, 1, 2), np.s_[:, 1:]),
    "slice": (lambda x: ops.slice(x, (1, 0), (1, 2)), np.s_[1:, :2]),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_write_to_a_view_reaches_its_base(name):
    x, truth = ramp(2, 3), ramp(2, 3).asnumpy()
    VIEWS[name](x)[1] = 9
    window = VIEWS[name](truth)
    window.setflags(write=True)
    window[1] = 9
    assert_array_equal(x.asnumpy(), truth)


@pytest.mark.parametrize("name", PIECES)
def test_a_piece_and_its_base_see_each_other(name):
    x, truth = ramp(2, 3), ramp(2, 3).asnumpy()
    cut, index = PIECES[name]
    piece = cut(x)
    piece[0] = truth[index][0] = 9
    x[1] = truth[1] = 7
    assert_array_equal(x.asnumpy(), truth)
    assert_array_equal(piece.asnumpy(), truth[index])


def test_storage_offset_and_viewing_bytes():
    assert (ramp(2, 3).storage_offset(), ramp(2, 3)[1, 1:].storage_offset()) == (0, 4)
    assert_array_equal(ramp(3).view(ms.int32).asnumpy(), ramp(3).asnumpy().view(np.int32))


ERRORS = [
    (ValueError, "do not settle", lambda: ramp(6).reshape(4, -1)),
    (ValueError, "do not settle", lambda: ramp(0).reshape(0, -1)),
    (ValueError, "only one size", lambda: ramp(6).reshape(-1, -1)),
    (ValueError, "twice", lambda: ops.transpose(ramp(2, 2), (0, 0))),
    (ValueError, "cannot be broadcast", lambda: ops.broadcast_to(ramp(2), (-1, 2))),
    (ValueError, "must agree", lambda: ops.concat([ramp(2, 2), ramp(2, 3)])),
    (ValueError, "empty", lambda: ops.stack([])),
    (ValueError, "add up", lambda: ops.split(ramp(4), [1, 2])),
    (ValueError, "equal pieces", lambda: ops.Split(0, 3)(ramp(4))),
    (ValueError, "leads away", lambda: ops.arange(5, 0)),
    (ValueError, "maxlen", lambda: ops.range(0, 10, 1, maxlen=5)),
    (ValueError, "repeat_interleave", lambda: ramp(2, 2).repeat(2)),
    (TypeError, "must be bool", lambda: ops.where(ramp(2), 1, 0)),
    (TypeError, "integers", lambda: ops.gather(ramp(2), ramp(1), 0)),
    (IndexError, "but got 2", lambda: ops.gather(ramp(2), Tensor([2]), 0)),
    (IndexError, "but got 2", lambda: ops.gather_nd(ramp(3, 2), Tensor([[2, 2]]))),
    (IndexError, "but holds 3", lambda: ops.unsorted_segment_sum(ramp(2), Tensor([0, 3]), 3)),
    (ValueError, "sorted", lambda: ops.SegmentSum()(ramp(2), Tensor([1, 0]))),
    (ValueError, "must have shape", lambda: ops.tensor_scatter_add(ramp(3, 2), Tensor([[0]]), ramp(2))),
    (ValueError, "must have shape", lambda: ops.scatter_add(ramp(3), Tensor([0, 1]), ramp(1))),
    (ValueError, "than the 1 elements", lambda: ramp(2).masked_scatter(Tensor([True, True]), ramp(1))),
    (ValueError, "does not fit", lambda: ops.slice(ramp(3), (2,), (2,))),
    (ValueError, "at most 2", lambda: ops.pad(ramp(1, 3), (3, 0), "reflect")),
    (ValueError, "only in the mode", lambda: ops.pad(ramp(1, 3), (1, 0), "reflect", 2.0)),
    (ValueError, "crops more", lambda: ops.pad(ramp(3), (-2, -2))),
    (ValueError, "multiple of 4", lambda: ops.pixel_shuffle(ramp(3, 1, 1), 2)),
    (ValueError, "'k'", lambda: ops.topk(ramp(2), 3)),
    (ValueError, "'q'", lambda: ops.quantile(ramp(2), 1.5)),
    (ValueError, "negative", lambda: ops.bincount(Tensor([-1]))),
    (ValueError, "sorted", lambda: ops.bucketize(ramp(2), [2.0, 1.0])),
]


@pytest.mark.parametrize(("kind", "text", "call"), ERRORS, ids=[text for _, text, _ in ERRORS])
def test_bad_input_is_named(kind, text, call):
    with pytest.raises(kind, match=text):
        call()


def test_a_refused_scatter_leaves_the_parameter_alone():
    weight = ms.Parameter(ramp(3))
    with pytest.raises(IndexError, match="ScatterAdd"):
        ops.ScatterAdd()(weight, Tensor([0, 3]), ramp(2) + 1)
    assert weight.tolist() == [0, 1, 2]


def test_forms_of_1_8_that_the_call_reveals():
    assert [x.shape for x in ops.split(ramp(4, 2), 0, 2)] == [(2, 2)] * 2
    assert ops.arange(1, stop=3, rtype=ms.int8).dtype is ms.int8
    assert [x.shape for x in ops.meshgrid((ramp(2), ramp(3)), "ij")] == [(2, 3)] * 2
    assert ramp(2, 2).repeat(2, axis=1).tolist() == ramp(2, 2).repeat(2, -1).tolist() == [[0, 0, 1, 1], [2, 2, 3, 3]]
    assert ramp(1, 1, 2).repeat(2, 2).tolist() == [[[0, 0, 1, 1]]]
    assert ramp(2, 2).flatten("F").tolist() == [0, 2, 1, 3]
    assert ops.SearchSorted(True)(ramp(2), ramp(1)).dtype is ms.int32


def test_calls_with_two_meanings_follow_2_10():
    assert [x.shape for x in ops.split(ramp(4, 2), 1, 1)] == [(4, 1)] * 2
    assert ramp(2, 3).transpose(0, 1).shape == (3, 2)
    assert ramp(2, 3).squeeze(0).shape == (2, 3)
    assert ramp(2).repeat(2).tolist() == [0, 1, 0, 1]


def test_calls_with_two_meanings_follow_1_8_on_request(v1):
    assert [x.shape for x in ops.split(ramp(4, 2), 1, 1)] == [(4, 2)]
    assert ramp(2, 3).transpose(0, 1).shape == (2, 3)
    assert ramp(2).repeat(2).tolist() == [0, 0, 1, 1]
    assert ops.arange(3).dtype is ms.int32
    assert ops.gather(ramp(3), Tensor([2, 3]), 0).tolist() == [2, 0]
    assert ops.gather_nd(ramp(2, 2), Tensor([[1, 1], [0, 2]])).tolist() == [3, 0]
    with pytest.raises(ValueError, match="size 1"):
        ramp(2, 3).squeeze(0)


def test_narrow_index_dtypes_reach_long_axes():
    x, last = ramp(300), Tensor([-1, 100], ms.int8)
    assert ops.gather(x, last, 0).tolist() == ops.gather_d(x, 0, last).tolist() == [299, 100]
    assert ops.one_hot(last, 300).asnumpy().sum(1).tolist() == [0, 1]


def test_scatters_and_distinct_elements_pass_gradients():
    x = Tensor([5.0, 1.0, 5.0])
    assert ms.grad(lambda x: ops.unique(x)[0])(x).tolist() == [1, 1, 0]
    update = ms.grad(lambda rows: ops.scatter_add(ops.zeros(3), Tensor([2, 2, 0]), rows) * ramp(3))
    assert update(x).tolist() == [2, 2, 0]


def test_embedding_options():
    ids, weight = Tensor([0, 1, 1, 2]), ms.Parameter(Tensor([[3.0, 4.0], [0.3, 0.4], [6.0, 8.0], [9.0, 9.0]]))
    gradient = ms.grad(lambda w: ops.embedding(ids, w, padding_idx=-2, scale_grad_by_freq=True))(weight)
    assert gradient.tolist() == [[1, 1], [1, 1], [0, 0], [0, 0]]
    rows = ops.embedding(ids, weight, max_norm=1.0)
    assert_allclose(weight.asnumpy(), [[0.6, 0.8], [0.3, 0.4], [0.6, 0.8], [9, 9]], 1e-6)
    assert_array_equal(rows.asnumpy(), weight.asnumpy()[[0, 1, 1, 2]])


def test_an_empty_segment_is_finite_in_half_precision():
    assert ops.unsorted_segment_max(ramp(1).half(), Tensor([0]), 2).tolist() == [0, -65504]


def test_topk_of_a_whole_axis_keeps_its_order_unless_sorted():
    assert [x.tolist() for x in ops.topk(Tensor([1, 3, 2]), 3, sorted=False)] == [[1, 3, 2], [0, 1, 2]]


def test_the_global_median_has_no_index():
    assert [x.item() for x in ops.Median(global_median=True)(Tensor([[9.0, 1.0], [4.0, 7.0]]))] == [4, 0]


@covers(ops.DType, ops.is_tensor, ops.is_floating_point, ops.is_complex, ops.is_nonzero, ops.IsInstance, ops.IsSubClass)
def test_questions_about_types():
    x = Tensor([2.0])
    assert ops.dtype(x) is ms.float32
    assert [ops.is_tensor(x), ops.is_floating_point(x), ops.is_complex(x), ops.is_nonzero(x)] == [
        True,
        True,
        False,
        True,
    ]
    assert [ops.is_tensor(2.0), ops.is_floating_point(x.int()), ops.is_nonzero(x * 0)] == [False] * 3
    assert [ops.IsInstance()(1, dtype) for dtype in (ms.int64, ms.float32)] == [True, False]
    assert [ops.IsSubClass()(dtype, ms.dtype.int_) for dtype in (ms.int8, ms.float32)] == [True, False]


@pytest.mark.parametrize(
    ("bounds", "count"), [((0, 0.3, 0.1), 3), ((1, 1.6, 0.1), 6), ((3.3, 1.1, -0.1), 22), ((0, 0.30001, 0.1), 4)]
)
def test_the_rounding_of_float32_bounds_adds_no_element_to_a_range(bounds, count):
    assert ops.Range()(*(ms.Tensor(bound, ms.float32) for bound in bounds)).shape == (count,)
