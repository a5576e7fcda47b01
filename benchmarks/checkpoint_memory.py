"""Peak memory of saving and loading a large network, as a multiple of its weights, and the growth over a long training.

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
            net.insert_param_to_cell(f"w{number}", ms.Parameter(np.full(LAYER_BYTES // 4, number, np.float32)))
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


def training_job(steps):
    import numpy as np

    import msjax as ms

    net, peaks = ms.nn.Dense(64, 10), []
    rows = np.random.default_rng(0).standard_normal((4000, 64), np.float32)
    data = ms.dataset.NumpySlicesDataset((rows, rows[:, :10])).batch(4)
    model = ms.Model(net, ms.nn.MSELoss(), ms.nn.Adam(net.trainable_params()))
    note = ms.LambdaCallback(on_train_epoch_end=lambda _: peaks.append(peak_bytes()))
    model.train(1 + steps // data.get_dataset_size(), data, note)
    print(f"{steps} steps after the first epoch raise the peak by {(peaks[-1] - peaks[0]) / 1e6:.1f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.0)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--job", choices=(*JOBS, "train"), help="run this one alone, in this process")
    parser.add_argument("--path", type=Path)
    args = parser.parse_args()
    if args.job == "train":
        training_job(args.steps)
    elif args.job:
        checkpoint_job(args.job, args.path, max(1, round(args.gigabytes * 1e9 / LAYER_BYTES)))
    else:
        command = [sys.executable, __file__, *sys.argv[1:], "--job"]
        for name in ("net.ckpt", "net.safetensors"):
            with tempfile.TemporaryDirectory() as folder:
                for job in JOBS:
                    subprocess.run([*command, job, "--path", Path(folder, name)], check=True)
        subprocess.run([*command, "train"], check=True)


if __name__ == "__main__":
    main()
