"""Sources that read files, on files as people have them."""

import gzip
import struct

import numpy as np
import pytest
from PIL import Image

import msjax as ms
import msjax.dataset as ds
from msjax.dataset import vision

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def rows(dataset):
    found = [[column.tolist() for column in row] for row in dataset.create_tuple_iterator(output_numpy=True)]
    assert len(found) == len(dataset)
    return found


def idx(array):
    return struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def written(folder, text, name="a.csv"):
    (folder / name).write_bytes(text.encode())
    return str(folder / name)


@pytest.fixture
def digits(tmp_path, rng):
    images, labels = rng.integers(256, size=(3, 28, 28), dtype=np.uint8), np.uint8([7, 0, 9])
    (tmp_path / IMAGES).write_bytes(idx(images))
    (tmp_path / LABELS).write_bytes(idx(labels))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(images[:1]))
    (tmp_path / "T10K-labels-idx1-ubyte.GZ").write_bytes(gzip.compress(idx(labels[:1])))
    (tmp_path / f"{LABELS}.gz").write_bytes(b"a broken download beside the unpacked file")
    return [[image[..., None].tolist(), label] for image, label in zip(images, labels, strict=True)]


def test_mnist(tmp_path, digits):
    assert rows(ds.MnistDataset(tmp_path, "train", shuffle=False)) == digits
    assert rows(ds.FashionMnistDataset(str(tmp_path), "test")) == digits[:1]
    assert (len(ds.MnistDataset(tmp_path)), ds.MnistDataset(tmp_path).output_types()) == (4, [np.uint8, np.uint32])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (IMAGES, struct.pack(">4I", 0x803, 2**32 - 1, 2**16, 2**16)),
        (IMAGES, struct.pack(">4I", 0x803, 0, 2**32 - 1, 2**32 - 1)),
        (IMAGES, struct.pack(">4I", 0x803, 3, 0, 28)),
        (IMAGES, idx(np.zeros((3, 5, 5), np.uint8))),
        (IMAGES, b"<html>Not found</html>"),
        (LABELS, idx(np.uint8([1, 2]))),
        (LABELS, idx(np.uint8([1, 2, 3])) + b"more"),
        ("T10K-labels-idx1-ubyte.GZ", gzip.compress(idx(np.uint8([1])))[:-9]),
    ],
)
def test_a_bad_mnist_file_is_named(tmp_path, digits, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(RuntimeError, match=name):
        len(ds.MnistDataset(tmp_path))


@pytest.mark.parametrize("kind", [ds.MnistDataset, ds.Cifar10Dataset, ds.ImageFolderDataset])
def test_a_wrong_folder(tmp_path, kind):
    with pytest.raises(RuntimeError, match="found no"):
        len(kind(tmp_path))
    with pytest.raises(ValueError, match="absent"):
        kind(tmp_path / "absent")


@pytest.mark.parametrize(
    ("kind", "name", "labels"),
    [(ds.Cifar10Dataset, "data_batch_1.bin", [3]), (ds.Cifar100Dataset, "train.bin", [4, 90])],
)
def test_cifar(tmp_path, rng, kind, name, labels):
    planes = rng.integers(256, size=(2, 3, 32, 32), dtype=np.uint8)
    data = b"".join(bytes(labels) + image.tobytes() for image in planes)
    (tmp_path / name).write_bytes(data)
    (tmp_path / "batches.meta.txt").write_text("airplane")
    assert rows(kind(tmp_path, "train", shuffle=False)) == [[x.transpose(1, 2, 0).tolist(), *labels] for x in planes]
    (tmp_path / name).write_bytes(data[:-1])
    with pytest.raises(RuntimeError, match=name):
        len(kind(tmp_path))


@pytest.fixture
def photos(tmp_path):
    files = {"cat/a.JPG": "RGB", "cat/b.jpg": "L", "cat/c.jpeg": "CMYK", "猫/é.png": "RGBA", "猫/f.gif.png": "P"}
    for name, mode in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (4, 3), (102, 102, 102)).convert(mode).save(tmp_path / name)
    for name in (
        ".DS_Store",
        "cat/.DS_Store",
        "cat/._a.JPG",
        "cat/Thumbs.db",
        "cat/README.txt",
        "__MACOSX/x",
        ".git/x",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("stray")
    return tmp_path


def test_an_untidy_image_folder_loads_like_a_clean_one(photos):
    dataset = ds.ImageFolderDataset(photos, shuffle=False, decode=True).batch(5)
    ((images, labels),) = rows(dataset)
    np.testing.assert_allclose(images, np.full((5, 3, 4, 3), 102), atol=1)
    assert (labels, dataset.num_classes(), dataset.get_class_indexing()) == ([0, 0, 0, 1, 1], 2, {"cat": 0, "猫": 1})


@pytest.fixture
def folder_of(tmp_path, monkeypatch):
    """Return a function that gives the rows of a folder of these files, as (name, label), and what was logged."""

    def read(*names, **options):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name)
        said = []
        monkeypatch.setattr(ms.log, "warning", lambda text, *values: said.append(text % values))
        found = rows(ds.ImageFolderDataset(tmp_path, shuffle=False, **options))
        return [(bytes(data).decode(), label) for data, label in found], " ".join(said)

    return read


def test_a_folder_inside_a_class_is_never_passed_over_in_silence(folder_of):
    with pytest.raises(RuntimeError, match=r"b.night is a folder inside the class 'b'"):
        folder_of("a/1.png", "b/1.png", "b/night/more/2.png")
    found, said = folder_of(extensions=[".png"])
    assert found == [("a/1.png", 0), ("b/1.png", 1)]
    assert "night" in said


def test_hidden_images_and_their_folders_count(folder_of):
    assert folder_of(".22/1.png", "a/.2.png", "a/._2.png", "a/.DS_Store") == ([(".22/1.png", 0), ("a/.2.png", 1)], "")


@pytest.mark.parametrize("name", [".git/HEAD", ".ipynb_checkpoints/1.png", "loose.png", "a/2.txt", "a/.swp"])
def test_what_may_be_a_row_or_a_class_is_named(folder_of, name):
    found, said = folder_of("a/1.png", name)
    assert found == [("a/1.png", 0)]
    assert name.removeprefix("a/").split("/")[0] in said


def test_notes_and_stray_folders_can_be_asked_for(folder_of):
    asked = folder_of("a/1.txt", ".git/2.txt", extensions=[".txt"], class_indexing={".git": 0, "a": 1})
    assert asked == ([(".git/2.txt", 0), ("a/1.txt", 1)], "")


def test_packed_files_are_found_by_a_word_in_their_names(tmp_path):
    for label, prefix in enumerate(["train", "t10k", "extra", "my-train"]):
        (tmp_path / f"{prefix}-images-idx3-ubyte").write_bytes(idx(np.zeros((1, 28, 28), np.uint8)))
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(idx(np.uint8([label])))
    for label, name in enumerate(["data_batch_1", "test_batch", "extra_batch", "my_data_batch", "._data_batch_1"]):
        (tmp_path / f"{name}.bin").write_bytes(bytes([label]) + bytes(3072))

    def labels(kind):
        return [
            [label for _, label in rows(kind(tmp_path, usage, shuffle=False))] for usage in ("train", "test", "all")
        ]

    assert labels(ds.MnistDataset) == [[3, 0], [1], [2, 3, 1, 0]]  # as MindSpore 2.10 gives
    assert labels(ds.Cifar10Dataset) == [[0, 3], [1], [0, 2, 3, 1]]


def test_choosing_among_images(photos):
    assert len(ds.ImageFolderDataset(photos, extensions=[".jpg"])) == 2
    assert [label for _, label in rows(ds.ImageFolderDataset(photos, class_indexing={"猫": 7}))] == [7, 7]
    assert rows(ds.ImageFolderDataset(photos, 1, shuffle=False))[0][0] == list((photos / "cat/a.JPG").read_bytes())
    secret = ds.ImageFolderDataset(photos, sampler=ds.PKSampler(1), decrypt=lambda path: path[-1].encode())
    assert rows(secret) == [[list(b"G"), 0], [list(b"g"), 1]]


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: ds.ImageFolderDataset(folder, decode=True),
        lambda folder: ds.ImageFolderDataset(folder).shuffle(4).repeat(2).project("image").map(vision.Decode()),
        lambda folder: ds.ImageFolderDataset(folder).map(
            lambda data: vision.Decode()(data), num_parallel_workers=2, python_multiprocessing=True
        ),
        lambda folder: ds.NumpySlicesDataset([0] * 6).zip(ds.ImageFolderDataset(folder)).map(vision.Decode(), "image"),
    ],
)
def test_a_bad_image_names_its_path(photos, make):
    (photos / "猫/broken.jpg").write_bytes(b"no image")
    with pytest.raises(RuntimeError, match=r"猫.broken\.jpg"):
        rows(make(photos))


@pytest.mark.parametrize(
    "text",
    [
        'n,f,s\n1,2.5,"é,""x"\n-2,,\n',
        '\ufeffn,f,s\r\n1,2.5,"é,""x"\r\n-2,,',
        '\n,,\nn, f ,s\n\n 1 ,2.5,"é,""x"\n,,\n  \n-2,,\n\n',
        '"n","f","s"\r"1.0","2.5","é,""x"\r"-2","",""\r',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    dataset = ds.CSVDataset(written(tmp_path, text), column_defaults=[0, 0.5, "x"], shuffle=False)
    assert (dataset.get_col_names(), rows(dataset)) == (["n", "f", "s"], [[1, 2.5, 'é,"x'], [-2, 0.5, ""]])
    assert dataset.output_types()[:2] == [np.int32, np.float32]


def test_a_csv_of_text_keeps_its_blank_records(tmp_path):
    assert rows(ds.CSVDataset(written(tmp_path, ",\na,b\n, \n\n1,2\n,\n"), shuffle=False)) == [["", " "], ["1", "2"]]
    assert rows(ds.CSVDataset(written(tmp_path, 'a\nx\n""\ny\n'), shuffle=False)) == [["x"], [""], ["y"]]


def test_csv_columns_without_a_default_are_text(tmp_path):
    assert rows(ds.CSVDataset(written(tmp_path, "a,b\n1,2\n"), column_defaults=[0])) == [[1, "2"]]


@pytest.mark.parametrize(
    ("text", "lines"),
    [("a\rb\nc\rd", ["a\rb", "c\rd"]), ("a\r\r\nb\x0c\u2028c\r\n", ["a", "b\x0c\u2028c"]), ("a\rb\r", ["a", "b"])],
)
def test_where_lines_end(tmp_path, text, lines):
    path = written(tmp_path, text)
    assert rows(ds.TextFileDataset(path, shuffle=False)) == [[line] for line in lines]
    assert list(ds.text.Vocab.from_file(path).vocab()) == lines


def test_an_empty_last_line_moves_the_special_tokens_after_it(tmp_path):
    vocab = ds.text.Vocab.from_file(written(tmp_path, "a\nb\n\n"), special_tokens=["S"], special_first=False)
    assert vocab.vocab() == {"a": 0, "b": 1, "": 2, "S": 3}  # as MindSpore 2.10 gives


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 10, 1, 11, 2, 30, 3, 20, 21, 22, 23, 24, 40, 41]),
        ({"num_samples": 5}, [0, 10, 1, 11, 2]),
        ({"num_shards": 2, "shard_id": 0}, [0, 10, 1, 11, 2, 3, 20]),
        ({"num_shards": 2, "shard_id": 1}, [21, 30, 22, 23, 24, 40, 41]),
        ({"num_shards": 4, "shard_id": 3}, [40, 0, 41, 1]),
    ],
)
def test_two_readers_give_the_order_of_mindspore_2_10(tmp_path, options, expected):
    for place, count in enumerate([4, 2, 5, 1, 2]):
        written(tmp_path, "".join(f"{10 * place + i}\n" for i in range(count)), f"{place}.txt")
    dataset = ds.TextFileDataset(str(tmp_path / "*"), num_parallel_workers=2, shuffle=False, **options)
    assert [int(line) for (line,) in rows(dataset)] == expected


def test_csv_without_a_header_and_with_long_fields(tmp_path):
    path = written(tmp_path, f'1;"two\nlines"\n2;{"x" * 200_000}\n')
    assert rows(ds.CSVDataset(path, ";", column_names=["a", "b"], shuffle=False)) == [
        ["1", "two\nlines"],
        ["2", "x" * 200_000],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1;2\n", "field_delim=';'"),
        ("a,b\n1,2\n3\n", "line 3: 1 fields"),
        ('a,b\n1,"2,5"\n', "line 2: '2,5' in column 'b'"),
        ("a,b\n1,3000000000\n", "int32"),
        ("a,b\n1,2.5\n", "int32"),
        ('a,b\n1,"2\n', "quotes"),
        ("a,a\n1,2\n", "distinct"),
        ("Title,\na,b\n1,2\n", "line 2"),
        ("", "header"),
    ],
)
def test_a_bad_csv_names_the_cause(tmp_path, text, message):
    with pytest.raises(RuntimeError, match=rf"a\.csv.*{message}"):
        rows(ds.CSVDataset(written(tmp_path, text), column_defaults=[0, 0], shuffle=False))


def test_csv_files_must_agree_on_their_header(tmp_path):
    with pytest.raises(RuntimeError, match=r"b\.csv"):
        rows(ds.CSVDataset([written(tmp_path, "a,b\n1,2\n"), written(tmp_path, "b,a\n2,1\n", "b.csv")]))


def test_text_files(tmp_path):
    paths = [written(tmp_path, "\ufeffa \r\n\r\n猫\r\nc", "z[1].txt"), written(tmp_path, "d\n\ne\n", "y.txt")]

    def lines(files=paths, **options):
        return "".join(
            line
            for (line,) in rows(ds.TextFileDataset(files, **({"shuffle": False, "num_parallel_workers": 1} | options)))
        )

    assert lines() == lines(str(tmp_path / "*.txt")) == "dea 猫c"
    assert [lines(num_shards=4, shard_id=k) for k in range(4)] == ["de", "a 猫", "cd", "ea "]
    assert lines(num_samples=1) == "d"
    assert lines(shuffle=ds.Shuffle.FILES) in ("dea 猫c", "a 猫cde")
    assert sorted(lines(shuffle=ds.Shuffle.INFILE)[:2]) == ["d", "e"]
    assert sorted("".join(lines(shuffle=True, num_shards=5, shard_id=k) for k in range(5))) == sorted(lines())
    (tmp_path / "y.txt").write_text("é", "utf-16")
    with pytest.raises(RuntimeError, match=r"y\.txt is not UTF-8"):
        lines()


def test_a_schema_names_and_checks_columns(tmp_path):
    schema = ds.Schema()
    schema.add_column("x", ms.int32, [2])
    schema.add_column("s", "string")
    path = written(tmp_path, schema.to_json(), "schema.json")
    dataset = ds.GeneratorDataset([(np.int32([1, 2]), "a")], schema=path)
    assert (dataset.get_col_names(), rows(dataset)) == (["x", "s"], [[[1, 2], "a"]])
    with pytest.raises(RuntimeError, match="declared as int32"):
        rows(ds.GeneratorDataset([([1.0, 2.0], "a")], schema=schema))
