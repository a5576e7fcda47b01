"""Transforms that shorten or extend sequences of tokens."""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_bool, check_int, check_ints, check_type
from msjax.base.errors import bad_value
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


def _padding(name: str, pad: tuple[str, int]) -> tuple[str, int]:
    if not isinstance(pad, tuple) or len(pad) != 2 or not isinstance(pad[0], str) or type(pad[1]) is not int:
        raise bad_value(f"'{name}' must be a tuple of a token and a count, but got {pad!r}.")
    return pad[0], check_int(name, pad[1], 0)


class Ngram(BuiltIn):
    """Join each run of `n` tokens, for each `n` in turn. A pad is a token and a count, which is capped at n - 1."""

    releases_gil = False

    def __init__(
        self,
        n: int | list[int],
        left_pad: tuple[str, int] = ("", 0),
        right_pad: tuple[str, int] = ("", 0),
        separator: str = " ",
    ) -> None:
        self.ngrams, self.separator = check_ints("n", n, low=1), check_type("separator", separator, str)
        if not self.ngrams:
            raise bad_value("'n' is empty. Give at least one length.")
        self.left_pad, self.right_pad = _padding("left_pad", left_pad), _padding("right_pad", right_pad)

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        words, grams = texts(_ranked(tokens, 1)), []
        for n in self.ngrams:
            left, right = ([token] * min(count, n - 1) for token, count in (self.left_pad, self.right_pad))
            padded = left + words + right
            grams += [self.separator.join(padded[at : at + n]) for at in range(len(padded) - n + 1)] or [""]
        return np.array(grams, str)


class SlidingWindow(BuiltIn):
    """Give a row for each run of `width` items in a sequence. One that is shorter gives an empty vector."""

    def __init__(self, width: int, axis: int = 0) -> None:
        self.width, self.axis = check_int("width", width, 1, 2**31 - 1), check_int("axis", axis)

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        if self.axis not in (0, -1):
            raise BadInput(f"'axis' must be 0 or -1, but got {self.axis}.")
        if len(_ranked(tokens, 1)) < self.width:
            return tokens[:0].copy()
        return np.lib.stride_tricks.sliding_window_view(tokens, self.width).copy()
