"""The AST pass. It turns each construct whose meaning depends on a value into a call of `statements`.

    if x > 0:          def _ms_then():
        y = x    ->        nonlocal y
                           y = x
                       _ms.if_(x > 0, _ms_then, _ms_else, _ms.Names(("y",)))

On Python values these calls do what the statement did. `break`, `continue` and `return` first become flags, since
they cannot leave the nested functions. Reads of variables and attributes become calls too, which guard them, and so
do the assignments that mean something else in a graph.
"""

from __future__ import annotations

import ast
import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

RUNTIME, ORIGINAL = "_ms", "_ms_original"
RETURNED, RESULT = "_ms_returned", "_ms_result"

_AUGMENTED = {
    ast.Add: "iadd", ast.Sub: "isub", ast.Mult: "imul", ast.Div: "itruediv", ast.FloorDiv: "ifloordiv", ast.Mod: "imod",
    ast.Pow: "ipow", ast.MatMult: "imatmul", ast.LShift: "ilshift", ast.RShift: "irshift", ast.BitAnd: "iand",
    ast.BitOr: "ior", ast.BitXor: "ixor",
}  # fmt: skip
_LOOPS = (ast.For, ast.While)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def _walk(nodes: Iterable[ast.AST], stop: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    """Yield nodes and their descendants, without entering those of the `stop` types."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, stop):
            pending += [
                c for c in ast.iter_child_nodes(node) if not (isinstance(node, ast.comprehension) and c is node.target)
            ]


def _chain(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """Return the root of `root[i][j]`, and the indices."""
    if not isinstance(node, ast.Subscript):
        return node, []
    root, indices = _chain(node.value)
    return root, [*indices, node.slice]


def _assigned(nodes: Iterable[ast.AST], rebound: Set[str] = frozenset()) -> set[str]:
    """Return the variables that may be bound, with those of `rebound` that have an item assigned."""
    names: set[str] = set()
    for node in _walk(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            names |= {root.id} & rebound if isinstance(root := _chain(node)[0], ast.Name) else set()
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            names.add(name)  # of a def, a class, an exception or a pattern
    return names


def _loads(node: ast.AST) -> collections.Counter[str]:
    names = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    names += [n.target.id for n in ast.walk(node) if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name)]
    return collections.Counter(names)


def _needs_its_frame(function: ast.FunctionDef) -> bool:
    """Whether a function yields, or looks at its own variables, so that its blocks cannot become functions."""
    return any(
        isinstance(node, (ast.Yield, ast.YieldFrom, ast.Await)) or _reads_frame(node) for node in _walk(function.body)
    )


def _reads_frame(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return False
    return node.func.id in ("eval", "exec") or (node.func.id in ("locals", "vars", "dir") and not node.args)


def _code(template: str, at: ast.AST, **parts: ast.expr | list[ast.stmt]) -> list[Any]:
    """Parse `template`, placed at the line of `at`, with `parts` in place of the names that they are given under."""
    tree = ast.parse(template)
    for node in ast.walk(tree):
        if "lineno" in node._attributes:
            ast.copy_location(node, at)
            node.end_lineno, node.end_col_offset = node.lineno, node.col_offset  # type: ignore[attr-defined]

    class Fill(ast.NodeTransformer):
        def visit_Expr(self, node: ast.Expr) -> Any:
            block = parts.get(node.value.id) if isinstance(node.value, ast.Name) else None
            return block if isinstance(block, list) else self.generic_visit(node)

        def visit_Name(self, node: ast.Name) -> Any:
            return parts.get(node.id, node)

    return Fill().visit(tree).body


def _expression(template: str, at: ast.AST, **parts: ast.expr) -> ast.expr:
    return _code(template, at, **parts)[0].value


class _Jumps:
    """Replaces the `break`, `continue` and `return` of one function by flags, and guards what they would skip."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def lower(self, function: ast.FunctionDef) -> list[ast.stmt]:
        branches = [node for node in _walk(function.body) if isinstance(node, (ast.If, *_LOOPS))]
        self._lowers_returns = any(isinstance(node, ast.Return) for node in _walk(branches))
        if not self._lowers_returns:
            return self._block(function.body, [])[0]
        last = function.body[-1]
        endless = isinstance(last, ast.While) and isinstance(last.test, ast.Constant) and last.test.value
        falls_off = not endless or any(isinstance(n, ast.Break) for n in _walk(last.body, _SCOPES + _LOOPS))  # type: ignore[attr-defined]
        body, _ = self._block(function.body + (_code("return None", last) if falls_off else []), [])
        template = f"{RETURNED}, {RESULT} = False, {RUNTIME}.UNSET\nBODY\nreturn {RESULT}"
        return _code(template, last, BODY=body)

    def _block(self, statements: Sequence[ast.stmt], loops: list[int]) -> tuple[list[ast.stmt], set[str]]:
        """Return the lowered statements, and the kinds of jump by which they may be left."""
        done: list[ast.stmt] = []
        for i, statement in enumerate(statements):
            lowered, jumps = self._statement(statement, loops)
            done += lowered
            if isinstance(statement, (ast.Break, ast.Continue, ast.Return)):
                return done, jumps
            if jumps:
                rest, later = self._block(statements[i + 1 :], loops)
                return done + self._guarded(rest, loops, jumps), jumps | later
        return done, set()

    def _guarded(self, block: list[ast.stmt], loops: list[int], jumps: set[str]) -> list[ast.stmt]:
        if not block or not jumps:
            return block
        flag = f"_ms_skip{loops[-1]}" if loops else RETURNED
        # Setting the flag again tells the merge that the other side's variables no longer matter.
        settled = [flag, *([RETURNED] if jumps == {"return"} else [])]
        (guard,) = _code(
            f"if {flag}:\n {' = '.join(dict.fromkeys(settled))} = True\nelse:\n REST", block[0], REST=block
        )
        guard.is_guard = True
        return [guard]

    def _statement(self, node: ast.stmt, loops: list[int]) -> tuple[list[ast.stmt], set[str]]:
        if isinstance(node, ast.Continue):
            return _code(f"_ms_skip{loops[-1]} = True", node), {"continue"}
        if isinstance(node, ast.Break):
            return _code(f"_ms_skip{loops[-1]} = _ms_stop{loops[-1]} = True", node), {"break"}
        if isinstance(node, ast.Return) and self._lowers_returns:
            flags = " = ".join([RETURNED, *(f"_ms_{kind}{n}" for n in loops for kind in ("skip", "stop"))])
            return _code(f"{RESULT} = VALUE\n{flags} = True", node, VALUE=node.value or ast.Constant(None)), {"return"}
        if isinstance(node, _LOOPS):
            return self._loop(node, loops)
        jumps: set[str] = set()
        holders = (
            [] if isinstance(node, _SCOPES) else [node, *getattr(node, "handlers", []), *getattr(node, "cases", [])]
        )
        for holder, field in itertools.product(holders, ("body", "orelse", "finalbody")):
            if block := getattr(holder, field, None):
                block, found = self._block(block, loops)
                is_try_else = isinstance(holder, ast.Try) and field == "orelse"
                setattr(holder, field, self._guarded(block, loops, jumps) if is_try_else else block)
                jumps |= found
        return [node], jumps

    def _loop(self, node: ast.For | ast.While, loops: list[int]) -> tuple[list[ast.stmt], set[str]]:
        n = next(self._numbers)
        node.body, jumps = self._block(node.body, [*loops, n])
        (after, later), node.orelse = self._block(node.orelse, loops), []
        before = []
        if jumps:
            node.body = _code(f"_ms_skip{n} = False\nBODY\n_ms_skip{n} = False", node, BODY=node.body)
        if jumps - {"continue"}:
            node.stop = f"_ms_stop{n}"  # type: ignore[union-attr]
            before = _code(f"_ms_stop{n} = False", node)
            after = after and _code(f"if not _ms_stop{n}:\n ELSE", node, ELSE=after)
        return [*before, node, *after], (jumps & {"return"}) | later


class _Meanings(ast.NodeTransformer):
    """Rewrites the calls, reads and assignments of one function, and of those nested in it."""

    def __init__(self, variables: Set[str], stages: bool) -> None:
        self._variables, self._stages = variables, stages  # those that the outermost function takes from outside
        self._first_argument: str | None = None
        self._locals: set[str] = set()
        self._outside: set[str] = set()  # variables that belong to other functions, or to the module

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        inner = Rewriter(self._variables, self._stages)
        if not self._stages or _needs_its_frame(node):
            inner = _Meanings(self._variables, self._stages)  # type: ignore[assignment]
        inner._first_argument = next((a.arg for a in (*node.args.posonlyargs, *node.args.args)), None)
        declarations = [n for n in _walk(node.body) if isinstance(n, (ast.Global, ast.Nonlocal))]
        inner._outside = {name for n in declarations for name in n.names}
        arguments = {a.arg for a in ast.walk(node.args) if isinstance(a, ast.arg)}
        inner._locals = (_assigned(node.body) | arguments) - inner._outside
        guards = [f"{RUNTIME}.variable({ORIGINAL}, {name!r})" for name in sorted(inner._outside & self._variables)]
        node.body = [*declarations, *_code("\n".join([RUNTIME, *guards]), node), *inner._body(node)]
        return node

    def _body(self, node: ast.FunctionDef) -> list[ast.stmt]:
        return self._statements(node.body)

    def _statements(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        visited = [self.visit(statement) for statement in block]
        return [s for item in visited for s in (item if isinstance(item, list) else [item])]

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)  # it has moved to the top of the function

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.visit(ast.copy_location(plain, node))

    def visit_Raise(self, node: ast.Raise) -> list[ast.AST]:
        return [*_code(f"{RUNTIME}.raising()", node), self.generic_visit(node)]

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:
            node.body = _code(f"with {RUNTIME}.catching():\n BODY", node, BODY=node.body)
            node.handlers.insert(0, _code(f"try: pass\nexcept {RUNTIME}.SIGNALS: raise", node)[0].handlers[0])
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.In, ast.NotIn)):
            found = _expression(f"{RUNTIME}.is_in(A, B)", node, A=node.left, B=node.comparators[0])
            return found if isinstance(node.ops[0], ast.In) else _expression(f"{RUNTIME}.not_(A)", node, A=found)
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            found = _expression(f"{RUNTIME}.is_(A, B)", node, A=node.left, B=node.comparators[0])
            return found if isinstance(node.ops[0], ast.Is) else _expression(f"{RUNTIME}.not_(A)", node, A=found)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, reads_frame = node.func.id if isinstance(node.func, ast.Name) else None, _reads_frame(node)
        self.generic_visit(node)
        if reads_frame:
            return node
        if name == "super" and not node.args and self._first_argument:
            return _expression(f"super(__class__, {self._first_argument})", node)
        if name == "print":
            node.args = [self._deferred(a) if isinstance(a, ast.JoinedStr) else a for a in node.args]
        node.func = _expression(f"{RUNTIME}.callee(F)", node.func, F=node.func)
        return node

    @staticmethod
    def _deferred(text: ast.JoinedStr) -> ast.expr:
        """Keep an f-string's values apart from its text, so that it can be formatted when the program runs."""
        fields = [part for part in text.values if isinstance(part, ast.FormattedValue)]
        values = ast.copy_location(ast.Tuple([field.value for field in fields], ast.Load()), text)
        for i, field in enumerate(fields):
            field.value = _expression(f"_ms_values[{i}]", text)
        return _expression(f"{RUNTIME}.Text(lambda _ms_values: TEXT, VALUES)", text, TEXT=text, VALUES=values)

    def visit_withitem(self, node: ast.withitem) -> ast.AST:
        self.generic_visit(node)
        node.context_expr = _expression(f"{RUNTIME}.managed(A)", node.context_expr, A=node.context_expr)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.guard, node.body = node.guard and self.visit(node.guard), self._statements(node.body)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and node.id in self._variables and node.id not in self._locals:
            return _expression(f"{RUNTIME}.variable({ORIGINAL}, {node.id!r}, NAME)", node, NAME=node)
        return node

    def _index(self, node: ast.expr) -> ast.expr:
        holder = _expression(f"{RUNTIME}.INDEX[0]", node)
        holder.slice = self.visit(node)  # type: ignore[attr-defined]
        return holder

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.ctx, ast.Del):
            return self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _expression(f"{RUNTIME}.item(A, B)", node, A=self.visit(node.value), B=self._index(node.slice))
        root, indices = _chain(node)
        holder = f"lambda: {root.id}" if isinstance(root, ast.Name) and root.id in self._locals else None
        target: Any = _expression(f"{RUNTIME}.Item(ROOT, {holder}).value", node, ROOT=self.visit(root))
        target.ctx = node.ctx
        target.value.args += map(self._index, indices)
        return target

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == RUNTIME:
            return node
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _expression(f"{RUNTIME}.attribute(A, {node.attr!r})", node, A=node.value)
        node.value = _expression(f"{RUNTIME}.assignable(A, {node.attr!r})", node, A=node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target, name = node.target, _AUGMENTED[type(node.op)]
        if isinstance(target, ast.Name):
            return _code(f"{target.id} = {RUNTIME}.augmented({name!r}, {target.id}, B)", node, B=self.visit(node.value))
        if isinstance(target, ast.Attribute):
            template = f"{RUNTIME}.Attribute(A, {target.attr!r}).augment({name!r}, B)"
            return _code(template, node, A=self.visit(target.value), B=self.visit(node.value))
        return self.generic_visit(node)


class Rewriter(_Meanings):
    """Rewrites the control flow too."""

    def _body(self, node: ast.FunctionDef) -> list[ast.stmt]:
        self._globals = {name for n in _walk(node.body) if isinstance(n, ast.Global) for name in n.names}
        node.body = _Jumps().lower(node)
        own = _assigned(node.body) - self._outside
        nested = {name for n in ast.walk(node) if isinstance(n, ast.Nonlocal) for name in n.names}
        self._shared, self._loads = nested & self._locals, _loads(node)  # nested functions assign the first
        # An annotation makes a variable local without binding it, so that `nonlocal` can find it.
        return [*_code("\n".join(f"{name}: object" for name in sorted(own)), node), *self._statements(node.body)]

    def _nested(self, header: str, block: Sequence[ast.stmt], names: set[str], at: ast.AST) -> list[ast.stmt]:
        groups = (("global", names & self._globals), ("nonlocal", names - self._globals))
        scopes = "".join(f" {keyword} {', '.join(sorted(group))}\n" for keyword, group in groups if group)
        return _code(f"def {header}:\n{scopes} BODY\n pass", at, BODY=self._statements(block))

    def _names(self, node: ast.stmt) -> tuple[set[str], str]:
        """Return the variables that a statement may assign, and the expression that describes them at run time."""
        names = _assigned([node], self._locals) | self._shared
        used_elsewhere = sorted(names & set(self._loads - _loads(node)))
        fields = (sorted(names - self._outside), used_elsewhere, sorted(names & self._outside))
        return names, f"{RUNTIME}.Names({', '.join(repr(tuple(field)) for field in fields)})"

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        names, described = self._names(node)
        call = f"{RUNTIME}.if_(TEST, _ms_then, _ms_else, {described}, {hasattr(node, 'is_guard')})"
        return [
            *self._nested("_ms_then()", node.body, names, node),
            *self._nested("_ms_else()", node.orelse, names, node),
            *_code(call, node, TEST=self._condition(node.test)),
        ]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        names, described = self._names(node)
        (test,) = self._nested("_ms_test()", [], names, node)
        test.body[-1:] = _code("return TEST", node, TEST=self._condition(node.test))  # type: ignore[attr-defined]
        call = f"{RUNTIME}.while_(_ms_test, _ms_body, {described}, {self._stop(node)})"
        return [test, *self._nested("_ms_body()", node.body, names, node), *_code(call, node)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        names, described = self._names(node)
        (take,) = _code("_ = _ms_item", node)
        take.targets = [node.target]
        call = f"{RUNTIME}.for_(ITEMS, _ms_body, {described}, {self._stop(node)})"
        body = self._nested("_ms_body(_ms_item)", [take, *node.body], names, node)
        return [*body, *_code(call, node, ITEMS=self.visit(node.iter))]

    @staticmethod
    def _stop(node: ast.For | ast.While) -> str:
        return f"lambda: {getattr(node, 'stop', False)}"

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        template = f"if not TEST:\n raise AssertionError({'MESSAGE' if node.msg else ''})"
        return self._statements(_code(template, node, TEST=node.test, MESSAGE=node.msg or node.test))

    def _condition(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        return self.visit_BoolOp(node, as_truth=True) if isinstance(node, ast.BoolOp) else self.visit(node)

    def visit_BoolOp(self, node: ast.BoolOp, as_truth: bool = False) -> Any:
        if any(isinstance(part, ast.NamedExpr) for part in _walk(node.values[1:])):  # it would bind inside a lambda
            return self.generic_visit(node)
        *firsts, result = map(self._condition if as_truth else self.visit, node.values)
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        for first in reversed(firsts):
            result = _expression(f"{RUNTIME}.{name}(A, lambda: B, {as_truth})", node, A=first, B=result)
        return result

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if any(isinstance(part, ast.NamedExpr) for part in _walk([node.body, node.orelse])):
            return self.generic_visit(node)
        parts = {"TEST": self._condition(node.test), "A": self.visit(node.body), "B": self.visit(node.orelse)}
        return _expression(f"{RUNTIME}.either(TEST, lambda: A, lambda: B)", node, **parts)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _expression(f"{RUNTIME}.not_(A)", node, A=self._condition(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if (visited := super().visit_Compare(node)) is not node:
            return visited
        if len(node.ops) == 1 or any(isinstance(part, ast.NamedExpr) for part in _walk([node])):
            return node
        # a < b < c is (lambda v0, v1: v0 < v1 and (lambda v2: v1 < v2)(c))(a, b), with each operand evaluated once.
        result = None
        for i in reversed(range(len(node.ops))):
            pair = _expression(f"_ms_v{i} < _ms_v{i + 1}", node)
            pair.ops = [node.ops[i]]  # type: ignore[attr-defined]
            body = (
                pair if result is None else _expression(f"{RUNTIME}.and_(A, lambda: B, True)", node, A=pair, B=result)
            )
            call = f"(lambda _ms_v{i + 1}: BODY)(RIGHT)" if i else "(lambda _ms_v0, _ms_v1: BODY)(LEFT, RIGHT)"
            result = _expression(call, node, BODY=body, LEFT=node.left, RIGHT=node.comparators[i])
        return result
