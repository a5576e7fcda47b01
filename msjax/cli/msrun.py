"""`msjax msrun`: starting the processes of a job on this host."""

from __future__ import annotations

import argparse
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from msjax.base.files import make_private_folder, private
from msjax.cli.supervisor import Task, supervise
from msjax.runtime.process_groups import DEFAULT_PORT


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise argparse.ArgumentTypeError(f"must be True or False, but got {text!r}")
    return text.lower() in ("true", "1")


def _rank_list(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be ranks with commas between, or -1, but got {text!r}") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("msjax msrun", description="Start a MindSpore program as a job of processes.")
    add = parser.add_argument
    add("--worker_num", type=int, default=8, help="processes on all hosts (default 8)")
    add("--local_worker_num", type=int, help="processes on this host (default 8, or --worker_num if that is less)")
    add("--master_addr", default="127.0.0.1", help="the address of the host of rank 0")
    add("--master_port", type=int, default=DEFAULT_PORT, help=f"a free port there (default {DEFAULT_PORT})")
    add("--node_rank", type=int, default=-1, help="this host's number, from 0, in a job on several")
    add("--log_dir", type=Path, default=Path(), help="the folder for the workers' logs")
    add("--join", type=_truth, default=False, help="True to wait for the job; by default it runs in the background")
    add("--cluster_time_out", type=int, default=600, help="seconds in which every worker must call init()")
    add("--tail_worker_log", type=_rank_list, default=[-1], help="the ranks whose output is shown (default all)")
    add("--worker_log_name", default="worker", help="how the logs' names begin; may hold {ip} and {hostname}")
    for flag in ("--bind_core", "--bind_numa", "--rank_table_file"):
        add(flag, help="accepted, with no effect")
    for flag in ("--sim_level", "--sim_rank_id"):
        add(flag, type=int, default=-1, help="not implemented")
    add("program", nargs=argparse.REMAINDER, help="SCRIPT, python SCRIPT, python -m MODULE or pytest, and arguments")
    return parser


def _problem(options: argparse.Namespace) -> str | None:
    total, local = options.worker_num, options.local_worker_num
    if options.sim_level != -1 or options.sim_rank_id != -1:
        return "msjax does not implement simulated jobs (--sim_level and --sim_rank_id)."
    if not 1 <= local <= total:
        return f"--local_worker_num must be from 1 to --worker_num, but they are {local} and {total}."
    if local < total and not 0 <= options.node_rank * local <= total - local:
        return (
            f"{local} of {total} workers run here, so --node_rank must number this host from 0 to "
            f"{total // local - 1}, but is {options.node_rank}. Every host runs as many workers."
        )
    if not 0 < options.master_port < 65536:
        return f"--master_port must be from 1 to 65535, but got {options.master_port}."
    if options.cluster_time_out < 1:
        return f"--cluster_time_out must be at least 1 second, but got {options.cluster_time_out}."
    if os.sep in options.worker_log_name:
        return f"--worker_log_name={options.worker_log_name!r} names a folder. Give that as --log_dir."
    if not all(-1 <= rank < total for rank in options.tail_worker_log):
        return f"--tail_worker_log names {options.tail_worker_log}, but the ranks are 0 to {total - 1}."
    return None


def _command(program: Sequence[str], parser: argparse.ArgumentParser) -> list[str]:
    """Return a worker's command line. It runs this Python, with msjax as `mindspore`."""
    words = list(program)
    if words[:1] in (["python"], ["python3"]):
        words = words[2:] if words[1:2] == ["-u"] else words[1:]
    elif words[:1] == ["pytest"]:
        words.insert(0, "-m")
    if not words or (words[0] != "-m" and not os.path.exists(words[0])):
        parser.error(f"there is no file {words[0]!r} to run." if words else "give a script to run.")
    if words[0] != "-m" and not os.path.dirname(words[0]) and not words[0].endswith(".py"):
        words[0] = os.path.join(os.curdir, words[0])  # or it might be taken for one of msjax's commands
    return [sys.executable, "-u", "-m", "msjax.cli.worker", *words]


def _tasks(options: argparse.Namespace, command: Sequence[str]) -> list[Task]:
    total, local = options.worker_num, options.local_worker_num
    first = options.node_rank * local if local < total else 0
    name = (options.worker_log_name or "worker").replace("{hostname}", socket.gethostname())
    if "{ip}" in name:
        name = name.replace("{ip}", socket.gethostbyname(socket.gethostname()))
    shared = {
        "MS_ROLE": "MS_WORKER",
        "MS_WORKER_NUM": total,
        "RANK_SIZE": total,
        "MS_SCHED_HOST": options.master_addr,
        "MS_SCHED_PORT": options.master_port,
        "MS_TOPO_TIMEOUT": options.cluster_time_out,
    }
    tasks = []
    for rank in range(first, first + local):
        variables = shared | {"MS_NODE_ID": rank, "RANK_ID": rank, "DEVICE_ID": rank - first}
        shown = bool({rank, -1} & set(options.tail_worker_log))
        log = options.log_dir / f"{name}_{rank}.log"
        tasks.append(Task(rank, command, {key: str(value) for key, value in variables.items()}, log, shown))
    return tasks


def _detach(flags: Sequence[str], options: argparse.Namespace) -> None:
    """Leave the job to another msrun, which goes on watching it in the background."""
    log = options.log_dir / "scheduler.log"
    with open(log, "wb", opener=private) as output:
        watcher = subprocess.Popen(
            [sys.executable, "-m", "msjax", "msrun", *flags, "--join=True", *options.program],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            start_new_session=True,
        )
    print(f"msrun: the job runs in the background, and `kill {watcher.pid}` ends it. Failures go to {log}.")


def main(args: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_args(args)
    if options.local_worker_num is None:
        options.local_worker_num = min(options.worker_num, 8)
    if problem := _problem(options):
        parser.error(problem)
    command = _command(options.program, parser)
    try:
        make_private_folder(options.log_dir)
        if options.join:
            return supervise(_tasks(options, command), options.cluster_time_out)
        _detach(args[: len(args) - len(options.program)], options)
    except OSError as error:
        print(f"msrun: the job cannot run: {error}. Check --log_dir and --worker_log_name.", file=sys.stderr)
        return 1
    return 0
