"""Starting communication, and asking about ranks and groups."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.runtime import context, process_groups
from msjax.runtime.process_groups import (
    HCCL_WORLD_COMM_GROUP,
    MCCL_WORLD_COMM_GROUP,
    NCCL_WORLD_COMM_GROUP,
    WORLD_NAMES,
    GlobalComm,
    members,
)
from msjax.runtime.processes import multiprocess

__all__ = [
    "init", "release", "get_rank", "get_group_size", "get_local_rank", "get_local_rank_size", "create_group",
    "destroy_group", "get_process_group_ranks", "get_world_rank_from_group_rank", "get_group_rank_from_world_rank",
    "GlobalComm", "HCCL_WORLD_COMM_GROUP", "NCCL_WORLD_COMM_GROUP", "MCCL_WORLD_COMM_GROUP",
]  # fmt: skip

_WORLD = GlobalComm.WORLD_COMM_GROUP
_BACKENDS = {"Ascend": "hccl", "GPU": "nccl", "CPU": "mccl"}


def init(backend_name: str | None = None) -> None:
    """Join the job that the environment describes, or else a job of one. The device decides the transport.

    Call it once at the start of each process. `msrun` and `mpirun` both set that environment.

    Args:
        backend_name: A name such as "nccl", "hccl" or "mccl", or None. It only names the group of all processes.

    >>> from mindspore.communication import get_group_size, get_rank, init
    >>> init()
    >>> get_rank(), get_group_size()
    (0, 1)
    """
    if backend_name is not None:
        check_type("backend_name", backend_name, str)
    if os.environ.get("MS_ROLE") == "MS_SCHED":
        print("msjax needs no scheduler process, since rank 0 coordinates the job. This one ends.", file=sys.stderr)
        sys.exit(0)
    if process_groups.joined.size == 1 and (place := process_groups.launched()).size > 1:
        from msjax.communication.joining import join

        join(place)
        os.environ.update(RANK_ID=str(place.rank), RANK_SIZE=str(place.size))
        os.environ.setdefault("DEVICE_ID", str(place.local_rank))
    GlobalComm.BACKEND = backend_name or _BACKENDS[context.get_context("device_target")]
    name = f"{GlobalComm.BACKEND}_world_group"
    GlobalComm.WORLD_COMM_GROUP, GlobalComm.INITED = name if name in WORLD_NAMES else _WORLD, True


def release() -> None:
    """Forget the groups, and refuse collectives until `init` is called again. Connections close at exit."""
    process_groups.groups.clear()
    GlobalComm.INITED = False


def get_rank(group: str = _WORLD) -> int:
    """Return this process's position in a group.

    Args:
        group: A name that was given to `create_group`. By default it is all the processes, numbered from 0.

    >>> ms.communication.init()
    >>> ms.communication.get_rank()
    0
    """
    return members(group).index(process_groups.joined.rank)


def get_group_size(group: str = _WORLD) -> int:
    """Return the number of processes in a group.

    Args:
        group: A name that was given to `create_group`. By default it is all the processes.

    >>> ms.communication.init()
    >>> ms.communication.get_group_size()
    1
    """
    return len(members(group))


def get_process_group_ranks(group: str = _WORLD) -> list[int]:
    """Return the ranks in a group, as the whole job counts them."""
    return list(members(group))


def _on_this_host(group: str) -> list[int]:
    hosts = process_groups.hosts
    return [rank for rank in members(group) if hosts[rank] == hosts[process_groups.joined.rank]]


def get_local_rank(group: str = _WORLD) -> int:
    """Return this process's position among those of a group that are on its host."""
    return _on_this_host(group).index(process_groups.joined.rank)


def get_local_rank_size(group: str = _WORLD) -> int:
    """Return the number of a group's processes that are on this host."""
    return len(_on_this_host(group))


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    """Return the rank in the job of the process at a position in a group."""
    ranks = members(group)
    return ranks[check_int("group_rank_id", group_rank_id, 0, len(ranks) - 1)]


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    """Return the position in a group of the process with a rank in the job."""
    ranks = members(group)
    if check_int("world_rank_id", world_rank_id) not in ranks:
        raise bad_value(f"rank {world_rank_id} is not in the group {group!r}, whose ranks are {list(ranks)}.")
    return ranks.index(world_rank_id)


def create_group(group: str, rank_ids: Sequence[int], options: Any = None) -> None:
    """Name a group of ranks. Each of them must call this, and no other has to. `options` only tunes HCCL."""
    last = len(members()) - 1
    ranks = tuple(check_int("rank_ids", rank, 0, last) for rank in check_type("rank_ids", rank_ids, list, tuple))
    if not ranks or len(set(ranks)) != len(ranks):
        raise bad_value(f"'rank_ids' must name at least one rank and none twice, but got {rank_ids}.")
    if check_type("group", group, str) in WORLD_NAMES or process_groups.groups.get(group, ranks) != ranks:
        raise bad_value(f"there is already a group {group!r}. Choose another name, or call destroy_group first.")
    if process_groups.joined.rank in ranks:
        multiprocess.meet(ranks)
    process_groups.groups[group] = ranks


def destroy_group(group: str) -> None:
    """Forget a group that `create_group` made."""
    if process_groups.groups.pop(check_type("group", group, str), None) is None:
        raise bad_value(f"{group!r} is not a group that create_group made. Those are {sorted(process_groups.groups)}.")
