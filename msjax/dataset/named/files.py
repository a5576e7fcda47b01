"""Finding and parsing the files of a data set, with errors that name the file."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from msjax.base.checks import check_choice, check_type
from msjax.base.errors import bad_value
from msjax.dataset.image_folder import is_litter
from msjax.dataset.rows import PipelineError
from msjax.dataset.text_sources import text_lines

_T = TypeVar("_T")
FAULTS = (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, SyntaxError, RecursionError)


def blame(place: str, error: Exception) -> PipelineError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
    return PipelineError(
        f"Cannot read {place}: {cause}. Check that the data set is whole, and in its published layout."
    )


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Report whatever a missing, cut or foreign file causes as that file's fault."""
    try:
        yield
    except FAULTS as error:
        raise blame(path, error) from error


def check_file(name: str, path: Any) -> str:
    if not os.path.isfile(check_type(name, path, str, os.PathLike)):
        raise bad_value(f"'{name}' must be a file, but {os.fspath(path)!r} is not one.")
    return os.fspath(path)


def check_usage(usage: str | None, *parts: str) -> list[str]:
    """Return the parts of a data set that `usage` asks for. None and "all" ask for each."""
    return list(parts) if usage is None or check_choice("usage", usage, (*parts, "all")) == "all" else [usage]


def parsed_lines(path: str, parse: Callable[[str], _T], skip: int = 0) -> Iterator[_T]:
    """Parse each line that is not blank, after the first `skip` of them."""
    with reading(path):
        for number, line in enumerate(text_lines(path), 1):
            if line.strip() and (skip := skip - 1) < 0:
                try:
                    yield parse(line)
                except FAULTS as error:
                    raise blame(f"{path}, line {number}, {line!r:.80}", error) from error


def fields(line: str, count: int, mark: str | None = None) -> list[str]:
    """Split a line that must have `count` fields."""
    found = line.split(mark)
    if len(found) != count:
        raise ValueError(f"it has {len(found)} fields, where {count} should be parted by {mark or ' '!r}")
    return found


def load_json(path: str) -> Any:
    with reading(path), open(path, "rb") as file:
        return json.load(file)


def load_mat(path: str, *names: str) -> list[Any]:
    """Return variables of a MATLAB file."""
    from scipy.io import loadmat, matlab

    with reading(path), open(path, "rb") as file:
        try:
            held = loadmat(file, variable_names=names)
        except matlab.MatReadError as error:
            raise ValueError(error) from error
        return [held[name] for name in names]


def _visible(folder: str) -> list[os.DirEntry[str]]:
    with reading(folder), os.scandir(folder) as found:
        return sorted((entry for entry in found if entry.name[0] != "." and not is_litter(entry)), key=lambda e: e.name)


def folders(*parts: str) -> list[str]:
    """Return the paths of the folders in a folder, in order, without those that tools leave behind."""
    return [entry.path for entry in _visible(os.path.join(*parts)) if entry.is_dir()]


def files(folder: str, ends: str | Sequence[str] = "") -> list[str]:
    """Return the paths of the files in a folder that end so in any letter case, in order."""
    wanted = ends if isinstance(ends, str) else tuple(ends)
    return [entry.path for entry in _visible(folder) if entry.name.lower().endswith(wanted) and not entry.is_dir()]


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
