"""Turning `break`, `continue` and `return` into flags, since they cannot leave the functions that blocks become."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence

from msjax.transforms.control.trees import (
    LOOPS,
    RESULT,
    RETURNED,
    RUNTIME,
    SCOPES,
    statements,
    walk,
)


class Jumps:
    """Replaces the `break`, `continue` and `return` of one function by flags, and guards what they would skip."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def lower(self, function: ast.FunctionDef) -> list[ast.stmt]:
        branches = [node for node in walk(function.body) if isinstance(node, (ast.If, *LOOPS))]
        self._lowers_returns = any(isinstance(node, ast.Return) for node in walk(branches))
        if not self._lowers_returns:
            return self._block(function.body, [])[0]
        last = function.body[-1]
        endless = isinstance(last, ast.While) and isinstance(last.test, ast.Constant) and last.test.value
        falls_off = not endless or any(isinstance(n, ast.Break) for n in walk(last.body, SCOPES + LOOPS))  # type: ignore[attr-defined]
        body, _ = self._block(function.body + (statements("return None", last) if falls_off else []), [])
        template = f"{RETURNED}, {RESULT} = False, {RUNTIME}.UNSET\nBODY\nreturn {RESULT}"
        return statements(template, last, BODY=body)

    def _block(self, block: Sequence[ast.stmt], loops: list[int]) -> tuple[list[ast.stmt], set[str]]:
        """Return the lowered statements, and the kinds of jump by which they may be left."""
        done: list[ast.stmt] = []
        for i, statement in enumerate(block):
            lowered, jumps = self._statement(statement, loops)
            done += lowered
            if isinstance(statement, (ast.Break, ast.Continue, ast.Return)):
                return done, jumps
            if jumps:
                rest, later = self._block(block[i + 1 :], loops)
                return done + self._guarded(rest, loops, jumps), jumps | later
        return done, set()

    def _guarded(self, block: list[ast.stmt], loops: list[int], jumps: set[str]) -> list[ast.stmt]:
        if not block or not jumps:
            return block
        flag = f"_ms_skip{loops[-1]}" if loops else RETURNED
        # Setting the flag again tells the merge that the other side's variables no longer matter.
        settled = [flag, *([RETURNED] if jumps == {"return"} else [])]
        (guard,) = statements(
            f"if {flag}:\n {' = '.join(dict.fromkeys(settled))} = True\nelse:\n REST", block[0], REST=block
        )
        guard.is_guard = True
        return [guard]

    def _statement(self, node: ast.stmt, loops: list[int]) -> tuple[list[ast.stmt], set[str]]:
        if isinstance(node, ast.Continue):
            return statements(f"_ms_skip{loops[-1]} = True", node), {"continue"}
        if isinstance(node, ast.Break):
            return statements(f"_ms_skip{loops[-1]} = _ms_stop{loops[-1]} = True", node), {"break"}
        if isinstance(node, ast.Return) and self._lowers_returns:
            flags = " = ".join([RETURNED, *(f"_ms_{kind}{n}" for n in loops for kind in ("skip", "stop"))])
            return statements(f"{RESULT} = VALUE\n{flags} = True", node, VALUE=node.value or ast.Constant(None)), {
                "return"
            }
        if isinstance(node, LOOPS):
            return self._loop(node, loops)
        jumps: set[str] = set()
        holders = (
            [] if isinstance(node, SCOPES) else [node, *getattr(node, "handlers", []), *getattr(node, "cases", [])]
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
            node.body = statements(f"_ms_skip{n} = False\nBODY\n_ms_skip{n} = False", node, BODY=node.body)
        if jumps - {"continue"}:
            node.stop = f"_ms_stop{n}"  # type: ignore[union-attr]
            before = statements(f"_ms_stop{n} = False", node)
            after = after and statements(f"if not _ms_stop{n}:\n ELSE", node, ELSE=after)
        return [*before, node, *after], (jumps & {"return"}) | later
