"""Reading MindIR: the forms of each release, control flow, and the Cell that results."""

import copy
import pickle
import warnings

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, special

import msjax as ms
from msjax import nn, ops
from msjax.interop import to_jax
from tests.exporting.mindir.graphs import MONAD, File, doubling, store


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def cell_of(file, folder, result=None, **options):
    return nn.GraphCell(ms.load(file.save(folder, result)), **options)


def applied(folder, operator, *inputs, **attributes):
    """Run one operator on its arrays, with its other inputs as constants."""
    file = File()
    names = [file.input(f"x{i}", x) if isinstance(x, np.ndarray) else x for i, x in enumerate(inputs)]
    cell = cell_of(file, folder, file.op(operator, *names, **attributes))
    return cell(*(ms.Tensor(x) for x in inputs if isinstance(x, np.ndarray)))


@pytest.fixture(autouse=True)
def _compiled():
    with warnings.catch_warnings(action="error"):
        yield


def test_settings_are_attributes_before_2_3_and_inputs_since(tmp_path):
    x, y = normal(2, 3), normal(4, 3)
    assert_allclose(applied(tmp_path, "MatMul", x, y, transpose_a=False, transpose_b=True), x @ y.T, 1e-5)
    assert_allclose(applied(tmp_path, "MatMul", x, y, False, True), x @ y.T, 1e-5)
    for dtype in (np.dtype(np.int32), 34):
        assert applied(tmp_path, "Cast", x * 4, dtype).tolist() == (x * 4).astype(np.int32).tolist()
    image = normal(1, 1, 3, 4)
    wanted = image[..., :2, :].reshape(2, 2, 2).mean((0, 2))
    old = {"kernel_size": (1, 1, 2, 2), "strides": (1, 1, 2, 2), "pad_mode": "VALID", "format": "NCHW"}
    assert_allclose(applied(tmp_path, "AvgPool", image, **old).ravel(), wanted, 1e-5)
    assert_allclose(applied(tmp_path, "AvgPool", image, (2, 2), (2, 2), 2, 0).ravel(), wanted, 1e-5)


def test_before_1_7_a_node_has_its_own_attributes_and_a_text_gives_their_form(tmp_path):
    file, x = File(), normal(2, 3)
    order = file.graph.node.add(output=[b"order"], op_type=b"Constant")
    order.attribute.add(name=b"value", type=7, ints=[1, 0], ref_attr_name=b"scalar:Tuple[value1,value2,],")
    file.graph.node.add(output=[b"y"], input=[file.input("x", x), b"order"], op_type=b"Transpose")
    node = file.graph.node.add(output=[b"z"], input=[b"y"], op_type=b"LogSoftmax")
    node.attribute.add(name=b"axis", type=7, i=0, ref_attr_name=b"scalar:value0")
    assert_allclose(cell_of(file, tmp_path, b"z")(ms.Tensor(x)), special.log_softmax(x.T, 0), 1e-5)


def test_same_padding_follows_the_input_and_not_the_size_of_the_export(tmp_path):
    x, w = normal(1, 1, 5, 5), normal(1, 1, 3, 3)
    settings = {"out_channel": 1, "kernel_size": (3, 3), "pad_mode": "same", "pad_list": (0, 1, 0, 1), "pad": (0,) * 4}
    found = applied(tmp_path, "Conv2D", x, w, stride=(1, 1, 2, 2), format="NCHW", **settings)
    assert_allclose(found[0, 0], signal.correlate2d(x[0, 0], w[0, 0], "same")[::2, ::2], 1e-4)


def test_a_result_has_the_dtype_that_its_release_gave_it(tmp_path):
    x, y = np.array([7, -7, 2**30 + 1], np.int32), np.array([2, 2, 1], np.int32)
    assert applied(tmp_path, "Div", x, y, gives=("int32", [3])).tolist() == [3, -3, 2**30 + 1]
    assert applied(tmp_path, "Div", x, y, gives=("float32", [3])).tolist()[:2] == [3.5, -3.5]
    assert applied(tmp_path, "ArgMaxExt", x, 0, False, gives=("int32", [])).dtype == ms.int32


def test_an_lstm_from_a_cpu_has_one_bias(tmp_path):
    x, state, w = normal(1, 1, 2), np.zeros((1, 1, 3), np.float32), normal(12 * (2 + 3 + 1), 1, 1)
    settings = {"input_size": 2, "hidden_size": 3, "num_layers": 1, "has_bias": True, "bidirectional": False}
    found = applied(tmp_path, "LSTM", x, state, state, w, dropout=0.0, **settings)[0]
    i, _, g, o = np.split(w[:24].reshape(12, 2) @ x.ravel() + w[-12:].ravel(), 4)
    assert_allclose(found.ravel(), special.expit(o) * np.tanh(special.expit(i) * np.tanh(g)), 1e-4)


def test_the_operators_behind_mint_take_choices_as_numbers(tmp_path):
    x = normal(2, 3)
    assert_allclose(applied(tmp_path, "AddExt", x, x, 2), 3 * x, 1e-6)
    assert_allclose(applied(tmp_path, "DivMods", x, 0.5, 2), x // 0.5)
    assert_allclose(applied(tmp_path, "InplaceDivMods", x.copy(), 0.5, 1), np.trunc(x / 0.5))
    assert_allclose(applied(tmp_path, "GeluExt", x, 0), x * special.ndtr(x), 1e-4)
    assert applied(tmp_path, "SumExt", x, (1,), True, 44).dtype == ms.float64
    assert_allclose(applied(tmp_path, "SliceExtView", x, -1, 1, 9, 1), x[:, 1:])


def test_sizes_of_an_open_shape_are_numbers(tmp_path):
    file = File()
    x = file.input("x", normal(1, 1))
    file.graph.input[0].tensor[0].dims[:] = [-1, 4]
    rows = file.op("ScalarMul", file.op("TupleGetItem", file.op("Shape", x), 0), 2)
    cell = cell_of(file, tmp_path, file.op("Reshape", x, file.op("MakeTuple", rows, 2)))
    assert [cell(ops.ones((n, 4))).shape for n in (1, 3)] == [(2, 2), (6, 2)]
    assert cell.graph.examples()["x"].shape == (-1, 4)


@pytest.mark.parametrize(("start", "wanted", "slope"), [(1, 33, 32), (10, 39, 4), (60, 59, 1)])
def test_loops_and_branches_compile_and_have_gradients(tmp_path, start, wanted, slope):
    x = np.full(2, start, np.float32)
    cell = cell_of(doubling(x), tmp_path)
    assert cell(ms.Tensor(x)).tolist() == [wanted] * 2
    assert ms.grad(cell)(ms.Tensor(x)).tolist() == [slope] * 2


def test_nested_loops_with_two_ways_out(tmp_path):
    def truth(x):
        while x < 50:
            while x % 4:
                if (x := x + 1) == 23:
                    return -x
            x += 7
        return x

    file = File()
    outer, inner, step, jump, done, found = (file.function(name, 1) for name in "abcdef")

    def branch(place, test, first, second, value=None):
        function, x = place[0], value or place[1]
        function.returns(function.branch(test(function, x), (first[0], x), (second[0], x)))

    branch(outer, lambda f, x: f.op("Less", x, 50), inner, done)
    branch(inner, lambda f, x: f.op("NotEqual", f.op("FloorMod", x, 4), 0), step, jump)
    branch(step, lambda f, x: f.op("Equal", x, 23), found, inner, step[0].op("Add", step[1], 1))
    jump[0].returns(jump[0].call(outer[0], jump[0].op("Add", jump[1], 7)))
    done[0].returns(done[1])
    found[0].returns(found[0].op("Neg", found[1]))
    cell = cell_of(file, tmp_path, file.call(outer[0], file.input("x", np.int32(0))))
    starts = (1, 3, 21, 22, 25, 70)
    assert [cell(ms.Tensor(x, ms.int32)).item() for x in starts] == list(map(truth, starts))


def test_a_load_keeps_the_value_that_a_later_write_replaces(tmp_path):
    file = File()
    x, count = file.input("x", normal(2)), file.weight("count", np.ones(2, np.float32))
    before = file.op("Load", count, MONAD)
    state = file.op("UpdateState", MONAD, file.op("AssignAdd", count, x, file.op("UpdateState", MONAD, before)))
    cell = cell_of(file, tmp_path, file.op("MakeTuple", before, file.op("Load", count, state)))
    cell(ops.ones(2))
    assert [y.tolist() for y in cell(ops.ones(2))] == [[2, 2], [3, 3]]
    assert nn.GraphCell(cell.graph).count.tolist() == [1, 1]


def test_a_write_in_place_to_a_constant_does_not_outlast_the_call(tmp_path):
    file = File()
    cell = cell_of(file, tmp_path, file.op("InplaceAddExt", np.zeros(2, np.float32), file.input("x", normal(2)), 1))
    assert [cell(ops.ones(2)).tolist() for _ in range(2)] == [[1, 1]] * 2


def linear(folder, **options):
    file = File()
    x, w = file.input("x", normal(4, 2)), file.weight("fc.weight", normal(2, 2))
    parts = [file.weight(name, np.ones(2, np.float32)) for name in ("gamma", "beta", "mean", "construct")]
    normalized = file.op(
        "BatchNorm", file.op("MatMul", x, w), *(file.op("Load", p, MONAD) for p in parts), epsilon=0.25
    )
    return cell_of(file, folder, file.op("TupleGetItem", normalized, 0), **options)


def test_the_cell_has_named_parameters_and_can_be_fine_tuned(tmp_path):
    cell, x = linear(tmp_path), ms.Tensor(normal(4, 2))
    assert list(cell.parameters_dict()) == ["fc.weight", "gamma", "beta", "mean", "construct"]
    assert [p.name for p in cell.trainable_params()] == ["fc.weight", "gamma", "beta"]
    assert_allclose(cell(x), (normal(4, 2) @ normal(2, 2) - 1) / 1.25**0.5 + 1, 1e-5)
    step = nn.TrainOneStepCell(nn.WithLossCell(cell, nn.MSELoss()), nn.SGD(cell.trainable_params(), 0.2))
    losses = [step(x, x).item() for _ in range(30)]
    assert losses[-1] < losses[0] / 10
    for twin in (copy.deepcopy(cell), pickle.loads(pickle.dumps(cell))):
        assert_allclose(twin(x), cell(x))


def test_the_cell_becomes_a_jax_function_and_is_exported_again(tmp_path):
    cell, x = cell_of(doubling(normal(2)), tmp_path), np.ones(2, np.float32)
    ms.export(cell, ms.Tensor(x), file_name=tmp_path / "again", file_format="MINDIR")
    assert nn.GraphCell(ms.load(tmp_path / "again.mindir"))(ms.Tensor(x)).tolist() == [33, 33]
    params, apply = to_jax(cell)
    assert jax.jit(apply)(params | {"w": x * 8}, x).tolist() == [7, 7]
    assert ms.vmap(cell)(ms.Tensor([[1.0, 1.0], [60.0, 60.0]])).tolist() == [[33, 33], [59, 59]]


def test_params_init_replaces_weights_by_name(tmp_path):
    cell = linear(tmp_path, params_init={"gamma": ops.zeros(2), "other": ops.zeros(9)})
    assert cell(ms.Tensor(normal(4, 2))).tolist() == [[1, 1]] * 4
    with pytest.raises(ValueError, match=r"'gamma' is Float32\[2\] in the graph, but Float32\[3\]"):
        linear(tmp_path, params_init={"gamma": ops.zeros(3)})
    with pytest.raises(TypeError, match="names to Tensors"):
        linear(tmp_path, params_init={"gamma": [0, 0]})


def test_wrong_inputs_name_the_file_and_what_it_takes(tmp_path):
    cell = linear(tmp_path)
    assert cell(ops.ones((7, 2))).shape == (7, 2)
    with pytest.raises(TypeError, match=r"net.mindir' takes the inputs \['x'\], but got 2"):
        cell(ops.ones((4, 2)), ops.ones((4, 2)))
    with pytest.raises(TypeError, match=r"takes Float32\[4, 2\] as 'x', but got Int32"):
        cell(ops.ones((4, 2), ms.int32))
    with pytest.raises(ValueError, match=r"'MatMul' in '.*net.mindir' failed"):
        cell(ops.ones((4, 3)))


def test_a_raise_in_the_graph_is_raised(tmp_path):
    file = File()
    x = file.input("x", np.float32(0))
    (bad,), (good, y) = file.function("bad", 0), file.function("good", 1)
    bad.returns(bad.op("raise", "ValueError", bad.op("JoinedStr", "too ", "large"), "None", MONAD))
    good.returns(y)
    cell = cell_of(file, tmp_path, file.branch(file.op("Greater", x, 1.0), (bad,), (good, x)))
    assert cell(ms.Tensor(0.5)).item() == 0.5
    with pytest.raises(ValueError, match="too large"):
        cell(ms.Tensor(2.0))


def test_a_note_of_the_compiler_on_an_operator_is_passed_over(tmp_path):
    file = File()
    result = file.op("Neg", file.input("x", normal(2)))
    store(note := file.model.primitives[0].attribute.add(name=b"functor"), None)
    note.type = 38
    assert cell_of(file, tmp_path, result)(ops.ones(2)).tolist() == [-1, -1]
