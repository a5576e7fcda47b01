"""Eager kernels over NumPy: XLA's answers, with no compilation and in bounded memory."""

import tracemalloc

import jax
import numpy as np
import pytest
import threadpoolctl
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from msjax.core import dispatch
from msjax.runtime import devices
from msjax.runtime.host import kernels, products

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def compilations():
    seen = []

    def listen(event, *_, **__):
        seen.extend([event] if "backend_compile" in event else [])

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


def both_ways(function, *arrays, monkeypatch):
    operation = dispatch.Operation(function)
    found = operation(*map(Tensor, arrays))
    assert type(found._value) is np.ndarray
    with monkeypatch.context() as patch:
        patch.setattr(devices, "uses_host", False)
        wanted = operation(*map(Tensor, arrays))
    assert found.dtype is wanted.dtype
    assert_array_equal(found.asnumpy(), wanted.asnumpy())


def test_new_shapes_need_no_compilation_and_share_their_traces(compilations, monkeypatch):
    net = nn.SequentialCell(nn.Embedding(50, 12), nn.LayerNorm((12,)), nn.GELU(), nn.Dropout(p=0.1), nn.Dense(12, 7))

    def loss(tokens):
        x = net.set_train()(tokens)
        return ops.cross_entropy(ops.softmax(x @ x.swapaxes(1, 2), -1).reshape(-1, x.shape[1]), tokens.ravel() * 0)

    step = ms.grad(loss, None, net.trainable_params())
    step(Tensor(np.ones((3, 5), np.int32)))
    traces, trace = [], kernels.HostKernel._trace
    monkeypatch.setattr(kernels.HostKernel, "_trace", lambda *args: traces.append(1) or trace(*args))
    for length in range(13, 49):
        assert np.isfinite(step(Tensor(np.ones((4, length), np.int32)))[0].asnumpy()).all()
    # A trace that an earlier test left may serve only the first shape. One kernel traced for each would give 36.
    assert len(traces) < 18
    assert not compilations


def test_a_trace_holds_only_where_its_comparisons_do():
    operation = dispatch.Operation(lambda x: x * (2 if len(x) == 3 else 3 if len(x) % 2 else len(x)))
    for size in (5, 3, 7, 4, 6, 1, 0, 3):
        factor = 2 if size == 3 else 3 if size % 2 else size
        assert operation(Tensor(np.ones(size))).tolist() == [factor] * size


def test_sizes_that_were_equal_need_not_stay_so():
    for shape in ((3, 3), (3, 4), (4, 4), (1, 4)):
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        assert_allclose((Tensor(x).T.mean(1)).asnumpy(), x.T.mean(1))
    assert (ops.ones(3) + ops.ones(3)).shape == (3,)
    with pytest.raises(ValueError, match=r"\(3,\).*\(4,\)"):
        ops.ones(3) + ops.ones(4)


FLOATS = np.array([np.nan, np.inf, -np.inf, 300.5, -300.5, 3e9, -3e9, 2.5, -0.5, 2.0**63], np.float32)
INTS = np.array([7, -7, 0, -(2**31), 2**31 - 1, 40, -1], np.int32)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64", "bool"])
def test_floats_become_integers_as_in_xla(dtype, monkeypatch):
    both_ways(lambda x: x.astype(dtype), FLOATS, monkeypatch=monkeypatch)


@pytest.mark.parametrize("name", ["div", "rem", "shift_left", "shift_right_logical", "shift_right_arithmetic"])
def test_integer_edges_are_xlas(name, monkeypatch):
    both_ways(lambda x: getattr(lax, name)(*jax.numpy.meshgrid(x, x)), INTS, monkeypatch=monkeypatch)


@pytest.mark.parametrize("mode", ["clip", "fill"])
def test_indices_out_of_range_act_as_in_xla(mode, monkeypatch, rng):
    x, rows, columns = rng.standard_normal((4, 5, 3)), rng.integers(-7, 7, (2, 6)), rng.integers(-7, 7, 6)
    for function in (
        lambda x, i, j: x.at[i, :, j].get(mode=mode),
        lambda x, i, j: x.at[:, i].get(mode=mode),
        lambda x, i, j: x.at[i, j].max(0.5, mode=mode),
        lambda x, i, j: jax.vmap(lambda row, k: lax.dynamic_slice(row, (k, k), (2, 2)))(x, j[:4]),
    ):
        both_ways(function, x, rows, columns, monkeypatch=monkeypatch)


@pytest.mark.parametrize("size", [9, 1000])
def test_sorting_is_stable_and_puts_nan_last(size, monkeypatch, rng):
    x = rng.choice(np.array([np.nan, -np.nan, 0.0, -0.0, 1, -1, np.inf], np.float32), (2, size))
    both_ways(jax.numpy.argsort, x, monkeypatch=monkeypatch)
    both_ways(lambda x: lax.top_k(x, 4)[1], x, monkeypatch=monkeypatch)


@pytest.mark.parametrize("size", [1, 4, 5, 40000])
def test_random_bits_are_jaxs(size, monkeypatch):
    for dtype in (np.uint32, np.uint64, np.uint8):

        def draw(words, dtype=dtype):
            return jax.random.bits(
                jax.random.fold_in(jax.random.split(jax.random.wrap_key_data(words))[1], 3), size, dtype
            )

        both_ways(draw, np.array([2**32 - 1, 7], np.uint32), monkeypatch=monkeypatch)


def test_large_elementwise_kernels_share_one_compilation(compilations, rng):
    for size in (40_000, 70_001, 99_999):
        x = rng.standard_normal((2, size), np.float32).T
        assert_allclose(ops.silu(Tensor(x)).asnumpy(), x / (1 + np.exp(-x)), rtol=1e-5)
    assert len(compilations) == 1


def test_what_is_kept_for_a_kernel_is_bounded(monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_COMPILED", 3)
    fixed, compiled = dispatch.Operation(lambda x: x + sum(range(len(x)))), dispatch.Operation(lambda x: lax.digamma(x))
    for size in range(2, 40):
        assert fixed(ops.zeros(size))[0].item() == sum(range(size))
    for size in range(2, 12):
        compiled(ops.ones(size))
    assert sum(map(len, fixed._host.traces.values())) <= kernels._MOST_TRACES
    assert compiled._launcher.plain._cache_size() <= 4


def test_subnormal_numbers_are_kept():
    assert ops.log(Tensor([0.0]) + 1e-42).item() == pytest.approx(np.log(1e-42), rel=1e-3)


def test_filling_a_buffer_copies_nothing():
    buffer = ops.ones((2000, 500))
    tracemalloc.start()
    try:
        for i in range(1, 20):
            previous = buffer[i - 1]
            buffer[i] = previous + 1
            buffer[i][0] = 0
            buffer[Tensor([i]), 1] = -1.0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < buffer.nbytes / 2
    assert buffer[19, :3].tolist() == [0, -1, 20]


@pytest.mark.parametrize(
    "keep", [Tensor.clone, lambda x: x.reshape(-1).clone(), lambda x: x[1:].clone(), jax.numpy.asarray], ids=range(4)
)
def test_a_write_in_place_never_reaches_a_copy(keep):
    x = ops.ones((100, 200))
    kept = keep(x)
    x[-1] = 5
    assert (np.asarray(kept).max(), x.max().item()) == (1, 5)


def test_a_write_in_place_leaves_the_tape_its_values():
    scale = Tensor([2.0, 3.0])

    def function(x):
        y = x * scale
        scale[0] = 100
        return y

    assert ms.grad(function)(Tensor([1.0, 1.0])).tolist() == [2, 3]


def test_from_numpy_shares_memory_both_ways(mode):
    array = np.zeros((2, 2), np.float32)
    x = ms.from_numpy(array)
    row, kept, weight, double = x[0], x.clone(), Parameter(x), ms.jit(lambda: x * 2)
    double()
    array += 1
    assert (row.tolist(), double().sum().item(), kept.sum().item(), weight.sum().item()) == ([1, 1], 8, 0, 0)
    row[0] = 5
    x.mul_(2)
    assert array.tolist() == [[10, 2], [2, 2]]


@pytest.mark.parametrize(
    "shapes", [((700, 90), (90, 300)), ((3, 900), (900, 2000)), ((1, 5, 99, 200), (1, 5, 200, 120))]
)
def test_a_product_in_parts_is_the_whole_product(shapes, rng):
    a, b = (rng.standard_normal(shape) for shape in shapes)
    threads = threadpoolctl.threadpool_info()
    assert_allclose(products._in_parts(a, b, 3), a @ b, atol=1e-10)
    assert_allclose((Tensor(a) @ Tensor(b)).asnumpy(), a @ b, atol=1e-10)
    assert threadpoolctl.threadpool_info() == threads
