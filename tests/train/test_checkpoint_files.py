import errno
import io
import json
import os
import subprocess
import sys
import threading
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import msjax as ms
from msjax import nn
from msjax.train.checkpoint import ckpt_format, disk

FIXTURES = Path(__file__).parents[2] / "conformance" / "checkpoints"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())["files"]
FORMATS = pytest.mark.parametrize("format", ["ckpt", "safetensors"])


def field(key, body):
    size, length = len(body), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([key]) + length + bytes([size]) + body


def record(name, dims, dtype, data):
    return field(0x0A, field(0x0A, name) + field(0x12, dims + field(0x12, dtype) + field(0x1A, data)))


def loaded_from(data, name="given.ckpt", **options):
    Path(name).write_bytes(data)
    return ms.load_checkpoint(name, **options)


def plain(values):
    return {name: value if isinstance(value, str) else value.tolist() for name, value in values.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_files_of_mindspore_load(name):
    loaded = ms.load_checkpoint(FIXTURES / name)
    assert list(loaded) == [row["name"] for row in EXPECTED[name]]
    for row, value in zip(EXPECTED[name], loaded.values(), strict=True):
        if row["dtype"] == "str":
            assert value == row["value"]
        else:
            flat = value.asnumpy().ravel().tolist()
            found = (value.name, str(value.dtype), list(value.shape), flat[:4], sum(flat))
            assert found == (row["name"], row["dtype"], row["shape"], row["first"], pytest.approx(row["sum"]))


@pytest.mark.parametrize("name", ["convnet_adam.ckpt", "convnet_crc.ckpt", "convnet_sliced.ckpt", "dtypes.ckpt"])
def test_saving_gives_the_bytes_of_mindspore(name, monkeypatch):
    if "sliced" in name:
        monkeypatch.setattr(ckpt_format, "SLICE_BYTES", 1024)
    ms.save_checkpoint(ms.load_checkpoint(FIXTURES / name), "copy", crc_check="crc" in name)
    assert Path("copy.ckpt").read_bytes() == (FIXTURES / name).read_bytes()


def test_safetensors_has_the_values_and_crc_of_mindspore():
    original = FIXTURES / "convnet.safetensors"
    ms.save_checkpoint(ms.load_checkpoint(original), "copy", crc_check=True, format="safetensors")
    with safetensors.safe_open("copy.safetensors", "np") as ours, safetensors.safe_open(original, "np") as theirs:
        assert ours.metadata() == theirs.metadata()
    np.testing.assert_equal(safetensors.numpy.load_file("copy.safetensors"), safetensors.numpy.load_file(original))
    assert len(ms.load_checkpoint(io.BytesIO(original.read_bytes()), format="safetensors")) == 7


@FORMATS
def test_every_dtype_comes_back(format):
    values = {k: v for k, v in ms.load_checkpoint(FIXTURES / "dtypes.ckpt").items() if not isinstance(v, str)}
    values["turned"] = np.arange(6, dtype=">i4").reshape(2, 3).T
    ms.save_checkpoint(values, "all", format=format)
    loaded = ms.load_checkpoint(f"all.{format}")
    assert plain(loaded) == plain(values)
    assert all(loaded[name].dtype == value.dtype for name, value in values.items() if name != "turned")


def test_append_dict_and_filters():
    generator = ms.Generator()
    extras = {"epoch": 3, "rate": 0.5, "note": "模型", "blank": "", "random": generator}
    ms.save_checkpoint(nn.Dense(1, 1, "ones"), "a", append_dict=extras, choice_func=lambda name: name != "bias")
    wanted = {"weight": [[1]], **extras, "random": generator.get_state().tolist()}
    assert plain(ms.load_checkpoint("a.ckpt")) == wanted
    assert list(ms.load_checkpoint("a.ckpt", specify_prefix=["r", "w"], filter_prefix="ran")) == ["weight", "rate"]
    assert list(ms.load_checkpoint_async("a.ckpt", choice_func=lambda name: "o" not in name).result()) == [
        "weight", "rate", "blank",
    ]  # fmt: skip
    with pytest.raises(ValueError, match="leave nothing"):
        ms.load_checkpoint("a.ckpt", specify_prefix="z")


def test_scalars_of_1x_and_names_that_come_back():
    one, two = np.float32(1).tobytes(), np.float32(2).tobytes()
    data = record(b"a", b"\x08\x00", b"Float32", one) + record(b"b", b"\x08\x01", b"Float32", one)
    assert plain(loaded_from(data)) == {"a": 1, "b": [1]}
    assert plain(loaded_from(data + record(b"a", b"", b"Float32", two))) == {"a": 2, "b": [1]}


def test_elements_that_look_like_a_trailer_are_elements():
    data = b"crc_num" + bytes(10)
    assert plain(loaded_from(record(b"a", b"\x08\x11", b"UInt8", data))) == {"a": list(data)}


def test_a_cut_file_is_refused_unless_cut_between_tensors(monkeypatch):
    monkeypatch.setattr(ckpt_format, "SLICE_BYTES", 8)
    values = {"a": np.arange(1, 7, dtype=np.float32), "b": np.arange(1, 4)}
    ms.save_checkpoint(values, "whole", crc_check=True)
    whole, survivors = Path("whole.ckpt").read_bytes(), []
    for size in range(len(whole)):
        try:
            survivors.append(plain(loaded_from(whole[:size])))
        except ValueError as error:
            assert "given.ckpt" in str(error)
    assert survivors == [{"a": values["a"].tolist()}, plain(values)]


def test_a_cut_safetensors_file_is_refused():
    whole = (FIXTURES / "convnet.safetensors").read_bytes()
    for size in range(0, len(whole), 37):
        with pytest.raises(ValueError, match=r"cut\.safetensors"):
            loaded_from(whole[:size], "cut.safetensors")


@pytest.mark.parametrize("name", ["convnet_crc.ckpt", "convnet.safetensors"])
def test_a_changed_bit_is_found(name):
    data = bytearray((FIXTURES / name).read_bytes())
    data[-100] ^= 1
    with pytest.raises(ValueError, match=f"{name}.*CRC"):
        loaded_from(data, name)
    assert (ms.check_checkpoint(name), ms.check_checkpoint(FIXTURES / name)) == (False, True)


def test_a_missing_crc_warns(logged):
    ms.load_checkpoint(FIXTURES / "convnet.ckpt", crc_check=True)
    assert "no CRC" in logged.text


def test_any_changed_byte_loads_or_gives_a_clear_error(rng):
    whole, refused = (FIXTURES / "dtypes.ckpt").read_bytes(), 0
    for position in range(len(whole)):
        try:
            loaded_from(whole[:position] + rng.bytes(1) + whole[position + 1 :])
        except (ValueError, NotImplementedError) as error:
            refused += 1
            assert "given.ckpt" in str(error) or "msjax does not" in str(error)
    assert refused > len(whole) / 3


@pytest.mark.parametrize(
    "data",
    [
        record(b"a", b"\x08\x80\x80\x80\x80\x04", b"Float32", bytes(4)),  # 2 ** 30 elements
        record(b"a", (b"\x08" + b"\xff" * 9 + b"\x01") * 2, b"Int8", b"1"),  # shape (-1, -1)
        record(b"a", b"\x08\x01" * 100, b"Int8", b"1"),
        record(b"a", b"\x08\x01", b"Int8", b"1") * 2,
        record(b"a", b"\x08\x02", b"Int8", b"1") + record(b"a", b"\x08\x02", b"UInt8", b"1"),
        record(b"a", b"", b"Float33", bytes(4)),
        record(b"a", b"\x08\x00", b"str", b"\xff" * 4),
        b"\x0a\x80\x80\x80\x80\x04",
        b"cos\nmkdir\n(S'made'\ntR.",  # a pickle
    ],
)
def test_false_sizes_are_refused_before_memory_is_taken(data):
    ms.check_checkpoint(FIXTURES / "dtypes.ckpt")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"given\.ckpt"):
            loaded_from(data)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
    assert os.listdir() == ["given.ckpt"]


@FORMATS
def test_loading_makes_one_copy(format):
    ms.save_checkpoint({"a": np.ones(1 << 21, np.float32)}, "big", format=format)
    tracemalloc.start()
    try:
        loaded = ms.load_checkpoint(f"big.{format}")["a"]
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.1 * loaded.nbytes
    assert held > loaded.nbytes or loaded.device != "CPU"  # JAX has kept NumPy's buffer


@FORMATS
def test_a_full_disk_leaves_the_earlier_file(format, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    ms.save_checkpoint({"a": np.ones(2)}, "kept", format=format)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"kept.{format}.*No space"):
        ms.save_checkpoint({"a": np.zeros(2)}, "kept", format=format)
    assert (os.listdir(), plain(ms.load_checkpoint(f"kept.{format}"))) == ([f"kept.{format}"], {"a": [1, 1]})


def test_the_earlier_file_stays_until_the_new_one_is_whole():
    Path("kept").write_text("old")

    def write(path):
        Path(path).write_text("new")
        assert Path("kept").read_text() == "old"  # what a kill at this moment leaves

    disk.replace(os.path.abspath("kept"), write)
    assert (os.listdir(), Path("kept").read_text()) == (["kept"], "new")


def test_a_background_save_has_the_values_at_its_call(monkeypatch):
    weight = ms.Parameter(np.zeros(4, np.float32), "w")
    advance = ms.jit(lambda: ms.ops.assign_add(weight, ms.ops.ones_like(weight)).sum())
    go, write = threading.Event(), ckpt_format.write
    monkeypatch.setattr(ckpt_format, "write", lambda *args: go.wait(30) and write(*args))
    advance()
    ms.save_checkpoint([weight], "later", async_save=True)
    advance()
    advance()
    assert ms.async_ckpt_thread_status()
    go.set()
    assert (plain(ms.load_checkpoint("later.ckpt")), weight.tolist()) == ({"w": [1] * 4}, [3] * 4)
    assert not ms.async_ckpt_thread_status()


def test_a_failed_background_save_is_reported_and_costs_no_later_one(logged):
    ms.save_checkpoint({"a": np.ones(1)}, "absent/first", async_save="process")
    with pytest.raises(RuntimeError, match=r"absent/first\.ckpt"):
        ms.save_checkpoint({"a": np.ones(1)}, "second")
    assert "first.ckpt" in logged.text
    assert plain(ms.load_checkpoint("second.ckpt")) == {"a": [1]}


def test_exit_waits_for_a_background_save():
    code = """if True:
        import sys, threading, numpy, msjax
        assert not {"google.protobuf", "safetensors", "tensorboardX"} & set(sys.modules)
        from msjax.train.checkpoint import ckpt_format
        write = ckpt_format.write
        ckpt_format.write = lambda *args: threading.main_thread().join() or write(*args)
        msjax.save_checkpoint({"a": numpy.ones(1)}, "last", async_save=True, crc_check=True)
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
    body = record(b"a", b"\x08\x01", b"Float64", np.ones(1).tobytes())
    assert Path("last.ckpt").read_bytes() == body + b"crc_num" + zlib.crc32(body).to_bytes(10)


@pytest.mark.parametrize(
    ("error", "match", "save_obj", "options"),
    [
        (TypeError, "save_obj", 3, {}),
        (TypeError, "list must", [3], {}),
        (TypeError, "'n' must", {}, {"append_dict": {"n": [1]}}),
        (ValueError, "format", {}, {"format": "npz"}),
        (ValueError, "strings", {"a": "text"}, {"format": "safetensors"}),
        (ValueError, "two values", [{"name": "a", "data": ms.Tensor(word)} for word in "ab"], {}),
        (ValueError, "has 5 bytes", {}, {"enc_key": bytes(5)}),
        (ValueError, "takes 16[.]", {}, {"enc_key": bytes(32), "enc_mode": "SM4-CBC"}),
        (ValueError, "enc_mode", {}, {"enc_key": bytes(16), "enc_mode": "AES-ECB"}),
        (ValueError, "cannot be encrypted", {}, {"enc_key": bytes(16), "format": "safetensors"}),
        (TypeError, "but got a str[.]$", {}, {"enc_key": "0123456789abcdef"}),
        (NotImplementedError, "incremental", {}, {"incremental": True}),
    ],
)
def test_bad_arguments_write_nothing(error, match, save_obj, options):
    with pytest.raises(error, match=match):
        ms.save_checkpoint(save_obj, "bad", **options)
    assert not os.listdir()


def test_conversion_both_ways():
    os.makedirs("run/rank_0")
    ms.save_checkpoint({"a": np.ones(1), "b": np.zeros(1)}, "run/rank_0/net.CKPT")
    ms.ckpt_to_safetensors("run", "out", {"a": "c"}, "net")
    np.testing.assert_equal(safetensors.numpy.load_file("out/rank_0/net.safetensors"), {"b": [0], "c": [1]})
    ms.safetensors_to_ckpt("out/rank_0/net.safetensors")
    assert plain(ms.load_checkpoint("out/rank_0/net.ckpt")) == {"b": [0], "c": [1]}
    with pytest.raises(ValueError, match="one name"):
        ms.ckpt_to_safetensors("run", name_map={"a": "b"})
    with pytest.raises(ValueError, match="'other'"):
        ms.ckpt_to_safetensors("run", file_name_regex="other")
