"""Converting checkpoints between the two formats."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.train.checkpoint.disk import make_directory, path_text
from msjax.train.checkpoint.loading import load_checkpoint
from msjax.train.checkpoint.saving import save_checkpoint

__all__ = ["ckpt_to_safetensors", "safetensors_to_ckpt"]

Location = str | os.PathLike[str]


def _convert(
    file_path: Location,
    save_path: Location | None,
    name_map: dict[str, str] | None,
    pattern: str | None,
    formats: tuple[str, str],
) -> None:
    source = Path(path_text("file_path", file_path))
    renamed = check_type("name_map", name_map, dict, type(None)) or {}
    root, found = (source, sorted(source.glob("rank*/*"))) if source.is_dir() else (source.parent, [source])
    found = [path for path in found if path.is_file() and path.suffix.lower() == f".{formats[0]}"]
    found = [path for path in found if re.search(pattern or "", path.name if source.is_dir() else str(path))]
    if not found:
        matching = f" that matches {pattern!r}" if pattern else ""
        raise bad_value(f"'{source}' must be a .{formats[0]} file{matching}, or have such files in 'rank*' folders.")
    for path in found:
        loaded = load_checkpoint(path, format=formats[0])
        values = {renamed.get(name, name): value for name, value in loaded.items()}
        if len(values) < len(loaded):
            raise bad_value(f"'name_map' gives two values of '{path}' one name, so one would be lost.")
        target = (Path(save_path or root) / path.relative_to(root)).with_suffix(f".{formats[1]}")
        make_directory(target.parent)
        save_checkpoint(values, target, format=formats[1])
        del loaded, values


def ckpt_to_safetensors(
    file_path: Location,
    save_path: Location | None = None,
    name_map: dict[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """Convert a file, or those in a folder's `rank*` folders, one at a time. `name_map` renames the values."""
    check_int("processes_num", processes_num, 1)
    _convert(file_path, save_path, name_map, file_name_regex, ("ckpt", "safetensors"))


def safetensors_to_ckpt(
    file_path: Location,
    save_path: Location | None = None,
    name_map: dict[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """The reverse of `ckpt_to_safetensors`."""
    check_int("processes_num", processes_num, 1)
    _convert(file_path, save_path, name_map, file_name_regex, ("safetensors", "ckpt"))
