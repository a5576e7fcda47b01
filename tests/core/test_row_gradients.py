"""A table's gradient remembers the rows of the batch, and is an ordinary Tensor in every other use."""

import copy
import pickle
import tracemalloc

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from msjax.core.row_gradients import has_rows

TABLE = np.arange(10, dtype=np.float32).reshape(5, 2) / 10
IDS = Tensor([[3, 1], [3, 7]])  # 7 is outside the table
WEIGHTS = np.arange(1, 9, dtype=np.float32).reshape(2, 2, 2)
DENSE = np.array([[0, 0], [3, 4], [0, 0], [6, 8], [0, 0]], np.float32)


def gradient_of(loss, compiled=False):
    table = Parameter(TABLE, "table")
    function = ms.grad(lambda ids: loss(table, ids), None, table)
    return (ms.jit(function) if compiled else function)(IDS)


def looked_up(table, ids):
    return (ops.EmbeddingLookup()(table, ids, 0) * Tensor(WEIGHTS)).sum()


def in_a_branch(table, ids):
    total = looked_up(table, ids)
    if ids.sum() > 0:
        total = total + looked_up(table, ids)
    return total


@pytest.mark.parametrize(
    ("loss", "expected", "remembers"),
    [
        (looked_up, DENSE, True),
        (lambda t, i: looked_up(t, i) + ops.SparseGatherV2()(t, Tensor([-1]), 0).sum(), DENSE + np.eye(5)[4:].T, True),
        (lambda t, i: looked_up(t, i) + (t * t).sum(), DENSE + 2 * TABLE, False),
        (lambda t, i: looked_up(t * 2, i), 2 * DENSE, False),
        (in_a_branch, 2 * DENSE, None),
    ],
)
def test_the_gradient_is_that_of_a_dense_lookup(loss, expected, remembers, mode):
    gradient = gradient_of(loss)
    assert remembers in (None, has_rows(gradient))
    assert (gradient.shape, gradient.dtype) == ((5, 2), ms.float32)
    np.testing.assert_allclose(gradient.asnumpy(), expected)
    np.testing.assert_allclose(gradient_of(loss, compiled=True).asnumpy(), expected)


@pytest.mark.parametrize(
    "use",
    [
        copy.deepcopy, copy.copy, lambda g: pickle.loads(pickle.dumps(g)), lambda g: g * 1, lambda g: g[:], Tensor,
        lambda g: Parameter(g, "p"), ms.jit(lambda g: g + 0), lambda g: ms.jit(lambda: g + 0)(), jax.jit(lambda g: g),
    ],
)  # fmt: skip
def test_any_other_use_sees_the_whole_array(use):
    np.testing.assert_array_equal(use(gradient_of(looked_up)).asnumpy(), DENSE)


def test_a_second_gradient_goes_through_it(mode):
    table = Parameter(TABLE, "table")
    first = ms.grad(lambda ids: (ops.EmbeddingLookup()(table, ids, 0) ** 3).sum(), None, table)
    second = ms.grad(lambda ids: first(ids).sum(), None, table)(IDS)
    np.testing.assert_allclose(second.asnumpy(), 6 * TABLE * [[0], [1], [0], [2], [0]], rtol=1e-6)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_write_to_the_gradient_reaches_the_optimizer(compiled):
    table = Parameter(TABLE, "table")
    optimizer = nn.LazyAdam([table], 0.5)

    def step(ids):
        gradient = ms.grad(lambda ids: looked_up(table, ids), None, table)(ids)
        gradient[1] = 0
        optimizer((gradient,))

    (ms.jit(step) if compiled else step)(IDS)
    np.testing.assert_allclose(table.asnumpy(), TABLE - [[0], [0], [0], [0.5], [0]], atol=1e-5)


@pytest.mark.parametrize("apart", [False, True])
def test_lazy_adam_moves_each_row_that_a_batch_names(apart, mode):
    """Also one whose gradient is zero. The truth is Adam on those rows, with decay and a loss scale."""
    layer = nn.EmbeddingLookup(5, 2, Tensor(TABLE))
    optimizer = nn.LazyAdam(layer.trainable_params(), 0.1, weight_decay=0.5, loss_scale=4.0)
    net = nn.WithLossCell(layer, lambda found, scale: (found * scale).sum())
    step = nn.TrainOneStepCell(net, optimizer)
    table, first, second = TABLE.astype(float), np.zeros((5, 2)), np.zeros((5, 2))
    for t, (ids, scale) in enumerate([([0, 1, 1], [1, 2, 3]), ([0, 2, 2], [0, -1, 4]), ([4, 0, 1], [2, 1, 0])], 1):
        batch = Tensor(ids), Tensor(scale, ms.float32)[:, None]
        optimizer(ms.grad(net, None, optimizer.parameters)(*batch)) if apart else step(*batch)
        rows = np.unique(ids)
        grad = np.bincount(ids, scale, 5)[rows, None] / 4 + 0.5 * table[rows]
        first[rows] += 0.1 * (grad - first[rows])
        second[rows] += 0.001 * (grad**2 - second[rows])
        table[rows] -= 0.1 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * first[rows] / (np.sqrt(second[rows]) + 1e-8)
    np.testing.assert_allclose(layer.embedding_table.asnumpy(), table, atol=1e-5)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the addresses are the host's")
@pytest.mark.parametrize("build", [nn.LazyAdam, nn.FTRL, nn.ProximalAdagrad])
def test_a_step_makes_nothing_of_the_tables_size(build, mode):
    layer = nn.EmbeddingLookup(100_000, 8, "ones")
    step = nn.TrainOneStepCell(layer, build(layer.trainable_params(), weight_decay=0.1))
    for _ in range(3):
        step(Tensor([5, 9]))
    address = layer.embedding_table._value.unsafe_buffer_pointer()
    tracemalloc.start()
    step(Tensor([5, 7]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < layer.embedding_table.nbytes / 10
    assert layer.embedding_table._value.unsafe_buffer_pointer() == address
