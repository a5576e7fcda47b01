#!/usr/bin/env python3
"""Send the models of models.py through MindIR both ways, and compare with MindSpore 2.10's logits.

    python mindir_models.py --reference REAL [MODEL ...]

msjax writes each model and a real MindSpore runs the file. Then MindSpore writes it, where it can, and msjax runs that.
Both interpreters need mindcv, as models.py says.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
from models import logits

EXPECTED = json.loads(Path(__file__).with_name("models.json").read_text())


def prepared(name: str) -> tuple[ms.nn.Cell, ms.Tensor]:
    taken = []
    logits(name, lambda net, images: taken.extend((net, ms.Tensor(images))) or images)
    return tuple(taken)


def error_of(path: Path, name: str, images: ms.Tensor) -> float:
    found = ms.nn.GraphCell(ms.load(str(path)))(images).asnumpy().ravel()
    return float(np.linalg.norm(found - EXPECTED[name]) / np.linalg.norm(EXPECTED[name]))


def in_mindspore(name: str, folder: Path) -> None:
    ms.set_context(mode=ms.GRAPH_MODE)
    net, images = prepared(name)
    (folder / "error").write_text(str(error_of(folder / "ours.mindir", name, images)))
    ms.export(net, images, file_name=str(folder / "theirs"), file_format="MINDIR")


def check(name: str, reference: str, folder: Path) -> bool:
    net, images = prepared(name)
    ms.export(net, images, file_name=folder / "ours", file_format="MINDIR")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {"GLOG_v": "4"}
    command = [reference, str(Path(__file__).resolve()), name, "--folder", folder]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    complaint = next((line for line in reversed(done.stderr.splitlines()) if "Error" in line), "")[:200]
    if not (folder / "error").exists():
        print(f"{name}: MindSpore fails on our file. {complaint}", flush=True)
        return False
    errors = {"run by MindSpore": float((folder / "error").read_text())}
    if (folder / "theirs.mindir").exists():
        errors["written by MindSpore"] = error_of(folder / "theirs.mindir", name, images)
    found = ", ".join(f"{error:.1e} {way}" for way, error in errors.items())
    print(f"{name}: {found}" + f". MindSpore cannot export it. {complaint}" * (len(errors) == 1), flush=True)
    return all(error < 2e-3 for error in errors.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(EXPECTED))
    parser.add_argument("--reference", help="an interpreter with real MindSpore")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.folder:
        in_mindspore(args.models[0], args.folder)
        return 0
    if not args.reference:
        parser.error("give --reference")
    matched = 0
    for name in args.models:
        with tempfile.TemporaryDirectory() as folder:
            try:
                matched += check(name, args.reference, Path(folder))
            except Exception as failure:
                print(f"{name}: {type(failure).__name__}: {failure}"[:400], flush=True)
    print(f"{matched} of {len(args.models)} models match")
    return int(matched < len(args.models))


if __name__ == "__main__":
    sys.exit(main())
