"""Layers hold the operators that MindSpore's do, for programs to call, change and replace."""

import copy

import numpy as np
import pytest

from msjax import Tensor, mint, nn, ops


def conv1d(self, x):
    return self.squeeze(self.bias_add(self.conv2d(self.expand_dims(x, 2), self.weight), self.bias))


def conv2d(self, x):
    return self.bias_add(self.conv2d(x, self.weight), self.bias)


def conv3d(self, x):
    return self.bias_add(self.conv3d(x, self.weight), self.bias)


def conv2d_transpose(self, x):
    return self.bias_add(self.conv2d_transpose(x, self.weight, (2, 6, 10, 10)), self.bias)


def dense(self, x):
    return self.bias_add(self.matmul(self.reshape(x, (-1, self.shape_op(x)[-1])), self.weight), self.bias)


def layer_norm(self, x):
    return self.layer_norm(x, self.gamma, self.beta)[0]


def batch_norm(self, x):
    normalize = self.bn_train if self.use_batch_statistics else self.bn_infer
    return normalize(x, self.gamma, self.beta, self.moving_mean, self.moving_variance)[0]


CASES = [
    (lambda: nn.Conv1d(4, 6, 3, 2, "pad", 2, has_bias=True), conv1d, (2, 4, 5)),
    (lambda: nn.Conv2d(4, 6, 3, 2, "pad", (1, 2, 0, 1), 2, 2, True), conv2d, (2, 4, 5, 5)),
    (lambda: nn.Conv2d(4, 6, 3, has_bias=True, data_format="NHWC"), conv2d, (2, 5, 5, 4)),
    (lambda: nn.Conv3d(4, 6, 2, has_bias=True), conv3d, (2, 4, 3, 3, 3)),
    (lambda: nn.Conv2dTranspose(4, 6, 3, 2, has_bias=True), conv2d_transpose, (2, 4, 5, 5)),
    (lambda: nn.Dense(4, 3), dense, (2, 4)),
    (lambda: nn.LayerNorm((3, 4), 1, 1, epsilon=0.1), layer_norm, (2, 3, 4)),
    (lambda: nn.BatchNorm2d(4, 0.1, use_batch_statistics=True), batch_norm, (2, 4, 3, 3)),
    (lambda: nn.BatchNorm2d(4, 0.1, use_batch_statistics=False), batch_norm, (2, 4, 3, 3)),
]


@pytest.mark.parametrize(("build", "construct", "shape"), CASES)
def test_the_operators_compute_the_layer(build, construct, shape, rng):
    layer, x = build(), Tensor(rng.standard_normal(shape, np.float32))
    np.testing.assert_allclose(construct(layer, x).asnumpy(), layer(x).asnumpy(), atol=1e-5)


IMAGE, LINE, VOLUME, ROWS = (2, 4, 5, 5), (2, 4, 5), (2, 4, 3, 3, 3), (2, 4)
IDS, LABELS = np.array([[0, 2]]), np.array([0, 3], np.int32)
ACTIVATIONS = "ReLU ReLU6 Tanh Sigmoid SeLU Mish PReLU HSwish HSigmoid ELU CELU HShrink SoftShrink Softsign"
HELD = [
    ("matmul", lambda: nn.Dense(5, 3, activation="relu"), LINE),
    ("bias_add", lambda: nn.Dense(4, 3), ROWS),
    ("dense", lambda: nn.Linear(4, 3), ROWS),
    ("conv2d", lambda: nn.Conv1d(4, 6, 3, 2, "pad", 2, has_bias=True), LINE),
    ("conv2d", lambda: nn.Conv2d(4, 6, 3, 2, "pad", (1, 2, 0, 1), 2, 2, True), IMAGE),
    ("conv2d", lambda: mint.nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect"), IMAGE),
    ("conv3d", lambda: nn.Conv3d(4, 6, 2, has_bias=True), VOLUME),
    ("conv2d_transpose", lambda: nn.Conv1dTranspose(4, 6, 3, 2, "valid", has_bias=True), LINE),
    ("conv2d_transpose", lambda: nn.Conv2dTranspose(4, 6, 3, 2), IMAGE),
    ("conv2d_transpose", lambda: nn.Conv2dTranspose(4, 6, 3, 2, "pad", 1, 1), IMAGE),
    ("conv3d_transpose", lambda: nn.Conv3dTranspose(4, 6, 2, 2, "pad", output_padding=1, has_bias=True), VOLUME),
    ("max_pool", lambda: nn.MaxPool1d(2, 2, "same"), (4, 5)),
    ("max_pool", lambda: nn.MaxPool2d(2, 2), IMAGE),
    ("max_pool", lambda: nn.MaxPool2d(3, 2, "pad", 1), IMAGE),
    ("max_pool", lambda: nn.MaxPool3d(2, 2, "same"), VOLUME),
    ("avg_pool", lambda: nn.AvgPool1d(3, 2, "pad", 1), LINE),
    ("avg_pool", lambda: nn.AvgPool2d(2, 2, "same"), IMAGE),
    ("avg_pool", lambda: nn.AvgPool3d(2), VOLUME),
    ("adaptive_avgpool2d", lambda: nn.AdaptiveAvgPool2d(2), IMAGE),
    ("adaptive_avg_pool3d", lambda: nn.AdaptiveAvgPool3d(2), VOLUME),
    ("adaptive_max_pool3d", lambda: nn.AdaptiveMaxPool3d(2), VOLUME),
    ("bn_train", lambda: nn.BatchNorm1d(4).set_train(), ROWS),
    ("bn_infer", lambda: nn.BatchNorm2d(4), IMAGE),
    ("instance_bn", lambda: nn.InstanceNorm2d(4), IMAGE),
    ("layer_norm", lambda: nn.LayerNorm((4,)), ROWS),
    ("gather", lambda: nn.Embedding(3, 2), IDS),
    ("array_mul", lambda: nn.Embedding(3, 2, True), IDS),
    ("embeddinglookup", lambda: nn.EmbeddingLookup(3, 2), IDS),
    ("gatherv2", lambda: nn.EmbeddingLookup(3, 2, target="DEVICE"), IDS),
    ("onehot", lambda: nn.OneHot(depth=3), IDS),
    ("pad", lambda: nn.Pad(((1, 1), (0, 1))), ROWS),
    ("pad", lambda: nn.Pad(((1, 1), (0, 1)), "REFLECT"), ROWS),
    ("softmax", lambda: nn.Softmax(0), ROWS),
    ("softmax", nn.Softmax2d, IMAGE),
    ("log_softmax", lambda: nn.LogSoftmaxExt(0), ROWS),
    ("log_softmax", lambda: nn.LogSoftmax(0), ROWS),
    *((name.lower(), getattr(nn, name), ROWS) for name in ACTIVATIONS.split()),
    ("fast_gelu", nn.FastGelu, ROWS),
    ("smooth_l1_loss", lambda: nn.SmoothL1Loss(0.5), ROWS, ROWS),
    ("smooth_l1_loss", mint.nn.SmoothL1Loss, ROWS, ROWS),
    ("bce_with_logits", mint.nn.BCEWithLogitsLoss, ROWS, ROWS),
    ("MSELoss", nn.RMSELoss, ROWS, ROWS),
    ("multi_margin_loss", nn.MultiMarginLoss, ROWS, LABELS.astype(np.int64)),
    ("softmax_cross_entropy", lambda: nn.SoftmaxCrossEntropyWithLogits(True), ROWS, LABELS),
    ("sparse_softmax_cross_entropy", lambda: nn.SoftmaxCrossEntropyWithLogits(True, "mean"), ROWS, LABELS),
]  # fmt: skip


@pytest.mark.parametrize("case", HELD, ids=lambda case: case[0])
def test_a_layer_runs_the_operator_that_it_is_given(case, rng):
    name, build, *inputs = case
    inputs = [Tensor(rng.standard_normal(x, np.float32) if isinstance(x, tuple) else x) for x in inputs]
    layer, calls = build(), []
    expected, default = layer(*inputs).asnumpy(), getattr(layer, name)
    setattr(layer, name, lambda *args, **kwargs: calls.append(1) or default(*args, **kwargs))
    np.testing.assert_allclose(layer(*inputs).asnumpy(), expected, atol=1e-5, strict=True)
    assert calls == [1]


def test_an_operator_counts_when_it_is_replaced_or_changed_after_a_call(mode):
    weight, x = np.float32([[1, 2], [3, 4]]), ops.eye(2)
    layer = nn.Dense(2, 2, Tensor(weight), has_bias=False)
    np.testing.assert_array_equal(layer(x).asnumpy(), weight.T)
    layer.matmul.add_prim_attr("transpose_b", False)
    np.testing.assert_array_equal(layer(x).asnumpy(), weight)
    np.testing.assert_array_equal(copy.deepcopy(layer)(x).asnumpy(), weight)
    layer.matmul = ops.Add()
    np.testing.assert_array_equal(layer(x).asnumpy(), weight + np.eye(2))


@pytest.mark.parametrize(("cls", "name"), [(nn.Dropout, "dropout"), (nn.Dropout2d, "dropout2d")])
def test_a_dropouts_operator_runs_in_training_alone(cls, name):
    layer, x = cls(p=0.5), ops.ones((2, 8, 2, 2))
    setattr(layer, name, type(getattr(layer, name))(0.25))
    assert set(layer(x).asnumpy().flat) == {1}
    assert set(layer.set_train()(x).asnumpy().flat) == {0, 4}
