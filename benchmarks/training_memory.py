"""The growth of resident memory over a long `Model.train`, with a dataset, dropout, callbacks and checkpoints.

python benchmarks/training_memory.py [--steps 20000] [--graph]

The first epoch compiles and fills the caches, so growth counts from its end. It reads /proc, and so needs Linux.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

import msjax as ms
from msjax import nn
from msjax.train import CheckpointConfig, History, LambdaCallback, Model, ModelCheckpoint

STEPS_AN_EPOCH, BATCH_SIZE = 1000, 4


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--graph", action="store_true", help="run in GRAPH_MODE")
    args = parser.parse_args()

    ms.set_context(mode=ms.GRAPH_MODE if args.graph else ms.PYNATIVE_MODE)
    rows = np.random.default_rng(0).standard_normal((STEPS_AN_EPOCH * BATCH_SIZE, 64), np.float32)
    data = ms.dataset.NumpySlicesDataset((rows, rows[:, :10].argmax(1).astype(np.int32))).batch(BATCH_SIZE)
    net = nn.SequentialCell(nn.Dense(64, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(p=0.1), nn.Dense(64, 10))
    model, sizes = Model(net, nn.CrossEntropyLoss(), nn.Adam(net.trainable_params())), []
    with tempfile.TemporaryDirectory() as folder:
        callbacks = [
            History(),
            ModelCheckpoint("net", folder, CheckpointConfig(STEPS_AN_EPOCH)),
            LambdaCallback(on_train_epoch_end=lambda _: sizes.append(resident_megabytes())),
        ]
        model.train(1 + -(-args.steps // STEPS_AN_EPOCH), data, callbacks)
    steps = (len(sizes) - 1) * STEPS_AN_EPOCH
    print(f"resident MB after each epoch: {' '.join(f'{size:.1f}' for size in sizes)}")
    print(f"{steps} steps grow it by {sizes[-1] - sizes[0]:.1f} MB, and at most by {max(sizes) - sizes[0]:.1f} MB")


if __name__ == "__main__":
    main()
