#!/usr/bin/env python3
"""Time eager layers, optimizers, `mindspore.numpy` and image transforms beside real MindSpore, small and large.

    python parts.py --mindspore PYTHON [--only FAMILY ...]

Ratios are msjax's time over MindSpore's. A row that MindSpore cannot run on a CPU is left out.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import time

import harness
import numpy as np


def layers(ms, n, floats):
    nn, image, tokens = ms.nn, floats(2, 16, n // 8 + 4, n // 8 + 4), floats(n // 4, 2, 64)
    for name, layer, x in [
        ("Dense", nn.Dense(n, n), floats(n, n)),
        ("Conv1d", nn.Conv1d(2, 16, 3), tokens),
        ("BatchNorm2d", nn.BatchNorm2d(16), image),
        ("GroupNorm", nn.GroupNorm(4, 16), image),
        ("LayerNorm", nn.LayerNorm((n,)), floats(n, n)),
        ("Dropout", nn.Dropout(p=0.1), floats(n, n)),
        ("PReLU", nn.PReLU(16), image),
        ("AvgPool2d", nn.AvgPool2d(3, 2), image),
        ("GRU", nn.GRU(64, 64), tokens),
        ("TransformerEncoderLayer", nn.TransformerEncoderLayer(64, 4, 128), tokens),
    ]:
        yield name, functools.partial(layer.set_train(), x)


def optimizers(ms, n, floats):
    gradients = tuple(floats(n // 2, n // 2) for _ in range(8))
    for name in ("SGD", "Adam", "AdamWeightDecay", "RMSProp", "Adagrad", "Lamb"):
        weights = [ms.Parameter(floats(n // 2, n // 2), f"w{i}") for i in range(8)]
        step = getattr(ms.nn, name)(weights, learning_rate=1e-3)
        yield name, lambda step=step, last=weights[-1]: (step(gradients), last)[1]


def numpy(ms, n, floats):
    x, xp = floats(n, n), ms.numpy
    for name in ("cumsum", "std", "diff", "nanmean", "triu", "rot90", "cov", "log2", "trace", "argmax"):
        yield name, functools.partial(getattr(xp, name), x)
    for name in ("hypot", "isclose", "dot", "logaddexp"):
        yield name, functools.partial(getattr(xp, name), x, x)


def transforms(ms, n, floats):
    from mindspore.dataset import vision

    image = np.random.default_rng(0).integers(0, 256, (n, n, 3), np.uint8)
    for transform in [
        vision.Resize(n // 2), vision.RandomResizedCrop(n // 2), vision.RandomCrop(n, 4), vision.HorizontalFlip(),
        vision.RandomRotation(30), vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1), vision.GaussianBlur(5),
        vision.Normalize([120.0] * 3, [60.0] * 3), vision.Rescale(1 / 255, 0), vision.ToTensor(), vision.Equalize(),
        vision.RandomAffine(10), vision.AutoContrast(),
    ]:  # fmt: skip
        yield type(transform).__name__, functools.partial(transform, image)


FAMILIES = {family.__name__: family for family in (layers, optimizers, numpy, transforms)}


def seconds(call):
    def once():
        start, result = time.perf_counter(), call()
        result = result[0] if isinstance(result, tuple) else result
        getattr(result, "asnumpy", result.copy)()
        return time.perf_counter() - start

    once(), once()
    times, end = [], time.perf_counter() + 0.15
    while len(times) < 3 or time.perf_counter() < end:
        times.append(once())
    return statistics.median(times)


def measure(only, is_peer):
    import mindspore as ms

    rng, found = np.random.default_rng(0), {}
    for family in only:
        for size, n in (("small", 32), ("large", 1000)):
            rows = found[f"{family} {size}"] = {}
            for name, call in FAMILIES[family](ms, n, lambda *shape: ms.Tensor(rng.random(shape, np.float32))):
                try:
                    rows[name] = seconds(call)
                except RuntimeError:
                    if not is_peer:
                        raise
    print(json.dumps(found))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mindspore", help="an interpreter with real MindSpore")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        return measure(args.only, args.side == "peer")
    environment = os.environ | harness.MINDSPORE_SETTINGS[0]
    ours, theirs = (
        json.loads(subprocess.check_output([python, __file__, "--only", *args.only, "--side", side], env=environment))
        for python, side in ((sys.executable, "msjax"), (args.mindspore, "peer"))
    )
    summary = []
    for label, rows in theirs.items():
        ratios = {name: ours[label][name] / taken for name, taken in rows.items()}
        print(label, " ".join(f"{name} {ratios[name]:.2g}" for name in sorted(ratios, key=ratios.get, reverse=True)))
        summary += harness.judged(label, list(ratios.values()))
    return harness.conclude(summary, False)


if __name__ == "__main__":
    sys.exit(main())
