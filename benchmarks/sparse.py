#!/usr/bin/env python3
"""The time of a lazy optimizer's step on 1,024 rows of a table, as the table grows from 200,000 rows to ten times that.

python sparse.py
"""

import functools
import sys

import harness
import numpy as np
from timing import best_of

import msjax as ms
from msjax import nn


def training_step(build, rows):
    layer = nn.EmbeddingLookup(rows, 32, "ones")
    step = nn.TrainOneStepCell(nn.WithLossCell(layer, nn.MSELoss()), build(layer.trainable_params()))
    ids, target = ms.Tensor(np.random.default_rng(0).integers(rows, size=1024)), ms.ops.zeros((1024, 32))

    def run():
        for _ in range(10):
            step(ids, target)
        return float(layer.embedding_table[0, 0])

    return run


def main():
    ratios = []
    for name, mode in (("compiled", ms.GRAPH_MODE), ("eager", ms.PYNATIVE_MODE)):
        ms.set_context(mode=mode)
        for build in (nn.LazyAdam, nn.FTRL):
            small, large = best_of(*map(functools.partial(training_step, build), (200_000, 2_000_000)))
            print(f"{name:9}{build.__name__:9}{small * 100:.2f} ms, then {large * 100:.2f} ms", flush=True)
            ratios.append(large / small)
    return harness.conclude(harness.judged("ten times the rows", ratios, most=1.5), False)


if __name__ == "__main__":
    sys.exit(main())
