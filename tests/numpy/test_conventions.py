"""What `mindspore.numpy` settles for itself: dtypes, copies, random numbers, errors, gradients and compilation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import msjax as ms
import msjax.numpy as mnp
from msjax import Tensor


@pytest.mark.parametrize(
    ("given", "dtype"),
    [(int, ms.int32), ("float", ms.float32), ("Float64", ms.float64), (np.uint8, ms.uint8), ("B", ms.uint8)],
)
def test_a_dtype_may_be_a_name_or_a_python_or_numpy_type(given, dtype):
    assert mnp.asarray([1], given).dtype is dtype


def test_only_python_data_is_narrowed_and_only_if_it_fits():
    assert mnp.asarray(np.ones(1)).dtype is ms.float64
    assert mnp.asarray([0.1], ms.float64).tolist() == [0.1]
    assert mnp.asarray([2**40 + 1]).tolist() == [2**40 + 1]
    assert mnp.add(Tensor([200], ms.uint8), 100).tolist() == [300]


def test_promotion():
    assert mnp.promote_types(mnp.int64, "float16") is ms.float16
    assert mnp.promote_types(mnp.uint64, int) is ms.float64
    assert mnp.result_type("i1", mnp.uint8, True) is ms.int16
    assert mnp.result_type([1], Tensor([1.0])) is ms.float32


def test_array_and_full_copy_and_asarray_does_not():
    x = mnp.zeros(2)
    assert mnp.asarray(x) is x
    assert mnp.array(x, copy=False) is x
    for result in (mnp.array(x), mnp.array(x, ndmin=2), mnp.full((2, 2), x)):
        result[-1] = 1
    assert x.tolist() == [0, 0]


def test_grids_from_slices():
    assert_array_equal(mnp.mgrid[:2, 1:6:2].asnumpy(), np.mgrid[:2, 1:6:2])
    assert_allclose(mnp.mgrid[-1:1:5j].asnumpy(), np.mgrid[-1:1:5j])
    assert [x.tolist() for x in mnp.ogrid[:2, 1:3]] == [x.tolist() for x in np.ogrid[:2, 1:3]]


def test_a_mask_in_ix_picks_positions():
    assert [x.tolist() for x in mnp.ix_([True, False, True], [1])] == [[[0], [2]], [[1]]]


def test_bincount_counts_negatives_as_zero_and_drops_what_is_beyond_length():
    assert mnp.bincount([-2, 0, 1, 7], length=3).tolist() == [2, 1, 0]


def test_random_numbers_have_their_distribution_and_follow_the_seed():
    ms.set_seed(3)
    uniform, normal, integers = mnp.rand(4000), mnp.randn((4000,)), mnp.randint(2, 5, 4000)
    assert (uniform.dtype, normal.dtype, integers.dtype) == (ms.float32, ms.float32, ms.int32)
    assert_allclose([uniform.asnumpy().mean(), uniform.asnumpy().var()], [1 / 2, 1 / 12], atol=0.02)
    assert_allclose([normal.asnumpy().mean(), normal.asnumpy().std()], [0, 1], atol=0.06)
    assert set(integers.tolist()) == {2, 3, 4}
    assert mnp.rand(4000).tolist() != uniform.tolist()
    ms.set_seed(3)
    assert mnp.rand(4000).tolist() == uniform.tolist()


def test_gradients_reach_tensors_in_a_list_eagerly_and_compiled():
    def loss(x, y):
        return mnp.sum(mnp.multiply(mnp.array([[x, 2.0], [y, x]]), mnp.linspace(1, 2, 2)))

    gradient = ms.grad(loss, (0, 1))
    for run in (gradient, ms.jit(gradient)):
        assert [g.tolist() for g in run(Tensor(5.0), Tensor(7.0))] == [3, 1]


def test_functions_that_check_values_still_compile():
    @ms.jit
    def summary(x):
        return mnp.histogram(x, 2)[0], mnp.digitize(x, [2, 3]), mnp.pad(x, 1, constant_values=9)

    assert [r.tolist() for r in summary(Tensor([1.0, 2.0, 4.0]))] == [[2, 1], [0, 1, 2], [9, 1, 2, 4, 9]]


@pytest.mark.parametrize(
    ("name", "args", "error", "words"),
    [
        ("asarray", ([[1, 2], [3]],), ValueError, "equally long"),
        ("asarray", ({1, 2},), TypeError, "got set"),
        ("zeros", (2, "real"), TypeError, "not a dtype"),
        ("randint", (2, 2), ValueError, "no integer"),
        ("randint", (2, 3, 1, float), ValueError, "integer type"),
        ("linspace", (0, 1, 2.5), TypeError, "'num'"),
        ("geomspace", (0, 1), ValueError, "other than 0"),
        ("split", ([1, 2, 3], 2), ValueError, "equal pieces"),
        ("broadcast_arrays", ([1, 2], [1, 2, 3]), ValueError, "do not broadcast"),
        ("where", ([True], 1), ValueError, "both or neither"),
        ("select", ([[True]], [[1], [2]]), ValueError, "1 and 2"),
        ("take_along_axis", ([1, 2], [2], 0), IndexError, "got 2"),
        ("ravel_multi_index", ([3], (3,), "raise"), IndexError, "got 3"),
        ("pad", ([1], -1), ValueError, "'pad_width'"),
        ("pad", ([1], (1, 2, 3)), ValueError, "a pair"),
        ("gcd", ([1.5], 3), ValueError, "whole numbers"),
        ("amax", ([1], None, False, [1, 2]), TypeError, "one number"),
        ("average", ([[1, 2]], None, [1, 2]), TypeError, "'weights'"),
        ("digitize", ([1], [0, 2, 1]), ValueError, "sorted"),
        ("histogram", ([1, mnp.nan],), ValueError, "Pass 'range'"),
        ("histogram", ([1], 2, (3, 1)), ValueError, "'range'"),
        ("gradient", ([1],), ValueError, "needs 2 samples"),
        ("norm", ([1.0], "fro"), ValueError, "no norm"),
    ],
)
def test_errors_name_the_function_and_the_fault(name, args, error, words):
    with pytest.raises(error, match=f"For '{name}'.*{words}"):
        getattr(mnp, name)(*args)
