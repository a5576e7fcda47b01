"""This process's place in its job, and the named groups of processes."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass
from typing import Any

from msjax.base.checks import check_type
from msjax.base.errors import bad_value, named

HCCL_WORLD_COMM_GROUP = "hccl_world_group"
NCCL_WORLD_COMM_GROUP = "nccl_world_group"
MCCL_WORLD_COMM_GROUP = "mccl_world_group"
WORLD_NAMES = (HCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP)
DEFAULT_PORT = 8118
ARRIVALS = "MSJAX_ARRIVALS"  # names the folder in which msrun looks for a file from each worker that has called init

Ranks = tuple[int, ...]


class GlobalComm:
    """What `init` has set up: the backend's name, and the name of the group of all processes."""

    BACKEND = "hccl"
    WORLD_COMM_GROUP = HCCL_WORLD_COMM_GROUP
    INITED = False
    CHECK_ENVS = True


@dataclass(frozen=True)
class Place:
    """Where a process stands in a job, and where the job's coordinator listens."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    host: str | None = "127.0.0.1"  # None: the job spans hosts, and no variable names the first
    port: int = DEFAULT_PORT


joined = Place()  # `init` replaces it
hosts: tuple[int, ...] = (0,)  # for each rank, a number that is equal on one host
groups: dict[str, Ranks] = {}


def number_from(*variables: str, default: int | None = None) -> int:
    """Return the whole number in the first of `variables` that is set."""
    for variable in variables:
        if text := os.environ.get(variable, "").strip():
            if not text.isdecimal():
                raise ValueError(f"{variable}={text!r} is not a whole number. Correct it, or unset it.")
            return int(text)
    if default is None:
        raise RuntimeError(
            f"This process is one of several, but has no {' or '.join(variables)}. Set it, or use msrun."
        )
    return default


def is_launched() -> bool:
    """Whether the environment says that this process is one of several."""
    sizes = (os.environ.get(name, "").strip() for name in ("MS_WORKER_NUM", "OMPI_COMM_WORLD_SIZE", "RANK_SIZE"))
    return any(size not in ("", "0", "1") for size in sizes)


def launched() -> Place:
    """Return the place that msrun, Open MPI's mpirun or a script has given this process."""
    host = os.environ.get("MS_SCHED_HOST") or os.environ.get("MASTER_ADDR")
    port, one_host = DEFAULT_PORT, True
    if "OMPI_COMM_WORLD_SIZE" in os.environ and "MS_ROLE" not in os.environ:
        size, rank = number_from("OMPI_COMM_WORLD_SIZE"), number_from("OMPI_COMM_WORLD_RANK")
        local_rank = number_from("OMPI_COMM_WORLD_LOCAL_RANK", default=rank)
        one_host = number_from("OMPI_COMM_WORLD_LOCAL_SIZE", default=size) == size
        host = None if one_host else host
        # Each job has its own name, and so its own port, below those that the kernel hands out.
        port = 20000 + zlib.crc32(os.environ.get("PMIX_NAMESPACE", "").encode()) % 12000
    else:
        size = number_from("MS_WORKER_NUM", "RANK_SIZE", default=1)
        if size <= 1:
            return Place()
        rank = number_from("MS_NODE_ID", "RANK_ID")
        local_rank = number_from("DEVICE_ID", "LOCAL_RANK", default=rank)
    if rank >= size:
        raise ValueError(f"This process was given rank {rank} in a job of {size}. Ranks count from 0.")
    port = number_from("MS_SCHED_PORT", "MASTER_PORT", default=port)
    return Place(rank, size, local_rank, host or ("127.0.0.1" if one_host else None), port)


def members(group: Any = None) -> Ranks:
    """Return the ranks of a group that this process is in. None is the group of all."""
    if not GlobalComm.INITED and (size := launched().size) > 1:
        raise named(RuntimeError, f"this process is one of {size}. Call mindspore.communication.init() first.")
    if group is None or check_type("group", group, str) in WORLD_NAMES:
        return tuple(range(joined.size))
    if group not in groups:
        raise bad_value(f"there is no group {group!r}. Make it with create_group. The groups are {sorted(groups)}.")
    if joined.rank not in groups[group]:
        raise bad_value(f"rank {joined.rank} is not in the group {group!r}, whose ranks are {list(groups[group])}.")
    return groups[group]
