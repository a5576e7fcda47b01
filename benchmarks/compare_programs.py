#!/usr/bin/env python3
"""Time the whole programs of programs.py, or on a GPU the training of large.py, beside the peers.

    python compare_programs.py --torch PYTHON [--mindspore PYTHON] [--only NAME ...]
    python compare_programs.py --torch PYTHON --large [--only NAME ...]

msjax runs under this interpreter with an empty cache folder, as on a user's first run. A side whose answer differs
from PyTorch's gets no time. Ratios are msjax's over the peer's, so below 1 is ahead. Exit status 0 means that msjax
and PyTorch ran every row, and that every ratio with a target below meets it.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import large
import programs

HERE = Path(__file__).resolve().parent
# (rows, figure, peer): the most that the geometric mean, and any one row, may be
TARGETS = {
    ("programs", "first_s", "torch"): (5.0, math.inf),
    ("programs", "second_s", "torch"): (2.0, 4.0),
    ("programs", "first_s", "mindspore"): (0.7, math.inf),
    ("programs", "second_s", "mindspore"): (0.4, 1.0),
    ("programs", "peak_mb", "torch"): (math.inf, 1.5),
    ("graph", "step_s", "torch"): (1.1, 1.25),
    ("graph", "device_mb", "torch"): (math.inf, 1.3),
    ("eager", "step_s", "torch"): (1.75, 2.5),
    ("eager", "device_mb", "torch"): (math.inf, 1.5),
}


def run(python: str, command: list[str], env: dict[str, str], timeout: float) -> dict | None:
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | env | {"XDG_CACHE_HOME": cache}
        try:
            done = subprocess.run(
                [python, *command], cwd=HERE, env=env, capture_output=True, text=True, timeout=timeout
            )
            return json.loads(next(line for line in done.stdout.splitlines() if line.startswith('{"name"')))
        except subprocess.TimeoutExpired:
            print(f"{' '.join(command)} under {python}: ran past {timeout:g} s", file=sys.stderr)
        except StopIteration:
            print(f"{' '.join(command)} under {python}: {done.stderr.strip()[-200:]}", file=sys.stderr)
    return None


def agrees(result: dict, peer: dict) -> bool:
    """Whole numbers must be equal. Losses in half precision get more room than the programs' floats."""
    if "answer" not in result:
        return all(math.isclose(result[key], peer[key], rel_tol=0.02) for key in ("first_loss", "third_loss"))
    pairs = zip(result["answer"], peer["answer"], strict=True)
    return all(a == b if isinstance(b, int) else math.isclose(a, b, rel_tol=2e-3) for a, b in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--torch", required=True, help="an interpreter with PyTorch")
    parser.add_argument("--mindspore", help="an interpreter with real MindSpore")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--scale", default="1")
    parser.add_argument("--timeout", type=float, default=300)
    args = parser.parse_args()
    sides = [("torch", args.torch, "torch", {}), ("msjax", sys.executable, "mindspore", {})]
    if args.mindspore and not args.large:
        sides += [("mindspore", args.mindspore, "mindspore", env) for env in harness.MINDSPORE_SETTINGS]
    if args.large:
        jobs = [(mode, "large.py", name, mode) for name in args.only or large.MODELS for mode in ("graph", "eager")]
    else:
        jobs = [("programs", "programs.py", name, f"--scale={args.scale}") for name in args.only or programs.PROGRAMS]
    time, table, summary = "step_s" if args.large else "second_s", [], []
    for rows, script, name, option in jobs:
        best: dict[str, dict] = {}
        for side, python, api, env in sides:
            if result := run(python, [script, api, name, option], env, args.timeout):
                if not agrees(result, best.get("torch", result)):
                    print(f"{name} on {side}: {result} differs from {best['torch']}", file=sys.stderr)
                elif result[time] < best.get(side, {time: math.inf})[time]:
                    best[side] = result
        memory = "device_mb" if args.large else "peak_mb"
        cells = [f"{side} first {r['first_s']:.3g} s, then {r[time]:.3g} s, {r[memory]} MB" for side, r in best.items()]
        print(f"{name + ' ' + rows if args.large else name:16}", " | ".join(cells), flush=True)
        summary += [f"{name} did not run on {side}" for side in ("msjax", "torch") if side not in best]
        table.append((rows, best))
    failed = bool(summary)
    for (rows, figure, peer), targets in TARGETS.items():
        pairs = [(row["msjax"], row[peer]) for kind, row in table if kind == rows and {"msjax", peer} <= row.keys()]
        ratios = [ours[figure] / theirs[figure] for ours, theirs in pairs if theirs[figure]]
        summary += harness.judged(f"{rows} {figure}/{peer}", ratios, *targets)
    return harness.conclude(summary, failed)


if __name__ == "__main__":
    sys.exit(main())
