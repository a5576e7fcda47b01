"""The signs of which release a project is for, and the one value of MSJAX_API that they suggest."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

from msjax.base.versions import LATEST, RELEASES, span
from msjax.compat.lifetimes import lifetimes, short


class Weight(IntEnum):
    """Where signs disagree, the first of these wins. msjax offers old names in any release, so new ones say more."""

    REQUIREMENT = 0
    REFUSAL = 1  # the program stops under other releases
    NEW_NAME = 2
    NUMPY = 3
    OLD_NAME = 4
    TEXT_ORDER = 5


@dataclass(frozen=True)
class Sign:
    name: str
    releases: frozenset[str]
    weight: Weight
    is_dated: bool = False  # whether the project is likelier to be for the earliest of them than for the latest


# The latest release still has these, but each had a successor by 1.2.
_SUPERSEDED = frozenset({"nn.MatMul", "ops.TensorAdd", "ops.GatherV2", "ops.Pack", "ops.Unpack", "ops.Gelu"})
_OLD_KEYWORDS = {"ops.max": "keep_dims", "ops.min": "keep_dims", "ops.split": "output_num", "ops.interpolate": "sizes"}
_NEW_KEYWORDS = {"nn.Dropout": "p", "ops.max": "keepdims", "ops.min": "keepdims", "ops.interpolate": "size"}
_USUAL_1X = "1.8"  # the earliest release that names can suggest, since `lifetimes` dates none before it


def signs_of(path: str, call: ast.Call | None) -> Iterator[Sign]:
    """Yield what one use of a name shows."""
    for name, releases in lifetimes(path).items():
        yield Sign(name, releases, Weight.NEW_NAME if LATEST in releases else Weight.OLD_NAME, LATEST not in releases)
    name, keywords = short(path), [keyword.arg for keyword in call.keywords] if call else []
    if name in _SUPERSEDED:
        yield Sign(name, span(), Weight.OLD_NAME, is_dated=True)
    if _NEW_KEYWORDS.get(name, "") in keywords:
        yield Sign(f"{name}({_NEW_KEYWORDS[name]}=)", span("2.0"), Weight.NEW_NAME)
    if _OLD_KEYWORDS.get(name, "") in keywords:
        yield Sign(f"{name}({_OLD_KEYWORDS[name]}=)", span(end="2.0"), Weight.OLD_NAME, is_dated=True)


def ranked(signs: Iterable[Sign]) -> list[Sign]:
    """Return signs with the most telling first."""
    return sorted(set(signs), key=lambda sign: (sign.weight, len(sign.releases), sign.name))


def suggest(signs: Iterable[Sign]) -> str:
    """Return the latest release that fits, or if a sign is dated, the one that is nearest to 1.8."""
    fitting, is_dated = span(), False
    for sign in ranked(signs):
        if fitting & sign.releases:
            fitting, is_dated = fitting & sign.releases, is_dated or sign.is_dated
    aim = RELEASES.index(_USUAL_1X if is_dated else LATEST)
    return min(sorted(fitting), key=lambda release: abs(RELEASES.index(release) - aim))


def worded(releases: frozenset[str]) -> str:
    """Return "1.8", or runs such as "1.0 to 1.9, 2.0 to 2.9"."""
    runs: list[list[str]] = []
    for previous, release in zip((None, *RELEASES), RELEASES, strict=False):
        if release in releases and previous in releases:
            runs[-1][1:] = [release]
        elif release in releases:
            runs.append([release])
    return ", ".join(" to ".join(run) for run in runs) or "no release that msjax follows"
