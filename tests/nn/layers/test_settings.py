"""A setting that is assigned later acts as if the layer had been made with it."""

import numpy as np
import pytest

from msjax import Tensor, mint, nn, ops, set_seed

IMAGE, LINE = (2, 4, 6, 6), (2, 4, 6)
CASES = [
    (nn.Conv1d, (4, 2, 3), {"stride": 2}, LINE),
    (nn.Conv2d, (4, 2, 3), {"stride": [2, 1], "dilation": 2, "pad_mode": "pad", "padding": 1}, IMAGE),
    (nn.Conv2dTranspose, (4, 2, 3), {"stride": 2, "pad_mode": "pad", "output_padding": 1}, IMAGE),
    (nn.Conv3dTranspose, (4, 2, 1), {"stride": 2, "pad_mode": "pad", "output_padding": 1}, (1, 4, 2, 2, 2)),
    (mint.nn.Conv2d, (4, 2, 3), {"padding": 2, "padding_mode": "reflect"}, IMAGE),
    (nn.MaxPool2d, (), {"kernel_size": 3, "stride": 2, "pad_mode": "same"}, IMAGE),
    (mint.nn.MaxPool2d, (), {"kernel_size": 3, "padding": 1, "ceil_mode": True}, IMAGE),
    (nn.AvgPool1d, (), {"kernel_size": 2, "pad_mode": "pad", "padding": 1, "count_include_pad": False}, LINE),
    (nn.Softmax, (), {"axis": 0}, LINE),
    (nn.LayerNorm, ((6,),), {"epsilon": 1.0}, LINE),
]


@pytest.mark.parametrize(("cls", "args", "settings", "shape"), CASES)
def test_a_later_setting_counts(cls, args, settings, shape, mode, rng):
    x = Tensor(rng.standard_normal(shape, np.float32))
    set_seed(1)
    expected = cls(*args, **settings)(x).asnumpy()
    set_seed(1)
    layer = cls(*args)
    layer(x)
    for name, value in settings.items():
        setattr(layer, name, value)
    np.testing.assert_allclose(layer(x).asnumpy(), expected, atol=1e-5, strict=True)


def test_settings_have_mindspores_names_and_forms():
    x = Tensor([[-2.0, 1.0]])
    gelu, dropout, cell = nn.GELU(), nn.Dropout(p=0.5).set_train(), nn.RNNCell(2, 2)
    gelu.approximate, dropout.keep_prob, cell.nonlinearity = "none", 1, "relu"
    assert gelu(x).tolist() == ops.gelu(x).tolist()
    assert dropout(x).tolist() == x.tolist()
    cell.bias_ih.set_data(10)
    assert cell(x, x).min() > 1


def test_softmax_normalizes_several_axes_together():
    assert nn.Softmax((0, 1))(ops.ones((2, 2))).tolist() == [[0.25, 0.25]] * 2


def test_a_loss_follows_each_of_its_marks_of_reduction():
    loss, x, y = nn.MSELoss(), Tensor([1.0, 3.0]), ops.zeros(2)
    loss.average = False
    assert loss(x, y).tolist() == 10
    loss.reduce = False
    assert loss(x, y).tolist() == [1, 9]
    entropy = nn.SoftmaxCrossEntropyWithLogits()
    entropy.reduction = "sum"
    np.testing.assert_allclose(entropy(ops.zeros((3, 2)), ops.eye(3, 2)).asnumpy(), 2 * np.log(2), rtol=1e-6)


@pytest.mark.parametrize("build", [nn.RReLU, lambda: nn.FractionalMaxPool2d(2, output_size=5)])
def test_a_layer_is_random_in_training_alone(build, rng):
    layer, x = build(), Tensor(rng.standard_normal((2, 3, 13, 13), np.float32))
    assert layer(x).tolist() == layer(x).tolist()
    assert layer.set_train()(x).tolist() != layer(x).tolist()


def test_rrelu_takes_its_mean_slope_in_evaluation():
    assert nn.RReLU(0.25, 0.75)(Tensor([-4.0, 4.0])).tolist() == [-2, 4]


def test_focal_loss_refuses_a_label_that_is_no_class(mode):
    with pytest.raises(ValueError, match="labels"):
        nn.FocalLoss()(ops.ones((2, 3)), Tensor([[0], [3]])).asnumpy()
