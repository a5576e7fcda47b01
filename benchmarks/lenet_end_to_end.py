"""The whole process of examples/lenet.py, from start-up to the test accuracy, under msjax and under real MindSpore.

python benchmarks/lenet_end_to_end.py MNIST_FOLDER --mindspore REAL_PYTHON

msjax runs with an empty cache of compiled programs, and then with what that run left. All run in turns, so that noise
falls on them alike, and each one's quickest round counts. A ratio is msjax's time over MindSpore's.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "lenet.py"
CACHE_SETTINGS = ("JAX_COMPILATION_CACHE_DIR", "MSJAX_CACHE_MB")


def measure(command: list, cache: str) -> tuple[float, float, float]:
    """Return the wall seconds, the CPU seconds and the accuracy of a run in an empty folder."""
    environment = {name: value for name, value in os.environ.items() if name not in CACHE_SETTINGS}
    environment["XDG_CACHE_HOME"] = cache
    with tempfile.TemporaryDirectory() as folder:
        start, before = time.perf_counter(), os.times()
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        wall, after = time.perf_counter() - start, os.times()
    if run.returncode:
        sys.exit(f"{command[0]} failed:\n{run.stderr}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return wall, cpu, float(re.search(r"test accuracy: ([\d.]+)%", run.stdout)[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="MNIST_FOLDER")
    parser.add_argument("--mindspore", metavar="REAL_PYTHON", help="a Python that has real MindSpore")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    # MindSpore's default is many times slower on a small machine.
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for MindSpore; the default is one a core")
    args = parser.parse_args()

    program = [EXAMPLE, args.data.resolve(), "--epochs", str(args.epochs)]
    commands = dict.fromkeys(("msjax, empty cache", "msjax, warm cache"), (sys.executable, "-m", "msjax", *program))
    if args.mindspore:
        python = os.path.abspath(args.mindspore) if os.sep in args.mindspore else args.mindspore
        commands["MindSpore"] = (python, *program, "--threads", str(args.threads))
    runs = {name: [] for name in commands}
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as cache:
            for name, command in commands.items():
                runs[name].append(measure(command, cache))

    print(f"{'':20}{'wall s':>8}{'CPU s':>8}{'accuracy':>10}{'ratio' if args.mindspore else '':>8}")
    for name, found in runs.items():
        wall, cpu, accuracy = min(found)
        ratio = f"{wall / min(runs['MindSpore'])[0]:8.2f}" if args.mindspore else ""
        print(f"{name:20}{wall:8.1f}{cpu:8.1f}{accuracy:9.1f}%{ratio}")


if __name__ == "__main__":
    main()
