"""A job on several hosts, which are network namespaces that end with the test and reach nothing but each other."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.communication.jobs import LIMIT, PROGRAMS, finish, started


def inside(host, *command):
    return ["nsenter", f"--target={host.pid}", "--net", "--uts", *map(str, command)]


def ip(host, words):
    subprocess.run(inside(host, "ip", *words.split()), check=True, capture_output=True, text=True)


@pytest.fixture
def hosts():
    if absent := [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]:
        pytest.skip(f"network namespaces need {absent}, from util-linux and iproute2")
    with contextlib.ExitStack() as stack:
        hosts = []
        for i in range(3):  # each lives until its input is closed
            holder = f"import socket, sys; socket.sethostname('host{i}'); print(flush=True); sys.stdin.read()"
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = ["unshare", "--net", "--uts", sys.executable, "-c", holder]
            hosts.append(stack.enter_context(subprocess.Popen(command, text=True, **pipes)))
            if not hosts[i].stdout.readline():
                pytest.skip(f"there is no right to make network namespaces: {hosts[i].stderr.read().strip()}")
        try:
            ip(hosts[0], "link add switch up type bridge")
            for i, host in enumerate(hosts):
                ip(hosts[0], f"link add port{i} up master switch type veth peer name cable netns {host.pid}")
                for words in (f"address add 192.0.2.{i + 1}/24 dev cable", "link set cable up", "link set lo up"):
                    ip(host, words)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"this kernel cannot connect network namespaces: {error.stderr.strip()}")
        yield hosts


def train_and_lose(hosts, lost, folder):
    """Unplug and kill one host while all train. Return what each of the others showed before it ended."""
    with contextlib.ExitStack() as stack:
        jobs = []
        for i, host in enumerate(hosts):
            flags = (
                f"--worker_num={len(hosts)} --local_worker_num=1 --node_rank={i} --master_addr=192.0.2.1 --join=True"
            )
            command = inside(host, sys.executable, "-m", "msjax", "msrun", *flags.split(), f"--log_dir={len(hosts)}")
            variables = {"MS_NODE_TIMEOUT": 12, "no_proxy": "192.0.2.1"}
            jobs.append(stack.enter_context(started([*command, str(PROGRAMS / "hosts.py")], folder, **variables)))
        log, deadline = folder / f"{len(hosts)}/worker_{lost}.log", time.monotonic() + LIMIT
        while not (log.exists() and log.read_text().count("saved step") >= 3):
            assert time.monotonic() < deadline and jobs[lost].poll() is None, log.read_text()
            time.sleep(0.05)
        ip(hosts[lost], "link set cable down")
        victim = jobs.pop(lost)
        os.kill(int(Path(f"/proc/{victim.pid}/task/{victim.pid}/children").read_text()), signal.SIGKILL)
        finish(victim)
        statuses, outputs = zip(*map(finish, jobs), strict=True)
    assert set(statuses) == {1}, outputs
    return outputs


def test_a_lost_host_is_named_and_the_others_resume_without_it(hosts, tmp_path):
    outputs = train_and_lose(hosts, 2, tmp_path)
    assert all("rank 2 on host2" in output for output in outputs), outputs
    last = int(re.findall(r"saved step (\d+)", outputs[0])[-1])
    (output,) = train_and_lose(hosts[:2], 0, tmp_path)
    assert int(re.search(r"resumed after (\d+)", output)[1]) in (last, last + 1)
    assert "rank 0 at 192.0.2.1" in output, output
