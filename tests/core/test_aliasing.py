"""Which tensors share memory, in each mode. The expected values are those of MindSpore 2.10."""

import copy

import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, nn, ops


def grid():
    return Tensor(np.arange(1.0, 5.0, dtype=np.float32).reshape(2, 2))


SHARING = {
    "a row": lambda x: x[0],
    "a tensor of rank 0 as the index": lambda x: x[Tensor(0)],
    "a transpose": lambda x: x.T,
    "a reshape": lambda x: x.reshape(4),
    "the method flatten": lambda x: x.flatten(),
    "a transpose that strides can reshape": lambda x: x.T.reshape(2, 2, 1),
    "a column that strides can reshape": lambda x: x[:, 0].reshape(2, 1),
    "a piece": lambda x: x.split(1, 1)[0],
    "a diagonal": lambda x: x.diagonal(),
    "contiguous of a row": lambda x: x[0].contiguous(),
    "data": lambda x: x.data,
    "Tensor": Tensor,
    "stop_gradient": ops.stop_gradient,
}
COPIES = {
    "a transpose flattened": lambda x: x.T.flatten(),
    "a transpose reshaped": lambda x: x.T.reshape(4),
    "contiguous of a transpose": lambda x: x.T.contiguous(),
    "contiguous of a column": lambda x: x[:, 0].contiguous(),
    "the function flatten": ops.flatten,
    "copy": lambda x: x.copy(),
    "copy.copy": copy.copy,
    "Parameter": Parameter,
}


@pytest.mark.parametrize("name", [*SHARING, *COPIES])
def test_eager_results_share_or_copy(name):
    x = grid()
    y = (SHARING | COPIES)[name](x)
    y[(0,) * y.ndim] = 9
    assert x[0, 0].item() == (9 if name in SHARING else 1)
    x[0, 0] = 7
    assert y[(0,) * y.ndim].item() == (7 if name in SHARING else 9)


def test_strides_are_those_of_a_real_view():
    x = ops.zeros((2, 3, 4))
    assert [x.T.stride(), x[:, 1, ::2].stride()] == [[1, 4, 12], [12, 2]]
    assert [y.is_contiguous() for y in (x, x[1], x[:, 1], x.T, x.T.T)] == [True, True, False, False, True]


@pytest.mark.parametrize(
    ("update", "followed"),
    [
        (lambda p, v: p.set_data(v), False),
        (lambda p, v: p.assign_value(v), False),
        (lambda p, v: setattr(p, "data", v), False),
        (lambda p, v: ops.assign(p, v), True),
        (lambda p, v: p.copy_(v), True),
        (lambda p, v: p.data.copy_(v), True),
    ],
    ids=["set_data", "assign_value", "data =", "assign", "copy_", "data.copy_"],
)
def test_earlier_views_follow_only_a_write_in_place(update, followed):
    p = Parameter(grid(), "p")
    data, row = p.data, p[0]
    ops.assign(p, p * 2)
    update(p, grid() * 0)
    assert [p[0, 0].item(), data[0, 0].item(), row[0].item()] == [0, *[0 if followed else 2] * 2]


@pytest.mark.parametrize(
    ("duplicate", "of_input", "of_weight"),
    [
        (lambda x: x.data, 0, 0),
        (lambda x: x.copy(), 2, 0),
        (lambda x: x.value(), 2, 2),
        (lambda x: Tensor(x), 2, 0),
        (lambda x: copy.copy(x), 0, 0),
        (lambda x: copy.deepcopy(x), 2, 0),
        (lambda x: Parameter(x), 0, 0),
    ],
    ids=["data", "copy", "value", "Tensor", "copy.copy", "deepcopy", "Parameter"],
)
def test_gradients_through_copies(duplicate, of_input, of_weight, mode):
    w = Parameter(Tensor([1.0]), "w")
    found = ms.grad(lambda x: x + w + duplicate(x) * 2 + duplicate(w) * 2, 0, [w])(Tensor([1.0]))
    assert (found[0].item(), found[1][0].item()) == (1 + of_input, 1 + of_weight)


@pytest.fixture(params=["compiled", "fallback"])
def graph(request, monkeypatch, recwarn):
    """A decorator like `jit`. The eager fallback must mean the same."""
    if request.param == "compiled":
        return ms.jit
    monkeypatch.delenv("MSJAX_STRICT_GRAPH")
    return lambda function: ms.jit(lambda *args: (args[0].asnumpy(), function(*args))[1])


def test_a_graph_has_no_views(graph):
    @graph
    def function(x):
        y = x * 1
        row, same = y[0], y.to(ms.float32)
        y.mul_(2)
        return row, same

    assert [y.tolist() for y in function(grid())] == [[1, 2], grid().tolist()]


def test_item_assignment_in_a_graph_rebinds_the_name(graph):
    @graph
    def function(x):
        other = x
        x[0][1] = 0
        x[1] += 1
        return x, other

    x = grid()
    assert [y.tolist() for y in (*function(x), x)] == [[[1, 0], [4, 5]], grid().tolist(), grid().tolist()]


def test_item_assignment_in_a_graph_reaches_a_parameter(graph):
    p = Parameter(grid(), "p")

    @graph
    def function(x):
        local = p
        local[0][0] = x
        p.data[1] = x

    function(Tensor(9.0))
    assert p.tolist() == [[9, 2], [9, 9]]


def test_augmented_assignment_in_a_graph_is_in_place(graph):
    @graph
    def function(x):
        other = x
        x += 1
        x **= 2
        return x, other

    x = Tensor([1.0])
    assert [y.item() for y in (*function(x), x)] == [4, 2, 2]


def test_augmented_assignment_rebinds_in_v1(graph, v1):
    @graph
    def function(x):
        x += 1
        return x

    x = Tensor([1.0])
    assert (function(x).item(), x.item()) == (2, 1)


@pytest.mark.parametrize("second", [lambda x: x, lambda x: x[0]], ids=["itself", "a view"])
def test_two_names_for_one_tensor_get_both_writes(second):
    @ms.jit
    def bump(a, b):
        a.add_(1)
        b.add_(1)
        return a[0, 0]

    assert bump(grid(), second(grid())).item() == 2
    x = grid()
    assert (bump(x, second(x)).item(), x[0, 0].item()) == (3, 3)


def test_a_stored_view_of_a_weight_follows_it_without_a_gradient(mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w = Parameter(grid(), "w")
            self.tied = self.w.T

        def construct(self, x):
            return (x * self.tied).sum() + self.w.sum()

    net = Net()
    step = ms.value_and_grad(net, None, net.w)
    found = [step(Tensor(1.0))]
    ops.assign(net.w, net.w * 2)
    found.append(step(Tensor(1.0)))
    net.w.set_data(grid() * 0)
    found.append(step(Tensor(1.0)))
    assert [(value.item(), gradient.sum().item()) for value, gradient in found] == [(20, 4), (40, 4), (20, 4)]


@pytest.mark.parametrize("row", range(3))
def test_a_write_to_any_row_of_a_broadcast_reaches_its_base(row):
    x = ms.Tensor([1.0, np.nan])
    x.broadcast_to((3, 2))[row] = 5
    assert x.tolist() == [5, 5]


@pytest.mark.parametrize("index", [4, (1, 1)])
def test_itemset_gives_a_changed_copy_in_a_graph_too(index):
    x = ms.ops.zeros((2, 3))
    for function in (Tensor.itemset, ms.jit(lambda x, *args: x.itemset(*args))):
        assert function(x, index, 7).tolist() == [[0, 0, 0], [0, 7, 0]]
    assert not x.any()


def test_memory_is_of_the_ordinary_kind():
    x = Tensor([1.0])
    assert (x.is_meta, x.is_pinned(), x.is_shared()) == (False, False, False)
