"""The rules for JAX's primitives: onnxruntime against XLA, and against the references of the operator records."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import msjax as ms
from msjax import interop
from tests.exporting.onnx_runs import exported
from tests.ops.opinfo import all_records
from tests.ops.test_records import Call, assert_close

# These families need complex numbers, factorisations or rare special functions, in part.
PARTLY = ("linalg", "spectral", "elementwise.bessel", "elementwise.special", "elementwise.complex_numbers")
EDGES = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 1e-9, -0.3, 2.5, -3.5, 40, 3e38])


def assert_like_jax(function, *arrays, folder, tolerance=2e-5):
    def listed(*arrays):
        return tuple(jax.tree.leaves(function(*arrays)))

    found = exported(interop.from_jax(listed), *map(ms.Tensor, arrays), folder=folder)(*arrays)
    for one, other in zip(found, jax.jit(listed)(*arrays), strict=True):
        np.testing.assert_allclose(one, np.asarray(other), tolerance, tolerance / 100, strict=True)


def floats(rng, *shape):
    return rng.integers(-9, 9, shape).astype(np.float32)


def test_operator_records(tmp_path, request):
    """One record in twenty, or with --all-dtypes each."""
    records = [(family, info) for family, info in all_records() if info.compiles and not family.startswith(PARTLY)]
    for _, info in records[:: 1 if request.config.getoption("--all-dtypes") else 20]:
        sample = info.samples[0]
        call = Call(info, sample, dtype := (sample.dtypes or info.dtypes)[0])
        function, inputs = call.over([i for i in range(len(call.arrays)) if i not in info.static])
        if not isinstance(dtype, ms.Complex) and info.name not in ("nextafter", "CompareAndBitpack"):
            found = exported(function, *inputs, folder=tmp_path)(*inputs)
            assert_close(list(map(ms.Tensor, found)), [x for x in call.expected() if x.dtype != object], info.name)


@pytest.mark.parametrize("seed", range(8))
def test_any_gather_and_its_scatters(seed, tmp_path):
    rng = np.random.default_rng(seed)
    x, axes = floats(rng, 3, 4, 2, 5), rng.permutation(4).tolist()
    batched, indexed = axes[: seed % 2], axes[1 : rng.integers(2, 5)]
    sizes = [1 if axis in batched else int(rng.integers(1, x.shape[axis] + 1)) for axis in range(4)]
    collapsed = tuple(axis for axis in range(4) if axis in indexed and sizes[axis] == 1)
    indices = rng.integers(-1, 4, (2, x.shape[axes[0]], len(indexed))).astype(np.int32)
    count = 4 - len(collapsed) - len(batched)
    offsets = tuple(sorted(rng.permutation(count + 2)[:count].tolist()))
    numbers = offsets, collapsed, tuple(indexed), tuple(batched), (1,) * len(batched)

    def function(x, indices):
        for mode in ("clip", "fill"):
            yield (rows := lax.gather(x, indices, lax.GatherDimensionNumbers(*numbers), sizes, mode=mode, fill_value=7))
            for scatter in (lax.scatter_add, lax.scatter_max):
                yield scatter(x, indices, rows + 1, lax.ScatterDimensionNumbers(*numbers), mode=mode)

    assert_like_jax(lambda *arrays: list(function(*arrays)), x, indices, folder=tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_any_convolution_and_its_gradients(seed, tmp_path):
    rng, groups = np.random.default_rng(seed), 1 + seed % 2
    strides, gaps, spread = rng.integers(1, 3, (3, 2)).tolist()
    pads, layout = rng.integers(-1, 4, (2, 2)).tolist(), ("NHWC", "HWIO", "NCHW")

    def function(x, weight):
        def convolve(*pair):
            return lax.conv_general_dilated(*pair, strides, pads, gaps, spread, layout, groups)

        result, pull = jax.vjp(convolve, x, weight)
        return result, pull(result)

    x, weight = floats(rng, 2, 8, 7, 2 * groups), floats(rng, 3, 3, 2, 4)
    assert_like_jax(function, x, weight, folder=tmp_path)


def test_windows_in_any_layout(tmp_path, rng):
    def function(x):
        pads = [(0, 0), (1, 0), (0, 1), (0, 0)]
        largest, pull = jax.vjp(lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 2, 3, 1), (1, 2, 1, 1), pads), x)
        spread = lax.reduce_window(x, 0.0, lax.add, (2, 1, 2, 1), (1, 1, 2, 1), pads, (1, 2, 1, 1), (1, 1, 2, 1))
        least = lax.reduce_window(x.astype(np.int8), np.int8(127), lax.min, (2, 2, 1, 1), (1, 1, 1, 2), "SAME")
        return largest, pull(largest), spread, least, lax.pad(x, 3.0, [(1, -1, 1), (0, 0, 0), (-2, 2, 2), (0, 1, 0)])

    assert_like_jax(function, floats(rng, 2, 5, 6, 3), folder=tmp_path)


def test_products_over_any_axes(tmp_path, rng):
    def function(x, y):
        forms = ["abc,cbd->ad", "abc,cbd->bda", "abc,ebd->bcade", "abc,ced->abed", "abc,cbd->d"]
        return [jnp.einsum(form, x, y) for form in forms], x[0].T @ y[0], x[0, 0] @ y[:, 0, 0], x[0] @ y[:, 0, 0]

    assert_like_jax(function, floats(rng, 2, 3, 4), floats(rng, 4, 3, 5), folder=tmp_path)


def test_functions_at_their_edges(tmp_path):
    def function(x):
        unary = [jnp.log1p, jnp.expm1, jnp.isfinite, jnp.round, lax.round, jnp.sort, jnp.argsort, lax.cummax]
        extremes = [x.max(), x.argmin(), x[1:].min(), jnp.maximum(x, 0), jnp.clip(x, -1, 2)]
        return [f(x) for f in unary], extremes, jnp.frexp(x[3:]), jnp.signbit(x[1:]), jnp.arctan2(x[:, None], x)

    assert_like_jax(function, EDGES, folder=tmp_path)
    assert_like_jax(lambda x: (lax.lgamma(x), lax.digamma(x)), np.float32([-2.5, 1e-3, 0.7, 3, 900]), folder=tmp_path)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32])
def test_integers_wrap_and_divide_as_in_xla(dtype, tmp_path):
    def function(x, y):
        pairs = [lax.add, lax.mul, lax.div, lax.rem, lax.max, lax.lt, lax.shift_left, lax.shift_right_logical]
        return [f(*jnp.meshgrid(x, y)) for f in pairs], x // 7, x % 7, x >> y, ~x & y, jnp.sort(x), x.sum(dtype=dtype)

    x, y = np.array([-100, -1, 0, 5, 120]).astype(dtype), np.array([3, 0, -2, 40, 7]).astype(dtype)
    assert_like_jax(function, x, y, folder=tmp_path, tolerance=0)


def test_switches_and_scans(tmp_path, rng):
    def function(x, n):
        def step(total, row):
            return lax.switch(row[0].astype(np.int32) % 3, [jnp.sin, lambda t: t + row, lambda t: x[1]], total), total

        moved = lax.dynamic_update_slice(x, lax.dynamic_slice(x, (n, -n), (2, 2)) * 2, (n - 9, n))
        return lax.scan(step, x[0], x, reverse=True), lax.scan(step, x[0], x[:0]), moved

    assert_like_jax(function, floats(rng, 6, 3), np.array(5, np.int32), folder=tmp_path)
