#!/usr/bin/env python3
"""Write each operator record as MindIR, and have msjax and a real MindSpore run the file.

    python conformance/mindir_operators.py --reference REAL [--all] [--open] [NAME or FAMILY ...]

Run it from the project's root. By default each record's first sample is written, and with --all every sample, in
each dtype. --open leaves the first axis of the inputs open. What the writer refuses is listed, and is no failure.
"""

import argparse
import collections
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import mindspore as ms
import numpy as np


def plain(tensor):
    """An array in a form that NumPy 1 can unpickle."""
    array = (tensor.astype(ms.float32) if tensor.dtype == ms.bfloat16 else tensor).asnumpy()
    return array.tobytes(), array.dtype.str, array.shape, tensor.dtype == ms.bfloat16


def array_of(data, dtype, shape, is_bfloat16):
    return np.frombuffer(data, dtype).reshape(shape).copy()


def run(path):
    inputs, wanted = pickle.loads(path.with_suffix(".pickle").read_bytes())
    tensors = [ms.Tensor(array_of(*x)).astype(ms.bfloat16) if x[3] else ms.Tensor(array_of(*x)) for x in inputs]
    for found, truth in zip(map(plain, ms.nn.GraphCell(ms.load(str(path)))(*tensors)), wanted, strict=True):
        assert found[1:] == truth[1:], f"{found[1:]}, not {truth[1:]}"
        got, want = array_of(*found), array_of(*truth)
        tolerance = 0 if want.dtype.kind in "biu" else 2e-2 if truth[3] else 4e-3 if want.itemsize == 2 else 1e-4
        scale = np.abs(want[np.isfinite(want)].astype(complex)).max(initial=1e-3)
        is_close = np.allclose(got, want, tolerance, tolerance * scale, True) if tolerance else (got == want).all()
        assert is_close, f"{got.ravel()[:8]}, not {want.ravel()[:8]}"


def report(who, label, error):
    print(f"{who} fails on {label}: {type(error).__name__}: {' '.join(str(error).split())[:240]}", flush=True)


def run_each(folder):
    """Runs under MindSpore, which may crash, so each file gets a process."""
    failures = 0
    for path in sorted(Path(folder).glob("*.mindir")):
        if os.fork() == 0:
            signal.alarm(120)
            try:
                run(path)
            except BaseException as error:
                report("MindSpore", path.stem, error)
                os._exit(1)
            os._exit(0)
        status = os.wait()[1]
        failures += status != 0
        if os.WIFSIGNALED(status):
            print(f"MindSpore crashes on {path.stem}", flush=True)
    print(f"{failures} files fail in MindSpore")
    return int(failures > 0)


def write(call, path, is_open):
    function, inputs = call.over([i for i in range(len(call.arrays)) if i not in call.info.static])

    def tensors(*given):
        return tuple(x for x in function(*given) if isinstance(x, ms.Tensor))

    if not inputs or call.states or not (wanted := tensors(*(x.copy() for x in inputs))):
        return False
    batch = inputs[0].shape[:1] if is_open and inputs[0].shape[:1] > (1,) else None
    examples = [ms.Tensor(shape=[None, *x.shape[1:]], dtype=x.dtype) if x.shape[:1] == batch else x for x in inputs]
    ms.export(tensors, *examples, file_name=path, file_format="MINDIR")
    path.with_suffix(".pickle").write_bytes(pickle.dumps((list(map(plain, inputs)), list(map(plain, wanted)))))
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--reference", help="an interpreter with real MindSpore")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--open", action="store_true")
    parser.add_argument("--folder", help="keep the files here")
    parser.add_argument("--run", help=argparse.SUPPRESS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.run:
        return run_each(args.run)
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from tests.ops.opinfo import all_records
    from tests.ops.test_records import Call, cases

    written, failures, refused = 0, 0, collections.defaultdict(set)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(args.folder or scratch).resolve()
        for family, info in all_records():
            is_chosen = not args.names or info.name in args.names or family.startswith(tuple(args.names))
            chosen = list(cases(info, False))[: None if args.all else 1] if info.compiles and is_chosen else []
            for number, (_, sample, dtype) in enumerate(chosen):
                path = folder / f"{family.replace('.', '-')}-{info.name}-{number}-{dtype}.mindir"
                try:
                    if write(Call(info, sample, dtype), path, args.open):
                        written += 1
                        run(path)
                except Exception as error:
                    if path.exists():
                        failures += 1
                        report("msjax", path.stem, error)
                    else:
                        refused[" ".join(str(error).rpartition("since it needs ")[2].split())[:90]].add(info.name)
        for reason, names in refused.items():
            print(f"refused, for {reason}: {' '.join(sorted(names))}")
        print(f"{written} files are written, and {failures} fail in msjax", flush=True)
        if args.reference:
            environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
            command = [args.reference, str(Path(__file__).resolve()), "--run", folder]
            failures += subprocess.run(command, cwd=scratch, env=environment | {"GLOG_v": "4"}).returncode
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
