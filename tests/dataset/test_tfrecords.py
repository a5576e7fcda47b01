"""TFRecordDataset, on files that these tests encode byte by byte. The columns and shards are MindSpore 2.10's."""

import gzip
import json
import struct
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

import msjax as ms
import msjax.dataset as ds
from msjax.dataset.converters import TFRecordToMR
from msjax.mindrecord import FileReader

EXAMPLE = {"z": [1, -2, 300, 4], "f": [0.5], "b": [b"ab"], "bb": [b"a", b"cde"], "i": [7]}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, data):
    return bytes([number << 3 | 2]) + varint(len(data)) + data


def feature(values):
    if isinstance(values[0], bytes):
        return field(1, b"".join(field(1, value) for value in values))
    if isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(map(varint, values))))


def summed(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def record(example):
    data = field(1, b"".join(field(1, field(1, k.encode()) + field(2, feature(v))) for k, v in example.items()))
    return summed(struct.pack("<Q", len(data))) + summed(data)


def first(path, *args, **options):
    return next(ds.TFRecordDataset(path, *args, **options).create_dict_iterator(1, output_numpy=True))


def same(row, **expected):
    assert list(row) == list(expected)
    for name, value in expected.items():
        np.testing.assert_array_equal(row[name], value, strict=True)


@pytest.fixture
def one(tmp_path):
    (tmp_path / "one").write_bytes(record(EXAMPLE))
    return tmp_path / "one"


def test_columns_without_a_schema(one):
    b, bb, z = np.uint8(list(b"ab")), np.uint8(list(b"a  cde")), np.int64(EXAMPLE["z"])
    same(first(one), b=b, bb=bb, f=np.float32([0.5]), i=np.int64([7]), z=z)
    same(first(one, columns_list=["z", "b"]), z=z, b=b)
    assert ds.TFRecordDataset(one).output_shapes() == [[2], [6], [1], [1], [4]]
    with pytest.raises(RuntimeError, match="no column 'Z'"):
        first(one, columns_list=["Z"])


def test_columns_with_a_schema(one, tmp_path):
    columns = {
        "z": {"type": "int32", "rank": 2, "shape": [2, -1]},
        "i": {"type": "int8", "rank": 0},
        "b": {"type": "string", "rank": 0},
        "bb": {"type": "uint8", "rank": 1},
    }
    (tmp_path / "schema").write_text(json.dumps({"columns": columns}))
    expected = {"b": np.array("ab"), "bb": np.uint8(list(b"acde")), "i": np.int8(7), "z": np.int32([[1, -2], [300, 4]])}
    same(first(one, tmp_path / "schema"), **expected)


@pytest.mark.parametrize(
    "column", [("z", ms.int8), ("z", ms.int64, [3]), ("b", ms.int32), ("f", ms.int32), ("q", ms.int32)]
)
def test_a_schema_that_does_not_fit(one, column):
    schema = ds.Schema()
    schema.add_column(*column)
    with pytest.raises(RuntimeError, match=f"one, record 0, feature '{column[0]}'"):
        first(one, schema)


@pytest.mark.parametrize(("kind", "compress"), [(None, bytes), ("GZIP", gzip.compress), ("ZLIB", zlib.compress)])
def test_orders_and_shards(tmp_path, kind, compress):
    files = [[0, 1, 2, 3], [10, 11], [20, 21, 22, 23, 24]]
    for place, held in enumerate(files):
        (tmp_path / f"part{place}").write_bytes(compress(b"".join(record({"i": [i]}) for i in held)))

    def numbers(shuffle=False, **options):
        options.setdefault("num_parallel_workers", 1)
        dataset = ds.TFRecordDataset(str(tmp_path / "part*"), shuffle=shuffle, compression_type=kind, **options)
        found = [int(i[0]) for (i,) in dataset.create_tuple_iterator(output_numpy=True)]
        assert len(found) == len(dataset)
        return found

    assert numbers(num_samples=5) == [0, 1, 2, 3, 10]
    assert numbers(num_samples=6, num_parallel_workers=3) == [0, 10, 20, 1, 11, 21]
    assert [numbers(num_shards=2, shard_id=i) for i in (0, 1)] == [files[0] + files[2], files[1]]
    assert numbers(num_shards=2, shard_id=1, shard_equal_rows=True) == [*files[2], 0]
    assert sorted(numbers(True)) == sorted(numbers(ds.Shuffle.FILES)) == files[0] + files[1] + files[2]
    with pytest.raises(RuntimeError, match="shard_equal_rows"):
        numbers(num_shards=4, shard_id=0)
    (tmp_path / "part1").write_bytes((tmp_path / "part1").read_bytes()[:-3])
    with pytest.raises(RuntimeError, match=r"part1, record .* cut short"):
        numbers()


@pytest.mark.parametrize("layout", [[[0], [1], [2]], [[0, 1, 2]]], ids=["a file a class", "one sorted file"])
def test_the_default_shuffle_mixes_classes_longer_than_its_least_window(tmp_path, layout):
    for place, labels in enumerate(layout):
        (tmp_path / str(place)).write_bytes(b"".join(record({"i": [label]}) * 11_000 for label in labels))
    dataset = ds.TFRecordDataset(str(tmp_path / "*"), num_parallel_workers=1).batch(600)
    (labels,) = next(dataset.create_tuple_iterator(output_numpy=True))
    assert np.bincount(labels.ravel(), minlength=3).min() > 120


def test_shuffled_shards_are_dealt_other_files_in_each_epoch(tmp_path):
    for label in range(6):
        (tmp_path / str(label)).write_bytes(record({"i": [label]}))
    shards = [ds.TFRecordDataset(str(tmp_path / "*"), num_shards=2, shard_id=i) for i in (0, 1)]
    iterators = [shard.create_tuple_iterator(output_numpy=True) for shard in shards]
    epochs = [[frozenset(i.item() for (i,) in iterator) for iterator in iterators] for _ in range(6)]
    assert all(len(one) == len(other) == 3 and not one & other for one, other in epochs)
    assert len({one for one, _ in epochs}) > 1


def test_damage_names_the_file(one):
    data = one.read_bytes()
    for damaged in (data[:5], data[:30] + b"?" + data[31:], gzip.compress(data), summed(struct.pack("<Q", 2**30))):
        one.write_bytes(damaged)
        with pytest.raises(RuntimeError, match="one, record 0"):
            first(one)


def test_an_absurd_width_is_refused_before_it_is_filled(tmp_path):
    (tmp_path / "a").write_bytes(record(EXAMPLE))
    schema = ds.Schema()
    with pytest.raises(ValueError, match="elements"):
        schema.add_column("bb", "uint8", [-1, 2**32])
    schema.add_column("bb", "uint8", [-1, 2**31 - 1])
    with pytest.raises(RuntimeError, match="4 bytes would be filled"):
        next(iter(ds.TFRecordDataset(tmp_path / "a", schema)))


def test_one_long_string_among_many_short_ones_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(record({"s": [b"x" * 20_000] + [b""] * 4000}))
    (schema := ds.Schema()).add_column("s", "string")
    with pytest.raises(RuntimeError, match="20000 bytes would be filled"):
        next(iter(ds.TFRecordDataset(tmp_path / "a", schema)))


def test_conversion_to_mindrecord(tmp_path):
    (tmp_path / "a").write_bytes(record({"x/z": [1, -2], "b": [b"ab"], "s": [b"cd"]}))
    kinds = {"x/z": ([2], "int64"), "b": ([], "string"), "s": ([], "string")}
    features = {key: SimpleNamespace(shape=shape, dtype=dtype) for key, (shape, dtype) in kinds.items()}
    TFRecordToMR(tmp_path / "a", tmp_path / "x", features, ["b"]).transform()
    np.testing.assert_equal(list(FileReader(str(tmp_path / "x")).get_next()), [{"x_z": [1, -2], "b": b"ab", "s": "cd"}])
