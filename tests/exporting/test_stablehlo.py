import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import nn, ops
from msjax.exporting import splicing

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
    with pytest.raises(NotImplementedError, match=r"AIR.*MINDIR.*ONNX.*STABLEHLO"):
        ms.export(nn.ReLU(), x, file_name=tmp_path / "net", file_format="AIR")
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


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16, ms.bfloat16, ms.int64, ms.int8])
def test_large_weights_reach_the_file_whole(dtype, tmp_path, rng):
    first, second = (rng.integers(-99, 99, (300, 256)) for _ in range(2))
    weight, constant = ms.Parameter(ms.Tensor(first, dtype)), ms.Tensor(second.T, dtype)
    ms.export(lambda x: (weight.reshape(-1), constant.T * x), ms.Tensor(1, dtype), file_name=tmp_path / "net")
    found = nn.GraphCell(ms.load(tmp_path / "net.stablehlo"))(ms.Tensor(1, dtype))
    assert [x.astype(ms.int64).tolist() for x in found] == [first.ravel().tolist(), second.tolist()]


def test_large_weights_are_not_copied_into_the_program(tmp_path, monkeypatch):
    sizes, serialize = [], jax.export.Exported.serialize
    monkeypatch.setattr(jax.export.Exported, "serialize", lambda self: sizes.append(len(x := serialize(self))) or x)
    ms.export(nn.Dense(256, 256), ops.ones((1, 256)), file_name=tmp_path / "net")
    assert max(sizes) < 2**14 and (tmp_path / "net.stablehlo").stat().st_size > 2**18


def test_a_constant_that_looks_like_a_stand_in_is_kept(tmp_path):
    weight = ms.Parameter(ops.ones((300, 256)))
    (number,) = np.frombuffer(splicing.marks_for([weight.asnumpy()])[0], np.float32).tolist()
    ms.export(lambda x: (weight.sum(), x * number), ms.Tensor(1.0), file_name=tmp_path / "net")
    found = nn.GraphCell(ms.load(tmp_path / "net.stablehlo"))(ms.Tensor(1.0))
    assert [x.item() for x in found] == [300 * 256, number]


def test_a_file_names_no_source_file(tmp_path):
    ms.export(Encoder(), ops.ones((1, 2), ms.int32), ops.ones((1, 2)), 2.0, file_name=tmp_path / "net")
    assert b".py" not in (tmp_path / "net.stablehlo").read_bytes()


def test_any_changed_byte_is_caught_by_the_checksum(tmp_path):
    ms.export(nn.Dense(3, 2), ops.ones((2, 3)), file_name=tmp_path / "net")
    whole = (tmp_path / "net.stablehlo").read_bytes()
    for place in [*range(4), *range(8, len(whole), 7)]:
        (tmp_path / "bad.stablehlo").write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="checksum"):
            ms.load(tmp_path / "bad.stablehlo")


def test_a_file_from_a_newer_jax_is_called_newer(tmp_path):
    whole = (Path(__file__).with_name("stored") / "dense.stablehlo").read_bytes()
    newer = whole.replace(b"StableHLO_v1.", b"StableHLO_v9.").replace(b"dot_general_v", b"dot_general_w")
    (tmp_path / "new.stablehlo").write_bytes(newer)
    with pytest.raises(ValueError, match=r"new\.stablehlo' was written by a newer JAX"):
        ms.load(tmp_path / "new.stablehlo")
