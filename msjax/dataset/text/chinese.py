"""JiebaTokenizer: the words of Chinese text, by a dictionary and a hidden Markov model in cppjieba's files."""

from __future__ import annotations

import enum
import itertools
import os
import re
import statistics
from collections.abc import Iterator
from typing import Any

from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset.extras import require
from msjax.dataset.named.files import check_file, parsed_lines, reading
from msjax.dataset.text.tokenizers import Token, Tokenizer, placed

_STATES = "BEMS"  # a character begins a word, ends it, is in its middle, or is single


class JiebaMode(enum.IntEnum):
    """MP follows the dictionary and HMM the model. MIX gives the model what the dictionary leaves as single letters."""

    MIX = 0
    MP = 1
    HMM = 2


def _model(path: str) -> list[dict[str, Any]]:
    """Return the logarithms of the chances to start in a state, to go to another, and to give a character."""
    lines = [line for line in parsed_lines(path, str.strip) if not line.startswith("#")]
    with reading(path):
        start, *moves = (dict(zip(_STATES, map(float, line.split()), strict=True)) for line in lines[:5])
        gives = [{item[0]: float(item[2:]) for item in line.split(",")} for line in lines[5:]]
        return [start, dict(zip(_STATES, moves, strict=True)), dict(zip(_STATES, gives, strict=True))]


def _entry(line: str) -> tuple[str, int | None]:
    word, *rest = line.split()
    return word, int(rest[0]) if rest else None


class JiebaTokenizer(Tokenizer):
    """Split Chinese text into words. `mp_path` has a word and its count on each line."""

    _is_recorded = False  # words may be added later

    def __init__(
        self,
        hmm_path: str | os.PathLike[str],
        mp_path: str | os.PathLike[str],
        mode: JiebaMode = JiebaMode.MIX,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.hmm_path, self.mp_path = check_file("hmm_path", hmm_path), check_file("mp_path", mp_path)
        self.mode, self._model = check_type("mode", mode, JiebaMode), _model(self.hmm_path)
        counts = {word: count or 1 for word, count in parsed_lines(self.mp_path, _entry)}
        if not counts:
            raise bad_value(f"{self.mp_path} has no words.")
        self._usual, self._total = statistics.median_high(counts.values()), sum(counts.values())
        self._counts = {word[:size]: 0 for word in counts for size in range(1, len(word))} | counts
        require("jieba", "text")

    def add_word(self, word: str, freq: int | None = None) -> None:
        """Add a word to the dictionary, by default with the median count."""
        count = check_int("freq", 0 if freq is None else freq, 0, 2**32 - 1) or self._usual
        for size in range(1, len(check_type("word", word, str))):
            self._counts.setdefault(word[:size], 0)
        self._counts[word] = count

    def add_dict(self, user_dict: str | os.PathLike[str] | dict[str, int]) -> None:
        """Add words with their counts, from a dict or from a file with a word and perhaps a count on each line."""
        given = (
            user_dict.items()
            if isinstance(user_dict, dict)
            else parsed_lines(check_file("user_dict", user_dict), _entry)
        )
        for word, count in given:
            self.add_word(word, count)

    def _by_dictionary(self, text: str) -> Iterator[str]:
        cutter = require("jieba", "text").Tokenizer()  # given the counts, since its own loader shares a cache in /tmp
        cutter.FREQ, cutter.total, cutter.initialized = self._counts, self._total, True
        route: dict[int, tuple[float, int]] = {}
        cutter.calc(text, cutter.get_DAG(text), route)
        start = 0
        while start < len(text):
            yield text[start : (start := route[start][1] + 1)]

    def _by_model(self, text: str) -> Iterator[str]:
        viterbi = require("jieba.finalseg", "text").viterbi
        for run in re.findall(r"[A-Za-z][A-Za-z0-9]*|[0-9][0-9.]*|[\x00-\x7f]|[^\x00-\x7f]+", text):
            if run.isascii():
                yield run
            else:
                states = "".join(viterbi(run, _STATES, *self._model)[1])
                yield from (run[word.start() : word.end()] for word in re.finditer("[BM]*[ES]", states))

    def _words(self, text: str) -> Iterator[str]:
        for part in filter(None, re.split("([ \t\n\uff0c\u3002])", text)):
            if self.mode is JiebaMode.HMM:
                yield from self._by_model(part)
                continue
            for single, run in itertools.groupby(self._by_dictionary(part), lambda word: len(word) == 1):
                words = list(run)
                yield from self._by_model("".join(words)) if single and self.mode is JiebaMode.MIX else words

    def _split(self, text: str) -> Iterator[Token]:
        return placed((word, True) for word in self._words(text))
