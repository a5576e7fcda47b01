import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import msjax as ms
from msjax import nn, ops

JAX_ALONE = """
import sys, jax, numpy as np
program = jax.export.deserialize(bytearray(open("net.stablehlo", "rb").read()))
np.save("logits.npy", program.call(np.load("images.npy")))
assert "msjax" not in sys.modules
"""


class Residual(nn.Cell):
    def __init__(self, width, stride):
        super().__init__()
        self.body = nn.SequentialCell(nn.Conv2d(4, width, 3, stride), nn.BatchNorm2d(width, moving_var_init=2))
        self.skip = nn.Conv2d(4, width, 1, stride)

    def construct(self, x):
        return ops.relu(self.body(x) + self.skip(x))


class ResNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.stem = nn.SequentialCell(nn.Conv2d(3, 4, 3, has_bias=True), nn.MaxPool2d(3, 2, "same"))
        self.blocks = nn.SequentialCell(Residual(4, 1), Residual(8, 2), nn.AvgPool2d(2))
        self.head = nn.SequentialCell(nn.Flatten(), nn.Dropout(p=0.5), nn.Dense(8, 5))

    def construct(self, x):
        x = self.blocks(self.stem(x)).mean((2, 3), keep_dims=True)
        return self.head(x.view(x.shape[0], -1))


def test_an_exported_resnet_gives_the_same_logits_without_msjax(tmp_path, rng, mode):
    net, images = ResNet(), rng.standard_normal((5, 3, 12, 12)).astype(np.float32)
    ms.export(net, ms.Tensor(images[:2]), file_name=tmp_path / "net", file_format="STABLEHLO")
    wanted = net(ms.Tensor(images)).asnumpy()
    again = nn.GraphCell(ms.load(str(tmp_path / "net.stablehlo")))
    np.testing.assert_allclose(again(ms.Tensor(images)).asnumpy(), wanted, atol=1e-6)
    with pytest.raises(ValueError, match="GraphCell"):
        again(ms.Tensor(images[..., 1:]))
    np.save(tmp_path / "images.npy", images)
    subprocess.run([sys.executable, "-c", JAX_ALONE], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), wanted, atol=1e-6)


class Encoder(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm = nn.Embedding(9, 4), nn.LSTM(4, 4, batch_first=True)
        self.layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)

    def construct(self, tokens, mask, scale):
        x = self.layer(self.lstm(self.embed(tokens))[0]) * mask.expand_dims(-1) * scale
        return ops.softmax(x[:, 0]), x.sum(1)


def test_declared_sizes_stay_open(tmp_path, rng):
    net, open_sizes = Encoder(), [ms.Tensor(shape=[None, None], dtype=dtype) for dtype in (ms.int32, ms.float32)]
    ms.export(net, *open_sizes, 2.0, file_name=str(tmp_path / "deep" / "net.stablehlo"), file_format="stablehlo")
    inputs = ms.Tensor(rng.integers(0, 9, (3, 7)), ms.int32), ms.Tensor(rng.random((3, 7)), ms.float32)
    found = nn.GraphCell(ms.load(tmp_path / "deep" / "net.stablehlo"))(*inputs)
    for one, other in zip(found, net(*inputs, 2.0), strict=True):
        np.testing.assert_allclose(one.asnumpy(), other.asnumpy(), atol=1e-5)


@pytest.mark.parametrize("function", [lambda x: x.reshape(3), lambda x: x.squeeze()])
def test_a_network_tied_to_its_batch_keeps_that_size_with_a_warning(tmp_path, function):
    x = ms.Tensor([[1.0, 2.0, 3.0]])
    with pytest.warns(ms.MsjaxWarning, match="only batches of 1"):
        ms.export(function, x, file_name=tmp_path / "net")
    assert nn.GraphCell(ms.load(tmp_path / "net.stablehlo"))(x).tolist() == [1, 2, 3]


def test_what_cannot_be_exported_is_named_and_writes_no_file(tmp_path):
    x = ms.Tensor(np.ones((2, 3), np.float32))
    for name in ("AIR",):
        with pytest.raises(NotImplementedError, match=f"{name}.*STABLEHLO"):
            ms.export(nn.ReLU(), x, file_name=tmp_path / "net", file_format=name)
    for layer in (nn.Dropout(p=0.5), nn.BatchNorm1d(3)):
        with pytest.raises(ValueError, match=r"set_train\(False\)"):
            ms.export(layer.set_train(), x, file_name=tmp_path / "net")
    assert not list(tmp_path.iterdir())


def test_a_cut_or_foreign_file_is_named(tmp_path):
    ms.export(nn.Dense(3, 2), ms.Tensor(np.ones((2, 3), np.float32)), file_name=tmp_path / "net")
    whole = (tmp_path / "net.stablehlo").read_bytes()
    for data in (b"", b"not a program", whole[: len(whole) // 2], whole[:-30]):
        (tmp_path / "bad.stablehlo").write_bytes(data)
        with pytest.raises(ValueError, match=r"bad\.stablehlo' is damaged"):
            ms.load(tmp_path / "bad.stablehlo")
    with pytest.raises(NotImplementedError, match="STABLEHLO"):
        ms.load("net.air")


def test_a_file_that_an_earlier_release_wrote_still_runs():
    """It holds `x @ [[1, 2], [3, 4]].T + [0.5, -0.5]`, as msjax 0.1 exported it with JAX 0.10."""
    net = nn.GraphCell(ms.load(Path(__file__).with_name("stored") / "dense.stablehlo"))
    assert net(ms.Tensor([[1.0, 0.0], [1.0, 1.0], [0.0, 2.0]])).tolist() == [[1.5, 2.5], [3.5, 6.5], [4.5, 7.5]]
