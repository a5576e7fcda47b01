"""Metrics of language models."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_int, plain
from msjax.base.errors import bad_value, named
from msjax.nn.metrics.averages import Averaged
from msjax.nn.metrics.base import Metric, class_numbers, rearrange_inputs

__all__ = ["BleuScore", "Perplexity"]

_LEAST_PROBABILITY = 1e-10


def _grams(words: Sequence[Any], n: int) -> Counter[Any]:
    return Counter(zip(*(words[start:] for start in range(n)), strict=False))


class BleuScore(Metric):
    """The BLEU of a corpus. `update` takes candidates, and a list of references for each, all as lists of words."""

    def __init__(self, n_gram: int = 4, smooth: bool = False) -> None:
        self.n_gram, self.smooth = check_int("n_gram", n_gram, 1, 4), check_bool("smooth", smooth)
        self.clear()

    def clear(self) -> None:
        self._matched, self._offered = np.zeros((2, self.n_gram))
        self._length = self._reference_length = self._sentences = 0

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        candidates, corpus = plain(self._expect(inputs, "candidate_corpus", "reference_corpus"))
        if len(candidates) != len(corpus) or not all(corpus):
            raise bad_value(f"each of {len(candidates)} candidates needs references, but got {corpus!r:.80}.")
        for candidate, references in zip(candidates, corpus, strict=True):
            self._sentences += 1
            self._length += len(candidate)
            self._reference_length += min((len(r) for r in references), key=lambda size: abs(size - len(candidate)))
            for n in range(self.n_gram):
                offered, allowed = _grams(candidate, n + 1), Counter[Any]()
                for reference in references:
                    allowed |= _grams(reference, n + 1)
                self._matched[n] += (offered & allowed).total()
                self._offered[n] += offered.total()

    def eval(self) -> float:
        self._require_data(self._sentences)
        if not self._matched.all():
            return np.float64(0)
        precisions = (self._matched + self.smooth) / (self._offered + self.smooth)
        return np.exp(np.log(precisions).mean() + min(0, 1 - self._reference_length / self._length))


class Perplexity(Averaged):
    """The exponential of the mean of `-log p[label]`, for probabilities on the last axis."""

    def __init__(self, ignore_label: int | None = None) -> None:
        super().__init__()
        self.ignore_label = None if ignore_label is None else check_int("ignore_label", ignore_label)

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._pair(inputs)
        rows, labels = y_pred.reshape(-1, y_pred.shape[-1]), y.reshape(-1)
        if len(rows) != len(labels):
            raise named(RuntimeError, f"'y' must have a label for each of {len(rows)} rows, but has shape {y.shape}.")
        (kept,) = np.nonzero(labels != self.ignore_label)
        chosen = rows[kept, class_numbers("y", labels[kept], rows.shape[1])].astype(np.float64)
        self._add(-np.log(np.maximum(chosen, _LEAST_PROBABILITY)).sum(), len(kept))

    def eval(self) -> float:
        return np.exp(super().eval())
