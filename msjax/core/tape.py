"""The tape of eager reverse mode.

Each value that depends on something being differentiated has a slot, a number that is never used again.
A Tensor holds only that number, so it keeps no graph alive, and nothing needs clearing when the tape ends.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from msjax.core.tensor import Tensor

# Takes the cotangent of each output (None for zero) and which inputs want theirs; gives one for each input.
Pullback: TypeAlias = "Callable[[list[Tensor | None], tuple[bool, ...]], Sequence[Tensor | None]]"

new_slot = itertools.count(1).__next__


class Node(NamedTuple):
    inputs: Sequence[int]
    outputs: Sequence[int]
    pullback: Pullback


class Tape:
    """The operations recorded since the outermost eager gradient began. Nested gradients share it."""

    def __init__(self) -> None:
        self.start = new_slot()
        self.nodes: list[Node] = []

    def follows(self, slots: Sequence[int]) -> bool:
        return bool(slots) and max(slots) > self.start

    def record(self, inputs: Sequence[int], outputs: Sequence[Tensor], pullback: Pullback) -> None:
        slots = []
        for output in outputs:
            output._slot = slot = new_slot()
            slots.append(slot)
        self.nodes.append(Node(inputs, slots, pullback))


def pull_back(
    nodes: Sequence[Node],
    seeds: Sequence[tuple[int, Tensor]],
    sources: Collection[int],
    add: Callable[[Tensor, Tensor], Tensor],
) -> dict[int, Tensor]:
    """Carry cotangents from the slots in `seeds` back through `nodes`; return those that reach `sources`."""
    reached = set(sources)
    for node in nodes:
        if not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
    totals: dict[int, Tensor] = {}

    def receive(slot: int, cotangent: Tensor | None) -> None:
        if cotangent is not None and slot in reached:
            totals[slot] = add(totals[slot], cotangent) if slot in totals else cotangent

    for slot, seed in seeds:
        receive(slot, seed)
    waiting, is_reached = totals.keys(), reached.__contains__
    for inputs, outputs, pullback in reversed(nodes):
        if not waiting.isdisjoint(outputs):
            found = pullback([totals.pop(slot, None) for slot in outputs], tuple(map(is_reached, inputs)))
            for slot, cotangent in zip(inputs, found, strict=True):
                receive(slot, cotangent)
    return totals
