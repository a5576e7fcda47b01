#!/usr/bin/env python3
"""Seconds to the first compiled Adam step of a Transformer, by its depth and with dropout, with no cache.

python depth.py
"""

import os
import subprocess
import sys
import time

import harness
import numpy as np


def first_step(depth, dropout):
    import mindspore as ms
    from mindspore import nn

    layers = [nn.TransformerEncoderLayer(64, 4, 128, dropout, batch_first=True) for _ in range(depth)]
    net = nn.SequentialCell(layers).set_train()
    optimizer = nn.Adam(net.trainable_params(), 1e-4)
    gradient = ms.value_and_grad(lambda x: (net(x) ** 2).mean(), None, optimizer.parameters)

    @ms.jit
    def step(x):
        loss, gradients = gradient(x)
        optimizer(gradients)
        return loss

    x, start = ms.Tensor(np.random.default_rng(0).random((4, 32, 64), np.float32)), time.perf_counter()
    float(step(x))
    return time.perf_counter() - start


def main():
    if len(sys.argv) > 1:
        return print(first_step(int(sys.argv[1]), float(sys.argv[2])))
    environment = os.environ | {"MSJAX_CACHE_MB": "0"}
    shallow, dropping, deep = (
        float(subprocess.check_output([sys.executable, __file__, *case], env=environment))
        for case in (("6", "0"), ("6", "0.1"), ("48", "0"))
    )
    print(f"6 layers {shallow:.2f} s, with dropout {dropping:.2f} s; 48 layers {deep:.2f} s")
    summary = harness.judged("dropout", [dropping / shallow]) + harness.judged("48 over 6", [deep / shallow], most=3)
    return harness.conclude(summary, False)


if __name__ == "__main__":
    sys.exit(main())
