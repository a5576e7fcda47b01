"""Encrypted checkpoints and MindIR, against files that MindSpore 2.10 wrote and the cipher library used directly."""

import base64
import io
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import msjax as ms
from msjax import nn, ops, train
from msjax.exporting.mindir.writing import model
from msjax.train.checkpoint import encryption
from tests.train.regression import batches, line, model_of

KEY, WEIGHT = bytes(range(16)), [[0, 1, 2], [3, 4, 5]]
# What MindSpore saved of `dense()` under KEY.
SAVED = {
    "AES-GCM": (
        "2F46f1vCUoQv7CKckeecOGvX1xFqAAAAEAAAAPL62uRVlvHz3TYDClZjhghSAAAAo23/C/m4kU685LQ/3R9dJUlTL/qBTEfHu1MuzkP1gjyL"
        "/2roQsg1D2pieSV1sN1mb2vjjz10ibC1arSJKIDDZIiAMHEaxHxnyOKe4qmNt6IuaQ=="
    ),
    "AES-CBC": (
        "2V46f3gAAAAQAAAAEnSYGddJjmTwR+sH576kx2AAAABGaHoc80FQFHHKHZtodkCqJZCk8pwxV7PtGN+5GxcSUPwlOHS8BGedi1U93zqacSq3"
        "weSkUPh5Slgz/e1hRPVZJSnPJIFNLSPZXGMGtDKP+WiSM3iLNbWvcb+qT94gdhY="
    ),
    "SM4-CBC": (
        "2l46f3gAAAAQAAAAsPshso+Mmft0om2/g4PIAGAAAAAcRHUltfObbiwcPqaU7toNU8iNy56weavb97LGrD3i2eDq2k9W4/BqyhDm/eNSx44v"
        "0KD7axjfIHIuu5xS8tiOAMwrlbwUOzScqL48Hi3O3c50qcCxG9bA0A3z+phEhF4="
    ),
}
every_mode = pytest.mark.parametrize("kind", SAVED)


def dense():
    return nn.Dense(3, 2, weight_init=ms.Tensor(WEIGHT, ms.float32), bias_init="ones")


def loaded(data, kind="AES-GCM", key=KEY):
    return {name: x.tolist() for name, x in ms.load_checkpoint(io.BytesIO(data), dec_key=key, dec_mode=kind).items()}


@every_mode
@pytest.mark.parametrize("end", [b"", b"crc_num" + bytes(10)], ids=["plain", "crc_check"])
def test_mindspores_files_load(kind, end):
    assert loaded(base64.b64decode(SAVED[kind]) + end, kind) == {"weight": WEIGHT, "bias": [1, 1]}


def test_gcm_is_written_with_12_bytes_of_the_vector_and_read_with_16_too():
    ms.save_checkpoint(dense(), "plain.ckpt")
    ms.save_checkpoint(dense(), "net.ckpt", enc_key=KEY)
    plain, data = Path("plain.ckpt").read_bytes(), Path("net.ckpt").read_bytes()
    mark, tag, rest, width, vector, length = struct.unpack("<4s16sII16sI", data[:48])
    assert (mark.hex(), rest, width, length) == ("d85e3a7f", 24 + len(plain), 16, len(plain))
    assert AESGCM(KEY).decrypt(vector[:12], data[48:] + tag, None) == plain
    old = AESGCM(KEY).encrypt(vector, plain, None)
    assert loaded(mark + old[-16:] + data[20:48] + old[:-16])["weight"] == WEIGHT


@every_mode
def test_every_cut_and_every_changed_byte_is_noticed(kind, monkeypatch):
    monkeypatch.setattr(encryption, "BLOCK_BYTES", 64)
    ms.save_checkpoint(dense(), "net.ckpt", enc_key=KEY, enc_mode=kind)
    data = Path("net.ckpt").read_bytes()
    assert loaded(data, kind)["weight"] == WEIGHT and b"weight" not in data
    unused = range(40, 44) if kind == "AES-GCM" else ()  # the end of the vector, in each block of 48 + 64 bytes
    for at in [at for at in range(len(data)) if at % 112 not in unused]:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(ValueError, match="the BytesIO"):
                loaded(damaged, kind)


@every_mode
def test_a_wrong_key_or_mode_is_named(kind):
    ms.save_checkpoint(dense(), "net.ckpt", enc_key=KEY, enc_mode=kind)
    with pytest.raises(ValueError, match=r"not the key of 'net\.ckpt'"):
        ms.load_checkpoint("net.ckpt", dec_key=bytes(16), dec_mode=kind)
    for options in ({}, {"dec_key": KEY, "dec_mode": "AES-CBC" if kind == "AES-GCM" else "AES-GCM"}):
        with pytest.raises(ValueError, match=f"is encrypted.*dec_mode='{kind}'"):
            ms.load_checkpoint("net.ckpt", **options)
    ms.save_checkpoint(dense(), "net.ckpt")
    with pytest.raises(ValueError, match="is not encrypted"):
        ms.load_checkpoint("net.ckpt", dec_key=KEY, dec_mode=kind)


@pytest.mark.parametrize("later", [False, True])
def test_the_callback_encrypts(later):
    config = train.CheckpointConfig(enc_key=KEY * 2, enc_mode="AES-CBC", async_save=later)
    model_of(net := line()).train(1, batches(), train.ModelCheckpoint("net", ".", config))
    ms.load_checkpoint(max(Path().glob("*.ckpt")), fresh := line(), dec_key=KEY * 2, dec_mode="AES-CBC")
    assert fresh.weight.tolist() == net.weight.tolist() != line().weight.tolist()


def test_the_files_of_ranks_decrypt():
    for rank in ("rank_0", "rank_1"):
        Path(rank).mkdir()
        ms.save_checkpoint(dense(), f"{rank}/net.ckpt", enc_key=KEY)
    ms.load_distributed_checkpoint(net := nn.Dense(3, 2), ".", dec_key=KEY)
    assert net.weight.tolist() == WEIGHT


@pytest.mark.parametrize(("together", "name"), [(2**30, "net.mindir"), (0, "net_graph.mindir")])
def test_mindir_and_its_folder_of_weights(together, name, monkeypatch):
    monkeypatch.setattr(model, "LARGEST_TOGETHER", together)
    ms.export(dense(), x := ops.ones((1, 3)), file_name="net", file_format="MINDIR", enc_key=KEY)
    assert nn.GraphCell(ms.load(name, dec_key=KEY))(x).tolist() == [[4, 13]]
    assert not any(np.float32(WEIGHT).tobytes() in x.read_bytes() for x in Path().rglob("*") if x.is_file())
    with pytest.raises(ValueError, match=f"not the key of '{name}'"):
        ms.load(name, dec_key=bytes(16))


def test_the_extra_is_named_before_training(monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.ciphers", None)
    with pytest.raises(ModuleNotFoundError, match=r"msjax\[encryption\]"):
        train.CheckpointConfig(enc_key=KEY)
