"""A training step under each way of sharding, against DATA_PARALLEL, and a send against a broadcast.

python -m msjax msrun --worker_num=2 --join=True --tail_worker_log=0 --log_dir=logs benchmarks/sharded.py
"""

import time

import numpy as np

import msjax as ms
from msjax import Tensor, nn, ops
from msjax.communication import distributed as dist

dist.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
ms.set_context(mode=ms.GRAPH_MODE)


def seconds(function, rounds=7):
    """Every rank must make as many calls, so the rounds are counted and not timed."""
    times = []
    for _ in range(rounds):
        dist.barrier()
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(width, rows, way):
    """Return the time of a step, and the share of the weights and state that this rank holds."""
    ms.reset_auto_parallel_context()
    ms.set_seed(0)
    ms.set_auto_parallel_context(
        parallel_mode="data_parallel" if way == "data" else "semi_auto_parallel",
        enable_parallel_optimizer=way == "optimizer",
        full_batch=way == "tensor",
    )
    layers = [nn.Dense(width, width, activation="tanh") for _ in range(8)]
    for i, layer in enumerate(layers if way == "tensor" else ()):
        layer.matmul.shard(((1, SIZE), (1, SIZE)) if i % 2 else ((1, 1), (SIZE, 1)))
    net = nn.WithLossCell(nn.SequentialCell(layers), nn.MSELoss())
    step = nn.TrainOneStepCell(net, nn.Adam(net.trainable_params()))
    x = Tensor(np.ones((rows if way == "tensor" else rows // SIZE, width), np.float32))
    taken, layouts = seconds(lambda: float(step(x, x))), step.parameter_layout_dict
    held = sum(np.prod(layouts[p.name][2]) if layouts else p.size for p in step.get_parameters())
    return taken, held / sum(p.size for p in step.get_parameters())


print(f"{'8 layers, Adam':24} {'way':10} {'time':>6} {'held':>6}")
for width, rows in ((256, 64), (1024, 512)):
    results = {way: measure(width, rows, way) for way in ("data", "optimizer", "tensor")}
    for way, (taken, held) in results.items():
        print(f"{f'width {width}, {rows} rows':24} {way:10} {taken / results['data'][0]:6.2f} {held:6.2f}")

for size in (1 << 8, 1 << 22):
    x = ops.ones(size)
    calls = (lambda x=x: dist.send(x, 0) if RANK == 1 else RANK or dist.recv(x, 1)), (lambda x=x: dist.broadcast(x, 1))
    print(f"a send of {4 * size} bytes takes {seconds(calls[0]) / seconds(calls[1]):.1f} times a broadcast")
