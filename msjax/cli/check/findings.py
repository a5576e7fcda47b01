"""Judging the uses in a project's files."""

from __future__ import annotations

import ast
import os
from dataclasses import dataclass, field

from msjax.base import versions
from msjax.cli.check import calls, differences, names, packages, requirements, sources, suggestion
from msjax.cli.check.guards import Guard, skipped_in
from msjax.cli.check.names import Absent
from msjax.cli.check.notebooks import CELL
from msjax.cli.check.suggestion import Sign, Weight
from msjax.cli.check.uses import Use, Uses, uses_of
from msjax.compat.lifetimes import short


@dataclass(frozen=True, order=True)
class Finding:
    file: str
    cell: int  # of a notebook, counted from 1, and otherwise 0
    line: int
    name: str
    reason: str


def _at(file: str, line: int, name: str, reason: str) -> Finding:
    return Finding(file, *divmod(line, CELL), name, reason)


@dataclass
class Report:
    files: int = 0
    missing: set[Finding] = field(default_factory=set)
    not_installed: set[Finding] = field(default_factory=set)
    guarded: set[Finding] = field(default_factory=set)
    no_effect: set[Finding] = field(default_factory=set)
    differs: set[Finding] = field(default_factory=set)
    unreadable: set[Finding] = field(default_factory=set)
    evidence: dict[Finding, Sign] = field(default_factory=dict)  # the reason is the releases that fit
    suggested_api: str = versions.LATEST
    checked_api: str = versions.LATEST  # MSJAX_API if it is set, and otherwise the suggestion


class _Judge:
    def __init__(self) -> None:
        self.report = Report()
        self.faults: list[tuple[Finding, Guard]] = []  # each is missing or guarded, once the release is known
        self.assigned: set[str] = set()
        self.modules: set[str] = set()  # the names of the project's own files and folders
        self.context_calls: list[tuple[str, int]] = []
        self.first_cell: list[tuple[str, int]] = []
        self.sets_mode = False

    def note(self, file: str, line: int, sign: Sign) -> None:
        self.report.evidence[_at(file, line, sign.name, suggestion.worded(sign.releases))] = sign

    def read(self, file: str, is_code: bool) -> None:
        self.report.files += is_code
        self.modules.update(os.path.splitext(file)[0].split(os.sep))
        try:
            source = sources.read(file, is_code)
            uses = uses_of(source.tree) if "mindspore" in source.text else Uses()
        except sources.Unreadable as error:
            self.report.unreadable.add(_at(file, error.line, "", str(error)))
        except RecursionError:
            self.report.unreadable.add(_at(file, 0, "", "it nests too deeply to follow"))
        else:
            self.report.unreadable.update(_at(file, error.line, "", str(error)) for error in source.bad_cells)
            self.judge_packages(file, source)
            self.judge(file, uses)

    def judge_packages(self, file: str, source: sources.Source) -> None:
        for start, text in source.requirements.items():
            for line, words, releases in requirements.stated(text):
                self.note(file, start + line, Sign(words, releases, Weight.REQUIREMENT, is_dated=">" in words))
        for line, package in packages.imported(source.tree):
            if not packages.is_installed(package):
                self.report.not_installed.add(_at(file, line, package, "this interpreter has no such package"))
        for line, name, releases in packages.removed_from_numpy(source.tree, source.text):
            reason = "NumPy has no such name"
            if releases:
                self.note(file, line, Sign(name, releases, Weight.NUMPY, releases == versions.OLD_IN["numpy_aliases"]))
                reason += f", except under MSJAX_API={suggestion.worded(releases)}"
            self.faults.append((_at(file, line, name, reason), skipped_in(releases) | Guard.CURED))

    def judge(self, file: str, uses: Uses) -> None:
        self.assigned |= uses.assigned
        optional: set[str] = set()  # what the file imports only if it is there
        for use in uses.names:
            absences = use.absences()
            for sign in () if use.guard else suggestion.signs_of(use.paths[0], use.call):
                self.note(file, use.line, sign)
            if not self.first_cell and use.paths[0].endswith(".Cell"):
                self.first_cell.append((file, use.line))
            if not all(absences):
                if use.call is not None:
                    self.judge_call(file, use, use.paths[absences.index(None)], use.call)
            elif not (use.bases and all(isinstance(names.lookup(base), Absent) for base in use.bases)):
                path = next(absent.path for absent in absences if absent)
                guard = use.guard & (Guard.SKIPPED | use.failure)
                if guard & (Guard.UNREACHED | Guard.IMPORT) and use.imports:
                    optional.add(path)
                elif path in optional and not use.imports:
                    guard |= Guard.UNREACHED
                self.faults.append((_at(file, use.line, path, "msjax has no such name"), guard))
        for name, call in uses.receivers.methods(differences.METHODS) if uses.names else ():
            if difference := differences.of_method(name, call):
                line = call.func.end_lineno or 0
                self.report.differs.add(_at(file, line, f".{name}()", versions.described(difference)))
        self.judge_tests(file, uses)

    def judge_tests(self, file: str, uses: Uses) -> None:
        for line, wrong in uses.text_orders:
            reason = 'as text or as a float, "2.10" comes before "2.2"'
            if wrong:
                self.note(file, line, Sign("a version compared as text", versions.span() - wrong, Weight.TEXT_ORDER))
                reason += f", so this test goes wrong under {suggestion.worded(wrong)}"
            self.report.differs.add(_at(file, line, "a version compared as text", reason))
        for line, passing, guard in uses.demands:
            if passing and passing != versions.span():
                self.note(file, line, Sign("a test of the version", passing, Weight.REFUSAL))
            reason = f"the program goes on only under {suggestion.worded(passing)}"
            guard |= skipped_in(passing) | Guard.CURED
            self.faults.append((_at(file, line, "a test of the version", reason), guard))

    def judge_call(self, file: str, use: Use, path: str, call: ast.Call) -> None:
        name = short(path)
        if all(any(calls.refused(other, call)) for other in use.paths if other != path):
            for argument, reason in calls.refused(path, call):
                guard = use.guard & (Guard.SKIPPED | Guard.CALL)
                self.faults.append((_at(file, use.line, f"{path}({argument})", reason), guard))
        for argument in calls.idle(path, call):
            self.report.no_effect.add(_at(file, use.line, f"{name}({argument})", "it tunes MindSpore's own runtime"))
        if difference := differences.of_call(path, call):
            self.report.differs.add(_at(file, use.line, name, versions.described(difference)))
        if name == "set_context":
            self.context_calls.append((file, use.line))
            self.sets_mode |= any(keyword.arg in ("mode", None) for keyword in call.keywords)

    def finish(self) -> Report:
        report = self.report
        report.suggested_api = suggestion.suggest(report.evidence.values())
        report.checked_api = versions.version if versions.is_chosen else report.suggested_api
        harmless = Guard.CAUGHT | Guard.UNREACHED | skipped_in({report.checked_api})
        for finding, guard in self.faults:
            if finding.name.partition("(")[0] in self.assigned:
                continue
            if not guard & harmless:
                report.missing.add(finding)
            elif not guard & Guard.CURED:
                report.guarded.add(finding)
        report.not_installed = {
            x for x in report.not_installed if x.name not in self.modules and not packages.is_nearby(x.name, x.file)
        }
        for file, line in () if self.sets_mode else self.context_calls or self.first_cell:
            report.differs.add(_at(file, line, "the default mode", versions.described("default_mode")))
        return report


def check(roots: list[str]) -> Report:
    """Read the programs, notebooks and requirements under `roots`, and return what they show."""
    judge = _Judge()

    def unlistable(error: OSError) -> None:
        judge.report.unreadable.add(_at(error.filename, 0, "", error.strerror or str(error)))

    for file in sources.project_files(roots, unlistable):
        judge.read(file, is_code=sources.is_code(file) or not requirements.lists_them(file))
    return judge.finish()
