"""Transforms that shorten or extend sequences of tokens."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_bool, check_int, check_type
from msjax.dataset.text.strings import texts
from msjax.dataset.transforms.base import BadInput, BuiltIn


def _ranked(array: np.ndarray, *ranks: int) -> np.ndarray:
    if array.ndim not in ranks:
        raise BadInput(f"the input must have rank {' or '.join(map(str, ranks))}, but has shape {array.shape}.")
    return array


class Truncate(BuiltIn):
    """Keep at most `max_seq_len` items of a sequence, or of each in a batch."""

    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = check_int("max_seq_len", max_seq_len, 1)

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        return _ranked(tokens, 1, 2)[..., : self.max_seq_len].copy()


class TruncateSequencePair(BuiltIn):
    """Shorten the longer of two sequences, the second in a tie, until together they have `max_length` items."""

    def __init__(self, max_length: int) -> None:
        self.max_length = check_int("max_length", max_length, 0)

    def _apply(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        room = max(self.max_length - len(_ranked(second, 1)), -(-self.max_length // 2))
        kept = _ranked(first, 1)[:room]
        return kept.copy(), second[: self.max_length - len(kept)].copy()


class AddToken(BuiltIn):
    """Put `token` at the beginning or the end of a sequence, or of each in a batch."""

    def __init__(self, token: str, begin: bool = True) -> None:
        self.token, self.begin = check_type("token", token, str), check_bool("begin", begin)

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        given = np.array(texts(_ranked(tokens, 1, 2)), str).reshape(tokens.shape)
        added = np.full((*tokens.shape[:-1], 1), self.token)
        return np.concatenate([added, given] if self.begin else [given, added], -1)
