"""Files that hold one rank's part of a checkpoint, and saving a set of them so that a kill leaves a whole one.

Each file says which set and rank it belongs to, and how its tensors are cut. The note is a tensor of bytes, which
both formats can hold and MindSpore passes over.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from msjax.base.errors import bad_value
from msjax.base.files import private
from msjax.core.parts import in_parts
from msjax.core.tensor import Tensor
from msjax.runtime import process_groups
from msjax.runtime.processes import global_arrays, store
from msjax.runtime.processes.multiprocess import agree, everyone, from_first_rank
from msjax.runtime.processes.tiling import Tiling
from msjax.train.checkpoint.contents import Contents, Damage
from msjax.train.checkpoint.disk import remove, replace, sync_folder

NOTE = "msjax.parts"


class Member(NamedTuple):
    """A file's place in its set."""

    stamp: int  # the time at which the set was begun, in nanoseconds
    rank: int
    size: int


class Part(NamedTuple):
    """What a loaded tensor is a part of."""

    member: Member
    tiling: Tiling


def note_of(member: Member, parts: Mapping[str, tuple[Tiling, tuple[int, ...]]]) -> dict[str, np.ndarray]:
    """Return the entry that describes a file, from the tiling and the shape of each part in it."""
    return {NOTE: np.frombuffer(json.dumps({"member": member, "parts": parts}).encode(), np.uint8)}


def take_note(contents: Contents) -> dict[str, Part]:
    """Remove the note from a file's entries, and return which of the others are parts."""
    if (entry := contents.entries.pop(NOTE, None)) is None:
        return {}
    try:
        note = json.loads(entry.read(contents.file).tobytes())
        member, parts = Member(*map(int, note["member"])), {}
        for name, ((grid, cuts), shape) in note["parts"].items():
            # MindSpore's tools copy the note into the files that they join or cut anew.
            if name in contents.entries and contents.entries[name].shape == tuple(shape):
                parts[name] = Part(member, Tiling(tuple(grid), tuple(map(tuple, cuts))).checked(len(shape)))
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise Damage("its note on how the tensors are cut cannot be read") from None
    return parts


def check_own(parts: Mapping[str, Part]) -> None:
    """Before parts go into a network, require that each rank has its own, of one set."""
    if not parts:
        return
    place, members = process_groups.joined, {part.member for part in parts.values()}
    for member in members:
        if (member.rank, member.size) != (place.rank, place.size):
            raise bad_value(
                f"the checkpoint is the part of rank {member.rank} of {member.size}, but this is rank {place.rank} of "
                f"{place.size}. Give all the parts, or their folder, to load_distributed_checkpoint."
            )
    stamps = sorted(member.stamp for member in members)
    try:
        agree(f"the loading of {len(parts)} parts saved at {stamps}", everyone())
    except RuntimeError as error:
        raise bad_value(
            f"the ranks are not loading the parts of one checkpoint. Give their folder to load_distributed_checkpoint, "
            f"which finds the last complete set. {error}"
        ) from None


def joined(part: Part, values: Any) -> Tensor:
    """Return the whole tensor of which this rank has `values`. Nothing is sent."""
    sharding = global_arrays.sharding_of(part.tiling)
    return in_parts(global_arrays.from_part(values, sharding, part.tiling.whole_shape(values.shape)))


def begin_set(names: list[str]) -> Member:
    """Wait for the other ranks to begin saving their parts of the same tensors."""
    agree(f"the saving of each rank's part of {names}", everyone())
    stamp = int(from_first_rank(np.array([time.time_ns()]))[0])
    return Member(stamp, process_groups.joined.rank, process_groups.joined.size)


def staged_beside(path: str) -> list[str]:
    """Return the hidden files that were about to take the name `path` when their job ended."""
    folder, name = os.path.split(path)
    return glob.glob(os.path.join(glob.escape(folder), f".{'[0-9]' * 20}.{glob.escape(name)}"))


def write_member(path: str, member: Member, write: Callable[[str], object]) -> None:
    """Write one file of a set, and give it its name only once every rank has its own on the disk.

    From then on the set is complete, under the hidden names or the final ones, so an earlier one may be replaced.
    """
    folder, name = os.path.split(path)
    staged = os.path.join(folder, f".{member.stamp:020}.{name}")
    failure: Exception | None = None
    try:
        open(staged, "xb", opener=private).close()
        replace(staged, write)
    except FileExistsError:
        failure = bad_value(f"several ranks save their parts to '{path}'. Give each its own folder, such as rank_0.")
    except Exception as error:
        failure = error
    if failed := store.failures(f"saving the checkpoint {member.stamp}", failure is not None):
        with contextlib.suppress(OSError):
            remove(staged)
        raise failure or RuntimeError(
            f"'{path}' was not saved, since the ranks {failed} could not save their parts. Earlier files are unchanged."
        )
    os.replace(staged, path)
    sync_folder(folder)
    for leftover in staged_beside(path):
        with contextlib.suppress(OSError):
            remove(leftover)
