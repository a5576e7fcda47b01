"""The launcher: its arguments, its logs, and how it ends a job that has gone wrong."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from msjax.cli.main import main
from msjax.cli.supervisor import Task, supervise
from msjax.runtime.process_groups import ARRIVALS
from tests.communication.jobs import LIMIT, PROGRAMS, finish, msrun, run, started

FAULTS = PROGRAMS / "faults.py"


def eventually(condition):
    deadline = time.monotonic() + LIMIT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def notes(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("rank*.json"))]


def is_running(pid):
    """An orphan that has been killed stays listed until the system collects it."""
    if sys.platform != "linux":
        return subprocess.run(["ps", "-p", str(pid)], capture_output=True).returncode == 0
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def assert_nothing_is_left(folder, workers=2):
    pids = [pid for note in notes(folder) for pid in note["pids"]]
    assert len(pids) == 2 * workers
    eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("killed", "rank 1 was killed by signal 9"),
        ("raises", "rank 1 exited with status 1"),
        ("exits", "rank 1 exited with status 3"),
        ("stalls", "Rank 0 has waited 1 s for the ranks [1]"),
        ("absent", "rank 1 ended without calling init()"),
    ],
)
def test_a_worker_that_fails_ends_the_job(fault, message, tmp_path):
    status, output = run(msrun("--tail_worker_log=0", FAULTS, fault), tmp_path)
    assert status == 1 and message in output, output
    assert ("no such sample" in output) == (fault == "raises")
    assert_nothing_is_left(tmp_path)


def test_a_worker_that_never_arrives_is_named_and_killed_though_it_ignores_sigterm(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("msjax.cli.supervisor.GRACE_SECONDS", 0.2)
    scripts = [f'touch "${ARRIVALS}/0"; sleep 600', "trap '' TERM; echo $$; sleep 600"]
    assert (
        supervise([Task(i, ["sh", "-c", text], {}, tmp_path / f"{i}.log", False) for i, text in enumerate(scripts)], 1)
        == 1
    )
    assert "rank 1 did not call init() in 1 s" in capfd.readouterr().err
    assert not is_running(int((tmp_path / "1.log").read_text()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_msrun_ends_the_workers(number, tmp_path):
    with started(msrun(FAULTS, "idle", workers=1), tmp_path) as job:
        eventually(lambda: notes(tmp_path) or job.poll() is not None)
        job.send_signal(number)
        status, output = finish(job)
    assert status == 128 + number and number.name in output, output
    assert_nothing_is_left(tmp_path, 1)


def test_arguments_reach_the_script_as_given_in_a_background_job_on_a_second_host(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = ["--join=False", "a b", "$(touch x); *", "", "--", "-h"]
    flags = ["--worker_num", "2", "--local_worker_num=1", "--node_rank=1", "--log_dir=my logs", "--worker_log_name={0}"]
    with pytest.warns(ResourceWarning, match="still running"):
        assert main(["msrun", *flags, "python", str(FAULTS), "none", *words]) == 0
    watcher = int(capsys.readouterr().out.split("kill ")[1].split("`")[0])
    eventually(lambda: not is_running(watcher))
    assert [note["arguments"] for note in notes(tmp_path)] == [words]
    assert (tmp_path / "my logs" / "{0}_1.log").read_text() == "hello from 1\n"
    assert sorted(os.listdir(tmp_path)) == ["my logs", "rank1.json"]
    assert_nothing_is_left(tmp_path, 1)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--worker_num=2", "--local_worker_num=3", FAULTS], "they are 3 and 2"),
        (["--worker_num=4", "--local_worker_num=2", FAULTS], "--node_rank must number this host from 0 to 1"),
        (["--master_port=70000", FAULTS], "but got 70000"),
        (["--join=maybe", FAULTS], "True or False"),
        (["--worker_log_name=../up", FAULTS], "names a folder"),
        (["--sim_level=1", FAULTS], "does not implement"),
        (["missing.py"], "no file 'missing.py'"),
        ([], "give a script"),
    ],
)
def test_bad_flags_start_nothing(args, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["msrun", *map(str, args)])
    assert message in capsys.readouterr().err
    assert not os.listdir(tmp_path)
