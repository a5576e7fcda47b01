"""Writing MindIR. conformance/mindir_operators.py has MindSpore itself run such files."""

import itertools
import os

import jax
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

import msjax as ms
from msjax import nn, ops
from msjax.exporting.mindir.schema import messages
from msjax.exporting.mindir.writing import model
from msjax.interop import from_jax
from tests.exporting.spatial import OPEN_IMAGE, SPATIAL, Pyramid, assert_same, images


def again(folder, net, *inputs):
    ms.export(net, *inputs, file_name=folder / "net", file_format="MINDIR")
    return nn.GraphCell(ms.load(folder / "net.mindir"))


def parsed(folder, name="net"):
    return messages()["Model"].FromString((folder / f"{name}.mindir").read_bytes())


def classifier():
    layers = nn.Conv2d(2, 4, 3, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(3, 2, "same"), nn.Flatten()
    return nn.SequentialCell(*layers, nn.Dense(16, 3), nn.Softmax())


def test_layers_are_the_usual_operators_and_weights_keep_their_names(tmp_path):
    net, (x,) = classifier(), images((2, 2, 8, 8))
    cell = again(tmp_path, net, x)
    assert_same(cell(x), net(x))
    assert {b"Conv2D", b"ReLU", b"MaxPool", b"MatMul", b"Softmax"} <= {p.op_type for p in parsed(tmp_path).primitives}
    assert [(p.name, p.requires_grad) for p in cell.get_parameters()] == [
        (p.name, p.requires_grad) for p in net.get_parameters()
    ]
    gradients = [ms.grad(lambda x, f=f: f(x)[:, 0], None, f.trainable_params())(x) for f in (cell, net)]
    assert_same(*gradients)
    assert os.getcwd().encode() not in (tmp_path / "net.mindir").read_bytes()


def test_a_size_that_was_not_left_open_is_refused(tmp_path):
    cell = again(tmp_path, lambda x: x.mean(), ops.ones((2, 3)))
    with pytest.raises(ValueError, match=r"takes Float32\[2, 3\] as 'x', but got shape \(4, 3\).*None"):
        cell(ops.ones((4, 3)))


@pytest.mark.parametrize("name", ["same", "transposed", "ceil", "padding"])
def test_an_open_height_and_width(tmp_path, name):
    net = SPATIAL[name]()
    cell = again(tmp_path, net, OPEN_IMAGE)
    for x in images((1, 2, 9, 12), (2, 2, 14, 11)):
        assert_same(cell(x), net(x))


def test_what_the_trace_assumed_of_open_sizes_is_checked(tmp_path):
    net, (good, bad) = Pyramid(), images((1, 2, 8, 12), (1, 2, 8, 10))
    with pytest.warns(match="multiple of 4"):
        cell = again(tmp_path, net, OPEN_IMAGE)
    assert_same(cell(good), net(good))
    with pytest.raises(ValueError, match="multiple of 4"):
        cell(bad)


def test_a_file_with_open_sizes_is_exported_again_with_them(tmp_path):
    net, (x,) = nn.SequentialCell(nn.Conv2d(2, 2, 3, 2), nn.AvgPool2d(3, 2, "same")), images((2, 2, 9, 12))
    cell = again(tmp_path, net, OPEN_IMAGE)
    assert_same(again(tmp_path, cell, *cell.graph.examples().values())(x), net(x))


def test_a_recurrent_layer_of_any_length(tmp_path):
    net = nn.GRU(3, 2, bidirectional=True)
    cell = again(tmp_path, net, ms.Tensor(shape=[None, None, 3], dtype=ms.float32))
    for x in images((1, 2, 3), (5, 1, 3)):
        assert_same(cell(x), net(x))


def test_bfloat16_is_only_ever_cast(tmp_path):
    net, x = nn.Dense(4, 2, dtype=ms.bfloat16), images((3, 1, 4))[0].astype(ms.bfloat16)
    found = again(tmp_path, net, x)(x)
    assert found.dtype == ms.bfloat16
    assert_allclose(found.float(), net(x).float(), atol=2e-2)
    nodes = [x for x in parsed(tmp_path).graph.node if any(t.data_type == 16 for t in x.attribute[0].tensors)]
    assert {node.op_type.split(b":")[2] for node in nodes} == {b"Load", b"Cast", b"Depend"}


def test_loops_and_branches(tmp_path):
    class Collatz(nn.Cell):
        def __init__(self):
            super().__init__()
            self.factor = ms.Parameter(ms.Tensor(3, ms.int32))

        def construct(self, n):
            steps = n * 0
            while n != 1:
                n, steps = (n * self.factor + 1 if n % 2 else n // 2), steps + 1
            return steps

    cell = again(tmp_path, Collatz(), ms.Tensor(1, ms.int32))
    assert [cell(ms.Tensor(n, ms.int32)).item() for n in (1, 6, 27)] == [0, 8, 111]


def test_containers_in_the_inputs_and_the_result(tmp_path):
    def function(pair, scale):
        return {"z": pair[0] * scale, "a": [pair[1], None]}

    pair = ops.ones(2), ops.zeros(1)
    z, (a, nothing) = again(tmp_path, function, pair, 3)(pair)
    assert (z.tolist(), a.tolist(), nothing) == ([3, 3], [0], None)


def test_writes_to_parameters_are_kept(tmp_path):
    net, (x,) = nn.BatchNorm1d(3).set_train(), images((4, 3))
    cell = again(tmp_path, net, x)
    for _ in range(2):
        assert_same(cell(x), net(x))
    assert_same(list(cell.get_parameters()), list(net.get_parameters()))


def test_products_with_their_axes_in_any_order(tmp_path):
    sizes = dict(zip("bijk", (2, 3, 4, 5), strict=True))
    pairs = [*itertools.product(("bij", "jbi", "ijb"), ("bjk", "kbj")), ("ji", "kj"), ("bij", "j"), ("i", "k")]
    equations = [f"{a},{b}->{''.join(sorted(set(a + b) - {'j'}))}" for a, b in pairs]
    arrays = [images(*([sizes[axis] for axis in side] for side in pair)) for pair in pairs]

    def products(*operands):
        return [ops.einsum(equation, *pair) for equation, pair in zip(equations, operands, strict=True)]

    for found, equation, pair in zip(again(tmp_path, products, *arrays)(*arrays), equations, arrays, strict=True):
        assert_allclose(found, np.einsum(equation, *(x.asnumpy() for x in pair)), 1e-5, 1e-5)


def test_indexing_sorting_and_integers(tmp_path):
    def function(x, rows):
        y = x.copy()
        y[rows, 1:] = 0
        return y, x[rows, ::-2], *ops.sort(x, 0), *ops.topk(x, 2), x // 3, x % -3, x.cumsum(1), x.argmax(0), x > 2

    x = ms.Tensor(np.random.default_rng(0).integers(-4, 5, (4, 5)), ms.int8)
    rows = ms.Tensor([3, -4])
    assert_same(again(tmp_path, function, x, rows)(x, rows), function(x, rows), 0)


def test_inverses_and_determinants_are_loops(tmp_path):
    (x,) = images((2, 4, 4))
    inverse, determinant = again(tmp_path, lambda x: (ops.inverse(x), ops.det(x)), x)(x)
    assert_allclose(inverse, np.linalg.inv(x.asnumpy()), 1e-3)
    assert_allclose(determinant, np.linalg.det(x.asnumpy()), 1e-4)


def test_large_weights_go_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "LARGEST_TOGETHER", 100)
    net, (x,) = classifier(), images((2, 2, 8, 8))
    ms.export(net, x, file_name=tmp_path / "first" / "net", file_format="MINDIR")
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    assert sorted(p.name for p in folder.rglob("*")) == ["data_0", "net_graph.mindir", "net_variables"]
    assert (folder / "net_variables" / "data_0").read_bytes()[:64] == b"\1" + bytes(63)
    assert all(p.external_data.offset % 64 == 0 and not p.raw_data for p in parsed(folder, "net_graph").graph.parameter)
    assert_same(nn.GraphCell(ms.load(folder / "net_graph.mindir"))(x), net(x))


def test_what_cannot_be_written_is_named_with_its_line_and_the_earlier_file_stays(tmp_path):
    x = ops.eye(2)
    again(tmp_path, ops.neg, x)
    leading_zeros = from_jax(jax.jit(lax.clz))

    def function(x):
        return leading_zeros(x.astype(ms.int32))

    line = function.__code__.co_firstlineno + 1
    with pytest.raises(
        NotImplementedError, match=f"test_writing.py, line {line} as MindIR, since it needs JAX's 'clz'"
    ):
        again(tmp_path, function, x)
    assert [p.name for p in tmp_path.iterdir()] == ["net.mindir"]
    assert_same(nn.GraphCell(ms.load(tmp_path / "net.mindir"))(x), -x)
