import gzip
import re
import struct

import numpy as np
import pytest

from msjax.cli.demo.digits import load_mnist
from msjax.cli.main import main

IMAGES = (np.arange(4 * 28 * 28) % 256).astype(np.uint8).reshape(4, 28, 28)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def mnist(tmp_path):
    for prefix in ("train", "t10k"):
        (tmp_path / f"{prefix}-images-idx3-ubyte").write_bytes(idx(IMAGES))
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(idx(np.arange(4, dtype=np.uint8)))
    return tmp_path


def test_the_demo_learns_the_digits(capsys, monkeypatch):
    monkeypatch.syspath_prepend(".")  # so that the command's own change to sys.path is undone
    assert main(["demo"]) == 0
    assert float(re.search(r"test accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) >= 95


def test_files_load_as_people_have_them(mnist):
    (mnist / "raw").mkdir()
    for original in list(mnist.glob("train-*")):
        name = original.name.replace("-idx", ".idx").upper()
        (mnist / "raw" / f"{name}.GZ").write_bytes(gzip.compress(original.read_bytes()))
        original.unlink()
    for split in load_mnist(mnist):
        images, labels = next(split.batch(4).create_tuple_iterator(output_numpy=True))
        assert sorted(labels) == [0, 1, 2, 3]
        np.testing.assert_allclose(images[:, 0] * 255, IMAGES[labels], 1e-6)


def test_the_demo_trains_lenet_on_mnist_files(mnist, capsys, monkeypatch):
    monkeypatch.syspath_prepend(".")
    assert main(["demo", "--data", str(mnist)]) == 0
    assert "on 4 images" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (IMAGES[:, :8], [0, 1, 2, 3], "28 by 28"),
        (IMAGES, [0, 1, 2, 30], "include 30"),
        (IMAGES[:0], [], "no images"),
    ],
)
def test_other_data_in_the_same_format_is_refused(mnist, images, labels, cause):
    (mnist / "t10k-images-idx3-ubyte").write_bytes(idx(images))
    (mnist / "t10k-labels-idx1-ubyte").write_bytes(idx(np.array(labels, np.uint8)))
    with pytest.raises(ValueError, match=cause):
        load_mnist(mnist)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "holds only one of"),
        (b"", "ends inside its header"),
        (idx(IMAGES)[:-1], "cut short: it has 3135 of the 3136 bytes"),
        (idx(IMAGES) + b"x", "more than the 3136 bytes"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "cut short"),
        (b"<html>not found</html>", "not a whole IDX file: it begins with"),
        (idx(IMAGES[:3]), "has 3 images"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(mnist, content, cause, capsys, monkeypatch):
    monkeypatch.syspath_prepend(".")
    path = mnist / "t10k-images-idx3-ubyte"
    path.unlink() if content is None else path.write_bytes(content)
    assert main(["demo", "--data", str(mnist)]) == 2
    message = capsys.readouterr().err
    assert path.name in message
    assert cause in message
