import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, ops


@pytest.fixture
def x():
    return Tensor([[1.0, 5.0], [4.0, 2.0]])


def lists(pair):
    return [item.tolist() for item in pair]


def test_the_form_of_a_call_says_whether_max_returns_indices(x):
    assert x.max().item() == 5
    for values in (x.max(axis=1), x.max((1,)), x.max(1, keepdims=False)):
        assert values.tolist() == [5, 4]
    for pair in (x.max(1), x.max(dim=1), x.max(axis=1, return_indices=True), ops.max(x, 1)):
        assert lists(pair) == [[5, 4], [1, 0]]
    assert lists(ops.min(x)) == [1, 0]
    assert lists(ops.max(x, 1, keep_dims=False)) == [[1, 0], [5, 4]]


def test_extremes_in_v1(v1, x):
    assert x.max(1).tolist() == [5, 4]
    assert lists(ops.max(x)) == lists(x.argmax_with_value()) == [[1, 0], [4, 5]]
    assert ops.argmin(x).tolist() == [0, 1]
    assert x.argmin().item() == 0
    assert lists(x.arg_min_with_value(1)) == [[0, 1], [1, 2]]
    assert ops.ReduceMax()(x, (1, -1)).tolist() == [5, 4]
    assert x.argmax().dtype is ops.ArgMaxWithValue()(x)[0].dtype is ms.int32


def test_std_and_sum_in_v1(v1, x):
    assert lists(ops.std(x)) == pytest.approx([np.std([1, 5, 4, 2], ddof=1), 3])
    assert x.std().tolist() == pytest.approx(np.std([1, 5, 4, 2]))
    assert x.astype(ms.int32).sum().dtype is (x > 1).sum().dtype is ms.int32


def test_methods_take_both_sets_of_keywords(x):
    assert x.sum(0, True).tolist() == x.sum(axis=0, keepdims=True).tolist() == x.sum(dim=0, keepdim=True).tolist()
    assert x.sum(0, ms.int32, initial=10).tolist() == [15, 17]
    assert x.var(0).tolist() == [2.25, 2.25]
    assert x.var(dim=0).tolist() == x.var(0, correction=1).tolist() == [4.5, 4.5]
    assert x.cumsum().tolist() == [1, 6, 10, 12]


def test_narrow_dtypes_do_not_overflow_on_the_way():
    assert Tensor([60000, 60000], ms.float16).mean().item() == 60000
    assert Tensor([100, 100], ms.int8).mean().item() == 100
    assert Tensor([100, 100], ms.int8).sum().item() == 200
    assert Tensor([100, 100], ms.int8).cumsum(0).tolist() == [100, 200]


def test_a_mean_of_equal_numbers_is_that_number():
    whole = np.arange(1, 65, dtype=np.float32)
    assert Tensor(np.tile(whole, (41, 1))).mean(0).tolist() == whole.tolist()


def test_skip_mode_reduces_nothing_over_no_axes(x):
    assert ops.ReduceSum(skip_mode=True)(x, ()).tolist() == x.tolist()
    assert ops.ReduceSum()(x, ()).item() == 12


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: ops.ReduceSum()(x, 2), ValueError, r"ReduceSum.*\[-2, 2\)"),
        (lambda x: ops.ReduceMean(keep_dims=1), TypeError, "keep_dims"),
        (lambda x: x.sum(0, dim=1), TypeError, "only one"),
        (lambda x: x[:0].max(), ValueError, "empty axis"),
        (lambda x: x[:0].argmax(0), ValueError, "empty axis"),
        (lambda x: x.amax(where=x > 1), ValueError, "initial"),
        (lambda x: x.sum_to_size(3), ValueError, r"\(3,\)"),
        (lambda x: ops.cov(x, aweights=-x[0]), ValueError, "at least 0"),
        (lambda x: ops.trapz(x, x.reshape(-1)), ValueError, "has 4"),
    ],
)
def test_bad_input_is_named(x, call, error, words):
    with pytest.raises(error, match=words):
        call(x)
