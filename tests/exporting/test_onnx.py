"""Whole networks as ONNX, run by onnxruntime."""

import collections
import sys

import numpy as np
import onnx
import pytest

import msjax as ms
from msjax import nn, ops
from msjax.exporting.onnx import model
from tests.exporting.onnx_runs import exported, session_of
from tests.exporting.spatial import OPEN_IMAGE, SPATIAL, Pyramid, assert_same, images
from tests.exporting.test_stablehlo import Encoder, ResNet


def operators(path):
    return collections.Counter(node.op_type for node in onnx.load(path).graph.node)


def randomized(net, rng):
    for weight in net.get_parameters():
        weight.set_data(ms.Tensor(rng.uniform(0.1, 1, weight.shape) - 0.5 * (weight.ndim > 1), weight.dtype))
    return net


def test_a_resnet_keeps_its_weights_names_and_has_the_standard_operators(tmp_path, rng):
    net, (x,) = randomized(ResNet(), rng), images((2, 3, 12, 12))
    assert_same(exported(net, x, folder=tmp_path)(x), net(x))
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in onnx.load(tmp_path / "net.onnx").graph.initializer}
    for weight in net.get_parameters():
        np.testing.assert_array_equal(stored[weight.name], weight.asnumpy())
    wanted = {"Conv": 5, "BatchNormalization": 2, "Relu": 2, "MaxPool": 1, "AveragePool": 1, "Gemm": 1}
    assert wanted.items() <= operators(tmp_path / "net.onnx").items()


@pytest.mark.parametrize(
    ("layer", "operator"),
    [
        (nn.ReLU6(), "Clip"),
        (nn.HSigmoid(), "HardSigmoid"),
        (nn.HSwish(), "HardSwish"),
        (nn.LeakyReLU(0.1), "LeakyRelu"),
        (nn.Softmax(1), "Softmax"),
        (nn.AdaptiveAvgPool2d(1), "GlobalAveragePool"),
        (nn.Conv2dTranspose(2, 4, 3, 2, "pad", 1, output_padding=1, group=2), "ConvTranspose"),
        (nn.Upsample(scale_factor=2.0), "Resize"),
        (nn.Upsample((5, 9), mode="bilinear"), "Resize"),
        (nn.Upsample((5, 9), mode="bilinear", align_corners=True), "Resize"),
    ],
)
def test_a_layer_is_one_standard_operator(layer, operator, tmp_path):
    x = images((1, 2, 4, 6))[0] * 5
    assert_same(exported(layer, x, folder=tmp_path)(x), layer(x))
    assert operator in operators(tmp_path / "net.onnx") and "Where" not in operators(tmp_path / "net.onnx")


def test_the_gradient_of_a_resize_is_not_taken_for_one(tmp_path):
    slope, (x,) = ms.grad(lambda x: ops.interpolate(x, (3, 8), mode="bilinear") ** 2), images((1, 2, 4, 6))
    assert_same(exported(slope, x, folder=tmp_path)(x), slope(x))


def test_steps_on_channels_keep_their_order(tmp_path, rng):
    a, b, c = (ms.Parameter(ms.Tensor(rng.uniform(1, 2, (2, 1, 1)), ms.float32), name) for name in "abc")

    def chain(x):
        middle = (x + a - b) / c + a
        return middle, b * (middle * ops.rsqrt(c + 0.5) - c), (a - x) / ops.sqrt(b + 1) * c

    (x,) = images((3, 2, 2, 2))
    assert_same(exported(chain, x, folder=tmp_path)(x), chain(x))


@pytest.mark.filterwarnings("error::msjax.MsjaxWarning")
@pytest.mark.parametrize("name", SPATIAL)
def test_height_and_width_stay_open(name, tmp_path):
    net = SPATIAL[name]()
    again = exported(net, OPEN_IMAGE, folder=tmp_path)
    for x in images((1, 2, 9, 14), (2, 2, 10, 7)):
        assert_same(again(x), net(x))


def test_an_input_that_breaks_an_assumption_is_refused(tmp_path):
    net, (fits, odd) = Pyramid(), images((1, 2, 8, 12), (1, 2, 8, 10))
    with pytest.MonkeyPatch.context() as patch, pytest.warns(ms.MsjaxWarning, match="multiple of 4"):
        patch.setattr(sys.modules["msjax.base.errors"], "_warned", set())
        again = exported(net, OPEN_IMAGE, folder=tmp_path)
    assert_same(again(fits), net(fits))
    with pytest.raises(Exception, match="x_3 is a multiple of 4"):
        again(odd)


def test_an_encoder_takes_any_batch_and_length_and_marks_a_bad_token(tmp_path, rng):
    net, declared = Encoder(), [ms.Tensor(shape=[None, None], dtype=dtype) for dtype in (ms.int32, ms.float32)]
    again = exported(net, *declared, 2.0, folder=tmp_path)
    for shape in ((3, 7), (1, 1)):
        inputs = ms.Tensor(rng.integers(0, 9, shape), ms.int32), ms.Tensor(rng.random(shape), ms.float32)
        assert_same(again(*inputs), net(*inputs, 2.0))
    assert np.isnan(again(inputs[0] + 9, inputs[1])[0]).all()


class Controlled(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense, self.gru = nn.Dense(3, 3), nn.GRU(3, 2, bidirectional=True)

    def construct(self, x, limit):
        y, count = self.dense(x).abs() + 1, ops.zeros((), ms.int32)
        while y.sum() < limit:
            y = y * 2 if count % 2 == 0 else self.dense(y).abs() + y
            count = count + 1
        if x.sum() > 0:
            return y, count, self.gru(x)[0]
        return -y, -count, self.gru(-x)[0]


def test_branches_and_loops_follow_the_inputs(tmp_path):
    net, (x,) = Controlled(), images((4, 2, 3))
    again = exported(net, x, ms.Tensor(0.0), folder=tmp_path)
    for inputs in ((x, ms.Tensor(0.0)), (x, ms.Tensor(900.0)), (-x, ms.Tensor(300.0))):
        assert_same(again(*inputs), net(*inputs), 1e-4)


def test_a_training_cell_is_written_as_it_predicts_and_keeps_its_modes(tmp_path, rng):
    net, (x,) = randomized(nn.SequentialCell(nn.BatchNorm1d(3), nn.Dropout(p=0.5), nn.ReLU()), rng), images((4, 3))
    wanted = net(x)
    net.set_train()[2].set_train(False)
    assert_same(exported(net, x, folder=tmp_path)(x), wanted)
    assert [cell.training for cell in (net, *net)] == [True, True, True, False]


def test_names_open_axes_and_weights_as_inputs(tmp_path):
    net, (x, other) = nn.Dense(3, 2), images((2, 3), (5, 3))
    axes = {"rows": {0: "batch size"}, "scores": {0: "batch size"}}
    options = {"input_names": ["rows"], "output_names": ["scores"], "dynamic_axes": axes, "export_params": False}
    ms.onnx.export(net, x, file_name=tmp_path / "net", **options)
    session = session_of(tmp_path / "net.onnx")
    assert [(x.name, x.shape) for x in session.get_outputs()] == [("scores", ["batch_size", 2])]
    feed = {"rows": other.asnumpy(), "weight": np.ones((2, 3), "f"), "bias": np.zeros(2, "f")}
    assert_same(session.run(None, feed), other.sum(1, keepdims=True).tile((1, 2)))


@pytest.mark.parametrize(
    "options",
    [
        {"input_names": "x"},
        {"input_names": ["a", "b"]},
        {"input_names": ["weight"]},
        {"output_names": ["a", "b"]},
        {"dynamic_axes": {"other": {0: "n"}}},
        {"dynamic_axes": {"x": {2: "n"}}},
    ],
)
def test_a_bad_option_is_named(options, tmp_path):
    with pytest.raises(ValueError, match=f"{next(iter(options))}|'weight'"):
        ms.onnx.export(nn.Dense(3, 2), ops.ones((1, 3)), file_name=tmp_path / "net", **options)
    assert not list(tmp_path.iterdir())


def test_a_result_in_a_dict_is_named_after_its_key(tmp_path):
    ms.export(lambda x: {"same": x, "sum": x.sum()}, ops.ones(3), file_name=tmp_path / "net", file_format="ONNX")
    found = session_of(tmp_path / "net.onnx").run(["sum", "same"], {"x": np.float32([1, 2, 3])})
    assert [x.tolist() for x in found] == [6, [1, 2, 3]]


def test_weights_past_the_limit_go_in_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "LARGEST", 4096)
    net, (x,) = nn.SequentialCell(nn.Dense(30, 41), nn.Dense(41, 20)), images((2, 30))
    assert_same(exported(net, x, folder=tmp_path)(x), net(x))
    assert (tmp_path / "net.onnx").stat().st_size < 4096 < (tmp_path / "net.onnx.data").stat().st_size


def test_an_operator_with_no_rule_is_named_with_its_line_and_the_earlier_file_stays(tmp_path):
    def factorized(x):
        return ops.cholesky(x + 1)

    (tmp_path / "net.onnx").write_bytes(b"earlier")
    line = factorized.__code__.co_firstlineno + 1
    with pytest.raises(NotImplementedError, match=rf"'cholesky' at .*test_onnx\.py, line {line} as ONNX"):
        ms.export(factorized, ops.eye(2), file_name=tmp_path / "net", file_format="ONNX")
    assert [(x.name, x.read_bytes()) for x in tmp_path.iterdir()] == [("net.onnx", b"earlier")]


def test_a_failure_in_the_second_file_leaves_the_first_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "LARGEST", 1024)
    (tmp_path / "net.onnx").write_bytes(b"earlier")
    (tmp_path / "net.onnx.data").mkdir()
    with pytest.raises(OSError, match=r"net\.onnx\.data"):
        ms.export(nn.Dense(30, 30), ops.ones((1, 30)), file_name=tmp_path / "net", file_format="ONNX")
    assert (tmp_path / "net.onnx").read_bytes() == b"earlier" and len(list(tmp_path.iterdir())) == 2


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, model.__name__)
    monkeypatch.setitem(sys.modules, "onnx_ir", None)
    with pytest.raises(ModuleNotFoundError, match=r"install .\.\[onnx\]"):
        ms.export(nn.ReLU(), ops.ones(2), file_name=tmp_path / "net", file_format="ONNX")
