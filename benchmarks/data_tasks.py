"""A COCO pipeline, a mel spectrogram and the BERT tokenizer under msjax and real MindSpore, on generated data.

python benchmarks/data_tasks.py --mindspore REAL_PYTHON

Both run the same code. A ratio is msjax's time over MindSpore's, each the best of its rounds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PHOTOS, CLIPS, LINES = 128, 16, 2000


def generate(folder: Path) -> None:
    """Write photos of COCO's size with boxes, and lines of words whose frequencies follow Zipf's law."""
    from PIL import Image

    draws, images, notes = np.random.default_rng(0), [], []
    for number in range(PHOTOS):
        coarse = Image.fromarray(draws.integers(256, size=(60, 80, 3), dtype=np.uint8))
        coarse.resize((640, 480), Image.Resampling.BICUBIC).save(folder / f"{number}.jpg", quality=90)
        images.append({"id": number, "file_name": f"{number}.jpg"})
        for box in draws.integers(1, 200, (7, 4)).tolist():
            notes.append({"id": len(notes), "image_id": number, "bbox": box, "category_id": 1, "iscrowd": 0})
    coco = {"images": images, "annotations": notes, "categories": [{"id": 1, "name": "thing"}]}
    (folder / "coco.json").write_text(json.dumps(coco))

    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = list(dict.fromkeys("".join(draws.choice(letters, draws.integers(2, 10))) for _ in range(20_000)))
    vocab = dict.fromkeys(["[UNK]", ".", *letters, *(f"##{letter}" for letter in letters), *words[:5000]])
    (folder / "vocab.txt").write_text("\n".join(vocab))
    ranks = draws.zipf(1.2, (LINES, 40)) % len(words)
    (folder / "lines.txt").write_text("\n".join(" ".join(words[n] for n in line).capitalize() + "." for line in ranks))


def measure(folder: Path, rounds: int) -> dict[str, float]:
    import mindspore.dataset as ds
    from mindspore.dataset import audio, text, vision

    clips = np.random.default_rng(0).uniform(-1, 1, (CLIPS, 32_000)).astype(np.float32)
    vocab = text.Vocab.from_file(str(folder / "vocab.txt"))

    def coco():
        photos = ds.CocoDataset(str(folder), str(folder / "coco.json"), decode=True)
        boxed = [vision.RandomHorizontalFlipWithBBox(), vision.ResizeWithBBox((416, 416))]
        return photos.map(boxed, ["image", "bbox"]).map([vision.Rescale(1 / 255, 0), vision.HWC2CHW()]).batch(8)

    tasks = {
        "COCO": coco,
        "mel spectrogram": lambda: ds.NumpySlicesDataset(clips, ["x"]).map(audio.MelSpectrogram(n_mels=64)),
        "BERT tokenizer": lambda: ds.TextFileDataset(str(folder / "lines.txt")).map(
            text.BertTokenizer(vocab, lower_case=True)
        ),
    }

    def seconds(build) -> float:
        start = time.perf_counter()
        for _ in build().create_tuple_iterator(num_epochs=1, output_numpy=True):
            pass
        return time.perf_counter() - start

    return {name: min(seconds(build) for _ in range(rounds)) for name, build in tasks.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mindspore", metavar="REAL_PYTHON", help="a Python that has real MindSpore")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.measure, options.rounds)))
        return

    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))

        def run(*command: str) -> dict[str, float]:
            arguments = [*command, __file__, "--measure", folder, "--rounds", str(options.rounds)]
            return json.loads(subprocess.check_output(arguments, text=True).splitlines()[-1])

        ours, theirs = run(sys.executable, "-m", "msjax"), run(options.mindspore) if options.mindspore else {}
    print(f"{'ms an epoch':18}{'msjax':>10}{'MindSpore':>11}{'ratio':>8}")
    for name, taken in ours.items():
        beside = f"{theirs[name] * 1e3:11.0f}{taken / theirs[name]:8.2f}" if theirs else ""
        print(f"{name:18}{taken * 1e3:10.0f}{beside}")


if __name__ == "__main__":
    main()
