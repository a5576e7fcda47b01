"""`Dataset.save`, and MindRecord's converters."""

import os
import pickle
import struct

import numpy as np
import pytest

import msjax.dataset as ds
from msjax.dataset import converters, vision
from msjax.mindrecord import FileReader


def stored(path):
    return list(FileReader(str(path)).get_next())


def test_save_keeps_every_value(tmp_path):
    rows = [(np.full((n + 1, 2), 2**32 - 1, np.uint32), np.float16(n / 2), f"é{n}", n > 0) for n in range(3)]
    ds.GeneratorDataset(rows, ["a/b", "f", "s", "t"], shuffle=False).save(tmp_path / "x")
    again = ds.MindDataset(str(tmp_path / "x"), ["a_b", "f", "s", "t"], shuffle=False)
    assert [[x.tolist() for x in row] for row in again.create_tuple_iterator(output_numpy=True)] == [
        [np.array(x).tolist() for x in row] for row in rows
    ]


@pytest.mark.parametrize("rows", [[], [(["a", "b"],)], [(1,), (0.5,)]])
def test_a_failed_save_leaves_no_set(tmp_path, rows):
    with pytest.raises(RuntimeError, match="save"):
        ds.GeneratorDataset(lambda: iter(rows), ["x"]).save(tmp_path / "x")
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(("mark", "blank"), [(",", ""), (";", "n/a")])
def test_csv(tmp_path, mark, blank):
    (tmp_path / "a.csv").write_text(f"n,f,b,s\n1,{blank},True,x\n-2,1e3,false,3\n".replace(",", mark))
    with pytest.warns(UserWarning, match="'s' has numbers, but is stored as text for 'x'"):
        converters.CsvToMR(tmp_path / "a.csv", tmp_path / "x").transform()
    np.testing.assert_equal(
        stored(tmp_path / "x"), [{"n": 1, "f": np.nan, "b": 1, "s": "x"}, {"n": -2, "f": 1000, "b": 0, "s": "3"}]
    )


def test_imagenet(tmp_path):
    (tmp_path / "n1").mkdir()
    (tmp_path / "n1/a.JPEG").write_bytes(b"pixels")
    (tmp_path / "map").write_text("n1 7 tench\n")
    converters.ImageNetToMR(tmp_path / "map", tmp_path, tmp_path / "x").transform()
    assert stored(tmp_path / "x") == [{"file_name": str(tmp_path / "n1/a.JPEG"), "label": 7, "image": b"pixels"}]


def test_mnist(tmp_path):
    for label, part in enumerate(("train", "t10k")):
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 1, 28, 28) + b"\x80" * 784)
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2IB", 0x801, 1, label))
    converters.MnistToMR(tmp_path, tmp_path / "x").transform()
    (row,) = stored(tmp_path / "x_test.mindrecord")
    assert (row["label"], vision.Decode()(row["data"]).mean()) == (1, 128)


def test_cifar_keeps_colours_and_runs_no_code(tmp_path):
    red = np.repeat(np.array([[200, 0, 0]], np.uint8), 1024, 1)
    for name in ("data_batch_1", "test_batch"):
        (tmp_path / name).write_bytes(pickle.dumps({b"data": red, b"labels": [4]}, 2))
    converters.Cifar10ToMR(tmp_path, tmp_path / "x").transform(["label"])
    (row,) = stored(tmp_path / "x_test")
    assert (row["id"], row["label"]) == (0, 4)
    np.testing.assert_allclose(vision.Decode()(row["data"])[0, 0], [200, 0, 0], atol=3)
    (tmp_path / "test_batch").write_bytes(pickle.dumps(os.getcwd))
    with pytest.raises(RuntimeError, match=r"test_batch.*getcwd"):
        converters.Cifar10ToMR(tmp_path, tmp_path / "y").transform()


def test_1x_gives_strings_as_bytes_and_saves_them_as_text(tmp_path, v1):
    dataset = ds.NumpySlicesDataset({"s": ["é"], "image": np.ones((1, 2), np.uint8)})
    assert next(dataset.create_tuple_iterator(output_numpy=True))[0].item() == "é".encode()
    dataset.save(tmp_path / "x")
    assert FileReader(str(tmp_path / "x")).schema() == {"image": {"type": "bytes"}, "s": {"type": "string"}}
