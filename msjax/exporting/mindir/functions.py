"""The functions of a MindIR file, and the checks that running them is a finite job.

Every value has a name, which is unique in the file. A branch is a `Switch` between two functions, and a loop is a
function that leads to a call of itself.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from msjax.exporting.mindir.values import shown
from msjax.train.checkpoint.contents import Damage

DEEPEST = 64  # calls that are open at once, or tuples inside one another
_MOST_NODES = 2_000_000  # once every call is opened
_LARGEST_TUPLE = 100_000  # items, once every tuple inside it is opened
CALL = "call"  # the operator of a node whose first input is a function
SEQUENCES = ("MakeTuple", "make_tuple", "make_list", "MakeList")


class Node(NamedTuple):
    name: bytes
    operator: str
    attributes: Mapping[str, Any]
    inputs: tuple[bytes, ...]
    declared: Any


@dataclass(eq=False)
class Function:
    name: bytes
    parameters: tuple[bytes, ...]
    nodes: list[Node]
    result: bytes
    captured: tuple[bytes, ...] = ()  # values of the functions around it, which are passed before its parameters
    successors: tuple[bytes, ...] = ()  # the functions that its last node may call for its result

    @property
    def ends_in_call(self) -> bool:
        return bool(self.nodes) and self.nodes[-1].operator == CALL and self.nodes[-1].name == self.result

    def names_read(self) -> list[bytes]:
        return [*(name for node in self.nodes for name in node.inputs), self.result]


def reachable(
    starts: Iterable[bytes], edges: Mapping[bytes, Iterable[bytes]], avoided: Collection[bytes] = ()
) -> set[bytes]:
    found, pending = set(), list(starts)
    while pending:
        if (name := pending.pop()) not in found and name not in avoided:
            found.add(name)
            pending += edges.get(name, ())
    return found


def capture(functions: Mapping[bytes, Function], shared: Collection[bytes]) -> None:
    """Find what each function takes from those around it, for itself or for the functions that it names."""
    own = {name: {*f.parameters, *(node.name for node in f.nodes)} for name, f in functions.items()}
    users = collections.defaultdict(set)
    pending = []
    for name, function in functions.items():
        for read in function.names_read():
            if read in functions:
                users[read].add(name)
            elif read not in shared:
                pending.append((name, read))
    captured: dict[bytes, dict[bytes, None]] = {name: {} for name in functions}
    steps = 0
    while pending:
        name, read = pending.pop()
        if read not in own[name] and read not in captured[name]:
            captured[name][read] = None
            pending += [(user, read) for user in users[name]]
            if (steps := steps + len(users[name])) > _MOST_NODES:
                raise Damage("its functions share too many values")
    for name, function in functions.items():
        function.captured = tuple(captured[name])


def _check_order(function: Function, functions: Mapping[bytes, Function], shared: Collection[bytes]) -> None:
    sizes = dict.fromkeys((*function.captured, *function.parameters), (0, 1))  # the depth and items of each value
    for node in (*function.nodes, Node(b"", "", {}, (function.result,), None)):
        for name in node.inputs:
            for needed in functions[name].captured if name in functions else (name,):
                if needed not in sizes and needed not in shared:
                    raise Damage(f"{shown(needed)} is used before it is computed")
        parts = [sizes.get(name, (0, 1)) for name in node.inputs if node.operator in (*SEQUENCES, "Partial")]
        depth, items = sizes[node.name] = 1 + max((x[0] for x in parts), default=-1), 1 + sum(x[1] for x in parts)
        if depth > DEEPEST or items > _LARGEST_TUPLE:
            raise Damage(f"the tuple {shown(node.name)} nests too deeply")


def _callees(function: Function, functions: Mapping[bytes, Function]) -> dict[bytes, list[bytes]]:
    """Return, for each call, the functions among which it chooses, where the nodes tell."""
    options: dict[bytes, list[bytes]] = {}
    calls: dict[bytes, list[bytes]] = {}
    for node in function.nodes:
        if node.operator in (CALL, "Partial", "Switch", "switch_layer", *SEQUENCES):
            sources = node.inputs[:1] if node.operator in (CALL, "Partial") else node.inputs
            found = (x for name in sources for x in ([name] if name in functions else options.get(name, ())))
            (calls if node.operator == CALL else options)[node.name] = list(dict.fromkeys(found))
    return calls


def _check_ends(
    main: bytes, functions: Mapping[bytes, Function], calls: Mapping[bytes, dict[bytes, list[bytes]]]
) -> None:
    """Work out, from the innermost functions outwards, the fewest nodes that a call of each one runs."""
    waiting = {name: {call for call, options in calls[name].items() if options} for name in functions}
    callers = collections.defaultdict(list)
    for name in functions:
        for call, options in calls[name].items():
            for option in options:
                callers[option].append((name, call))
    size, depth = {name: len(f.nodes) for name, f in functions.items()}, dict.fromkeys(functions, 0)
    ready = collections.deque(name for name in functions if not waiting[name])
    while ready:
        callee = ready.popleft()
        if size[callee] > _MOST_NODES or depth[callee] > DEEPEST:
            raise Damage(f"the calls of {shown(callee)} nest too deeply")
        for name, call in callers[callee]:
            if call in waiting[name]:
                waiting[name].remove(call)
                is_last = functions[name].ends_in_call and call == functions[name].result
                size[name] += size[callee]
                depth[name] = max(depth[name], depth[callee] + (not is_last))
                ready += [] if waiting[name] else [name]
    if waiting[main]:
        raise Damage("its graph refers to itself, and can never return")


def link(main: bytes, functions: Mapping[bytes, Function], shared: Collection[bytes]) -> None:
    """Fill in how the functions refer to one another, and check that. `shared` are the constants and weights."""
    capture(functions, shared)
    if functions[main].captured:
        raise Damage(f"{shown(functions[main].captured[0])} is used, but nothing computes it")
    calls = {}
    for name, function in functions.items():
        _check_order(function, functions, shared)
        calls[name] = _callees(function, functions)
        function.successors = tuple(calls[name][function.result]) if function.ends_in_call else ()
    _check_ends(main, functions, calls)
