"""Starting jobs on loopback, and leaving nothing behind when a test fails."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
LIMIT = 240  # seconds; only a job that hangs comes near it


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def msrun(*args, workers=2):
    flags = [f"--worker_num={workers}", f"--local_worker_num={workers}", f"--master_port={free_port()}", "--join=True"]
    return [sys.executable, "-m", "msjax", "msrun", *flags, *map(str, args)]


@contextlib.contextmanager
def started(command, folder, **variables):
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    env |= {name: str(value) for name, value in variables.items()}
    with subprocess.Popen(
        command, cwd=folder, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as job:
        try:
            yield job
        finally:
            job.terminate()


def finish(job):
    output = job.communicate(timeout=LIMIT)[0]
    return job.returncode, output


def run(command, folder, **variables):
    with started(command, folder, **variables) as job:
        return finish(job)
