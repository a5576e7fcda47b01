"""The CPU's forms of a program, against JAX's plain primitives."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import msjax as ms
from msjax import nn, ops
from msjax.runtime import launcher
from msjax.runtime.cpu.rewrite import rewritten

pytestmark = pytest.mark.cpu_only


@pytest.fixture(autouse=True)
def _in_64_bits():
    with jax.enable_x64(True):
        yield


def with_gradients(function):
    def run(*inputs):
        y, pull = jax.vjp(function, *inputs)
        return y, *pull(jnp.cos(jnp.arange(y.size, dtype=jnp.float32)).reshape(y.shape).astype(y.dtype))

    return run


def assert_same(function, *inputs, tolerance=2e-5):
    run = with_gradients(function)
    for found, wanted in zip(jax.jit(rewritten(run))(*inputs), jax.jit(run)(*inputs), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        found, wanted = np.asarray(found, np.float64), np.asarray(wanted, np.float64)
        np.testing.assert_allclose(found, wanted, atol=tolerance * abs(wanted[np.isfinite(wanted)]).max(initial=1))


def normal(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(
    ("x", "weight", "stride", "pads", "dilation", "groups"),
    [
        ((4, 8, 12, 13), (16, 8, 3, 3), (1, 1), [(1, 1), (1, 1)], None, 1),
        ((2, 3, 9, 8), (4, 3, 3, 2), (2, 3), [(0, 2), (1, 0)], (2, 1), 1),
        ((2, 6, 7, 7), (4, 3, 3, 3), (1, 2), [(1, 1), (1, 1)], None, 2),
        ((4, 8, 12, 13), (8, 1, 3, 3), (1, 1), [(1, 1), (1, 1)], None, 8),
        ((2, 5, 11, 9), (5, 1, 3, 2), (2, 3), [(2, 0), (0, 1)], (1, 2), 5),
        ((2, 3, 6, 6), (6, 1, 3, 3), (1, 1), [(0, 0), (1, 1)], None, 3),
        ((3, 3, 10), (3, 1, 4), (2,), [(1, -1)], None, 3),
        ((2, 2, 4, 5, 4), (3, 2, 2, 3, 2), (1, 2, 1), [(0, 1)] * 3, None, 1),
        ((16, 2, 41, 45), (6, 2, 3, 4), (1, 2), [(1, 0), (2, 1)], (2, 1), 1),
        ((16, 7, 20, 22), (8, 7, 3, 4), (1, 1), [(2, 0), (-1, 3)], (1, 2), 1),
        ((0, 3, 5, 5), (2, 3, 3, 3), (1, 1), [(0, 0)] * 2, None, 1),
    ],
)
def test_convolution(rng, x, weight, stride, pads, dilation, groups):
    def convolve(x, weight):
        return lax.conv_general_dilated(x, weight, stride, pads, None, dilation, None, groups)

    assert_same(convolve, normal(rng, *x), normal(rng, *weight))


def test_second_derivative_and_batching_of_a_depthwise_convolution(rng):
    def convolve(x, weight):
        return jnp.tanh(lax.conv_general_dilated(x, weight, (2, 1), "SAME", feature_group_count=3)).sum()

    x, weight = normal(rng, 2, 3, 6, 5), normal(rng, 3, 1, 3, 3)
    assert_same(jax.grad(convolve, 1), x, weight)
    assert_same(jax.vmap(jax.grad(convolve, 1)), np.stack([x, -x]), np.stack([weight, 2 * weight]))


@pytest.mark.parametrize(
    ("size", "stride", "pads"),
    [((2, 2), (2, 2), (0, 0)), ((3, 3), (2, 2), (1, 1)), ((2, 3), (1, 1), (0, 1)), ((2, 1), (3, 2), (1, 0))],
)
def test_a_pool_gives_its_gradient_to_the_first_of_equal_maxima(rng, size, stride, pads):
    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, *size), (1, 1, *stride), [(0, 0), (0, 0), pads, pads])

    assert_same(pool, rng.integers(-2, 2, (2, 3, 7, 8)).astype(np.float32))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12), (np.float16, 2e-2)])
def test_channels_stay_last_through_a_block(rng, dtype, tolerance):
    def block(x, weight, scale):
        y = lax.conv_general_dilated(x, weight, (1, 1), "SAME")
        y = jax.nn.relu(jax.nn.standardize(y, (0, 2, 3)) * scale[:, None, None]) + x
        first, second = jnp.split(y, [3], 1)
        y = jnp.concatenate([second, first * jax.nn.sigmoid(first.mean((2, 3), keepdims=True))], 1)
        y = jnp.pad(y[:, :, 1:, ::2], [(0, 0), (1, 0), (0, 1), (2, 0)])
        y = lax.reduce_window(y, np.array(0, dtype), lax.add, (1, 1, 2, 3), (1, 1, 1, 2), "SAME")
        return y.sum(2) + y.max(0).sum()

    inputs = (normal(rng, *shape, dtype=dtype) for shape in ((4, 8, 12, 14), (8, 8, 3, 3), (8,)))
    assert_same(block, *inputs, tolerance=tolerance)


@pytest.mark.parametrize("options", [{}, {"reverse": True}, {"unroll": 2}])
def test_a_scan_with_long_and_short_rows_and_a_weakly_typed_carry(rng, options):
    def run(rows, scales, weight):
        def step(carry, inputs):
            first, second = jnp.split(inputs[0] + weight @ carry[0], 2)
            h = jax.nn.sigmoid(first) * jnp.tanh(second) * inputs[1]
            return (h, carry[1] + 1), h * carry[1]

        return lax.scan(step, (rows[0, :16], 1), (rows, scales), **options)[1]

    assert_same(run, normal(rng, 5, 32, 9), normal(rng, 5), normal(rng, 32, 16))


def test_the_rules_reach_inside_nested_scans(rng):
    def run(images, weights):
        def layer(x, weight):
            return jax.nn.relu(lax.conv_general_dilated(x, weight, (1, 1), "SAME", feature_group_count=3)), None

        return lax.map(lambda x: lax.scan(layer, x, weights)[0], images)

    inputs = normal(rng, 2, 2, 3, 8, 7), normal(rng, 3, 3, 1, 3, 3)
    assert_same(run, *inputs)
    assert "conv_general_dilated" not in str(jax.make_jaxpr(rewritten(run))(*inputs))


def test_a_scan_over_random_keys_and_an_empty_one(rng):
    def run(rows):
        keys = jax.random.split(jax.random.key(0), (len(rows), 300))
        return lax.map(lambda pair: jnp.exp(pair[0]) * jax.vmap(jax.random.bernoulli)(pair[1]), (rows, keys))

    assert_same(run, normal(rng, 3, 300))
    assert_same(run, normal(rng, 0, 300))


def test_only_the_ends_of_a_chain_are_transposed(rng):
    def chain(x, weight):
        for _ in range(3):
            x = jax.nn.relu(lax.conv_general_dilated(x, weight, (1, 1), "SAME") - x.mean((0, 2, 3), keepdims=True))
        return x

    equations = jax.make_jaxpr(rewritten(chain))(normal(rng, 2, 4, 5, 6), normal(rng, 4, 4, 3, 3)).eqns
    assert sum(e.primitive is lax.transpose_p and e.outvars[0].aval.size == 240 for e in equations) == 2


def test_a_compiled_cell_still_runs_inside_the_transforms_of_jax(rng, graph_mode):
    net, x = nn.Conv2d(2, 3, 3), normal(rng, 1, 2, 4, 4)
    wanted = net(ms.Tensor(x)).asnumpy()
    for call in (net, lambda x: ops.conv2d(x, net.weight, pad_mode="same")):
        found = jax.jit(lambda call=call: call(ms.Tensor(x)))()
        np.testing.assert_allclose(found.asnumpy(), wanted, atol=1e-6)


def test_an_option_that_xla_lacks_is_left_out(monkeypatch):
    monkeypatch.setattr(launcher, "_CPU_OPTIONS", {"xla_cpu_no_such_option": True})
    assert launcher._cpu_options.__wrapped__() is None


def test_an_integer_convolution_keeps_its_wide_accumulator():
    def convolve(x, weight):
        return lax.conv_general_dilated(x, weight, (1,), "VALID", feature_group_count=2, preferred_element_type="int32")

    x, weight = np.full((1, 2, 3), 100, np.int8), np.full((2, 1, 3), 100, np.int8)
    assert jax.jit(rewritten(convolve))(x, weight).tolist() == [[[30000], [30000]]]


def test_the_gradient_of_keys_inside_a_recomputation(rng):
    def scores(query, key):
        return lax.map(jax.checkpoint(lambda rows: jnp.tanh(rows @ key.mT).sum(-1), prevent_cse=False), query)

    assert_same(scores, normal(rng, 2, 3, 2, 150, 4), normal(rng, 3, 2, 160, 4))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.uint32, np.int8, bool])
@pytest.mark.parametrize("axis", [0, 1])
def test_sorting(rng, dtype, axis):
    x = rng.integers(-20, 20, (40, 50)).astype(dtype)
    if x.dtype.kind == "f":
        x[:3, :3] = [np.nan, -0.0, np.inf], [-np.nan, 0.0, -np.inf], [0.5, -0.0, np.nan]
    values, order = jax.jit(rewritten(lambda x: (jnp.sort(x, axis), jnp.argsort(x, axis))))(x)
    np.testing.assert_array_equal(order, np.argsort(x, axis, kind="stable"))
    np.testing.assert_array_equal(values, np.sort(x, axis), strict=True)


@pytest.mark.parametrize(
    "function",
    [jnp.linalg.inv, jnp.linalg.cholesky, jnp.linalg.eigvalsh, jnp.linalg.svdvals, lambda x: jnp.linalg.qr(x)[0]],
)
def test_batches_of_matrices(function, rng):
    x = normal(rng, 2, 3, 4, 4)
    assert_same(function, x @ x.mT + np.eye(4, dtype=np.float32))


def test_many_batched_factorisations_in_one_program_end():
    program = """
import numpy as np, mindspore as ms
stacks = [ms.Tensor(np.eye(128, dtype="f")[None].repeat(16, 0) * i) for i in range(1, 7)]
invert = ms.jit(lambda stacks: [ms.ops.inverse(2 * x) for x in stacks])
print({float(invert(stacks)[1].asnumpy().max()) for _ in range(20)})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.stdout.strip() == "{0.25}", done.stderr
