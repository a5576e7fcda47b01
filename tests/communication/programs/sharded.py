"""Each rank of 2 or 4 checks sharded training against `wanted.npz`, which one process made, and against NumPy.

The job of 4 runs first, and leaves the checkpoints from which the job of 2 resumes.
"""

import contextlib
import gc
import os
import tracemalloc
from pathlib import Path

import jax
import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn, ops
from mindspore import communication as comm
from mindspore.common.initializer import initializer
from mindspore.parallel.auto_parallel import AutoParallel
from numpy.testing import assert_allclose, assert_array_equal
from transformer import build, train, weights

from msjax.train.checkpoint import ckpt_format

comm.init()
RANK, SIZE = comm.get_rank(), comm.get_group_size()
WANTED = dict(np.load("wanted.npz"))
CUT_ALL = {"enable_parallel_optimizer": True, "parallel_optimizer_config": {"parallel_optimizer_threshold": 0}}
X, W = np.random.default_rng(0).standard_normal((2, 8, 8)).astype(np.float32)


def check(*sizes, mode=ms.GRAPH_MODE, **options):
    def run(function):
        if SIZE in sizes:
            ms.set_context(mode=mode)
            ms.reset_auto_parallel_context()
            ms.set_auto_parallel_context(**{"parallel_mode": "semi_auto_parallel"} | options)
            function()
            print("passed", function.__name__, flush=True)

    return run


def close(got, wanted):
    assert got.shape == np.shape(wanted)
    assert_allclose(got.asnumpy(), wanted, rtol=1e-5, atol=1e-5)


def as_one_process(net, losses, steps):
    assert_allclose(losses, WANTED["losses"][steps], rtol=0, atol=1e-4)
    for name, value in weights(net).items():
        assert_allclose(value, WANTED[f"{steps[-1]} {name}"], rtol=0, atol=1e-4, err_msg=name)


def held(tensor):
    return tensor._value.addressable_data(0).shape


def bytes_here():
    gc.collect()
    parts = [array.addressable_data(0) for array in jax.live_arrays()]
    return sum({part.unsafe_buffer_pointer(): part.nbytes for part in parts}.values())


def share(array):
    return np.split(array, SIZE)[RANK]


class Product(nn.Cell):
    def __init__(self, values=W):
        super().__init__()
        self.weight = Parameter(Tensor(values))
        self.matmul = ops.MatMul().shard(((1, 1), (1, 2)))

    def construct(self, x):
        return self.matmul(x, self.weight)


@check(2, 4, **CUT_ALL)
def optimizer_parallelism():
    before = bytes_here()
    net, step = build(seed=1)
    losses = train(step, range(3), RANK, SIZE)
    assert bytes_here() - before <= (1 / SIZE + 0.1) * sum(x.nbytes for x in step.get_parameters())
    as_one_process(net, losses, [0, 1, 2])


@check(2, 4, full_batch=True, strategy_ckpt_save_file=f"strategy{SIZE}.ckpt", **CUT_ALL)
def tensor_parallelism_and_checkpoints():
    net, step = build(SIZE // 2, 2)
    as_one_process(net, train(step, range(3)), [0, 1, 2])
    up, moment = net.block.up.weight, step.parameters_dict()["moment1.block.down.weight"]
    assert (up.shape, held(up), held(moment)) == ((64, 32), (32, 64 // SIZE), (64 // SIZE, 32))
    assert step.parameter_layout_dict[up.name][2] == [*held(up)]
    os.makedirs(folder := f"of{SIZE}/rank_{RANK}")
    ms.save_checkpoint(step, f"{folder}/step.ckpt", False, SIZE == 4, {"note": "kept", "steps": 3})
    ms.save_checkpoint(step, f"whole{SIZE}.ckpt")
    assert ms.load_checkpoint(f"{folder}/step.ckpt")[up.name].shape == held(up)
    as_one_process(net, train(step, [3]), [3])
    loads = [
        lambda: ms.load_checkpoint(f"{folder}/step.ckpt", step),
        lambda: ms.load_param_into_net(step, ms.load_checkpoint(f"{folder}/step.ckpt")),
    ]
    if SIZE == 2:
        ms.transform_checkpoints("of4", mine := f"anew{RANK}", "part", None, "strategy2.ckpt")
        loads += [
            lambda: ms.load_distributed_checkpoint(step, "of4"),
            lambda: ms.load_checkpoint("whole4.ckpt", step),
            lambda: ms.load_checkpoint(f"anew0/rank_{RANK}/part{RANK}.ckpt", step),
        ]
        assert os.listdir(f"{mine}/rank_1") == ["part1.ckpt"]
        with pytest.raises(ValueError, match=r"part of rank \d of 4.*load_distributed_checkpoint"):
            ms.load_checkpoint(f"of4/rank_{RANK}/step.ckpt", step)
    for load in loads:
        load()
        assert np.prod(held(up)) == up.size // SIZE
        as_one_process(net, train(step, [3]), [3])


class StepOnAccumulators(nn.TrainOneStepCell):
    """As libraries write a pipeline's step: MindSpore's backward pass fills the clones named accu_grads."""

    def __init__(self, network, optimizer):
        super().__init__(network, optimizer)
        self.totals = self.weights.clone("accu_grads", "zeros")

    def construct(self, *inputs):
        loss, _ = ms.value_and_grad(self.network, None, self.weights)(*inputs)
        self.optimizer(tuple(total / 2 for total in self.totals))
        for total in self.totals:
            ops.assign(total, ops.zeros_like(total))
        return loss / 2


@check(2, 4, pipeline_stages=2, parallel_optimizer_config={"parallel_optimizer_threshold": 0})
def pipeline_parallelism():
    def staged(net):
        return nn.PipelineCell(net, 2, {"_backbone.block": 0, "_backbone.head": 1})

    stage = SIZE // 2
    ms.set_auto_parallel_context(dataset_strategy=((1, 1), (1, 1)))
    net, step = build(1, stage, staged, step=StepOnAccumulators)
    as_one_process(net, train(step, range(3)), [0, 1, 2])
    assert np.prod(held(net.head.weight)) == net.head.weight.size // SIZE


@check(4, dataset_strategy=((2, 1),))
def ranks_that_repeat_a_part_of_the_batch():
    layout = ms.Layout((2, 2), ("dp", "mp"))
    (net := Product()).matmul.shard((layout("None", "None"), layout("None", ("dp", "mp"))))
    close(net(Tensor(np.split(X, 2)[RANK % 2])), np.split(X @ W, 2)[RANK % 2])
    assert_array_equal(net.weight._value.addressable_data(0), np.split(W, 4, 1)[RANK])
    with pytest.raises(RuntimeError, match="ranks 0 and 2 were given different values"):
        Product()(Tensor(np.split(X, 2)[RANK // 2]))


@check(2, 4)
def weights_are_made_cut():
    before = bytes_here()
    tracemalloc.start()
    net = nn.SequentialCell([nn.Dense(256, 256) for _ in range(32)])
    optimizer = nn.Adam(net.trainable_params())
    peak, whole = tracemalloc.get_traced_memory()[1], sum(x.nbytes for x in optimizer.get_parameters())
    tracemalloc.stop()
    assert max(peak, bytes_here() - before) <= (1 / SIZE + 0.1) * whole
    net[0].weight.set_data(Tensor(values := np.arange(65536, dtype=np.float32).reshape(256, 256)))
    assert held(net[0].weight) == (256 // SIZE, 256)
    earlier = net[0].weight.data
    net[0].weight.set_data(initializer("ones", (256, 256)))
    net[0].weight[1] = 5
    close(earlier, values)
    close(net[0].weight[:3, 0], [1, 5, 1])


@check(2)
def each_rank_gets_its_rows_and_whole_gradients():
    net, rows = Product(), Tensor(share(X))
    close(net(rows), share(X @ W))
    total, (gradient,) = ms.jit(ms.value_and_grad(lambda x: net(x).sum(), None, net.trainable_params()))(rows)
    close(total, (X @ W).sum())
    close(gradient, X.T @ np.ones((8, 8)))
    if RANK:  # a function with no Parameter is the rank's own
        close(ms.jit(lambda x: x.sum(0))(rows), share(X).sum(0))
    with pytest.MonkeyPatch.context() as patch, pytest.warns(ms.MsjaxWarning, match="runs eagerly"):
        patch.delenv("MSJAX_STRICT_GRAPH", False)
        close(ms.jit(lambda x: net(Tensor(x.asnumpy() - x.asnumpy().mean(0))))(rows), share((X - X.mean(0)) @ W))
    ms.set_context(mode=ms.PYNATIVE_MODE)
    with pytest.raises(RuntimeError, match="taken eagerly"):
        ms.grad(net, None, net.trainable_params())(rows)
    with pytest.raises(NotImplementedError, match="collectives"):
        ms.jit(lambda x: ops.AllReduce()(net(x)))(rows)
    ms.reset_auto_parallel_context()
    close(ms.jit(net)(Tensor(X)), X @ W)
    assert held(net.weight) == (8, 4)


@check(2, full_batch=True)
def ranks_with_different_seeds_hold_one_network():
    ms.set_seed(RANK)
    net = nn.SequentialCell(Product(W + RANK), nn.Dropout(p=0.5)).set_train()
    with pytest.warns(ms.MsjaxWarning, match="take those of rank 0"):
        result = net(Tensor(X)).asnumpy()
    assert_allclose(result, np.where(result, 2 * X @ W, 0), atol=1e-5)
    assert_array_equal(*np.split(ops.AllGather()(Tensor(result)).asnumpy(), 2))
    with pytest.raises(RuntimeError, match="given different values"):
        Product()(Tensor(X + RANK))
    with pytest.raises(RuntimeError, match="run something else"):
        net[0].weight.asnumpy() if RANK else net(Tensor(X))
    if RANK:
        net[0].weight.set_data(Tensor(X))
    with pytest.raises(RuntimeError, match="have not written to it alike"):
        net(Tensor(X))


@check(2, mode=ms.PYNATIVE_MODE, full_batch=True, **CUT_ALL)
def eager_steps_gather_what_they_read():
    net = Product()
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 0.1))
    step(Tensor(X)), step(Tensor(X))
    assert held(net.weight) == (4, 8)
    close(net.weight, W - 0.2 * X.T @ np.ones((8, 8)))


class SumOverParts(nn.Cell):
    def __init__(self):
        super().__init__()
        self.sum = ops.ReduceSum().shard(((1, 2),))

    def construct(self, x):
        return self.sum(x, -1)

    def bprop(self, x, out, dout):
        return (2 * dout[:, None] * ops.ones_like(x),)


@check(2, parallel_mode="auto_parallel", full_batch=True)
def checks_prints_and_bprop_in_a_program():
    net, summed = Product(), SumOverParts()
    close(ms.grad(summed)(Tensor(X)), np.ones((8, 8)))

    @ms.jit
    def guarded(x):
        y = net(x)
        print(f"shown {y.shape} {y.sum() > 1e9}")
        if y.sum() > 1e9:
            raise OverflowError("too large")
        net.weight += 1
        return y

    close(guarded(Tensor(X)), X @ W)
    with pytest.raises(OverflowError):
        guarded(Tensor(np.full((8, 8), 1e9, np.float32)))
    close(net.weight, W + 1)


@check(2, parallel_mode="stand_alone")
def a_model_keeps_its_last_complete_set():
    net = AutoParallel(product := Product())
    net.hsdp(threshold=0)
    data = ms.dataset.NumpySlicesDataset((share(X), share(X)), shuffle=False).batch(4)
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1))
    config = ms.CheckpointConfig(keep_checkpoint_max=1, integrated_save=False)
    model.train(2, data, ms.ModelCheckpoint("net", f"kept/rank_{RANK}", config))
    wanted = W
    for _ in range(2):
        wanted = wanted - 0.1 * 2 * X.T @ (X @ wanted - X) / 64
    close(product.weight, wanted)
    close(net(Tensor(share(X))), share(X @ wanted))
    path = f"kept/rank_{RANK}/net-2_1.ckpt"
    assert os.listdir(os.path.dirname(path)) == ["net-2_1.ckpt"]

    def loaded():
        comm.comm_func.barrier()
        ms.load_distributed_checkpoint(fresh := nn.CellList([Product()], auto_prefix=False), "kept")
        comm.comm_func.barrier()
        return fresh[0].weight

    def stop(*_):
        raise OSError("stopped")

    @contextlib.contextmanager
    def stopping(owner, name, replacement):
        with pytest.MonkeyPatch.context() as patch:
            if RANK:
                patch.setattr(owner, name, replacement)
            yield

    product.weight.set_data(Tensor(X))
    with stopping(ckpt_format, "write", stop), pytest.raises((OSError, RuntimeError), match=r"stopped|ranks \[1\]"):
        ms.save_checkpoint(net, path, False)
    close(loaded(), wanted)
    rename = os.replace  # rank 1 ends after rank 0's new part has taken the name of its old one
    stopped = stopping(os, "replace", lambda a, b: stop() if b.endswith("/net-2_1.ckpt") else rename(a, b))
    with stopped, pytest.raises(OSError, match="stopped") if RANK else contextlib.nullcontext():
        ms.save_checkpoint(net, path, False)
    close(loaded(), X)
    with pytest.raises(ValueError, match="not loading the parts of one checkpoint"):
        ms.load_checkpoint(path, net)
    with pytest.raises((ValueError, RuntimeError), match=r"several ranks save|could not save"):
        ms.save_checkpoint(net, "shared.ckpt", False)
    assert not Path("shared.ckpt").exists()
