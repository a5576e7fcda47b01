"""The command line of `msjax check`, and its report as text or JSON."""

from __future__ import annotations

import argparse
import gc
import json
import os
import sys
from collections.abc import Iterator, Sequence

from msjax.cli.check import suggestion
from msjax.cli.check.findings import Finding, Report, check

_PLACES_SHOWN = 3


def _printable(text: str) -> str:
    """Escape what a terminal would act on or could not show."""
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text.encode(sys.stdout.encoding or "utf-8", "backslashreplace").decode(sys.stdout.encoding or "utf-8")


def _place(finding: Finding) -> str:
    return finding.file + f":cell {finding.cell}" * bool(finding.cell) + f":{finding.line}" * bool(finding.line)


def _listed(title: str, findings: set[Finding]) -> Iterator[str]:
    if findings:
        yield f"{title} ({len(findings)})"
        for finding in sorted(findings):
            yield "  " + ": ".join(filter(None, (_place(finding), finding.name, finding.reason)))
        yield ""


def _grouped(title: str, findings: set[Finding]) -> Iterator[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for finding in sorted(findings):
        groups.setdefault((finding.name, finding.reason), []).append(_place(finding))
    if groups:
        yield f"{title} ({len(findings)})"
        for (name, reason), places in sorted(groups.items()):
            more = f" and {len(places) - _PLACES_SHOWN} more" if len(places) > _PLACES_SHOWN else ""
            yield f"  {name}: {reason}"
            yield f"    {', '.join(places[:_PLACES_SHOWN])}{more}"
        yield ""


def _signs(report: Report, fitting: bool) -> str:
    """Name the most telling signs that fit the suggested release, or that do not."""
    places = {sign: finding for finding, sign in sorted(report.evidence.items(), key=lambda x: x[0], reverse=True)}
    chosen = [sign for sign in suggestion.ranked(places) if (report.suggested_api in sign.releases) == fitting]
    if fitting:  # a dated sign is the reason for any release but the latest that fits
        chosen[1:] = sorted(chosen[1:], key=lambda sign: not sign.is_dated)
    return "; ".join(f"{x.name} ({_place(places[x])}; {places[x].reason})" for x in chosen[:_PLACES_SHOWN])


def _lines(report: Report) -> Iterator[str]:
    yield from _grouped("Different between releases", report.differs)
    yield from _grouped("No effect", report.no_effect)
    yield from _listed("Missing, but guarded", report.guarded)
    yield from _listed("Not checked", report.unreadable)
    yield from _grouped("Not installed", report.not_installed)
    yield from _listed("Missing", report.missing)
    signs = _signs(report, fitting=True)
    why = f"because of {signs}" if signs else "the default: nothing shows which release the project is for"
    yield f"Suggested: MSJAX_API={report.suggested_api}, {why}."
    if others := _signs(report, fitting=False):
        yield f"These point to other releases: {others}. If they are separate programs, check each alone."
    counts = [
        f"{len(report.missing)} missing",
        f"{len({finding.name for finding in report.not_installed})} not installed",
        f"{len(report.guarded)} guarded",
        f"{len(report.unreadable)} not checked",
    ]
    yield f"{report.files} file{'s' * (report.files != 1)} under MSJAX_API={report.checked_api}: {', '.join(counts)}."


def _json(report: Report) -> str:
    fields = {
        key: [vars(x) for x in sorted(value)] if isinstance(value, (set, dict)) else value
        for key, value in vars(report).items()
    }
    return json.dumps(fields, indent=1)


def main(args: Sequence[str]) -> int:
    """Return 1 if something is missing or not installed, 2 if something could not be checked, and otherwise 0."""
    parser = argparse.ArgumentParser(
        "msjax check", description="List what a project needs that msjax lacks. Nothing is run."
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a Python file, a notebook, or a folder to search")
    parser.add_argument("--json", action="store_true", help="print every finding, as JSON")
    options = parser.parse_args(args)
    for path in options.paths:
        if not os.path.exists(path):
            parser.error(f"there is no file or folder {path!r}.")
    collects = gc.isenabled()
    gc.disable()  # syntax trees have no cycles, and looking for some takes longer than parsing
    try:
        report = check(options.paths)
    finally:
        if collects:
            gc.enable()
    if not report.files and not report.unreadable:
        parser.error(f"there are no Python files or notebooks under {', '.join(map(repr, options.paths))}.")
    print(_json(report) if options.json else "\n".join(map(_printable, _lines(report))))
    return 1 if report.missing or report.not_installed else 2 if report.unreadable else 0
