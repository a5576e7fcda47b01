"""Input pipelines under msjax and under real MindSpore, on files that this script generates.

python benchmarks/data_pipeline.py --mindspore REAL_PYTHON

Both run the same code, in turns, so that noise falls on both alike. A ratio is msjax's time over MindSpore's.
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CLASSES, PHOTOS, DIGITS = 8, 512, 10_000
MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]


def generate(folder: Path) -> None:
    """Write JPEGs of about ImageNet's size in pixels and bytes, and a file of digits in MNIST's format."""
    from PIL import Image

    rng = np.random.default_rng(0)
    for number in range(PHOTOS):
        shapes = Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8)).resize((500, 375))
        grain = rng.integers(-16, 17, size=(375, 500, 1))
        path = folder / "photos" / str(number % CLASSES) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((np.asarray(shapes) + grain).clip(0, 255).astype(np.uint8)).save(path, quality=90)
    digits = folder / "digits"
    digits.mkdir()
    images = struct.pack(">4I", 0x803, DIGITS, 28, 28) + rng.bytes(DIGITS * 28 * 28)
    (digits / "train-images-idx3-ubyte").write_bytes(images)
    (digits / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, DIGITS) + bytes(DIGITS))


def pipelines(folder: Path, workers: int) -> dict:
    import mindspore as ms
    import mindspore.dataset as ds
    from mindspore.dataset import transforms, vision

    photos = ds.ImageFolderDataset(str(folder / "photos"), num_parallel_workers=workers)
    augment = [vision.Decode(), vision.RandomResizedCrop(224), vision.Normalize(MEAN, STD), vision.HWC2CHW()]
    photos = photos.map(augment, "image", num_parallel_workers=workers)

    digits = ds.MnistDataset(str(folder / "digits")).map(transforms.TypeCast(ms.int32), "label")
    for step in (vision.Resize((32, 32)), vision.Rescale(1 / 255, 0), vision.Rescale(3.2, -0.4), vision.HWC2CHW()):
        digits = digits.map(step, "image")
    return {"ImageFolder": photos.batch(32), "MNIST, five maps": digits.batch(32)}


def measure(folder: Path, workers: int) -> dict:
    """Return the rows, and the mean wall and CPU seconds, of an epoch of each pipeline that ends in Tensors."""
    results = {}
    for name, dataset in pipelines(folder, workers).items():
        iterator, epochs = dataset.create_tuple_iterator(num_epochs=3), []
        for _ in range(3):
            wall, cpu = time.perf_counter(), time.process_time()
            rows = sum(images.shape[0] for images, _ in iterator)
            epochs.append((time.perf_counter() - wall, time.process_time() - cpu))
        # MindSpore works ahead into the next epoch, so only the epochs together give a fair time.
        results[name] = [rows, *np.mean(epochs, axis=0)]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mindspore", metavar="REAL_PYTHON", help="a Python that has real MindSpore")
    parser.add_argument("--workers", type=int, default=min(8, os.cpu_count() or 1))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.measure, options.workers)))
        return

    commands = {"msjax": [sys.executable, "-m", "msjax"]} | (
        {"MindSpore": [options.mindspore]} if options.mindspore else {}
    )
    runs: dict[str, list[dict]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        for _ in range(options.rounds):
            for name, command in commands.items():
                arguments = [*command, __file__, "--measure", folder, "--workers", str(options.workers)]
                output = subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=True).stdout
                runs[name].append(json.loads(output.splitlines()[-1]))

    print(f"{options.workers} workers{'':22}{'rows/s':>10}{'CPU us/row':>12}")
    for pipeline in runs["msjax"][0]:
        best = {name: np.min([run[pipeline] for run in found], axis=0) for name, found in runs.items()}
        for name, (rows, wall, cpu) in best.items():
            print(f"{pipeline:20}{name:11}{rows / wall:10.0f}{cpu / rows * 1e6:12.0f}")
        if "MindSpore" in best:
            _, wall, cpu = best["msjax"] / best["MindSpore"]
            print(f"{pipeline:20}{'ratio':11}{wall:10.2f}{cpu:12.2f}")


if __name__ == "__main__":
    main()
