"""Each of three ranks checks its own results against NumPy, and prints the name of every check that passes."""

import contextlib
import os
import pickle
import sys
from pathlib import Path

import jax
import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn, ops
from mindspore import communication as comm
from mindspore.communication import comm_func
from mindspore.mint import distributed as dist
from numpy.testing import assert_allclose, assert_array_equal

ms.set_context(device_target="CPU", device_id=int(os.environ["RANK_ID"]))
ms.set_seed(1)
early = nn.Dense(2, 1, weight_init="ones", bias_init="zeros")
early_result = early(Tensor([[1.0, 2.0]]))
ops.rand(2)
with pytest.raises(RuntimeError, match=r"one of 3.*init\(\)"):
    comm.get_rank()
comm.init("hccl")
RANK = comm.get_rank()
X, W = np.random.default_rng(0).uniform(0.5, 2, (2, 3, 6, 3)).astype(np.float32)  # each rank's input and weights


def close(got, wanted):
    assert got.shape == np.shape(wanted)
    assert_allclose(got.asnumpy(), wanted, rtol=1e-5, atol=1e-6)


def check(function):
    function()
    print("passed", function.__name__, flush=True)


@check
def places():
    assert int(os.environ["RANK_ID"]) == RANK == comm.get_local_rank()
    assert comm.get_group_size() == comm.get_local_rank_size() == 3


@check
def tensors_from_before_init():
    close(ops.AllReduce()(early(Tensor([[1.0, 2.0]])) + early_result), [[18]])
    draws = ops.AllGather()(ops.rand(1)).asnumpy()
    assert draws[0] == draws[1] == draws[2]  # equal seeds give equal streams


FORMS = [
    (ops.AllReduce(), lambda x, rank: x.sum(0)),
    (ops.AllReduce(ops.ReduceOp.MAX), lambda x, rank: x.max(0)),
    (ops.AllReduce(ops.ReduceOp.PROD), lambda x, rank: x.prod(0)),
    (ops.AllGather(), lambda x, rank: np.concatenate(x)),
    (ops.ReduceScatter(), lambda x, rank: np.split(x.sum(0), 3)[rank]),
    (ops.ReduceScatter(ops.ReduceOp.MIN), lambda x, rank: np.split(x.min(0), 3)[rank]),
    (ops.AlltoAll(3, 0, -1), lambda x, rank: np.concatenate([np.split(one, 3)[rank] for one in x], -1)),
]


def job_loss(x):
    """The sum over the ranks of what each one differentiates."""
    return sum(((rank + 1) * truth(x, rank) ** 2).sum() for rank in range(3) for _, truth in FORMS)


@check
def values_and_gradients():
    def loss(x):
        results = [operator(x) for operator, _ in FORMS]
        return sum(((RANK + 1) * y * y).sum() for y in results), results

    wanted = np.zeros(X.shape[1:])
    for index in np.ndindex(wanted.shape):
        step = np.zeros(X.shape)
        step[RANK][index] = 1e-6
        wanted[index] = (job_loss(X + step) - job_loss(X - step)) / 2e-6
    eager = ms.value_and_grad(loss, has_aux=True)
    for form in (eager, ms.jit(eager), ms.value_and_grad(ms.jit(loss), has_aux=True)):
        (_, results), gradient = form(Tensor(X[RANK]))
        close(gradient, wanted)
        for result, (_, truth) in zip(results, FORMS, strict=True):
            close(result, truth(X, RANK))


@check
def broadcast_and_dtypes():
    mine = Tensor(X[RANK]), Tensor(2**60 + RANK), Tensor([RANK == 1, RANK != 1]), Tensor([RANK], ms.float16)
    for got, wanted in zip(ops.Broadcast(1)(mine), (X[1], 2**60 + 1, [True, False], [1]), strict=True):
        assert_array_equal(got.asnumpy(), wanted)
    close(ms.grad(lambda x: ops.Broadcast(1)((x,))[0] * Tensor(W[RANK]))(mine[0]), W[RANK])


@check
def programs_that_differ():
    @ms.jit
    def step(x):
        constant = ops.AllReduce()(ops.full((2,), float(RANK)))
        unused_on_some = ops.AllReduce()(x.sum(0))
        return constant, unused_on_some if RANK == 0 else None

    constant, total = step(ops.ones((RANK + 1, 2)))
    close(constant, [3, 3])
    if RANK == 0:
        close(total, [6, 6])


class Squared(nn.Cell):
    def construct(self, x):
        return ops.AllReduce()(x) ** 2


@check
def loops_branches_and_transforms():
    @ms.jit
    def grow(x):
        while x.sum() < 20:
            x = ops.AllReduce()(x)
        return x

    close(grow(Tensor([1.0 * RANK])), [27])

    @ms.jit
    def choose(x):
        if x.sum() > 0:
            x, count = ops.Broadcast(1)((x, Tensor(RANK + 1)))
            x = x * count
        return x

    close(choose(Tensor(X[RANK])), 2 * X[1])
    recomputed = ms.jit(ms.grad(lambda x: ms.recompute(Squared(), x)))
    close(recomputed(Tensor(X[RANK])), 6 * X.sum(0))
    close(ms.vmap(ops.AllGather())(Tensor(X[RANK])), np.concatenate(X, 1))
    with pytest.raises(RuntimeError, match="JAX's own transforms"):
        jax.jit(ops.AllReduce())(Tensor(X[RANK]))


@check
def loops_branches_and_gradients_in_programs_that_differ():
    def step(x):
        while x.sum() < 20:
            x = ops.AllReduce()(x + RANK)
        if x.sum() > 0:
            x = ops.AllReduce()(x * RANK)
        return x

    close(ms.jit(step)(Tensor([0.0])), [3 * 39])  # the loop gives 3, 12 and 39

    def recurrence(xs):
        def row(carry, x):
            carry = ops.AllReduce()(carry * (RANK + 1) + x)
            return carry, carry

        return ops.stack(ops.Scan()(row, Tensor(0.0), xs, unroll=False)[1]).sum()

    value, gradient = ms.jit(ms.value_and_grad(recurrence))(Tensor([1.0, 2.0, 3.0]))
    close(value, 3 + 24 + 153)  # each carry is 6 times the last, and 3 times its x
    close(gradient, [3 * (1 + 6 + 36), 3 * (1 + 6), 3])
    close(ms.jit(ms.grad(lambda x: ms.recompute(Squared(), x) * RANK))(Tensor(X[RANK])), 6 * X.sum(0))


@check
def a_rank_may_change_its_program_while_the_others_keep_theirs():
    total = ms.jit(lambda x: ops.AllReduce()(x.sum()))
    for rows in (2, 1, 2, 2):
        close(total(ops.ones(rows if RANK == 1 else 2)), 4 + rows)
    either = ms.jit(lambda x, y: (ops.AllReduce()(x), ops.AllReduce()(y))[RANK == 1])
    close(either(Tensor(1.0), Tensor(2.0)), 6 if RANK == 1 else 3)


@check
def groups():
    if RANK == 1:
        close(ops.AllReduce()(Tensor(X[RANK])), X.sum(0))
        return
    comm.create_group("ends", [2, 0])
    assert (comm.get_rank("ends"), comm.get_group_size("ends")) == (int(RANK == 0), 2)
    close(ops.AllGather("ends")(Tensor(X[RANK])), np.concatenate([X[2], X[0]]))
    close(ops.ReduceScatter(group="ends")(Tensor(X[RANK])), np.split(X[2] + X[0], 2)[RANK == 0])
    close(comm_func.broadcast(Tensor(X[RANK]), 2, "ends"), X[2])
    close(ops.AllReduce()(Tensor(X[RANK])), X.sum(0))


@check
def two_groups_in_one_program():
    mine = [0, 2] if RANK != 1 else [1]
    group = dist.new_group(mine)
    forms = ops.AllGather(group), ops.ReduceScatter(group=group), ops.AlltoAll(len(mine), 0, 1, group), ops.AllReduce()
    results = ms.jit(lambda x: [form(x) for form in forms])(Tensor(X[RANK]))
    parts = np.stack([np.split(X[rank], len(mine))[mine.index(RANK)] for rank in mine])
    for got, wanted in zip(results, (np.concatenate(X[mine]), parts.sum(0), np.hstack(parts), X.sum(0)), strict=True):
        close(got, wanted)


@check
def sends_in_a_ring_and_out_of_order():
    after, before, got = (RANK + 1) % 3, (RANK - 1) % 3, [ops.zeros((6, 3)) for _ in range(3)]
    handles = [dist.irecv(got[0], before), dist.irecv(got[1], before), dist.isend(Tensor(W[RANK]), after, tag=1)]
    dist.send(Tensor(X[RANK]), after)
    dist.barrier()
    dist.send(Tensor(2 * X[RANK]), after)
    dist.recv(got[2], before, tag=1)
    for handle in reversed(handles):
        handle.wait()
    close(ops.stack(got), [X[before], 2 * X[before], W[before]])
    batch = [dist.P2POp(dist.irecv, got[0], after), dist.P2POp("isend", Tensor(W[RANK]), before)]
    dist.batch_isend_irecv(batch)[0].wait()
    close(got[0], W[after])
    batch = [comm_func.P2POp("irecv", (), before, recv_dtype=ms.bfloat16)]
    batch.append(comm_func.P2POp("isend", Tensor(RANK, ms.bfloat16), after))
    assert float(comm_func.batch_isend_irecv(batch)[0]) == before
    comm_func.send(Tensor(np.arange(3 << 20) + RANK), after)  # more than one piece
    assert_array_equal(comm_func.recv(ops.zeros(3 << 20, ms.int64), before).asnumpy(), np.arange(3 << 20) + before)
    dist.send(ops.ones(2), after)
    with pytest.raises(ValueError, match=r"sent Float32\[2\], but Float32\[6, 3\]"):
        dist.recv(got[0], before)
    with pytest.raises(ValueError, match="needs another rank"):
        dist.send(got[0], RANK)


@check
def a_gradient_comes_back_through_a_send():
    if RANK == 0:
        close(ms.grad(lambda x: ops.Send(7, 2)(x * x))(Tensor(X[0])), 2 * X[0] * W[2])
    elif RANK == 2:
        with pytest.MonkeyPatch.context() as patch, pytest.warns(ms.MsjaxWarning, match="sends to one rank"):
            patch.delenv("MSJAX_STRICT_GRAPH", False)
            close(ms.jit(ms.grad(lambda w: ops.Receive(7, 0, [6, 3], ms.float32)(w) * w))(Tensor(W[2])), X[0] ** 2)


@check
def parts_of_unequal_sizes():
    rows, ends = [1, 0, 5], [1, 1]
    dist.all_gather(got := [ops.zeros((n, 3)) for n in rows], Tensor(X[RANK, : rows[RANK]]))
    dist.all_gather_into_tensor_uneven(joined := ops.zeros((6, 3)), Tensor(X[RANK, : rows[RANK]]), rows)
    for result in (ops.cat(got), joined):
        close(result, np.concatenate([X[rank, :n] for rank, n in enumerate(rows)]))
    dist.reduce_scatter_tensor_uneven(own := ops.zeros((rows[RANK], 3)), Tensor(X[RANK]), rows, "max")
    close(own, np.split(X.max(0), ends)[RANK])
    sent = np.array([[2, 2, 2], [2, 0, 4], [2, 3, 1]])  # rank 0 sees only equal parts
    dist.all_to_all_single(
        own := ops.zeros((int(sent[:, RANK].sum()), 3)), Tensor(X[RANK]), sent[:, RANK].tolist(), sent[RANK].tolist()
    )
    close(own, np.concatenate([np.split(X[rank], sent[rank].cumsum())[RANK] for rank in range(3)]))
    with pytest.raises(ValueError, match="but expect"):
        dist.all_to_all([ops.zeros(1 + RANK)] * 3, [ops.zeros(1)] * 3)


@check
def one_rank_gathers_or_scatters():
    got = [ops.zeros((6, 3)) for _ in range(3)]
    dist.gather(Tensor(X[RANK]), got if RANK == 1 else None, 1)
    close(ops.stack(got), X * (RANK == 1))
    dist.scatter(got[0], [*map(Tensor, W)] if RANK == 2 else None, 2)
    close(got[0], W[RANK])
    close(ms.jit(lambda x: comm_func.reduce(x, 1))(Tensor(X[RANK])), X.sum(0) if RANK == 1 else [0])
    close(comm_func.gather_into_tensor(Tensor(X[RANK]), 2), np.concatenate(X) if RANK == 2 else [0])
    close(comm_func.scatter_tensor(Tensor(X[RANK]), 1), np.split(X[1], 3)[RANK])


@check
def objects():
    values, got = [{"rank": 0}, "long" * 999, Path("two")], [None] * 3
    dist.all_gather_object(got, values[RANK])
    assert got == values
    dist.gather_object(RANK, got, 1)
    assert got == ([0, 1, 2] if RANK == 1 else values)
    dist.broadcast_object_list(got, 1)
    dist.scatter_object_list(got, values if RANK == 2 else None, 2)
    assert got == [values[RANK], 1, 2]
    for objects in ([{RANK}, np.float32(2), Tensor([RANK])], [os.getcwd] * 3):
        dist.send_object_list(objects, (RANK + 1) % 3)
    source = dist.recv_object_list(got, (RANK - 1) % 3)
    assert got == [{source}, 2, source]
    with pytest.raises(pickle.UnpicklingError, match="getcwd"):
        dist.recv_object_list(got, source)


@check
def unequal_batches_in_sync_batch_norm():
    rows = [X[rank, : rank + 2] + 100 for rank in range(3)]
    for lists, peers in ((None, [0, 1, 2]), ([[0, 1]], [0, 1] if RANK < 2 else [2])):
        whole = np.concatenate([rows[rank] for rank in peers]).astype(np.float64)
        norm = nn.SyncBatchNorm(3, momentum=0.0, process_groups=lists).set_train()
        got = norm(Tensor(rows[RANK])).asnumpy()
        assert_allclose(got, (rows[RANK] - whole.mean(0)) / np.sqrt(whole.var(0) + 1e-5), atol=2e-4)
        assert_allclose(norm.moving_variance.asnumpy(), whole.var(0, ddof=1), rtol=1e-4)


@check
def reducer():
    weights = [ms.Parameter(Tensor(0.0), name, layerwise_parallel=name == "own") for name in ("a", "own", "half")]
    grads = Tensor(X[RANK]), Tensor(W[RANK]), Tensor([40000], ms.float16)
    for got, wanted in zip(nn.DistributedGradReducer(weights, True)(grads), (X.mean(0), W[RANK], [40000]), strict=True):
        close(got, wanted)
    close(nn.DistributedGradReducer(weights[:1], False)(grads[:1])[0], X.sum(0))


@check
def donation():
    weight = ms.Parameter(Tensor(X[0]), "weight")
    step = ms.jit(lambda x: ops.assign_add(weight, ops.AllReduce()(x)) is None)
    kept = weight.value()
    step(Tensor(X[RANK]))
    old = weight._value.unsafe_buffer_pointer()
    step(Tensor(X[RANK]))
    assert weight._value.unsafe_buffer_pointer() == old
    close(weight, X[0] + 2 * X.sum(0))
    close(kept, X[0])


@check
def in_place_functions():
    x, parts, swapped = Tensor(X[RANK]), [ops.zeros((6, 3)) for _ in range(3)], ops.zeros((6, 3))
    assert dist.all_gather(parts, x) is None
    close(ops.stack(parts), X)
    dist.all_to_all_single(swapped, x)
    close(swapped, np.concatenate(X[:, 2 * RANK : 2 * RANK + 2]))
    dist.all_reduce(x[0], async_op=True).wait()
    close(x, np.concatenate([X[:, :1].sum(0), X[RANK, 1:]]))
    dist.reduce(y := Tensor(X[RANK]), 1)
    close(y, X.sum(0) if RANK == 1 else X[RANK])
    dist.barrier()


@check
def decisions_are_shared():
    ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    net.weight.layerwise_parallel = True  # so the infinity stays in one rank's gradient
    update = nn.DynamicLossScaleUpdateCell(8.0, 2, 100)
    step = nn.TrainOneStepWithLossScaleCell(net, nn.SGD(net.trainable_params(), 0.1), update)
    _, overflow, scale = ms.jit(step)(Tensor([[np.inf if RANK == 2 else 1.0]]))
    assert (bool(overflow), float(scale), float(net.weight)) == (True, 4.0, 1.0)
    assert ms.train.EarlyStopping("score")._get_monitor_value({"eval_results": {"score": RANK**2}}) == 5 / 3


@check
def a_mismatch_is_an_error():
    with pytest.raises(RuntimeError, match=r"sum of float32\[\d\], but rank \d is about to run something else"):
        ops.AllReduce()(ops.ones(2 + (RANK == 2)))
    close(ops.AllReduce()(Tensor(X[RANK])), X.sum(0))


@check
def the_spellings_of_ops():
    whole, part = ops.zeros((18, 3)), ops.zeros((2, 3))
    ops.gather_into_tensor(whole, Tensor(X[RANK]), 1)
    close(whole, np.concatenate(X) * (RANK == 1))
    ops.scatter_tensor(part, Tensor(X[RANK]), 2)
    close(part, np.split(X[2], 3)[RANK])
    received = ops.zeros((3 * RANK + 3, 3))
    ops.all_to_all_v_c(received, Tensor(X[RANK]), [[1, 2, 3]] * 3)
    close(received, np.concatenate([np.split(one, [1, 3])[RANK] for one in X]))
    world = comm.GlobalComm.WORLD_COMM_GROUP
    ops.auto_generate.inner_comm_isend_op(Tensor(X[RANK]), (RANK + 1) % 3, world, 5)[1].wait()
    received, handle = ops.auto_generate.inner_comm_irecv_op(5, (RANK - 1) % 3, (6, 3), world, ms.float32)
    handle.wait()
    close(received, X[RANK - 1])


@check
def mints_batch_norm_over_all_ranks():
    whole = np.concatenate(X)
    for options in ({"momentum": None}, {"affine": False, "track_running_stats": False}):
        norm = ms.mint.nn.SyncBatchNorm(3, **options).set_train()
        close(norm(Tensor(X[RANK])), (X[RANK] - whole.mean(0)) / np.sqrt(whole.var(0) + 1e-5))
        if norm.track_running_stats:
            close(norm.running_var, whole.var(0, ddof=1))


@check
def only_loopback_listens():
    if sys.platform != "linux":
        return
    mine = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            mine.add(os.readlink(descriptor))
    tables = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    listening = [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in mine]
    assert len(listening) >= 1 + (RANK == 0)
    assert set(listening) <= {"0100007F", "0000000000000000FFFF00000100007F"}, listening


@check
def a_rank_that_has_finished_is_named():
    if RANK != 2:
        with pytest.raises(RuntimeError, match="rank 2 has finished without sending"):
            dist.recv(ops.zeros(1), 2)
        with pytest.raises(RuntimeError, match="rank 2 has finished"):
            ops.AllReduce()(Tensor(X[RANK]))
