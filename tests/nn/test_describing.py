import traceback
from collections import OrderedDict

import numpy as np
import pytest

import msjax as ms
from msjax import nn, ops


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.SequentialCell(OrderedDict(stem=nn.Dense(3, 8), neck=nn.Dense(9, 2)))

    def construct(self, x):
        return self.body(x)


def call(net):
    net(ops.ones((2, 3)))


def train(net):
    data = ms.dataset.NumpySlicesDataset((np.ones((4, 3), "f"), np.ones((4, 2), "f"))).batch(2)
    ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(1, data)


def differentiate(net):
    ms.grad(lambda x: net(x).sum())(ops.ones((2, 3)))


@pytest.mark.parametrize("use", [call, train, differentiate])
def test_an_error_gives_the_layers_path_and_the_users_frames(mode, fallback_allowed, use):
    with pytest.raises(ValueError, match="Dense") as caught:
        use(Net())
    assert caught.value.__notes__ == ["The layer that failed is 'body.neck' of Net."]
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert "construct" in [frame.name for frame in frames if frame.filename == __file__]
    assert sum(frame.filename != __file__ for frame in frames) <= 2


def test_all_frames_can_be_kept(monkeypatch):
    monkeypatch.setenv("MSJAX_FULL_TRACEBACK", "1")
    with pytest.raises(ValueError, match="Dense") as caught:
        call(Net())
    assert traceback.extract_tb(caught.value.__traceback__)[-1].filename.endswith("dispatch.py")


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: nn.LSTM(3, 4), "LSTM(input_size=3, hidden_size=4)"),
        (
            lambda: nn.GRU(3, 4, 2, bidirectional=True),
            "GRU(input_size=3, hidden_size=4, num_layers=2, bidirectional=True)",
        ),
        (lambda: nn.LeakyReLU(0.5), "LeakyReLU(alpha=0.5)"),
        (lambda: nn.Softmax(), "Softmax()"),
        (lambda: nn.CrossEntropyLoss(reduction="sum"), "CrossEntropyLoss(reduction=sum)"),
    ],
)
def test_print_shows_the_settings_that_are_not_defaults(make, text):
    assert repr(make()) == text


def test_a_norm_speaks_of_channels():
    with pytest.raises(ValueError, match="has 3 channels, but the weights are for 4"):
        nn.BatchNorm2d(4)(ops.ones((2, 3, 5, 5)))


def test_a_generator_takes_the_state_that_mindspore_saves():
    generator = ms.Generator()
    generator.set_state(ms.Tensor(np.array([3, 0], "<i8").view(np.uint8)))
    assert generator.get_state().tolist() == ms.Generator().manual_seed(3).get_state().tolist()
