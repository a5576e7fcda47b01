import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers


def floats(*values):
    return Tensor(values, ms.float32)


def ints(*values):
    return Tensor(values, ms.int32)


def test_integer_division_is_exact_unless_rounded():
    assert (ints(7, -7) / 2).tolist() == [3.5, -3.5]
    assert ops.RealDiv()(ints(7, -7), 2).tolist() == [3, -3]


def test_integer_division_truncates_in_v1(v1):
    assert (ints(7, -7) / 2).tolist() == [3, -3]
    assert ops.reciprocal(ints(-1, 2, 0)).tolist() == [-1, 0, -(2**31)]
    assert ops.true_divide(ints(7), 2).tolist() == [3.5]


def test_integer_division_by_zero_saturates():
    for divide in (ops.floor_divide, ops.truncate_div, ops.tensor_div):
        assert divide(ints(5, 0, -5), 0).tolist() == [2**31 - 1, 0, -(2**31)]
    assert ops.remainder(ints(5), 0).tolist() == ops.fmod(ints(5), 0).tolist() == [0]


@pytest.mark.parametrize(
    "divide",
    [
        lambda x: x / 41,
        lambda x: x / x[:1],
        ms.jit(lambda x: x / 41),
        lambda x: ops.RealDiv()(x, 41),
        lambda x: ops.truncate_div(x, 41),
        lambda x: x // 41,
    ],
)
def test_a_whole_quotient_by_a_broadcast_divisor_is_exact(divide):
    whole = np.arange(1, 65, dtype=np.float32)
    assert divide(Tensor(41 * whole)).tolist() == whole.tolist()


def test_operators_on_bools_are_logical():
    a, b = Tensor([True, True, False]), Tensor([True, False, False])
    assert [(x.dtype, x.tolist()) for x in (a & b, a | b, a ^ b, ~a)] == [
        (ms.bool_, values) for values in ([1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1])
    ]


def test_a_tie_goes_to_one_input_in_v1(v1):
    for extreme, wanted in ((ops.maximum, [0, 1]), (ops.minimum, [1, 0])):
        assert [float(g) for g in ms.grad(extreme, (0, 1))(floats(2), floats(2))] == wanted
        assert np.isnan(extreme(floats(np.nan, 1), floats(1, np.nan)).asnumpy()).all()


def test_isclose_primitive_counts_nan_as_equal_only_in_v1(request):
    assert not ops.IsClose()(floats(np.nan), floats(np.nan))
    request.getfixturevalue("v1")
    assert ops.IsClose()(floats(np.nan), floats(np.nan))


def test_allclose_is_a_python_bool():
    assert floats(1, 2).allclose(floats(1, 2.000001)) is True
    assert floats(1, 2).allclose(floats(1, 3)) is False


def test_nextafter_steps_in_half_precision():
    assert ops.nextafter(Tensor(1.0, ms.float16), Tensor(2.0, ms.float16)).item() == 1 + 2**-10


def test_rounding_keeps_numbers_that_have_no_such_digits():
    assert_array_equal(ops.round(floats(3e38, np.inf), decimals=3).asnumpy(), np.float32([3e38, np.inf]))


@covers(ops.clamp_, ops.erfinv_)
@pytest.mark.parametrize(
    ("update", "truth"),
    [
        (lambda x: x.add_(1, alpha=2), lambda x: x + 2),
        (lambda x: x.sub_(1, alpha=2), lambda x: x - 2),
        (lambda x: x.mul_(Tensor(3.0, ms.float64)), lambda x: x * 3),
        (lambda x: x.div_(4), lambda x: x / 4),
        (lambda x: x.floor_divide_(0.5), lambda x: x // 0.5),
        (lambda x: x.remainder_(0.5), lambda x: x % 0.5),
        (lambda x: ops.clamp_(x, 0.5), lambda x: x.clip(0.5)),
        (ops.erfinv_, special.erfinv),
        (Tensor.exp_, np.exp),
        (Tensor.log_, np.log),
        (Tensor.floor_, np.floor),
        (Tensor.sign_, np.sign),
    ],
)
def test_in_place_forms_change_and_return_their_tensor(update, truth):
    x = floats(0.25, 0.75)
    assert update(x) is x
    assert x.dtype is ms.float32
    assert_allclose(x.asnumpy(), truth(np.array([0.25, 0.75])), 1e-6)


def test_an_in_place_result_that_does_not_fit_changes_nothing():
    x = ints(1, 2)
    with pytest.raises(TypeError, match=r"div_.*Float32"):
        x.div_(2)
    with pytest.raises(ValueError, match=r"add_.*\(2, 2\)"):
        x.add_(Tensor([[1], [2]]))
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1", "k0", "k1", "k0e", "k1e", "i0", "i1"])
def test_bessel_functions_are_precise_on_both_sides_of_their_seams(name):
    x = np.concatenate([np.geomspace(1e-8, 700, 200), [2 - 1e-9, 2, 4 - 1e-9, 4]])
    oscillates = name[0] in "jy"
    found = getattr(ops, f"bessel_{name}")(Tensor(x)).asnumpy()
    assert_allclose(found, getattr(special, name)(x), 1e-13, 1e-14 if oscillates else 0)


def test_clipping_keeps_the_container_and_the_dtypes():
    pair = [Tensor([3.0], ms.float16), Tensor(4.0)]
    clipped = ops.clip_by_global_norm(pair, 2.5)
    assert type(clipped) is tuple
    assert [(x.dtype, x.tolist()) for x in clipped] == [(ms.float16, [1.5]), (ms.float32, 2.0)]
    assert type(ops.clip_by_norm(pair, 1)) is list
    assert ops.clip_by_value(ints(0, 5), 1.5, 3.5).tolist() == [1, 3]
    assert ops.clamp(ints(0, 5), 1.5, 3.5).tolist() == [1.5, 3.5]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ops.add(floats(1, 2), floats(1, 2, 3)), ValueError, "add"),
        (lambda: ops.addn([floats(1), floats(1, 2)]), ValueError, "one shape"),
        (lambda: ops.addn([]), ValueError, "empty"),
        (lambda: ops.div(floats(1), 2, rounding_mode="up"), ValueError, "'up'"),
        (lambda: ops.bitwise_and(floats(1), 1), TypeError, "Float32"),
        (lambda: ops.clamp(floats(1)), ValueError, "both None"),
        (lambda: ops.clip_by_global_norm([floats(1)], 0.0), ValueError, "clip_norm"),
        (lambda: ops.clip_by_norm(floats(np.inf), 1, error_if_nonfinite=True), RuntimeError, "inf"),
        (lambda: ops.polygamma(-1, floats(1)), ValueError, "-1"),
        (lambda: ops.CheckNumerics()(floats(np.nan)), ValueError, "NaN"),
        (lambda: ops.bessel_j0(Tensor([1j])), TypeError, "Complex"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


@covers(ops.tanh_)
def test_tanh_in_place():
    x = ms.Tensor([0.5, -2.0])
    assert x.tanh_() is x
    np.testing.assert_allclose(x.asnumpy(), np.tanh([0.5, -2.0]), 1e-6)


@covers(ops.floor_div, ops.floor_mod, ops.truncate_mod, ops.arcsin, ops.i0)
def test_aliases_with_parameter_names_of_their_own():
    x, y = ms.Tensor([-7, 7]), ms.Tensor([2, -2])
    assert [f(x=x, y=y).tolist() for f in (ops.floor_div, ops.floor_mod, ops.truncate_mod)] == [
        [-4, -4],
        [1, -1],
        [-1, 1],
    ]
    assert float(ops.arcsin(x=ms.Tensor(0.5))) == pytest.approx(np.pi / 6)
    assert float(ops.i0(input=ms.Tensor(0.5))) == pytest.approx(np.i0(0.5))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_gcd_and_lcm_end_on_the_most_negative_integer(dtype):
    values = np.array([np.iinfo(dtype).min, -12, -1, 0, 10], dtype)
    x, y = values[:, None], values
    assert ops.gcd(Tensor(x), Tensor(y)).tolist() == np.gcd(x, y).tolist()
    assert ops.lcm(Tensor(x), Tensor(y)).tolist() == np.lcm(x, y).tolist()
