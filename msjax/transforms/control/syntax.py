"""The AST pass. It turns each construct whose meaning depends on a value into a call of `statements`.

    if x > 0:          def _ms_then():
        y = x    ->        nonlocal y
                           y = x
                       _ms.if_(x > 0, _ms_then, _ms_else, _ms.Names(("y",)))

On Python values these calls do what the statement did. Reads of variables and attributes become calls too, which
guard them, and so do the assignments that mean something else in a graph.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence, Set
from typing import Any

from msjax.transforms.control.jumps import Jumps
from msjax.transforms.control.trees import (
    ORIGINAL,
    RUNTIME,
    assigned_in,
    chain,
    expression,
    loads_in,
    looks_at_frame,
    needs_its_frame,
    read_before_bound,
    statements,
    walk,
)

_AUGMENTED = {
    ast.Add: "iadd", ast.Sub: "isub", ast.Mult: "imul", ast.Div: "itruediv", ast.FloorDiv: "ifloordiv", ast.Mod: "imod",
    ast.Pow: "ipow", ast.MatMult: "imatmul", ast.LShift: "ilshift", ast.RShift: "irshift", ast.BitAnd: "iand",
    ast.BitOr: "ior", ast.BitXor: "ixor",
}  # fmt: skip


class Meanings(ast.NodeTransformer):
    """Rewrites the calls, reads and assignments of one function, and of those nested in it."""

    def __init__(self, variables: Set[str], stages: bool) -> None:
        self._variables, self._stages = variables, stages  # those that the outermost function takes from outside
        self._first_argument: str | None = None
        self._locals: set[str] = set()
        self._enclosing: set[str] = set()  # the local variables of the functions around this one
        self._outside: set[str] = set()  # variables that belong to other functions, or to the module

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        inner = Rewriter(self._variables, self._stages)
        if not self._stages or needs_its_frame(node):
            inner = Meanings(self._variables, self._stages)  # type: ignore[assignment]
        inner._first_argument = next((a.arg for a in (*node.args.posonlyargs, *node.args.args)), None)
        declarations = [n for n in walk(node.body) if isinstance(n, (ast.Global, ast.Nonlocal))]
        inner._outside = {name for n in declarations for name in n.names}
        arguments = {a.arg for a in ast.walk(node.args) if isinstance(a, ast.arg)}
        inner._locals = (assigned_in(node.body) | arguments) - inner._outside
        guards = [f"{RUNTIME}.declared({ORIGINAL}, {name!r})" for name in sorted(inner._outside & self._variables)]
        # In a graph, a local variable that is read before it is bound starts from the global of that name.
        inner._enclosing = self._enclosing | self._locals
        starts = [
            f"if {RUNTIME}.has_global({ORIGINAL}, {name!r}): {name} = {RUNTIME}.initial({ORIGINAL}, {name!r})"
            for name in sorted((read_before_bound(node.body, arguments) & inner._locals) - inner._enclosing)
        ]
        node.body = [*declarations, *statements("\n".join([RUNTIME, *guards, *starts]), node), *inner._body(node)]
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
        return [*statements(f"{RUNTIME}.raising()", node), self.generic_visit(node)]

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:
            node.body = statements(f"with {RUNTIME}.catching():\n BODY", node, BODY=node.body)
            node.handlers.insert(0, statements(f"try: pass\nexcept {RUNTIME}.SIGNALS: raise", node)[0].handlers[0])
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.In, ast.NotIn)):
            found = expression(f"{RUNTIME}.is_in(A, B)", node, A=node.left, B=node.comparators[0])
            return found if isinstance(node.ops[0], ast.In) else expression(f"{RUNTIME}.not_(A)", node, A=found)
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            found = expression(f"{RUNTIME}.is_(A, B)", node, A=node.left, B=node.comparators[0])
            return found if isinstance(node.ops[0], ast.Is) else expression(f"{RUNTIME}.not_(A)", node, A=found)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, reads_frame = node.func.id if isinstance(node.func, ast.Name) else None, looks_at_frame(node)
        self.generic_visit(node)
        if reads_frame:
            return node
        if name == "super" and not node.args and self._first_argument:
            return expression(f"super(__class__, {self._first_argument})", node)
        if name == "print":
            node.args = [self._deferred(a) if isinstance(a, ast.JoinedStr) else a for a in node.args]
        node.func = expression(f"{RUNTIME}.callee(F)", node.func, F=node.func)
        return node

    @staticmethod
    def _deferred(text: ast.JoinedStr) -> ast.expr:
        """Keep an f-string's values apart from its text, so that it can be formatted when the program runs."""
        fields = [part for part in text.values if isinstance(part, ast.FormattedValue)]
        values = ast.copy_location(ast.Tuple([field.value for field in fields], ast.Load()), text)
        for i, field in enumerate(fields):
            field.value = expression(f"_ms_values[{i}]", text)
        return expression(f"{RUNTIME}.Text(lambda _ms_values: TEXT, VALUES)", text, TEXT=text, VALUES=values)

    def visit_withitem(self, node: ast.withitem) -> ast.AST:
        self.generic_visit(node)
        node.context_expr = expression(f"{RUNTIME}.managed(A)", node.context_expr, A=node.context_expr)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.guard, node.body = node.guard and self.visit(node.guard), self._statements(node.body)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and node.id in self._variables and node.id not in self._locals:
            return expression(f"{RUNTIME}.variable({ORIGINAL}, {node.id!r}, NAME)", node, NAME=node)
        return node

    def _index(self, node: ast.expr) -> ast.expr:
        holder = expression(f"{RUNTIME}.INDEX[0]", node)
        holder.slice = self.visit(node)  # type: ignore[attr-defined]
        return holder

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.ctx, ast.Del):
            self.generic_visit(node)
            node.value = expression(f"{RUNTIME}.changing(A)", node, A=node.value)
            return node
        if isinstance(node.ctx, ast.Load):
            return expression(f"{RUNTIME}.item(A, B)", node, A=self.visit(node.value), B=self._index(node.slice))
        root, indices = chain(node)
        holder = f"lambda: {root.id}" if isinstance(root, ast.Name) and root.id in self._locals else None
        target: Any = expression(f"{RUNTIME}.Item(ROOT, {holder}).value", node, ROOT=self.visit(root))
        target.ctx = node.ctx
        target.value.args += map(self._index, indices)
        return target

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == RUNTIME:
            return node
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return expression(f"{RUNTIME}.attribute(A, {node.attr!r})", node, A=node.value)
        node.value = expression(f"{RUNTIME}.assignable(A, {node.attr!r})", node, A=node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target, name = node.target, _AUGMENTED[type(node.op)]
        if isinstance(target, ast.Name):
            return statements(
                f"{target.id} = {RUNTIME}.augmented({name!r}, {target.id}, B)", node, B=self.visit(node.value)
            )
        if isinstance(target, ast.Attribute):
            template = f"{RUNTIME}.Attribute(A, {target.attr!r}).augment({name!r}, B)"
            return statements(template, node, A=self.visit(target.value), B=self.visit(node.value))
        return self.generic_visit(node)


class Rewriter(Meanings):
    """Rewrites the control flow too."""

    def _body(self, node: ast.FunctionDef) -> list[ast.stmt]:
        self._globals = {name for n in walk(node.body) if isinstance(n, ast.Global) for name in n.names}
        node.body = Jumps().lower(node)
        own = assigned_in(node.body) - self._outside
        nested = {name for n in ast.walk(node) if isinstance(n, ast.Nonlocal) for name in n.names}
        self._shared, self._loads = nested & self._locals, loads_in(node)  # nested functions assign the first
        # An annotation makes a variable local without binding it, so that `nonlocal` can find it.
        return [*statements("\n".join(f"{name}: object" for name in sorted(own)), node), *self._statements(node.body)]

    def _nested(self, header: str, block: Sequence[ast.stmt], names: set[str], at: ast.AST) -> list[ast.stmt]:
        groups = (("global", names & self._globals), ("nonlocal", names - self._globals))
        scopes = "".join(f" {keyword} {', '.join(sorted(group))}\n" for keyword, group in groups if group)
        return statements(f"def {header}:\n{scopes} BODY\n pass", at, BODY=self._statements(block))

    def _names(self, node: ast.stmt) -> tuple[set[str], str]:
        """Return the variables that a statement may assign, and the expression that describes them at run time."""
        names = assigned_in([node], self._locals) | self._shared
        used_elsewhere = sorted(names & set(self._loads - loads_in(node)))
        fields = (sorted(names - self._outside), used_elsewhere, sorted(names & self._outside))
        return names, f"{RUNTIME}.Names({', '.join(repr(tuple(field)) for field in fields)})"

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        names, described = self._names(node)
        call = f"{RUNTIME}.if_(TEST, _ms_then, _ms_else, {described}, {hasattr(node, 'is_guard')})"
        return [
            *self._nested("_ms_then()", node.body, names, node),
            *self._nested("_ms_else()", node.orelse, names, node),
            *statements(call, node, TEST=self._condition(node.test)),
        ]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        names, described = self._names(node)
        (test,) = self._nested("_ms_test()", [], names, node)
        test.body[-1:] = statements("return TEST", node, TEST=self._condition(node.test))  # type: ignore[attr-defined]
        call = f"{RUNTIME}.while_(_ms_test, _ms_body, {described}, {self._stop(node)})"
        return [test, *self._nested("_ms_body()", node.body, names, node), *statements(call, node)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        names, described = self._names(node)
        (take,) = statements("_ = _ms_item", node)
        take.targets = [node.target]
        call = f"{RUNTIME}.for_(ITEMS, _ms_body, {described}, {self._stop(node)})"
        body = self._nested("_ms_body(_ms_item)", [take, *node.body], names, node)
        return [*body, *statements(call, node, ITEMS=self.visit(node.iter))]

    @staticmethod
    def _stop(node: ast.For | ast.While) -> str:
        return f"lambda: {getattr(node, 'stop', False)}"

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        template = f"if not TEST:\n raise AssertionError({'MESSAGE' if node.msg else ''})"
        return self._statements(statements(template, node, TEST=node.test, MESSAGE=node.msg or node.test))

    def _condition(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        return self.visit_BoolOp(node, as_truth=True) if isinstance(node, ast.BoolOp) else self.visit(node)

    def visit_BoolOp(self, node: ast.BoolOp, as_truth: bool = False) -> Any:
        if any(isinstance(part, ast.NamedExpr) for part in walk(node.values[1:])):  # it would bind inside a lambda
            return self.generic_visit(node)
        *firsts, result = map(self._condition if as_truth else self.visit, node.values)
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        for first in reversed(firsts):
            result = expression(f"{RUNTIME}.{name}(A, lambda: B, {as_truth})", node, A=first, B=result)
        return result

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if any(isinstance(part, ast.NamedExpr) for part in walk([node.body, node.orelse])):
            return self.generic_visit(node)
        parts = {"TEST": self._condition(node.test), "A": self.visit(node.body), "B": self.visit(node.orelse)}
        return expression(f"{RUNTIME}.either(TEST, lambda: A, lambda: B)", node, **parts)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return expression(f"{RUNTIME}.not_(A)", node, A=self._condition(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if (visited := super().visit_Compare(node)) is not node:
            return visited
        if len(node.ops) == 1 or any(isinstance(part, ast.NamedExpr) for part in walk([node])):
            return node
        # a < b < c is (lambda v0, v1: v0 < v1 and (lambda v2: v1 < v2)(c))(a, b), with each operand evaluated once.
        result = None
        for i in reversed(range(len(node.ops))):
            pair = expression(f"_ms_v{i} < _ms_v{i + 1}", node)
            pair.ops = [node.ops[i]]  # type: ignore[attr-defined]
            body = pair if result is None else expression(f"{RUNTIME}.and_(A, lambda: B, True)", node, A=pair, B=result)
            call = f"(lambda _ms_v{i + 1}: BODY)(RIGHT)" if i else "(lambda _ms_v0, _ms_v1: BODY)(LEFT, RIGHT)"
            result = expression(call, node, BODY=body, LEFT=node.left, RIGHT=node.comparators[i])
        return result
