"""Train one network in several ways, each process on its share of every batch, and save what it ends with."""

import numpy as np

import msjax as ms
from msjax import nn
from msjax.communication import get_group_size, get_rank, init

rng = np.random.default_rng(0)
IMAGES = (rng.standard_normal((3, 8, 2, 4, 4)) + np.arange(8).reshape(8, 1, 1, 1) / 4).astype(np.float32)
LABELS = rng.integers(0, 3, (3, 8)).astype(np.int32)


def network(norm, seed):
    ms.set_seed(seed)
    return nn.SequentialCell(nn.Conv2d(2, 3, 3), norm(3), nn.Tanh(), nn.Flatten(), nn.Dense(48, 3)).set_train()


def train(norm, way, rank=0, size=1):
    """Each rank starts from its own weights, so the result depends on `parameter_broadcast` too."""
    batches = [(x[rank::size], y[rank::size]) for x, y in zip(IMAGES, LABELS, strict=True)]
    net, loss = network(norm, rank), nn.CrossEntropyLoss()
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    if way == "cell":
        step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer)
        for x, y in batches:
            step(ms.Tensor(x), ms.Tensor(y))
    else:
        ms.Model(net, loss, optimizer).train(1, ms.dataset.GeneratorDataset(batches, ["x", "y"], shuffle=False))
    return {weight.name: weight.asnumpy() for weight in net.get_parameters()}


def check_adaptive_summation(rank):
    """The gradient of each rank's loss is its own input."""
    a, b = inputs = np.array([[3, 0, 1], [1, 2, 1]], np.float32)
    wanted = -(1 - a @ b / (2 * a @ a)) * a - (1 - a @ b / (2 * b @ b)) * b
    for way in ("gradients", "level"):
        net = nn.Dense(3, 1, "zeros", has_bias=False)
        optimizer = nn.SGD(net.trainable_params(), 1.0)
        if way == "gradients":
            step = nn.TrainOneStepCell(net, nn.AdaSumByGradWrapCell(optimizer, device_number=1))
        else:
            config = {"boost": {"mode": "manual", "less_bn": False}, "common": {"device_number": 1}}
            step = ms.Model(net, None, optimizer, eval_network=net, boost_level="O2", boost_config_dict=config)
            step = step.train_network
        step(ms.Tensor(inputs[rank]))
        np.testing.assert_allclose(net.weight.asnumpy()[0], wanted, rtol=1e-6)


if __name__ == "__main__":
    ms.set_context(device_target="CPU")
    init("nccl")
    ms.set_auto_parallel_context(
        parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True, parameter_broadcast=True
    )
    for mode in (ms.PYNATIVE_MODE, ms.GRAPH_MODE):
        ms.set_context(mode=mode)
        for way in ("cell", "model"):
            np.savez(f"{way}-{mode}-{get_rank()}.npz", **train(nn.SyncBatchNorm, way, get_rank(), get_group_size()))
        check_adaptive_summation(get_rank())
