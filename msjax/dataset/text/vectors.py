"""Trained vectors of words, and the transform that looks tokens up in them."""

from __future__ import annotations

import itertools
import os
from typing import Self

import numpy as np

from msjax.base.checks import check_bool, check_int, check_number, check_type
from msjax.dataset.named.files import parsed_lines
from msjax.dataset.rows import PipelineError
from msjax.dataset.text.strings import texts
from msjax.dataset.transforms.base import BuiltIn


class Vectors:
    """A vector for each token."""

    def __init__(self) -> None:
        self._table: dict[str, np.ndarray] = {}
        self._width = 0

    @classmethod
    def from_file(cls, file_path: str | os.PathLike[str], max_vectors: int | None = None) -> Self:
        """Read up to `max_vectors` lines of a token and its numbers. A header of two numbers is passed over."""
        path, vectors = os.fspath(check_type("file_path", file_path, str, os.PathLike)), cls()
        most = check_int("max_vectors", 0 if max_vectors is None else max_vectors, 0) or None
        for token, vector in itertools.islice(filter(None, parsed_lines(path, vectors._parsed)), most):
            vectors._table.setdefault(token, vector)
        if not vectors._table:
            raise PipelineError(f"{path} has no vectors. Each line needs a token and two or more numbers.")
        return vectors

    def _parsed(self, line: str) -> tuple[str, np.ndarray] | None:
        token, _, rest = line.replace("\t", " ").partition(" ")  # other white space can be a token
        numbers = rest.split()
        if not self._width and len(numbers) == 1 and (token + numbers[0]).isdecimal():
            return None
        self._width = self._width or max(len(numbers), 2)
        if len(numbers) != self._width:
            raise ValueError(f"its token has {len(numbers)} numbers, where {self._width} should be parted by spaces")
        return token, np.array(numbers, np.float32)

    def _find(self, token: str) -> np.ndarray | None:
        return self._table.get(token)


class GloVe(Vectors):
    """The vectors of a GloVe file."""


class FastText(Vectors):
    """The vectors of a fastText .vec file."""


class CharNGram(Vectors):
    """Vectors of runs of two to four characters. A token's is the mean over its known runs."""

    def _find(self, token: str) -> np.ndarray | None:
        letters = ["#BEGIN#", *token, "#END#"]
        keys = (f"{n}gram-{''.join(letters[at : at + n])}" for n in (2, 3, 4) for at in range(len(letters) - n + 1))
        known = [self._table[key] for key in keys if key in self._table]
        return np.mean(known, 0) if known else None


class ToVectors(BuiltIn):
    """Replace tokens by their vectors, with `unk_init` or zeros for an unknown one. One token gives a bare vector.

    As in MindSpore, `lower_case_backup` looks each token up in lower case only.
    """

    releases_gil = False

    def __init__(self, vectors: Vectors, unk_init: list[float] | None = None, lower_case_backup: bool = False) -> None:
        self.vectors = check_type("vectors", vectors, Vectors)
        self.lower_case_backup = check_bool("lower_case_backup", lower_case_backup)
        self.unk_init = [check_number("unk_init", x) for x in check_type("unk_init", unk_init or [], list, tuple)]
        if len(self.unk_init) not in (0, vectors._width):
            raise self._failure(f"'unk_init' has {len(self.unk_init)} numbers, but a vector has {vectors._width}.")

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        table = np.tile(np.array(self.unk_init or [0] * self.vectors._width, np.float32), (tokens.size, 1))
        for place, token in enumerate(texts(tokens)):
            if (vector := self.vectors._find(token.lower() if self.lower_case_backup else token)) is not None:
                table[place] = vector
        return table[0] if len(table) == 1 else table
