"""Damage checkpoints, MindRecord, TFRecord and IDX files at random, and read each under a cap on memory and time.

    python -m tests.fuzzing SEED COUNT [FORMAT ...]

Few of these formats have checksums, so a damaged file may still be read. Otherwise the error must name the file.
"""

import gzip
import json
import logging
import random
import resource
import signal
import struct
import sys
import tempfile
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import msjax as ms
import msjax.dataset as ds
from msjax.mindrecord import FileReader, FileWriter
from msjax.train.checkpoint import ckpt_format, part_files
from tests.dataset.test_tfrecords import EXAMPLE, record, summed, varint

MOST_BYTES, MOST_SECONDS = 2**28, 2  # that a case may add to the process, and of its processor time
NUMBERS = (0, 1, -1, -2, 2, 7, 65, 2**20, 2**27, 2**30, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**62, 2**63 - 1, -(2**63))
VALUES = (
    *NUMBERS,
    10**30,
    1.5,
    float("inf"),
    True,
    None,
    "",
    "x",
    "\0",
    "int8",
    "string",
    "bytes",
    [],
    [[]],
    {},
    [2] * 70,
)


def bytes_changed(whole, rng):
    """Most of a MindRecord file is padding, so the place is that of a byte other than zero, or just after one."""
    data = bytearray(whole)
    at = min(int(rng.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)))) + rng.choice((0, 0, 1, 3)), len(data) - 1)
    match rng.randrange(6):
        case 0:
            del data[at:]
        case 1:
            data[at] ^= 1 << rng.randrange(8)
        case 2:
            data[at] = rng.randrange(256)
        case 3:
            data[at : at + rng.randrange(20)] = rng.randbytes(rng.randrange(9))
        case 4:
            width = rng.choice((4, 8))
            data[at : at + width] = (rng.choice(NUMBERS) % 256**width).to_bytes(width, rng.choice(("big", "little")))
        case 5:
            data[at : at + 1] = varint(rng.choice(NUMBERS))
    return bytes(data)


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def json_changed(text, rng):
    places = list(_places(root := json.loads(text)))
    (node, key), (other, other_key) = rng.choices(places, k=2)
    match rng.randrange(6):
        case 0:
            del node[key]
        case 1:
            node[key] = json.loads(json.dumps(other[other_key]))
        case _:
            node[key] = rng.choice(VALUES)
    return json.dumps(root).encode()


def header_changed(whole, rng):
    """Change the JSON that follows an 8-byte length, and leave the rest of the file in its place."""
    end = 8 + int.from_bytes(whole[:8], "little")
    text = json_changed(whole[8:end], rng)
    return (
        struct.pack("<Q", len(text)) + text + whole[8 + len(text) if not whole[end : end + 999].strip(b"\0") else end :]
    )


def record_changed(whole, rng):
    message = ckpt_format._messages()["File"].FromString(whole)
    chosen = rng.choice(message.records)
    match rng.randrange(5):
        case 0:
            chosen.tensor.dims[:] = rng.choices(NUMBERS, k=rng.choice((0, 1, 2, 3, 40, 70)))
        case 1:
            chosen.tensor.dims[:], chosen.tensor.data = [0, *rng.choices(NUMBERS, k=rng.choice((1, 2, 40)))], b""
        case 2:
            chosen.tensor.dtype = rng.choice(list(ckpt_format.DTYPES))
        case 3:
            chosen.name = rng.choice([b"", *(x.name for x in message.records)])
        case 4:
            note = message.records[-1].tensor
            note.data = json_changed(note.data, rng)
            note.dims[:] = [len(note.data)]
    return message.SerializeToString()


def example_changed(whole, rng):
    """Damage that has the right checksums."""
    data = bytes_changed(record(EXAMPLE)[12:-4], rng)
    length = len(data) if rng.random() < 0.8 else rng.choice(NUMBERS) % 2**64
    return rng.choice((whole, b"")) + summed(struct.pack("<Q", length)) + summed(data)


def size_changed(whole, rng):
    sizes = struct.pack(">3I", *(rng.choice((size, 0, rng.choice(NUMBERS) % 2**32)) for size in (3, 4, 4)))
    return whole[:4] + sizes + rng.choice((whole[16:], b""))


def packed(compress, decompress, change):
    return lambda whole, rng: compress(change(decompress(whole), rng))


class Target(NamedTuple):
    path: Path
    read: Callable
    changes: tuple


def rows(dataset):
    dataset.get_dataset_size()
    return list(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True))


def checkpoints(folder):
    values = {"w": np.ones((2, 3), np.float32), "n": np.array(7), "flags": np.ones(4, bool)}
    note = part_files.note_of(part_files.Member(1, 0, 2), {"w": (((2,), ((0,), ())), (2, 3))})
    ms.save_checkpoint(values | {"text": "abc"} | note, path := folder / "a.ckpt")
    yield "ckpt", Target(path, ms.load_checkpoint, (record_changed,))
    ms.save_checkpoint(values, path := folder / "a.safetensors", format="safetensors")
    yield "safetensors", Target(path, ms.load_checkpoint, (header_changed,))
    ms.save_checkpoint(values, path := folder / "b.ckpt", enc_key=bytes(16), enc_mode="AES-CBC")
    yield "encrypted", Target(path, lambda path: ms.load_checkpoint(path, dec_key=bytes(16), dec_mode="AES-CBC"), ())


def mindrecords(folder):
    writer = FileWriter(str(path := folder / "a.mindrecord"))
    writer.set_header_size(1 << 14)
    writer.set_page_size(1 << 15)
    scalars = {"n": {"type": "int32"}, "x": {"type": "float32"}, "s": {"type": "string"}, "b": {"type": "bytes"}}
    writer.add_schema(scalars | {"ids": {"type": "int64", "shape": [-1]}, "m": {"type": "float32", "shape": [2, 1]}})
    row = {"n": 3, "x": 0.5, "s": "word", "b": b"abc", "ids": np.array([1, 300, 2**40]), "m": np.ones((2, 1))}
    writer.write_raw_data([row] * 3)
    writer.commit()
    yield "MindDataset", Target(path, lambda path: rows(ds.MindDataset(path)), (header_changed,))
    yield "FileReader", Target(path, lambda path: list(FileReader(path).get_next()), (header_changed,))


def tfrecords(folder):
    whole = record(EXAMPLE) * 2
    for kind, pair in {
        "": (bytes, bytes),
        "GZIP": (gzip.compress, gzip.decompress),
        "ZLIB": (zlib.compress, zlib.decompress),
    }.items():
        (path := folder / f"a{kind}.tfrecord").write_bytes(pair[0](whole))
        read = lambda path, kind=kind: rows(ds.TFRecordDataset(path, compression_type=kind))  # noqa: E731
        yield f"TFRecord{kind}", Target(path, read, (packed(*pair, example_changed),))
    columns = {"z": {"type": "int32", "rank": 2, "shape": [2, 2]}, "bb": {"type": "uint8", "rank": 2, "shape": [-1, 3]}}
    (path := folder / "schema.json").write_text(json.dumps({"numRows": 2, "columns": columns}))
    yield (
        "schema",
        Target(path, lambda path: rows(ds.TFRecordDataset(folder / "a.tfrecord", path)), (json_changed,) * 3),
    )


def idx_files(folder):
    for suffix, pair in {"": (bytes, bytes), ".gz": (gzip.compress, gzip.decompress)}.items():
        (own := folder / f"idx{suffix}").mkdir()
        (own / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I3B", 0x801, 3, 1, 2, 3))
        path = own / f"train-images-idx3-ubyte{suffix}"
        path.write_bytes(pair[0](struct.pack(">4I", 0x803, 3, 4, 4) + bytes(range(48))))
        yield (
            f"idx{suffix}",
            Target(path, lambda path: rows(ds.MnistDataset(path.parent)), (packed(*pair, size_changed),)),
        )


def faults(target, rng, count):
    """Yield a line for each case that went wrong, and None for each that was rightly refused."""
    whole = target.path.read_bytes()
    target.read(target.path)
    target.path.chmod(0o600)
    for case in range(count):
        target.path.write_bytes(rng.choice((bytes_changed, *target.changes))(whole, rng))
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        try:
            target.read(target.path)
        except Exception as error:
            is_right = isinstance(error, (ValueError, RuntimeError)) and target.path.name in str(error)
            yield None if is_right and "MemoryError" not in str(error) else f"case {case}: {error!r:.300}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    target.path.write_bytes(whole)


def too_slow(*_):
    raise TimeoutError(f"it ran for {MOST_SECONDS} s")


def main(seed, count, *chosen):
    logging.disable()
    signal.signal(signal.SIGPROF, too_slow)
    ms.jit(ms.ops.neg)(ms.ops.ones(1))  # JAX's threads and their memory come before the cap
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        resource.setrlimit(resource.RLIMIT_DATA, (pages * resource.getpagesize() + MOST_BYTES,) * 2)
    failed = False
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for name, target in [
            x for make in (checkpoints, mindrecords, tfrecords, idx_files) for x in make(Path(folder))
        ]:
            if name in chosen or not chosen:
                found = list(faults(target, random.Random(int(seed)), int(count)))
                print(found.count(None), "refused of", name)
                for fault in filter(None, found):
                    print(f"{name}, seed {seed}, {fault}", file=sys.stderr)
                    failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
