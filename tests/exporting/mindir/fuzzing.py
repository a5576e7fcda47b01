"""Damage MindIR files at random, and load and run each under a cap on memory and time.

    python -m tests.exporting.mindir.fuzzing SEED COUNT FILE ...

A damaged file may still run. Otherwise it must give one of Python's ordinary errors, which names the file.
"""

import os
import random
import resource
import signal
import sys
import tempfile
import warnings
from pathlib import Path

import msjax as ms
from msjax.exporting.mindir.schema import messages

MOST_BYTES, MOST_SECONDS = 2**31, 30  # that a case may add to the process, and of its processor time
NUMBERS = (0, 1, -1, -2, 2, 3, 7, 64, 2**20, 2**31, 2**40, -(2**40), 2**62)
ERRORS = (ValueError, TypeError, IndexError, NotImplementedError, RuntimeError)


def _bytes_changed(whole, rng):
    data, at = bytearray(whole), rng.randrange(len(whole))
    match rng.randrange(4):
        case 0:
            del data[at:]
        case 1:
            data[at] ^= 1 << rng.randrange(8)
        case 2:
            del data[at : at + rng.randrange(1, 40)]
        case 3:
            data[at:at] = rng.randbytes(rng.randrange(1, 9))
    return bytes(data)


def _fields(message):
    for field, value in message.ListFields():
        yield message, field.name, value
        for item in ([value] if hasattr(value, "ListFields") else value) if field.message_type else ():
            yield from _fields(item)


def _field_changed(whole, rng):
    """Most damage to the bytes stops the parser, and this gets past it."""
    model = messages()["Model"].FromString(whole)
    fields = list(_fields(model))
    message, name, value = rng.choice(fields)
    others = [x for owner, other, x in fields if other == name and type(owner) is type(message)]
    if isinstance(value, (bytes, float)) or type(value) is bool:
        setattr(message, name, rng.choice(others))
    elif isinstance(value, int):
        setattr(message, name, rng.choice(NUMBERS if name == "i" else range(41)))
    elif hasattr(value, "ListFields"):
        message.ClearField(name)
    elif hasattr(value[0], "ListFields") or rng.random() < 0.2:
        del value[rng.randrange(len(value))]
    else:
        value[rng.randrange(len(value))] = rng.choice(NUMBERS if isinstance(value[0], int) else rng.choice(others))
    return model.SerializeToString()


def fuzz(seed, count, paths):
    """Return how many of the damaged files were refused. Each is traced, since a changed loop may rightly not end."""
    rng, refused = random.Random(seed), 0
    originals = [(Path(path).read_bytes(), tuple(ms.load(path).examples().values())) for path in paths]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "damaged.mindir")
        for case in range(count):
            whole, inputs = rng.choice(originals)
            path.write_bytes(rng.choice((_bytes_changed, _field_changed, _field_changed))(whole, rng))
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            try:
                cell = ms.nn.GraphCell(ms.load(path))
                cell.compile(*inputs)
            except ERRORS as error:
                assert path.name in str(error), f"case {case} of seed {seed} does not name the file: {error}"
                refused += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    return refused


if __name__ == "__main__":
    os.environ.pop("MSJAX_STRICT_GRAPH", None)  # damage can leave a graph that only runs eagerly
    ms.jit(ms.ops.neg)(ms.ops.ones(1))  # JAX's threads and their memory come before the cap
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        resource.setrlimit(resource.RLIMIT_DATA, (pages * resource.getpagesize() + MOST_BYTES,) * 2)
    print(fuzz(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]), "refused")
