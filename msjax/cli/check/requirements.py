"""The releases of MindSpore that a project's requirements allow."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from msjax.base.versions import RELEASES

_FILES = re.compile(
    r"(^|/)(requirements?/[^/]*\.txt|[^/]*(requirements?|constraints)[^/]*\.(txt|in)|pyproject\.toml|setup\.(py|cfg)"
    r"|environment[^/]*\.ya?ml)$"
)
_BOUND = r"(===?|~=|[<>!]=?|=)[ \t]*(\d{1,3})(?:\.(\d{1,3}))?(?:\.(\d{1,3}))?[\w.*+]*"
_PACKAGE = r"(?<![\w-])mindspore(?:[-_](?:gpu|ascend|cpu|dev|cuda\d+))?"
_REQUIREMENT = re.compile(
    rf"{_PACKAGE}(?:-(?P<wheel>\d+\.\d+)\.[\w.]+-(?=cp|py)|[ \t]*(?:\[\w*\])?[ \t(]*(?:{_BOUND}[ \t,]*)+)",
    re.IGNORECASE,
)


def lists_them(path: str) -> bool:
    """Whether a file's name says that it holds requirements."""
    return _FILES.search(path.replace(os.sep, "/").lower()) is not None


def _allows(release: str, sign: str, major: str, minor: str, patch: str) -> bool:
    """Whether some patch of a release meets a bound."""
    ours, bound = tuple(map(int, release.split("."))), (int(major), int(minor or 0))
    if sign == "~=" and not patch:
        return ours >= bound and ours[0] == bound[0]
    if sign[0] in "=~":
        return ours == bound if minor else ours[0] == bound[0]
    if sign[0] == "<":
        return ours < bound or (ours == bound and (sign == "<=" or int(patch or 0) > 0))
    return sign[0] == "!" or ours >= bound


def stated(text: str) -> Iterator[tuple[int, str, frozenset[str]]]:
    """Yield the line, the words and the allowed releases of each requirement, or name of a wheel, for MindSpore."""
    for number, line in enumerate(text.splitlines() if "mindspore" in text.lower() else (), 1):
        for found in _REQUIREMENT.finditer(line.partition("#")[0]):
            bounds = re.findall(_BOUND, f"=={found['wheel']}" if found["wheel"] else found[0])
            allowed = frozenset(release for release in RELEASES if all(_allows(release, *bound) for bound in bounds))
            yield number, found[0].strip(" \t,-"), allowed
