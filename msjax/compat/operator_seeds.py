"""The pair of seeds that layers written in MindSpore's own style ask for."""

from __future__ import annotations

from collections import Counter

import numpy as np

from msjax.base.checks import check_int
from msjax.core.random import get_seed, seed_listeners

__all__ = ["_get_graph_seed"]

_asked: Counter[tuple[str, int]] = Counter()
seed_listeners.append(lambda seed: _asked.clear())


def _get_graph_seed(op_seed: int | None, kernel_name: str) -> tuple[int, int]:
    """Return two seeds for an operator: (0, 0) if nothing is seeded, or else the next pair of a series.

    The series restarts with `set_seed`.
    """
    own, shared = check_int("op_seed", op_seed or 0, 0), get_seed()
    if shared is None and not own:
        return 0, 0
    _asked[kernel_name, own] += 1
    words = np.random.SeedSequence([shared or 0, own, _asked[kernel_name, own]]).generate_state(2)
    return int(words[0] >> 1), int(words[1] >> 1)


_get_seed = _get_graph_seed
