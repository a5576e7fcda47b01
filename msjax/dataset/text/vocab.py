"""Vocab, and the transform that turns tokens into its ids."""

from __future__ import annotations

import collections
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset.base import Dataset
from msjax.dataset.rows import PipelineError, column_names
from msjax.dataset.text.strings import fitted, number_type, texts
from msjax.dataset.text_sources import text_lines
from msjax.dataset.transforms.base import BadInput, BuiltIn


def _listed(name: str, value: Any, kind: type) -> list[Any]:
    value = value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value
    items = value if isinstance(value, list) else [value]
    return [check_type(name, item.item() if isinstance(item, np.generic) else item, kind) for item in items]


class Vocab:
    """Tokens and their ids. `special_tokens` take the first ids, or the last without `special_first`."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}
        self._tokens: dict[int, str] = {}

    @classmethod
    def from_dict(cls, word_dict: dict[str, int]) -> Vocab:
        vocab = cls()
        for token, number in check_type("word_dict", word_dict, dict).items():
            vocab._ids[check_type("token", token, str)] = check_int("id", number, 0, 2**31 - 1)
        vocab._tokens = {number: token for token, number in vocab._ids.items()}
        return vocab

    @classmethod
    def from_list(
        cls, word_list: list[str], special_tokens: list[str] | None = None, special_first: bool = True
    ) -> Vocab:
        words = check_type("word_list", word_list, list)
        special = check_type("special_tokens", special_tokens or [], list)
        tokens = special + words if check_bool("special_first", special_first) else words + special
        if repeated := [token for token, count in collections.Counter(tokens).items() if count > 1]:
            raise bad_value(f"the tokens {repeated!r:.80} come more than once. Remove the repeats.")
        return cls.from_dict({token: number for number, token in enumerate(tokens)})

    @classmethod
    def from_file(
        cls,
        file_path: str | os.PathLike[str],
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: list[str] | None = None,
        special_first: bool = True,
    ) -> Vocab:
        """Take a token from each line of a UTF-8 file, up to the first of the characters in `delimiter`."""
        try:
            words = list(text_lines(os.fspath(file_path)))
        except (OSError, PipelineError) as error:
            raise bad_value(f"cannot read {file_path} as UTF-8 text: {error}") from error
        # MindSpore gives an id to an empty line at the end. That counts only if it moves the special tokens.
        while words and not words[-1] and (special_first or not special_tokens):
            words.pop()
        for mark in check_type("delimiter", delimiter, str):
            words = [word.partition(mark)[0] for word in words]
        size = None if vocab_size in (None, -1) else check_int("vocab_size", vocab_size, 1)
        return cls.from_list(words[:size], special_tokens, special_first)

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        columns: str | Sequence[str] | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: list[str] | None = None,
        special_first: bool = True,
    ) -> Vocab:
        """Take the `top_k` commonest tokens whose counts lie in `freq_range`. Ties go in alphabetical order."""
        check_type("dataset", dataset, Dataset)
        if freq_range is not None and len(check_type("freq_range", freq_range, tuple)) != 2:
            raise bad_value(f"'freq_range' must be (least, most), but got {freq_range}.")
        low, high = freq_range or (None, None)
        low = check_int("freq_range", low or 0, 0)
        high = 2**63 if high is None else check_int("freq_range", high, low)
        size = None if top_k is None else check_int("top_k", top_k, 1)
        source = dataset.project(column_names("columns", columns)) if columns else dataset
        counts: collections.Counter[str] = collections.Counter()
        for row in source.create_tuple_iterator(num_epochs=1, output_numpy=True):
            for column in row:
                counts.update(texts(column))
        kept = [word for word, count in counts.items() if low <= count <= high and word not in (special_tokens or ())]
        return cls.from_list(sorted(kept, key=lambda word: (-counts[word], word))[:size], special_tokens, special_first)

    @property
    def c_vocab(self) -> Vocab:
        """What `_c_dataengine` takes, which is the Vocab itself."""
        return self

    def vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def _check_built(self) -> None:
        if not self._ids:
            raise RuntimeError(
                "This Vocab has no tokens. Make one with from_list, from_dict, from_file or from_dataset."
            )

    def tokens_to_ids(self, tokens: Any) -> int | list[int]:
        """Return ids, with -1 for an unknown token. A single one is not put in a list."""
        self._check_built()
        ids = [self._ids.get(token, -1) for token in _listed("tokens", tokens, str)]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: Any) -> str | list[str]:
        """Return tokens, with "" for an unknown id. A single one is not put in a list."""
        self._check_built()
        tokens = [self._tokens.get(check_int("ids", number, 0), "") for number in _listed("ids", ids, int)]
        return tokens[0] if len(tokens) == 1 else tokens


class Lookup(BuiltIn):
    """Replace each token by its id, or by that of `unknown_token` if it has none."""

    releases_gil = False

    def __init__(self, vocab: Vocab, unknown_token: str | None = None, data_type: dtypes.Type = dtypes.int32) -> None:
        self.vocab, self.unknown_token = check_type("vocab", vocab, Vocab), unknown_token
        self.data_type = number_type(data_type)
        if unknown_token is not None and check_type("unknown_token", unknown_token, str) not in vocab._ids:
            raise self._failure(f"unknown_token={unknown_token!r} is not in the vocabulary. Add it there.")

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        known = self.vocab._ids
        try:
            ids = [known[t if t in known or self.unknown_token is None else self.unknown_token] for t in texts(tokens)]
        except KeyError as error:
            raise BadInput(f"the token {error} is not in the vocabulary. Give an unknown_token.") from None
        return fitted(ids, self.data_type).reshape(tokens.shape)
