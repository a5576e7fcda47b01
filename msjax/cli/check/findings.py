"""Judging the uses in a project's files."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from msjax.cli.check import calls, names, sources, versions
from msjax.cli.check.guards import Guard
from msjax.cli.check.names import Absent
from msjax.cli.check.uses import Use, Uses, uses_of


@dataclass(frozen=True, order=True)
class Finding:
    file: str
    line: int
    name: str
    reason: str


@dataclass
class Report:
    files: int = 0
    missing: set[Finding] = field(default_factory=set)
    guarded: set[Finding] = field(default_factory=set)
    no_effect: set[Finding] = field(default_factory=set)
    differs: set[Finding] = field(default_factory=set)
    unreadable: set[Finding] = field(default_factory=set)
    evidence: set[Finding] = field(default_factory=set)  # the reason is a value of MSJAX_API

    @property
    def suggested_api(self) -> str:
        """2.x kept 1.x's names for a while, so one name that 1.8 lacks outweighs any number of old ones."""
        return "1.8" if {finding.reason for finding in self.evidence} == {"1.8"} else "2.10"


def _absence(use: Use, path: str) -> Absent | None:
    if use.imports and isinstance(module := names.module(use.imports), Absent):
        return module
    found = names.lookup(path)
    return found if isinstance(found, Absent) and path != use.imports else None


def _worded(difference: versions.Difference) -> str:
    return f"1.8: {difference.old}; 2.10: {difference.new}"


class _Judge:
    def __init__(self) -> None:
        self.report = Report()
        self.assigned: set[str] = set()
        self.context_calls: list[tuple[str, int]] = []
        self.first_cell: list[tuple[str, int]] = []
        self.sets_mode = False

    def read(self, file: str) -> None:
        self.report.files += 1
        try:
            tree = sources.parse(file)
            uses = Uses() if tree is None else uses_of(tree)
        except sources.Unreadable as error:
            self.report.unreadable.add(Finding(file, error.line, "", str(error)))
        except RecursionError:
            self.report.unreadable.add(Finding(file, 0, "", "it nests too deeply to follow"))
        else:
            self.judge(file, uses)

    def judge(self, file: str, uses: Uses) -> None:
        self.assigned |= uses.assigned
        optional: set[str] = set()  # what the file imports only if it is there
        for use in uses.names:
            absences = [_absence(use, path) for path in use.paths]
            if sign := not use.guard and versions.evidence(use.paths[0], use.call):
                self.report.evidence.add(Finding(file, use.line, sign[1], sign[0]))
            if not self.first_cell and use.paths[0].endswith(".Cell"):
                self.first_cell.append((file, use.line))
            if not all(absences):
                if use.call is not None:
                    self.judge_call(file, use, use.paths[absences.index(None)], use.call)
            elif not (use.bases and all(isinstance(names.lookup(base), Absent) for base in use.bases)):
                path = next(absent.path for absent in absences if absent)
                guarded = use.guard & (Guard.UNREACHED | (Guard.IMPORT if use.imports else Guard.ATTRIBUTE))
                if guarded and use.imports:
                    optional.add(path)
                found = (
                    self.report.guarded if guarded or (path in optional and not use.imports) else self.report.missing
                )
                found.add(Finding(file, use.line, path, "msjax has no such name"))
        for name, call in uses.methods if uses.names else ():
            if difference := versions.of_method(name, call):
                self.report.differs.add(Finding(file, call.func.end_lineno or 0, f".{name}()", _worded(difference)))

    def judge_call(self, file: str, use: Use, path: str, call: ast.Call) -> None:
        name = calls.short(path)
        found = self.report.guarded if use.guard & (Guard.UNREACHED | Guard.CALL) else self.report.missing
        if all(any(calls.refused(other, call)) for other in use.paths if other != path):
            for argument, reason in calls.refused(path, call):
                found.add(Finding(file, use.line, f"{path}({argument})", reason))
        for argument in calls.idle(path, call):
            self.report.no_effect.add(
                Finding(file, use.line, f"{name}({argument})", "it tunes MindSpore's own runtime")
            )
        if difference := versions.of_call(path, call):
            self.report.differs.add(Finding(file, use.line, name, _worded(difference)))
        if name == "set_context":
            self.context_calls.append((file, use.line))
            self.sets_mode |= any(keyword.arg in ("mode", None) for keyword in call.keywords)

    def finish(self) -> Report:
        report = self.report
        for found in (report.missing, report.guarded):
            found -= {finding for finding in found if finding.name.partition("(")[0] in self.assigned}
        for file, line in () if self.sets_mode else self.context_calls or self.first_cell:
            report.differs.add(Finding(file, line, "the default mode", _worded(versions.DEFAULT_MODE)))
        return report


def check(roots: list[str]) -> Report:
    """Read the Python files under `roots`, and return what they show."""
    judge = _Judge()

    def unlistable(error: OSError) -> None:
        judge.report.unreadable.add(Finding(error.filename, 0, "", error.strerror or str(error)))

    for file in sources.python_files(roots, unlistable):
        judge.read(file)
    return judge.finish()
