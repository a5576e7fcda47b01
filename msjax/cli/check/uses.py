"""One pass over a syntax tree, in the order in which it would run, that lists its uses of MindSpore."""

from __future__ import annotations

import ast
import builtins
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from msjax.base import versions
from msjax.cli.check import guards, names
from msjax.cli.check.conditions import Evaluator, Values
from msjax.cli.check.guards import Guard, skipped_in
from msjax.cli.check.names import Absent
from msjax.cli.check.receivers import Receivers
from msjax.cli.check.scopes import IMPORTED, OTHER, PROBE, UNKNOWN, Bindings, Meaning, Scope, paths_of

_BUILTINS = frozenset(dir(builtins)) | {"__file__", "__path__", "__class__", "__builtins__"}
_LONGEST_PATH = 32  # names; what follows them is not looked at
_MOST_MEANINGS = 16
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class Use:
    """A name of MindSpore's in the code. It is one of `paths`, which differ where branches bound it differently."""

    paths: list[str]
    line: int
    guard: Guard
    call: ast.Call | None = None
    imports: str = ""  # the module that an import statement loads
    bases: list[str] = field(default_factory=list)  # what the first name of the chain stood for

    @property
    def failure(self) -> Guard:
        """The error that the name's absence raises."""
        return Guard.IMPORT if self.imports else Guard.ATTRIBUTE

    def absences(self) -> list[Absent | None]:
        """Return what msjax lacks of each path."""
        if self.imports and isinstance(module := names.module(self.imports), Absent):
            return [module] * len(self.paths)
        found = [None if path == self.imports else names.lookup(path) for path in self.paths]
        return [value if isinstance(value, Absent) else None for value in found]


@dataclass
class Uses:
    names: list[Use] = field(default_factory=list)
    receivers: Receivers = field(default_factory=Receivers)  # the methods called on objects of unknown type
    text_orders: list[tuple[int, frozenset[str]]] = field(default_factory=list)  # a line, and the releases it misplaces
    demands: list[tuple[int, frozenset[str], Guard]] = field(default_factory=list)  # a line, and those it lets pass
    assigned: set[str] = field(default_factory=set)  # names that the program itself adds to MindSpore


def _is_mindspore(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "mindspore"


class _Reader:
    def __init__(self, from_functions: Bindings) -> None:
        self.uses = Uses()
        self.from_functions = from_functions  # what functions bind with `global` and `nonlocal`
        self.later: deque[tuple[_Function, Scope, Guard]] = deque()
        self.stars: list[str] = []
        self.known: dict[str, Values] = {}
        self.other_star = self.lazy_annotations = False

    def read(self, tree: ast.Module) -> Uses:
        self.block(tree.body, Scope(), Guard.NONE)
        while self.later:  # a function runs after the code around it has bound its names
            function, outer, guard = self.later.popleft()
            scope = Scope(outer)
            scope.layers[0] = {parameter.arg: UNKNOWN for parameter in _parameters(function.args)}
            if isinstance(function, ast.Lambda):
                self.value(function.body, scope, guard)
            else:
                self.block(function.body, scope, guard)
        return self.uses

    def bind(self, name: str, meaning: Meaning, scope: Scope) -> None:
        scope.bind(name, meaning)
        if name in scope.shared and paths_of(meaning):
            self.from_functions[name] = meaning

    def find(self, name: str, scope: Scope) -> Meaning:
        meaning = scope.find(name)
        if not meaning and name in self.from_functions:
            return self.from_functions[name]
        if meaning is None and self.stars and not self.other_star and name not in _BUILTINS:
            return frozenset({f"{self.stars[-1]}.{name}"})  # only a star import could have given it
        return UNKNOWN if meaning is None or len(meaning) > _MOST_MEANINGS else meaning

    def evaluator(self, scope: Scope) -> Evaluator:
        def resolve(node: ast.expr) -> str | Values | None:
            meaning = self.spelled(node, scope)[1] - {PROBE}
            item = min(meaning) if len(meaning) == 1 else OTHER
            return item if item[0] != "<" else self.known.get(item) if isinstance(node, ast.Name) else None

        return Evaluator(resolve)

    def arms(self, test: ast.expr, scope: Scope, guard: Guard) -> tuple[Guard, Guard, bool]:
        """Read a test. Return the guards of the code for true and for false, and whether the release decides it."""
        if PROBE not in self.value(test, scope, guard):
            return guard, guard, False
        if (holding := self.evaluator(scope).holds_in(test)) is None:
            return guard | Guard.UNREACHED, guard | Guard.UNREACHED, False
        return guard | skipped_in(versions.span() - holding), guard | skipped_in(holding), True

    def demand(self, line: int, stopping: Guard, scope: Scope, guard: Guard) -> None:
        """Note that a module raises or exits in every release that the guard `stopping` does not skip."""
        if scope.parent is None and len(scope.layers) == 1:
            passing = frozenset(release for release in versions.RELEASES if stopping & skipped_in({release}))
            self.uses.demands.append((line, passing, guard))

    def block(self, body: list[ast.stmt], scope: Scope, guard: Guard) -> None:
        for node in body:
            if isinstance(node, ast.If):
                guard = self.branches(node, scope, guard)
            else:
                self.statement(node, scope, guard)

    def branches(self, node: ast.If, scope: Scope, guard: Guard) -> Guard:
        """Read an `if` with its `elif`s, and return the guard of the code that follows."""
        arms: list[tuple[list[ast.stmt], Guard, bool]] = []
        rest: list[ast.stmt] = [node]
        inner, is_decided = guard, True
        while len(rest) == 1 and isinstance(arm := rest[0], ast.If):
            taken, inner, is_known = self.arms(arm.test, scope, inner)
            arms.append((arm.body, taken, is_decided := is_decided and is_known))
            rest = arm.orelse
        outcomes, after = [], guard
        for body, within, is_sure in [*arms, (rest, inner, is_decided)]:
            with scope.branch() as bound:
                self.block(body, scope, within)
            if guards.leaves(body):
                after |= skipped_in(versions.span()) & ~int(within) if is_sure else within & Guard.UNREACHED
            elif is_sure and guards.gives_up(body):
                self.demand(body[-1].lineno, within, scope, guard)
            if not (guards.gives_up(body) or (body and isinstance(body[-1], ast.Return))):
                outcomes.append(bound)
        scope.join(outcomes)
        return after

    def statement(self, node: ast.stmt, scope: Scope, guard: Guard) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self.assign(target, value, scope, guard)
            case ast.Expr(value) | ast.Return(ast.expr() as value):
                self.value(value, scope, guard)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.values(node.decorator_list, scope, guard)
                annotations = [node.returns, *(parameter.annotation for parameter in _parameters(node.args))]
                self.values(annotations, scope, guard | Guard.UNREACHED if self.lazy_annotations else guard)
                self.function(node, scope, guard)
                self.bind(node.name, UNKNOWN, scope)
            case ast.ClassDef():
                self.values([*node.decorator_list, *node.bases, *node.keywords], scope, guard)
                self.block(node.body, Scope(scope, is_class=True), guard)
                self.bind(node.name, UNKNOWN, scope)
            case ast.Import():
                self.import_modules(node, scope, guard)
            case ast.ImportFrom():
                self.import_names(node, scope, guard)
            case ast.AnnAssign(target, annotation, given):
                runs = not self.lazy_annotations and (scope.is_class or scope.parent is None)
                self.value(annotation, scope, guard if runs else guard | Guard.UNREACHED)
                if given is not None:
                    self.assign(target, given, scope, guard)
            case ast.Assert(test, message):
                _, failing, is_sure = self.arms(test, scope, guard)
                if is_sure:
                    self.demand(node.lineno, failing, scope, guard)
                self.values([message], scope, failing)
            case ast.Try() | ast.TryStar():
                self.attempt(node, scope, guard)
            case ast.For() | ast.AsyncFor() | ast.While():
                self.values([node.test] if isinstance(node, ast.While) else [node.iter, node.target], scope, guard)
                with scope.branch() as bound:
                    self.block(node.body, scope, guard)
                scope.join([bound, {}])
                self.block(node.orelse, scope, guard)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    self.values([entered := item.context_expr, item.optional_vars], scope, guard)
                    if isinstance(entered, ast.Call) and guards.last_name(entered.func) in ("suppress", "raises"):
                        guard |= guards.caught(entered.args)
                self.block(body, scope, guard)
            case ast.Match(subject, cases):
                self.value(subject, scope, guard)
                outcomes: list[Bindings] = [{}]
                for case in cases:
                    with scope.branch() as bound:
                        for part in ast.walk(case.pattern):
                            if captured := getattr(part, "name", None) or getattr(part, "rest", None):
                                self.bind(captured, UNKNOWN, scope)
                        self.values([case.pattern, case.guard], scope, guard)
                        self.block(case.body, scope, guard)
                    outcomes.append(bound)
                scope.join(outcomes)
            case ast.Global(shared) | ast.Nonlocal(shared):
                scope.shared.update(shared)
            case _:
                self.values(ast.iter_child_nodes(node), scope, guard)

    def attempt(self, node: ast.Try | ast.TryStar, scope: Scope, guard: Guard) -> None:
        survived = guards.survived(node.handlers)
        # A handler for a missing name runs only on a MindSpore that lacks it.
        is_fallback = survived & (Guard.IMPORT | Guard.ATTRIBUTE)
        before = len(self.uses.names)
        with scope.branch() as tried:
            self.block(node.body, scope, guard | survived)
            probes = is_fallback and len(self.uses.names) > before
            lacking = [use for use in self.uses.names[before:] if all(use.absences())] if probes else []
            fails = any(use.failure & survived and use.guard == guard | survived for use in lacking)
            self.block(node.orelse, scope, guard | Guard.UNREACHED if probes else guard)
        outcomes = [tried]
        for handler in node.handlers:
            with scope.branch() as bound:
                self.values([handler.type], scope, guard)
                if handler.name:
                    self.bind(handler.name, UNKNOWN, scope)
                runs = not probes or (fails and len(node.handlers) == 1)
                self.block(handler.body, scope, guard if runs else guard | Guard.UNREACHED)
            if probes:  # such as HAS_MINT = False
                flags = [s.targets[0] for s in handler.body if isinstance(s, ast.Assign) and _is_flag(s.value)]
                bound.update({flag.id: frozenset({PROBE}) for flag in flags if isinstance(flag, ast.Name)})
            if not guards.gives_up(handler.body):
                outcomes.append(bound)
        scope.join(outcomes)
        self.block(node.finalbody, scope, guard)

    def import_modules(self, node: ast.Import, scope: Scope, guard: Guard) -> None:
        for alias in node.names:
            top, meaning = alias.name.partition(".")[0], IMPORTED
            if _is_mindspore(alias.name):
                self.uses.names.append(Use([alias.name], alias.lineno, guard, imports=alias.name))
                meaning = alias.name if alias.asname else top
            self.bind(alias.asname or top, frozenset({meaning}), scope)

    def import_names(self, node: ast.ImportFrom, scope: Scope, guard: Guard) -> None:
        module = node.module or ""
        ours = _is_mindspore(module) and not node.level
        self.lazy_annotations |= module == "__future__" and any(alias.name == "annotations" for alias in node.names)
        for alias in node.names:
            path = module if alias.name == "*" else f"{module}.{alias.name}"
            if ours:
                self.uses.names.append(Use([path], alias.lineno, guard, imports=module))
            if alias.name != "*":
                self.bind(alias.asname or alias.name, frozenset({path if ours else IMPORTED}), scope)
            elif ours and names.exported(module):
                self.stars.append(module)
                scope.layers[-1].update({name: frozenset({f"{module}.{name}"}) for name in names.exported(module)})
            else:
                self.other_star = True

    def function(self, node: _Function, scope: Scope, guard: Guard) -> None:
        self.values([*node.args.defaults, *node.args.kw_defaults], scope, guard)
        self.later.append((node, scope, guard & Guard.SKIPPED))

    def assign(self, target: ast.expr, value: ast.expr, scope: Scope, guard: Guard) -> None:
        pairs = [(target, value)]
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
            pairs = list(zip(target.elts, value.elts, strict=True))
        for place, given, meaning in [(place, given, self.kept(given, scope, guard)) for place, given in pairs]:
            if isinstance(place, ast.Name):
                self.bind(place.id, meaning, scope)
            else:
                self.value(place, scope, guard)
            self.uses.receivers.assigned(place, given, scope)

    def kept(self, node: ast.expr, scope: Scope, guard: Guard) -> Meaning:
        """Read the right side of an assignment. If it asks what MindSpore has, keep the answers."""
        meaning = self.value(node, scope, guard)
        if PROBE not in meaning or (values := self.evaluator(scope).values(node)) is None:
            return meaning
        self.known[key := f"<values {len(self.known)}>"] = values
        return frozenset({PROBE, key})

    def values(self, nodes: Iterable[ast.AST | None], scope: Scope, guard: Guard) -> bool:
        """Read expressions, and return whether any of them asks what MindSpore has. Long chains need no recursion."""
        probes = False
        pending: list[Any] = list(nodes)[::-1]
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind is ast.Name or kind is ast.Attribute:
                probes |= PROBE in self.chain(node, None, scope, guard, pending)
            elif kind is ast.Call:
                pending += [keyword.value for keyword in node.keywords] + node.args
                probes |= self.call(node, scope, guard, pending)
            elif kind is ast.Constant or not issubclass(kind, ast.AST):
                continue
            elif kind is ast.IfExp or kind is ast.BoolOp or kind is ast.NamedExpr:
                probes |= PROBE in self.value(node, scope, guard)
            elif kind is ast.Lambda:
                self.function(node, scope, guard)
            elif isinstance(node, _COMPREHENSIONS):
                probes |= self.comprehension(node, scope, guard)
            else:
                if kind is ast.Compare and (wrong := self.evaluator(scope).misordered(node)) is not None:
                    self.uses.text_orders.append((node.lineno, wrong))
                for name in node._fields:
                    child = getattr(node, name, None)
                    if type(child) is list:
                        pending += child[::-1]
                    elif name not in ("ctx", "op"):
                        pending.append(child)
        return probes

    def value(self, node: ast.expr, scope: Scope, guard: Guard) -> Meaning:
        """Read one expression, and return what a name that is bound to it stands for."""
        match node:
            case ast.Name() | ast.Attribute():
                inside: list[Any] = []
                meaning = self.chain(node, None, scope, guard, inside)
                return frozenset({PROBE}) if inside and self.values(inside, scope, guard) else meaning
            case ast.Constant(None):
                return frozenset()  # a placeholder, as in `except ImportError: ms = None`
            case ast.IfExp(test, body, orelse):
                taken, other, _ = self.arms(test, scope, guard)
                return self.value(body, scope, taken) | self.value(orelse, scope, other)
            case ast.BoolOp(_, operands):
                meaning = frozenset()
                for operand in operands:
                    meaning |= self.value(operand, scope, guard | Guard.UNREACHED if PROBE in meaning else guard)
                return meaning
            case ast.NamedExpr(target, given):
                self.bind(target.id, meaning := self.value(given, scope, guard), scope)
                return meaning
        return frozenset({PROBE}) if self.values([node], scope, guard) else UNKNOWN

    def comprehension(self, node: Any, outer: Scope, guard: Guard) -> bool:
        scope, probes = Scope(outer), False
        for index, loop in enumerate(node.generators):
            probes |= self.values([loop.iter], scope if index else outer, guard)
            self.value(loop.target, scope, guard)
            if self.values(loop.ifs, scope, guard):
                guard |= Guard.UNREACHED
        return (
            self.values([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt], scope, guard)
            or probes
        )

    def call(self, node: ast.Call, scope: Scope, guard: Guard, pending: list[Any]) -> bool:
        probes = PROBE in self.chain(node.func, node, scope, guard, pending)
        function = node.func.id if isinstance(node.func, ast.Name) else ""
        if function not in ("hasattr", "getattr", "setattr", "dir") or not node.args:
            return probes
        owners = paths_of(self.spelled(node.args[0], scope)[1])
        match function, node.args[1:]:
            case "setattr", [ast.Constant(str(name)), _]:
                self.uses.assigned.update(f"{owner}.{name}" for owner in owners)
            case "getattr", [ast.Constant(str(name))] if owners and name.isidentifier():
                self.uses.names.append(Use([f"{owner}.{name}" for owner in owners], node.lineno, guard, bases=owners))
            case ("hasattr", _) | ("dir", _) | ("getattr", [_, _]):
                return bool(owners)
        return False

    def spelled(self, node: ast.AST, scope: Scope) -> tuple[ast.AST, Meaning, list[str]]:
        """Return the root of a chain of attributes, what the chain stands for, and the root's own paths."""
        attributes = []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        meaning = self.find(node.id, scope) if isinstance(node, ast.Name) else UNKNOWN
        if meaning is UNKNOWN:
            return node, meaning, []
        suffix = "".join(f".{name}" for name in attributes[::-1])
        extended = (item if item[0] == "<" else item + suffix for item in meaning)
        return (
            node,
            frozenset(OTHER if item.count(".") > _LONGEST_PATH else item for item in extended),
            paths_of(meaning),
        )

    def chain(self, node: Any, call: ast.Call | None, scope: Scope, guard: Guard, pending: list[Any]) -> Meaning:
        """Read a name or a chain of attributes. A root that is some other expression joins `pending`."""
        root, meaning, bases = self.spelled(node, scope)
        if not isinstance(root, ast.Name):
            pending.append(root)
        paths = paths_of(meaning) if bases else []
        if type(getattr(node, "ctx", None)) in (ast.Store, ast.Del):
            if isinstance(node, ast.Name):
                self.bind(node.id, UNKNOWN, scope)
            elif isinstance(node, ast.Attribute):
                self.uses.assigned.update(paths)
                self.chain(node.value, None, scope, guard, [])
            return UNKNOWN
        if paths:
            certain = len(paths) == len(meaning)
            bound = isinstance(root, ast.Name) and scope.find(root.id) is not None
            self.uses.names.append(
                Use(
                    paths,
                    node.lineno,
                    guard if certain else guard | Guard.UNREACHED,
                    call,
                    bases=bases if bound else [],
                )
            )
            if any(path.startswith(("mindspore.__version__", "mindspore.version.")) for path in paths):
                return frozenset({PROBE})
        elif meaning is UNKNOWN or IMPORTED in meaning:
            if call is not None and meaning is UNKNOWN and isinstance(node, ast.Attribute):
                self.uses.receivers.called(call, node, scope)
            if guards.is_probe_name(guards.last_name(node)):
                return frozenset({PROBE})
        return meaning


def _is_flag(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, bool)


def _parameters(arguments: ast.arguments) -> list[ast.arg]:
    listed = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg]
    return [parameter for parameter in listed if parameter is not None]


def uses_of(tree: ast.Module) -> Uses:
    """List a file's uses. If a function binds a global to part of MindSpore, the file is read again, knowing it."""
    from_functions: Bindings = {}
    uses = _Reader(from_functions).read(tree)
    return _Reader(from_functions).read(tree) if from_functions else uses
