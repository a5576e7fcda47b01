"""Every function of `mindspore.numpy` against NumPy's, in value and in default dtype."""

import inspect
from typing import Any, NamedTuple

import numpy as np
import pytest

import msjax.numpy as mnp
from msjax import Tensor

X = np.array([[0.5, -1.25, 2.5], [-3.5, 0.0, 1.75]], np.float32)
P = np.array([[0.5, 1.5, 2.0], [0.75, 3.0, 1.25]], np.float32)
UNIT = P / 4
ODD = np.array([[np.nan, 1.0, np.inf], [-np.inf, -0.0, 2.0]], np.float32)
GAPS = np.array([[np.nan, 1.0, 4.0], [3.0, -2.0, np.nan]], np.float32)
N = np.array([[3, -4, 6], [0, 9, 3]], np.int32)
D = np.array([2, 6, -4], np.int32)
V = np.array([1.0, 4.0, 2.0, 8.0, 5.0], np.float32)
SQUARE = np.array([[1.0, 2.0], [3.0, 5.0]], np.float32)
CUBE = np.arange(12, dtype=np.float32).reshape(2, 3, 2)


class Row(NamedTuple):
    name: str
    args: tuple
    options: dict
    reference: Any
    dtype: Any


def rows(names, *args, reference=None, gives=None, **options):
    """`gives` is the dtype of the result, where that is not NumPy's cut to 32 bits."""
    return [Row(name, args, options, reference, gives) for name in names.split()]


def _frame(line, widths, axis, options):
    line[: widths[0]] = options["mark"] + axis


ROWS = [
    *rows("array asarray copy", [[1, 2], [3, 4]]),
    *rows("array", [1.5, 2], ndmin=3),
    *rows("asarray", [1.5, 0], dtype="bool"),
    *rows("asfarray", N, reference=np.float32),
    *rows("zeros ones identity eye tri", 2),
    *rows("empty", (2, 3), reference=np.zeros),
    *rows("empty_like", N, reference=np.zeros_like),
    *rows("zeros_like ones_like", N, shape=(2,)),
    *rows("full", (2, 3), [1, 2, 3]),
    *rows("full", 2, 7),
    *rows("full_like", N, 2.5),
    *rows("eye tri", 2, 3, -1),
    *rows("arange", 4),
    *rows("arange", 3, 1),
    *rows("arange", 1, -1, -0.75),
    *rows("linspace", 0, [1, 2], 4, endpoint=False, retstep=True, axis=1),
    *rows("linspace", -3, 2, 4, dtype="int16"),
    *rows("linspace", 2, 3, 1),
    *rows("logspace", 0, 2, 4, base=3),
    *rows("geomspace", -1, [-8, -1000], 4),
    *rows("bartlett blackman hamming hanning", 5),
    *rows("hanning", -1),
    *rows("meshgrid", V, D),
    *rows("meshgrid", V, D, sparse=True, indexing="ij"),
    *rows("indices", (2, 3), reference=lambda shape: list(np.indices(shape))),
    *rows("ix_", [0, 2], [1]),
    *rows("unravel_index", [1, 7], (3, 4), order="F"),
    *rows("ravel_multi_index", [[1, 5], [-1, 2]], (3, 4), mode="wrap", order="F"),
    *rows("ravel_multi_index", (4097, 4097), (5000, 5000)),
    *rows("tril triu diag diagflat diagonal trace tril_indices_from triu_indices_from", X, 1),
    *rows("triu diag", D),
    *rows("vander", D, 4, increasing=True),
    *rows("diag_indices", 2, 3),
    *rows("tril_indices triu_indices", 3, -1, 4),
    *rows("size array_str ravel transpose flip flipud fliplr rot90 atleast_3d", X),
    *rows("argwhere", X, gives=np.int64),
    *rows("size repeat roll tile", X, 1),
    *rows("reshape", X, (3, -1)),
    *rows("squeeze", X[None]),
    *rows("expand_dims", X, (-1, 0)),
    *rows("atleast_1d atleast_2d broadcast_arrays", 2.0, D),
    *rows("swapaxes moveaxis rollaxis", CUBE, 0, 2),
    *rows("rollaxis", CUBE, 2, -2),
    *rows("broadcast_to", D, (2, 3)),
    *rows("repeat", X, [2, 0, 1], 1),
    *rows("roll", X, (1, 1), 1),
    *rows("concatenate stack vstack hstack dstack column_stack", (X, P)),
    *rows("concatenate stack", CUBE, 1),
    *rows("append", X, V),
    *rows("split vsplit dsplit", CUBE, 2),
    *rows("split hsplit", V, [1, 3]),
    *rows("array_split", V, 3),
    *rows("take", X, [0, 5], 1, mode="clip"),
    *rows("take_along_axis", X, np.array([[2, -3]], np.int32), 1),
    *rows("choose", [1, 0, 3], X, mode="wrap"),
    *rows("where", N, X, 2),
    *rows("where", X > 0, 1, 0),
    *rows("where", N, gives=np.int64),
    *rows("select", [X > 1, X > 0], [X, P], -1),
    *rows("apply_along_axis", lambda line, k: line[:, None] * line[:k], 1, CUBE, 2),
    *rows("apply_over_axes", lambda x, axis: x.sum(axis), CUBE, (0, -1)),
    *rows("piecewise", X, [X < 0, X > 1], [lambda x: -x, 7.0, lambda x: x * x]),
    *rows("pad", X, (1, 2), constant_values=((1, 2), (3, 4))),
    *rows("pad", V, (2, 1), "linear_ramp", end_values=(7, -1)),
    *rows("pad", V, 2, "median", stat_length=(3, 2)),
    *rows("pad", V, (6, 1), "reflect", reflect_type="odd"),
    *rows("pad", V, 6, "wrap"),
    *rows("pad", X, 1, _frame, mark=5),
    *rows("unique", N, reference=lambda x: np.array(list(dict.fromkeys(x.ravel())))),
    *rows("isin setdiff1d", N, D),
    *rows("in1d", N, D, reference=lambda x, y: np.isin(x, y).ravel()),
    *rows("intersect1d", N, D, return_indices=True),
    *rows("add subtract multiply divide true_divide floor_divide remainder mod fmod divmod", X, P),
    *rows("maximum minimum heaviside hypot arctan2 logaddexp logaddexp2 copysign", X, P - 1),
    *rows("equal not_equal less less_equal greater greater_equal isclose array_equal array_equiv", X, P),
    *rows("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor gcd lcm add divide", N, D),
    *rows("logaddexp", np.float32([200, -200]), np.float32([201, -201])),
    *rows("gcd", N.astype(np.float32), 6, reference=lambda x, y: np.gcd(N, y), gives=np.float32),
    *rows("copysign", N, D, gives=np.int32),
    *rows("add", N, 1, dtype="float16"),
    *rows("power float_power", P, X),
    *rows("negative positive absolute abs fabs sign floor ceil trunc rint around round square cbrt", X),
    *rows("fix", X, reference=np.trunc),
    *rows("exp exp2 expm1 sin cos tan arctan sinh cosh tanh arcsinh deg2rad radians rad2deg", X),
    *rows("reciprocal sqrt log log2 log10 log1p arcsin arccos arctanh", UNIT),
    *rows("arccosh", P + 1),
    *rows("around", X, 1),
    *rows("clip", X, -1, P),
    *rows("invert bitwise_not logical_not count_nonzero mean cumsum cumprod", N),
    *rows("signbit isfinite isnan isinf isposinf isneginf isscalar", ODD),
    *rows("isscalar", 2.5),
    *rows("array_equal", ODD, ODD, equal_nan=True),
    *rows("array_equal array_equiv", [1, 2], [[1, 2], [1, 2]]),
    *rows("array_equiv", V, D),
    *rows("sum amax amin max min ptp mean var std average argmin cumsum cumprod", X, 1),
    *rows("argmax", X, gives=np.int64),
    *rows("sum", X, keepdims=True, initial=2),
    *rows("amax amin", X, 0, initial=1, where=X < 1),
    *rows("sometrue", N, 0, reference=np.any),
    *rows("nansum nanmax nanmin nanmean nanvar nanstd nancumsum", GAPS, 1),
    *rows("std nanstd", X, ddof=1, keepdims=True),
    *rows("average", X, 0, [1, 3], returned=True),
    *rows("cov corrcoef", X, P),
    *rows("cov", X.T, rowvar=False, bias=True, fweights=[1, 2, 3], aweights=[0.5, 1.0, 2.0]),
    *rows("searchsorted", D, X, "right", [2, 0, 1]),
    *rows("digitize", X, [2, 0, -2], right=True),
    *rows("bincount", [1, 3, 1], minlength=5, gives=np.float32),
    *rows("bincount", [1, 3, 1], [0.5, 1.0, 2.0]),
    *rows("histogram histogram_bin_edges", V, 3, gives=np.float32),
    *rows("histogram", [2**24 + 3, 2**24 + 9], 2, gives=np.float32),
    *rows("histogram", [3, 3], 2, gives=np.float32),
    *rows("histogram", V, [0.0, 2.0, 5.0], weights=V, density=True),
    *rows("histogram2d", V, V * V, (2, 3), [(0, 6), (0, 30)]),
    *rows("histogramdd", X.T, [2, [-4.0, 0.0, 1.0]]),
    *rows("diff", X, 2, prepend=1.0, append=P),
    *rows("ediff1d", X, 9, [7, 8]),
    *rows("gradient", X, 2, 0.5),
    *rows("gradient", V, [0, 1, 3, 4, 8], edge_order=2),
    *rows("trapz", X, D, reference=np.trapezoid),
    *rows("interp", X, [-1, 0, 2], [3, 1, 5], -9),
    *rows("unwrap", V),
    *rows("convolve correlate", V[:2], V, "same"),
    *rows("convolve polymul", [2**20 + 1, 1], [33, 1]),
    *rows("polyadd polysub", [1, 2], D),
    *rows("polyval", D, N),
    *rows("polyder", V, 2),
    *rows("polyint", D, 2, [3, 5]),
    *rows("matmul dot", X, P.T),
    *rows("dot", X, 2),
    *rows("inner outer tensordot kron cross", X, P),
    *rows("cross", SQUARE, X.T[:2], axis=0, reference=lambda a, b, axis: a[0] * b[1] - a[1] * b[0]),
    *rows("multi_dot", [SQUARE, X, P[0]], reference=np.linalg.multi_dot),
    *rows("matrix_power", SQUARE, 3, reference=np.linalg.matrix_power),
    *rows("matrix_power", SQUARE, -1, reference=np.linalg.matrix_power),
    *rows("norm", CUBE, keepdims=True, reference=np.linalg.norm),
    *rows("norm", X, 3, 1, reference=np.linalg.norm),
    *rows("norm", X, -1, (1, 0), reference=np.linalg.norm),
    *rows("norm", X, "nuc", reference=np.linalg.norm),
]

# These have no counterpart to compare with, and are tested in test_conventions.py.
TESTED_APART = {"rand", "randn", "randint", "promote_types", "result_type"}
NARROWER = {"int64": np.int32, "float64": np.float32}


def as_tensors(value):
    if isinstance(value, (tuple, list)):
        return type(value)(map(as_tensors, value))
    return Tensor(value) if isinstance(value, np.ndarray) else value


def assert_same(got, expected, dtype):
    if isinstance(expected, (tuple, list)):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, dtype)
    elif isinstance(got, Tensor):
        expected = np.asarray(expected)
        assert got.shape == expected.shape
        assert got.asnumpy().dtype == (dtype or NARROWER.get(expected.dtype.name, expected.dtype))
        if got.is_floating_point():
            np.testing.assert_allclose(got.asnumpy(), expected, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(got.asnumpy(), expected)
    else:
        assert type(got) is type(expected)
        assert got == expected


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_agrees_with_numpy(row):
    expected = (row.reference or getattr(np, row.name))(*row.args, **row.options)
    options = {name: as_tensors(value) for name, value in row.options.items()}
    assert_same(getattr(mnp, row.name)(*as_tensors(row.args), **options), expected, row.dtype)


def test_every_function_has_a_row():
    public = {name for name, value in vars(mnp).items() if inspect.isfunction(value)}
    assert public - {row.name for row in ROWS} == TESTED_APART
