"""Peak memory of saving and loading a large network, as a multiple of its weights.

Each row is a process of its own, and its peak is that of the whole process: Python, JAX and the weights included.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JOBS = ("save", "save_async", "load", "load_into_net", "load_then_into_net")
LAYER_BYTES = 4 * 4096 * 4096


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def checkpoint_job(job, path, layers):
    import numpy as np

    import msjax as ms

    if job != "load":
        net = ms.nn.Cell()
        for number in range(layers):
            weight = ms.Parameter(np.full(LAYER_BYTES // 4, number, np.float32))
            net.insert_param_to_cell(f"w{number}", weight)
    start, before = time.perf_counter(), peak_bytes()
    if job.startswith("save"):
        ms.save_checkpoint(net, path, async_save=job == "save_async", format=path.suffix[1:])
        assert ms.check_checkpoint(path)
    elif job == "load_then_into_net":
        ms.load_param_into_net(net, ms.load_checkpoint(path))
    else:
        assert len(ms.load_checkpoint(path, None if job == "load" else net)) == layers
    seconds, size = time.perf_counter() - start, layers * LAYER_BYTES
    print(
        f"{path.suffix[1:]:12} {job:19} peak {peak_bytes() / size:.2f}, before it {before / size:.2f}  {seconds:5.1f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.0)
    parser.add_argument("--job", choices=JOBS, help="run this one alone, in this process")
    parser.add_argument("--path", type=Path)
    args = parser.parse_args()
    if args.job:
        checkpoint_job(args.job, args.path, max(1, round(args.gigabytes * 1e9 / LAYER_BYTES)))
    else:
        command = [sys.executable, __file__, *sys.argv[1:], "--job"]
        for name in ("net.ckpt", "net.safetensors"):
            with tempfile.TemporaryDirectory() as folder:
                for job in JOBS:
                    subprocess.run([*command, job, "--path", Path(folder, name)], check=True)


if __name__ == "__main__":
    main()
