"""Jobs of real processes."""

import contextlib
import re
import shutil
import sys

import numpy as np
import pytest

from msjax import nn, ops
from tests.communication.jobs import PROGRAMS, finish, free_port, msrun, run, started
from tests.communication.programs.training import train
from tests.ops.opinfo import covers


@pytest.mark.parametrize("launcher", ["msrun", "mpirun"])
def test_two_processes_with_half_a_batch_each_end_as_one_with_the_whole(launcher, tmp_path):
    script = str(PROGRAMS / "training.py")
    if launcher == "msrun":
        status, output = run(msrun(script), tmp_path)
    elif shutil.which("mpirun"):
        flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
        status, output = run(["mpirun", *flags, sys.executable, script], tmp_path, MASTER_PORT=free_port())
    else:
        pytest.skip("Open MPI's mpirun is not installed")
    assert status == 0, output
    wanted, saved = train(nn.BatchNorm2d, "model"), list(tmp_path.glob("*.npz"))
    assert len(saved) == 8  # two ways, two modes and two ranks
    for path in saved:
        with np.load(path) as got:
            assert set(got) == set(wanted)
            for name, value in wanted.items():
                np.testing.assert_allclose(got[name], value, rtol=0, atol=1e-5, err_msg=f"{path.name} {name}")


@covers(ops.AllReduce, ops.AllGather, ops.ReduceScatter, ops.Broadcast, ops.AlltoAll, ops.ReduceOp)
@covers(ops.Reduce, ops.CollectiveGather, ops.CollectiveScatter, ops.Send, ops.Receive)
def test_collectives_among_three_processes_started_by_hand(tmp_path):
    script, port = PROGRAMS / "collectives.py", free_port()
    command = [sys.executable, "-m", "msjax", str(script)]
    with contextlib.ExitStack() as stack:
        jobs = [
            stack.enter_context(started(command, tmp_path, RANK_ID=i, RANK_SIZE=3, MASTER_PORT=port)) for i in range(3)
        ]
        statuses, outputs = zip(*map(finish, jobs), strict=True)
    assert statuses == (0, 0, 0), "\n".join(outputs)
    for output in outputs:
        assert re.findall(r"passed (\w+)", output) == re.findall(r"@check\ndef (\w+)", script.read_text())


def test_every_rank_compiles_nothing_in_a_second_run(tmp_path):
    first, second = (run(msrun(PROGRAMS / "cached.py"), tmp_path, MSJAX_CACHE_MB=8) for _ in range(2))
    assert first[0] == second[0] == 0, first[1] + second[1]
    assert (first[1].count("compiled 0 "), second[1].count("compiled 0 ")) == (0, 2)


def test_strategies_on_eight_devices(tmp_path):
    status, output = run(
        [sys.executable, "-m", "msjax", str(PROGRAMS / "sharding.py")], tmp_path, JAX_NUM_CPU_DEVICES=8
    )
    assert status == 0 and "passed" in output, output
