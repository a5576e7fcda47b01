"""The files of all the ranks of a job, read as one checkpoint."""

from __future__ import annotations

import contextlib
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from msjax import log
from msjax.base.errors import bad_value
from msjax.runtime.processes.tiling import Region, Shape, Tiling
from msjax.train.checkpoint.contents import TEXT, Contents
from msjax.train.checkpoint.encryption import Cipher
from msjax.train.checkpoint.loading import opened
from msjax.train.checkpoint.part_files import Member, Part, staged_beside, take_note
from msjax.train.checkpoint.saving import FORMATS
from msjax.train.checkpoint.strategy_files import Strategy

Files = dict[int, str]  # by rank


def overlap(one: Region, other: Region) -> Region | None:
    common = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True))
    return common if all(side.start < side.stop for side in common) else None


def _within(inner: Region, outer: Region) -> Region:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


@dataclass
class Value:
    """A tensor of a set, or a region of one, which is read when NumPy asks for it."""

    name: str
    dtype: np.dtype
    shape: Shape
    tiling: Tiling
    holders: Mapping[int, Contents]
    region: Region

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        result = np.empty([side.stop - side.start for side in self.region], self.dtype)
        by_place = {self.tiling.place(rank): self.holders[rank] for rank in sorted(self.holders, reverse=True)}
        for rank in self.tiling.holders() if result.size else ():
            if (common := overlap(theirs := self.tiling.region(rank, self.shape), self.region)) is not None:
                if (contents := by_place.get(self.tiling.place(rank))) is None:
                    raise bad_value(f"no file has the part of '{self.name}' that rank {rank} held.")
                result[_within(common, self.region)] = contents.entries[self.name].read(contents.file)[
                    _within(common, theirs)
                ]
        return result


def _value(name: str, holders: Mapping[int, Contents], tiling: Tiling | None) -> Value | str:
    (_, first), *others = holders.items()
    entry = first.entries[name]
    if entry.dtype == TEXT:
        return entry.read_text(first.file)
    for rank, contents in others:
        if (contents.entries[name].shape, contents.entries[name].dtype) != (entry.shape, entry.dtype):
            raise bad_value(
                f"the files of rank {rank} and rank {min(holders)} differ in the shape or dtype of '{name}'."
            )
    if tiling is None or math.prod(tiling.counts) == 1:
        tiling = Tiling((1,), ((),) * len(entry.shape))
    if len(tiling.cuts) != len(entry.shape):
        raise bad_value(f"the strategy cuts '{name}' as {tiling.counts}, but the saved parts have shape {entry.shape}.")
    shape = tiling.whole_shape(entry.shape)
    return Value(name, entry.dtype, shape, tiling, holders, tuple(slice(0, size) for size in shape))


@contextlib.contextmanager
def values_of(files: Files, strategy: Strategy, cipher: Cipher | None = None) -> Iterator[dict[str, Value | str]]:
    """Open a set, and give its whole tensors by name. The files' own notes come before `strategy`."""
    with contextlib.ExitStack() as stack:
        every = {rank: stack.enter_context(opened(files[rank], "ckpt", cipher)) for rank in sorted(files)}
        notes = {rank: take_note(contents) for rank, contents in every.items()}
        members = {rank: part.member for rank, note in notes.items() for part in note.values()}
        if members and (len({x.stamp for x in members.values()}) > 1 or members.keys() != every.keys()):
            raise bad_value(f"the files {[*files.values()]} are not parts of one checkpoint.")
        if wrong := [rank for rank, member in members.items() if member.rank != rank]:
            raise bad_value(f"'{files[wrong[0]]}' is the part of rank {members[wrong[0]].rank}, not of {wrong[0]}.")
        noted: dict[str, Part] = {name: part for note in notes.values() for name, part in note.items()}
        values = {}
        for name in dict.fromkeys(name for contents in every.values() for name in contents.entries):
            holders = {rank: contents for rank, contents in every.items() if name in contents.entries}
            if not members and strategy.stages > 1 and name in strategy.stage_of:
                stage = {rank for rank in holders if rank // strategy.stage_size == strategy.stage_of[name]}
                holders = {rank: holders[rank] for rank in sorted(stage or holders)}
            tiling = noted[name].tiling if name in noted else None if members else strategy.tilings.get(name)
            values[name] = _value(name, holders, tiling)
        yield values


def _member(path: str, cipher: Cipher | None) -> Member | None:
    with opened(path, "ckpt", cipher) as contents:
        return next((part.member for part in take_note(contents).values()), None)


def _order(path: Path) -> list[int]:
    """Return the epoch and step in the name of a file that `ModelCheckpoint` saved, after the number of its run."""
    found = re.search(r"(?:(?<!rank)_(\d+))?-(\d+)_(\d+)(?:_breakpoint)?$", path.stem)
    return [int(number or 0) for number in found.groups()] if found else []


def stamp_of(files: Files, target: Strategy, cipher: Cipher | None = None) -> int:
    """Return one stamp for all the parts that are cut anew from a set, whichever of its files each is made from."""
    member = _member(path := files[min(files)], cipher)
    return (member.stamp if member else 0) + zlib.crc32(repr((_order(Path(path)), target.tilings)).encode()) % 10**6


def _last_complete(
    candidates: Mapping[int, Sequence[Path]], strategy: Strategy, described: str, cipher: Cipher | None
) -> Files:
    """Return the newest set that has a file from every rank. MindSpore's files are grouped by their names."""
    sets: dict[tuple[Any, ...], Files] = {}
    sizes: dict[tuple[Any, ...], int] = {}
    for rank, paths in candidates.items():
        for path in sorted(paths):
            try:
                member = _member(str(path), cipher)
            except ValueError as error:
                if not path.name.startswith("."):  # a hidden one is empty until it is whole
                    log.warning("%s", error)
                continue
            key = (1, member.stamp) if member else (0, *_order(path))
            sets.setdefault(key, {})[member.rank if member else rank] = str(path)
            sizes[key] = member.size if member else strategy.size if strategy.tilings else len(candidates)
    problems: list[str] = []
    for key in sorted(sets, reverse=True):
        if extra := sorted(rank for rank in sets[key] if rank >= sizes[key]):
            raise bad_value(
                f"{described} has parts of the ranks {extra}, but the strategy is for {sizes[key]}. For a pipeline, "
                "join the strategies of its stages with merge_pipeline_strategys."
            )
        if not (absent := sorted(set(range(sizes[key])) - set(sets[key]))):
            if problems:
                log.warning("Using '%s', since a later checkpoint is incomplete: %s.", sets[key][0], problems[0])
            return sets[key]
        problems.append(f"'{min(sets[key].values())}' lacks the parts of the ranks {absent} of {sizes[key]}")
    raise bad_value(f"{described} has no complete checkpoint: {problems[0] if problems else 'no file can be read'}.")


def set_in(folder: str, strategy: Strategy, suffix: str = "", cipher: Cipher | None = None) -> Files:
    """Return the last complete set in the folders `rank_0`, `rank_1` and so on."""
    if not Path(folder).is_dir():
        raise NotADirectoryError(f"'{folder}' is not a folder. Give the one that holds rank_0, rank_1 and so on.")
    candidates = {
        int(place.name[5:]): [x for x in place.iterdir() if x.suffix[1:].lower() in FORMATS and x.stem.endswith(suffix)]
        for place in Path(folder).glob("rank_*")
        if place.is_dir() and place.name[5:].isdecimal()
    }
    if not candidates:
        raise bad_value(f"'{folder}' has no folder rank_0. Each rank's files must lie in one named for it.")
    return _last_complete(candidates, strategy, f"'{folder}'", cipher)


def set_among(paths: Sequence[str], strategy: Strategy, cipher: Cipher | None = None) -> Files:
    """Return the set that a file for each rank stands for, even if its job was killed while it renamed them."""
    if absent := [path for path in paths if not (Path(path).is_file() or staged_beside(path))]:
        raise bad_value(f"a part of the checkpoint is missing: there is no file '{absent[0]}'.")
    if len({tuple(_order(Path(path))) for path in paths}) > 1 and not any(_member(path, cipher) for path in paths):
        raise bad_value(f"the files {[*paths]} are of different steps, by their names. Give the parts of one.")
    candidates = {
        i: [x for x in map(Path, (path, *staged_beside(path))) if x.is_file()] for i, path in enumerate(paths)
    }
    return _last_complete(candidates, strategy, f"the list {[*paths]!r:.300}", cipher)
