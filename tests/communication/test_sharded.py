"""Sharded training and its checkpoints, in one job of 4 processes and one of 2."""

import re
import shutil

import numpy as np
import pytest

import msjax as ms
from tests.communication.jobs import PROGRAMS, msrun, run
from tests.communication.programs.transformer import build, train, weights

SCRIPT = PROGRAMS / "sharded.py"


def job(size, folder):
    status, output = run(msrun(SCRIPT, workers=size), folder)
    assert status == 0, output
    checks = re.findall(r"@check\(([\d, ]+).*\ndef (\w+)", SCRIPT.read_text())
    for rank in range(size):
        passed = re.findall(r"passed (\w+)", (folder / f"worker_{rank}.log").read_text())
        assert passed == [name for sizes, name in checks if str(size) in sizes]
    return output


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the losses and weights of one process, and what the job of 4 has saved."""
    folder, (net, step), wanted, losses = tmp_path_factory.mktemp("sharded"), build(), {}, []
    for i in range(4):
        losses += train(ms.jit(step), [i])
        wanted |= {f"{i} {name}": value for name, value in weights(net).items()}
    np.savez(folder / "wanted.npz", losses=losses, **wanted)
    job(4, folder)
    return folder


def test_four_ranks_then_two_that_resume_then_one(folder, tmp_path):
    assert job(2, folder).count("shown (8, 8) False") == 1
    whole, (_, step) = ms.load_checkpoint(folder / "whole4.ckpt"), build(seed=2)
    assert ms.load_distributed_checkpoint(step, sorted(folder.glob("of4/*/step.ckpt")))
    ms.transform_checkpoints(folder / "of4", tmp_path, "joined")
    joined = ms.load_checkpoint(tmp_path / "rank_0/joined0.ckpt")
    assert (joined.pop("note"), int(joined.pop("steps"))) == ("kept", 3)
    for found in (joined, step.parameters_dict()):
        assert {name: x.tolist() for name, x in found.items()} == {name: x.tolist() for name, x in whole.items()}

    shutil.copytree(folder / "of4", tmp_path / "short", ignore=shutil.ignore_patterns("rank_2"))
    with pytest.raises(ValueError, match=r"lacks the parts of the ranks \[2\] of 4"):
        ms.load_distributed_checkpoint(step, tmp_path / "short")
    with pytest.raises(ValueError, match=r"lacks the parts of the ranks \[2, 3\] of 4"):
        ms.load_distributed_checkpoint(step, sorted(folder.glob("of4/rank_[01]/step.ckpt")))
    with pytest.raises(ValueError, match="part of rank 0 of 4"):
        ms.load_checkpoint(folder / "of4/rank_0/step.ckpt", step)
