"""Seconds that `msjax check` takes on 1,000 files, against starting msjax and only parsing them.

python benchmarks/check_speed.py [FOLDER]

The files are copies of those in FOLDER, by default the installed mindcv.
"""

import importlib.util
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PARSE = """import ast, gc, pathlib, sys, msjax
gc.disable()
for path in pathlib.Path(sys.argv[1]).iterdir():
    ast.parse(path.read_bytes())"""


def seconds(*args):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return time.perf_counter() - start


if __name__ == "__main__":
    source = Path(sys.argv[1]) if sys.argv[1:] else Path(importlib.util.find_spec("mindcv").origin).parent
    with tempfile.TemporaryDirectory() as folder:
        for number, path in zip(range(1000), itertools.cycle(sorted(source.rglob("*.py")))):
            shutil.copy(path, Path(folder, f"copy_{number}.py"))
        lines = sum(path.read_bytes().count(b"\n") for path in Path(folder).iterdir())
        parsing, checking = seconds("-c", PARSE, folder), seconds("-m", "msjax", "check", folder)
    print(
        f"1,000 files, {lines:,} lines: check {checking:.1f} s, parse {parsing:.1f} s, ratio {checking / parsing:.2f}"
    )
