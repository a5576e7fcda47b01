"""MindRecord. The zip holds what MindSpore 2.10 wrote from `sample(0)` to `sample(11)`, with `write`'s settings."""

import contextlib
import json
import os
import sqlite3
import zipfile
from pathlib import Path

import msgpack
import numpy as np
import pytest

import msjax.dataset as ds
from msjax import mindrecord
from msjax.mindrecord import FileReader, FileWriter

SCHEMA = {
    "name": {"type": "string"},
    "label": {"type": "int32"},
    "big": {"type": "int64"},
    "f": {"type": "float32"},
    "d": {"type": "float64"},
    "data": {"type": "bytes"},
    "ids": {"type": "int64", "shape": [-1]},
    "box": {"type": "int32", "shape": [-1, 2]},
    "m": {"type": "float32", "shape": [2, 2]},
    "w": {"type": "float64", "shape": [1]},
}
NUMBERED = {"n": {"type": "int32"}}
HEADER, PAGE = 1 << 14, 1 << 15


def sample(i):
    return {
        "name": f"é{i}",
        "label": i - 3,
        "big": 2**40 + i,
        "f": i / 3,
        "d": i / 7,
        "data": bytes([i]) * (i * 900),
        "ids": np.array([1, -200, 70000, -(2**40), i][: i % 6], np.int64),
        "box": np.arange(2 * (i % 3 + 1), dtype=np.int32).reshape(-1, 2) * -999,
        "m": np.full((2, 2), i / 3, np.float32),
        "w": np.array([i / 7]),
    }


def writer(path, schema=NUMBERED, shards=1, overwrite=False):
    made = FileWriter(path, shards, overwrite)
    made.set_header_size(HEADER)
    made.set_page_size(PAGE)
    made.add_schema(schema, "desc")
    return made


def write(path, rows, schema=NUMBERED, shards=1, index=None):
    made = writer(path, schema, shards)
    if index:
        made.add_index(index)
    made.write_raw_data(rows)
    made.commit()
    return path


def numbered(start, stop):
    return [{"n": n} for n in range(start, stop)]


def numbers(files, **options):
    dataset = ds.MindDataset(files, **options)
    found = [int(row["n"]) for row in dataset.create_dict_iterator(1, output_numpy=True)]
    assert len(found) == len(dataset)
    return found


def query(path, sql):
    with contextlib.closing(sqlite3.connect(f"{path}.db")) as database:
        return database.execute(sql).fetchall()


@pytest.fixture
def real(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("test_mindrecord_real.zip")) as archive:
        archive.extractall(tmp_path / "real")
    return tmp_path / "real" / "real.mindrecord"


def test_reads_what_mindspore_wrote(real):
    reader = FileReader(real)
    assert (reader.len(), reader.schema()) == (12, SCHEMA)
    np.testing.assert_equal(list(reader.get_next()), [sample(i) for i in range(12)])
    assert list(FileReader(real, columns=["data", "label"]).get_next())[1] == {"data": b"\1" * 900, "label": -2}


def test_dataset_has_mindspores_columns(real):
    row = list(ds.MindDataset(real, shuffle=False).create_dict_iterator(1, output_numpy=True))[5]
    assert list(row) == sorted(SCHEMA)
    types = {"name": "U2", "data": "S4500"} | {k: v["type"] for k, v in SCHEMA.items() if k not in ("name", "data")}
    for name, value in sample(5).items():
        np.testing.assert_array_equal(
            row[name], np.array([value] if name == "data" else value, types[name]), strict=True
        )


def test_bytes_are_uint8_in_v1(real, v1):
    data, label = list(ds.MindDataset(real, ["data", "label"], shuffle=False).create_tuple_iterator(output_numpy=True))[
        2
    ]
    np.testing.assert_array_equal(data, np.full(1800, 2, np.uint8), strict=True)
    assert label == -1


def as_mindspore_finds_it(path):
    """Return the header without its numbering of pages, which is free, and each row as the index locates it."""
    data = path.read_bytes()
    header = json.loads(data[8:HEADER].rstrip(b"\0"))
    header["page"] = [page | {"page_id": None} for page in header["page"] if page["page_type"] == "BLOB_DATA"]

    def record(page, start, stop):
        framed = data[HEADER + page * PAGE :][start:stop]
        assert int.from_bytes(framed[:8], "little") == len(framed) - 8
        return framed[8:]

    rows = query(path, "SELECT * FROM INDEXES")
    return header, [(row[0], row[4], msgpack.unpackb(record(*row[1:4])), record(*row[5:8]), row[8:]) for row in rows]


def test_writes_what_mindspore_wrote(real, tmp_path):
    ours = write(tmp_path / real.name, [sample(i) for i in range(12)], SCHEMA, index=["label", "name"])
    assert as_mindspore_finds_it(ours) == as_mindspore_finds_it(real)
    for sql in ("SELECT * FROM SHARD_NAME", "PRAGMA table_info(INDEXES)"):
        assert query(ours, sql) == query(real, sql)


def test_ints_of_every_width_and_many_pages(tmp_path):
    rng = np.random.default_rng(0)
    edges = [sign * 2**bits + step for bits in (7, 15, 31) for sign in (1, -1) for step in (-1, 0)]
    pool = np.array([*edges, 0, -(2**63), 2**63 - 1])
    rows = [{"ids": rng.choice(pool, size), "text": "x" * 3000} for size in range(40)]
    path = write(tmp_path / "a", rows, {"ids": SCHEMA["ids"], "text": SCHEMA["name"]})
    np.testing.assert_equal(list(FileReader(path).get_next()), rows)


def test_sets_lists_shards_and_padding(tmp_path):
    write(tmp_path / "a", numbered(0, 8), shards=2)
    first, second = tmp_path / "a0", tmp_path / "a1"
    assert numbers(second, shuffle=False) == list(range(8))
    assert numbers([second, first], shuffle=False, num_samples=5) == [4, 5, 6, 7, 0]
    assert numbers(first, shuffle=False, num_shards=3, shard_id=2) == [2, 5, 0]
    padding = {"padded_sample": {"n": -1}, "num_shards": 3, "shard_id": 2}
    assert numbers(first, shuffle=False, num_padded=1, **padding) == [2, 5, -1]
    with pytest.raises(RuntimeError, match="Set num_padded to 1"):
        numbers(first, num_padded=2, **padding)
    assert numbers([first], sampler=ds.PKSampler(2, class_column="n")) == [0, 0, 1, 1, 2, 2, 3, 3]
    assert sorted(numbers(first)) == list(range(8))
    assert numbers(first, shuffle=ds.Shuffle.FILES) in (list(range(8)), [4, 5, 6, 7, 0, 1, 2, 3])
    assert sorted(numbers(first, shuffle=ds.Shuffle.INFILE)[:4]) == [0, 1, 2, 3]
    parts = [numbers(first, shuffle=ds.Shuffle.INFILE, num_shards=2, shard_id=i) for i in (0, 1)]
    assert sorted(parts[0] + parts[1]) == list(range(8))


@pytest.mark.parametrize(("parallel", "first_set"), [(False, [0, 3, 1, 4, 2]), (True, [0, 3])])
def test_single_rows_go_round_the_shards(tmp_path, parallel, first_set):
    made = writer(tmp_path / "a", shards=3)
    for row in numbered(0, 5):
        made.write_raw_data([row], parallel)
    made.commit()
    assert numbers(tmp_path / "a0", shuffle=False) == first_set


def test_append(real, tmp_path):
    made = FileWriter.open_for_append(real)
    for i in (12, 13):
        made.write_raw_data([sample(i)])
        assert FileReader(real).len() == i
        made.commit()
    np.testing.assert_equal(list(FileReader(real).get_next()), [sample(i) for i in range(14)])
    assert query(real, "SELECT max(label_0) FROM INDEXES") == [(10,)]
    assert FileReader(write(tmp_path / "empty", [])).len() == 0


def test_moved_files(real, tmp_path):
    assert len(ds.MindDataset(real.rename(tmp_path / "renamed, with no index"))) == 12
    write(tmp_path / "a", numbered(0, 4), shards=2)
    (tmp_path / "a1").rename(tmp_path / "b")
    with pytest.raises(RuntimeError, match="a1 is missing"):
        FileReader(tmp_path / "a0")
    assert numbers([tmp_path / "a0", tmp_path / "b"], shuffle=False) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="there is no file"):
        ds.MindDataset(tmp_path / "a")


@pytest.mark.parametrize("place", [0, 8, HEADER, HEADER + 8, HEADER + 16, HEADER + 3 * PAGE, HEADER + 3 * PAGE + 8])
def test_damage_names_the_file(real, place):
    data = real.read_bytes()
    for damaged in (data[: place + 3], data[:place] + b"\x7f" * 8 + data[place + 8 :]):
        real.write_bytes(damaged)
        with pytest.raises(RuntimeError, match=r"real\.mindrecord is cut short, damaged"):
            list(FileReader(real).get_next())


def test_a_page_listed_twice_adds_no_rows(real):
    data = real.read_bytes()
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    text = json.dumps(header | {"page": header["page"] * 2}).encode()
    real.write_bytes(len(text).to_bytes(8, "little") + text + data[8 + len(text) :])
    with pytest.raises(RuntimeError, match="lists a page twice"):
        ds.MindDataset(real)


@pytest.mark.parametrize(
    "change", [{"label": 1.5}, {"label": 2**31}, {"name": b"x"}, {"m": np.ones(3)}, {"ids": [0.5]}]
)
def test_an_unfit_row_is_refused_and_the_rest_kept(tmp_path, change):
    made = writer(tmp_path / "a", SCHEMA)
    made.write_raw_data([sample(0)])
    with pytest.raises(mindrecord.MRMValidateDataError, match=f"Row 1 .* field '{next(iter(change))}'"):
        made.write_raw_data([sample(1), sample(2) | change])
    with pytest.raises(mindrecord.MRMInvalidPageSizeError):
        made.write_raw_data([sample(40)])
    made.commit()
    assert FileReader(tmp_path / "a").len() == 1


def test_names_and_values_stay_text_in_sql(tmp_path):
    hostile = "x'); DROP TABLE INDEXES; --"
    with pytest.raises(mindrecord.MRMInvalidSchemaError):
        writer(tmp_path / "a", {hostile: {"type": "string"}})
    schema = dict.fromkeys(["Select", "select", "INC", "1st"], SCHEMA["name"])
    path = write(tmp_path / hostile, [dict.fromkeys(schema, hostile)], schema)
    assert query(path, "SELECT select_0, NAME FROM INDEXES, SHARD_NAME") == [(hostile, hostile)]


def test_a_failed_write_leaves_the_earlier_files(tmp_path, monkeypatch):
    write(tmp_path / "a", numbered(0, 4), shards=2)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RuntimeError, match="overwrite=True"):
        write(tmp_path / "a", numbered(0, 1), shards=2)
    made, synced = writer(tmp_path / "a", shards=2, overwrite=True), []

    def fill_the_disk_on_the_second_shard(descriptor):
        if synced:
            raise OSError(28, "No space left on device")
        synced.append(descriptor)

    made.write_raw_data(numbered(5, 9))
    monkeypatch.setattr(os, "fsync", fill_the_disk_on_the_second_shard)
    for message in ("No space", "earlier write"):
        with pytest.raises(RuntimeError, match=message):
            made.commit()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_files_are_private_from_the_start(tmp_path):
    def modes():
        return {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}

    before = os.umask(0)
    try:
        made = writer(tmp_path / "a", shards=2)
        made.write_raw_data(numbered(0, 4))
        assert modes() == {0o600}
        made.commit()
        assert modes() == {0o600}
        FileWriter.open_for_append(tmp_path / "a0").commit()
        assert modes() == {0o600}
    finally:
        os.umask(before)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="the mock lists the open files")
def test_writing_under_the_rules_of_windows(tmp_path, monkeypatch):
    import fcntl

    def replace(source, target, real=os.replace):
        held = {os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")}
        if held & {source, target} or (os.path.exists(target) and not os.stat(target).st_mode & 0o200):
            raise PermissionError(13, "Access is denied")
        real(source, target)

    def fsync(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(9, "Bad file descriptor")

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(os, "fsync", fsync)
    for name in ("fork", "fchmod", "pread", "pwrite"):
        monkeypatch.delattr(os, name)
    path = write(tmp_path / "a", numbered(0, 3))
    reading = FileReader(path).get_next()
    assert next(reading) == {"n": 0}
    path.chmod(0o400)
    more = FileWriter.open_for_append(path)
    more.write_raw_data(numbered(3, 5))
    more.commit()
    assert numbers(path, shuffle=False, num_parallel_workers=2) == [0, 1, 2, 3, 4]
    index = (tmp_path / "a.db").read_bytes()
    with open(path, "rb"), pytest.raises(RuntimeError, match="Access is denied"):
        writer(path, overwrite=True).commit()
    assert (sorted(os.listdir(tmp_path)), (tmp_path / "a.db").read_bytes()) == (["a", "a.db"], index)


def test_a_sampler_shuffles_by_file_too(tmp_path):
    write(tmp_path / "a", numbered(0, 40), shards=2)
    first, second = list(range(20)), list(range(20, 40))
    found = numbers(tmp_path / "a0", sampler=ds.RandomSampler(shuffle=ds.Shuffle.FILES))
    assert found in (first + second, second + first)
    found = numbers(tmp_path / "a0", sampler=ds.DistributedSampler(2, 0, ds.Shuffle.INFILE))
    assert max(found[:10]) < 20 <= min(found[10:])


def test_a_readers_operator_is_refused(tmp_path):
    with pytest.raises(TypeError, match="'operator'"):
        FileReader(write(tmp_path / "a", numbered(0, 1)), operator=abs)
