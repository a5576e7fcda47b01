"""The context, the environment, and a job of one."""

import socket

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, communication, nn, ops
from msjax.communication import comm_func, distributed, joining, parallel
from msjax.runtime import parallel_context, process_groups
from msjax.runtime.process_groups import GlobalComm, Place


@pytest.fixture(autouse=True)
def _fresh(monkeypatch):
    monkeypatch.setattr(parallel_context, "chosen", {})
    monkeypatch.setattr(process_groups, "groups", {})
    for name in ("INITED", "BACKEND", "WORLD_COMM_GROUP"):
        monkeypatch.setattr(GlobalComm, name, getattr(GlobalComm, name))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_collective_of_one_process_is_the_identity(compiled, rng):
    forms = [ops.AllReduce(op) for op in ("sum", "max", "min", "prod", "avg")]
    forms += [ops.AllGather(), ops.ReduceScatter(), ops.AlltoAll(1, 0, 1), lambda x: ops.Broadcast(0)((x,))[0]]
    step = ms.value_and_grad(lambda x: ops.stack([form(x) for form in forms]))
    x = rng.standard_normal((2, 3)).astype(np.float32)
    values, gradient = (ms.jit(step) if compiled else step)(Tensor(x))
    np.testing.assert_array_equal(values.asnumpy(), [x] * len(forms))
    np.testing.assert_array_equal(gradient.asnumpy(), np.full_like(x, len(forms)))


def test_init_without_a_launcher_makes_a_job_of_one():
    communication.init("nccl")
    assert distributed.is_initialized() and GlobalComm.WORLD_COMM_GROUP == "nccl_world_group"
    assert (communication.get_rank(), communication.get_group_size(), communication.get_local_rank()) == (0, 1, 0)
    communication.create_group("alone", [0])
    result, handle = comm_func.all_reduce(Tensor([2.0]), group="alone")
    assert (result.tolist(), handle) == ([2.0], None)
    communication.release()
    with pytest.raises(ValueError, match="no group 'alone'"):
        communication.get_rank("alone")


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ({"RANK_SIZE": "1", "RANK_ID": "5"}, Place()),
        ({"RANK_SIZE": "8", "RANK_ID": "5", "DEVICE_ID": "1"}, Place(5, 8, 1)),
        ({"MS_WORKER_NUM": "4", "MS_NODE_ID": "3", "MS_SCHED_HOST": "a", "MS_SCHED_PORT": "9"}, Place(3, 4, 3, "a", 9)),
        (
            {
                f"OMPI_COMM_WORLD_{k}": v
                for k, v in {"SIZE": "4", "RANK": "3", "LOCAL_RANK": "1", "LOCAL_SIZE": "2"}.items()
            }
            | {"MASTER_PORT": "9", "RANK_SIZE": "8"},
            Place(3, 4, 1, None, 9),
        ),
    ],
)
def test_the_place_in_a_job_comes_from_the_environment(variables, place, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert process_groups.launched() == place


@pytest.mark.parametrize(
    ("rank", "message"), [("two", "RANK_ID='two'"), ("2", "rank 2 in a job of 2"), ("", "no MS_NODE_ID or RANK_ID")]
)
def test_a_bad_rank_is_named(rank, message, monkeypatch):
    monkeypatch.setenv("RANK_SIZE", "2")
    monkeypatch.setenv("RANK_ID", rank)
    with pytest.raises((ValueError, RuntimeError), match=message):
        communication.init()


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as holder, pytest.raises(RuntimeError, match="--master_port"):
        joining._connect(Place(0, 2, port=holder.getsockname()[1]), "127.0.0.1")


def test_options_are_stored_and_reset():
    ms.context.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True, comm_fusion={"a": 1})
    parallel.auto_parallel_context().set_all_reduce_fusion_split_indices([3, 7])
    assert (parallel._get_parallel_mode(), parallel._get_gradients_mean()) == ("data_parallel", True)
    assert ms.get_auto_parallel_context("all_reduce_fusion_config") == [3, 7]
    ms.reset_auto_parallel_context()
    assert (parallel._get_parallel_mode(), parallel._get_device_num()) == ("stand_alone", 1)
    parallel.set_algo_parameters(elementwise_op_strategy_follow=True)
    assert parallel.get_algo_parameters("elementwise_op_strategy_follow")
    parallel.reset_algo_parameters()
    assert not parallel.get_algo_parameters("elementwise_op_strategy_follow")


@pytest.mark.parametrize(
    ("option", "error"),
    [
        ({"pipeline_stages": 0}, ValueError),
        ({"dataset_strategy": "rows"}, ValueError),
        ({"dump_local_norm": True}, NotImplementedError),
        ({"parallel_mode": "fast"}, ValueError),
        ({"mirror_mean": True}, ValueError),
        ({"device_num": 0}, ValueError),
        ({"full_batch": 1}, TypeError),
    ],
)
def test_a_bad_option_sets_nothing(option, error):
    with pytest.raises(error, match=next(iter(option))):
        ms.set_auto_parallel_context(gradients_mean=True, **option)
    assert not ms.get_auto_parallel_context("gradients_mean")


@pytest.mark.parametrize("option", [{"full_batch": True}, {"dataset_strategy": "full_batch"}])
def test_data_parallelism_refuses_a_full_batch(option):
    ms.set_auto_parallel_context(parallel_mode="data_parallel", **option)
    net = nn.Dense(1, 1)
    with pytest.raises(RuntimeError, match="full_batch"):
        nn.TrainOneStepCell(net, nn.SGD(net.trainable_params()))


def test_gradients_are_not_divided_among_processes_that_do_not_exist():
    ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True, device_num=8)
    net = nn.Dense(1, 1)
    with pytest.raises(ValueError, match="device_num=8, but the job has 1"):
        nn.TrainOneStepCell(net, nn.SGD(net.trainable_params()))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.AllReduce("mean"), ValueError, "'op'"),
        (lambda: ops.AllReduce()(1.0), TypeError, "Tensor"),
        (lambda: ops.AllGather()(Tensor(1.0)), ValueError, "rank at least 1"),
        (lambda: ops.Broadcast(1)((Tensor(1.0),)), ValueError, "root_rank"),
        (lambda: ops.AlltoAll(2, 0, 0)(ops.ones(2)), ValueError, "split_count"),
        (lambda: communication.create_group("g", [0, 1]), ValueError, "rank_ids"),
        (lambda: nn.DistributedGradReducer([])((Tensor(1.0),)), ValueError, "0 Parameters, but 1"),
        (lambda: distributed.all_gather_into_tensor(ops.ones(3), ops.ones(2)), ValueError, "shape"),
        (lambda: ops.ReLU().shard([(1,)]), TypeError, "in_strategy"),
        (lambda: nn.Dense(2, 2).shard(None, parameter_plan={"w": (1, 2)}), ValueError, "parameter_plan"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_strategy_for_more_devices_than_there_are_changes_no_value():
    with pytest.warns(ms.MsjaxWarning, match="asks for 64 devices"):
        assert ops.Neg().shard(((64,),))(Tensor([1.0])).tolist() == [-1.0]
