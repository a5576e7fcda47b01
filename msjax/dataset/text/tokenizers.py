"""Tokenizers. `with_offsets` adds two columns: where each token starts and ends, in UTF-8 bytes of the cleaned text."""

from __future__ import annotations

import enum
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from msjax.base.checks import check_bool, check_int, check_type
from msjax.dataset.base import check_callable
from msjax.dataset.text.strings import texts, to_str
from msjax.dataset.text.vocab import Vocab
from msjax.dataset.transforms.base import BadInput, BuiltIn

SPACE = r"[^\S\x1c-\x1f]"  # Python counts four control characters as white space, and Unicode does not
_WORD = re.compile(r"[\S\x1c-\x1f]+")
_SPECIAL = r"\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\]"
_IDEOGRAPHS = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f"
# Unicode's default ignorable code points, which its NFKC_Casefold mapping removes.
_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


class _Replacements(dict[int, str]):
    """A table for `str.translate` that replaces the characters of some categories, filled as they are met."""

    def __init__(self, replacement: str, *categories: str) -> None:
        self._replacement, self._categories = replacement, categories

    def __missing__(self, code: int) -> str:
        self[code] = self._replacement if unicodedata.category(chr(code)) in self._categories else chr(code)
        return self[code]


_NO_ACCENTS, _NO_CONTROLS = _Replacements("", "Mn"), _Replacements(" ", "Cc", "Cf")
_MOST_REMEMBERED = 1 << 17  # words whose pieces a tokenizer keeps


class NormalizeForm(enum.IntEnum):
    """Unicode's normal forms."""

    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


class Token(NamedTuple):
    text: str
    start: int
    stop: int


def _normalized(text: str, form: NormalizeForm) -> str:
    name: Any = form.name
    return unicodedata.normalize(name, text) if form else text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _IGNORABLE.sub("", unicodedata.normalize("NFKC", text).casefold()))


def _found(pattern: re.Pattern[str], text: str) -> Iterator[Token]:
    seen = stop = 0
    for match in pattern.finditer(text):
        start = stop + len(text[seen : match.start()].encode())
        seen, stop = match.end(), start + len(match[0].encode())
        yield Token(match[0], start, stop)


def placed(pieces: Iterable[tuple[str, bool]]) -> Iterator[Token]:
    """Given all the pieces of a text, each with whether to keep it, yield the tokens."""
    stop = 0
    for text, kept in pieces:
        start, stop = stop, stop + len(text.encode())
        if kept and text:
            yield Token(text, start, stop)


@functools.cache
def _basic_pattern(keep_whitespace: bool, keep_special: bool, only_ascii: bool = False) -> re.Pattern[str]:
    marks = "".join(
        mark for mark in map(chr, () if only_ascii else range(0x80, 0x20000)) if unicodedata.category(mark)[0] == "P"
    )
    alone = rf"!-/:-@\[-`{{-~{marks}{_IDEOGRAPHS}"
    return re.compile(
        "|".join([_SPECIAL] * keep_special + [f"[{alone}]", rf"[^\s{alone}]+"] + [f"{SPACE}+"] * keep_whitespace)
    )


class CaseFold(BuiltIn):
    """Fold letter case and compatibility forms, for matching."""

    releases_gil = False

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return np.array(list(map(_folded, texts(array))), str).reshape(array.shape)


class NormalizeUTF8(BuiltIn):
    """Put text in one of Unicode's normal forms."""

    releases_gil = False

    def __init__(self, normalize_form: NormalizeForm = NormalizeForm.NFKC) -> None:
        self.normalize_form = check_type("normalize_form", normalize_form, NormalizeForm)

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return np.array([_normalized(text, self.normalize_form) for text in texts(array)], str).reshape(array.shape)


class Tokenizer(BuiltIn):
    """Splits one string. As in MindSpore, one with no tokens gives a single empty token."""

    releases_gil = False
    _most_rank = 0

    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = check_bool("with_offsets", with_offsets)

    def _split(self, text: str) -> Iterable[Token]:
        raise NotImplementedError

    def _texts(self, text: str) -> list[str]:
        """Return the tokens without their offsets, which a subclass may do more quickly."""
        return [token.text for token in self._split(text)]

    def _apply(self, array: np.ndarray) -> np.ndarray | tuple[np.ndarray, ...]:
        if array.ndim > self._most_rank:
            raise BadInput(f"the input has shape {array.shape}, but its rank may be at most {self._most_rank}.")
        if not self.with_offsets:
            return np.array([token for text in texts(array) for token in self._texts(text)] or [""], str)
        found = [token for text in texts(array) for token in self._split(text)] or [Token("", 0, 0)]
        starts, stops = np.array([token[1:] for token in found], np.uint32).reshape(-1, 2).T
        return np.array([token.text for token in found], str), starts, stops


class WhitespaceTokenizer(Tokenizer):
    """Split at white space."""

    def _split(self, text: str) -> Iterable[Token]:
        return _found(_WORD, text)


class UnicodeCharTokenizer(Tokenizer):
    """Split into code points."""

    def _split(self, text: str) -> Iterable[Token]:
        return _found(re.compile(".", re.DOTALL), text)


class BasicTokenizer(Tokenizer):
    """Split at white space, and round each punctuation mark and CJK ideograph.

    `lower_case` also strips accents, and takes the place of `normalization_form`. `preserve_unused_token` keeps BERT's
    [CLS], [SEP], [UNK], [PAD], [MASK] and [unusedN] whole.
    """

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.lower_case = check_bool("lower_case", lower_case)
        self.keep_whitespace = check_bool("keep_whitespace", keep_whitespace)
        self.normalization_form = check_type("normalization_form", normalization_form, NormalizeForm)
        self.preserve_unused_token = check_bool("preserve_unused_token", preserve_unused_token)

    def _cleaned(self, text: str) -> str:
        if self.lower_case:
            parts = re.split(f"({_SPECIAL})", text) if self.preserve_unused_token else [text]
            parts[::2] = map(str.lower if text.isascii() else _folded, parts[::2])
            text = unicodedata.normalize("NFD", "".join(parts)).translate(_NO_ACCENTS)
        else:
            text = _normalized(text, self.normalization_form)
        return text.translate(_NO_CONTROLS)

    def _texts(self, text: str) -> list[str]:
        return _basic_pattern(self.keep_whitespace, self.preserve_unused_token, text.isascii()).findall(
            self._cleaned(text)
        )

    def _split(self, text: str) -> Iterable[Token]:
        return _found(_basic_pattern(self.keep_whitespace, self.preserve_unused_token), self._cleaned(text))


class WordpieceTokenizer(Tokenizer):
    """Split each word into the longest pieces in `vocab`. One that cannot be split becomes `unknown_token`, if any."""

    _most_rank = 1

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.vocab = check_type("vocab", vocab, Vocab)
        self.suffix_indicator = check_type("suffix_indicator", suffix_indicator, str)
        self.max_bytes_per_token = check_int("max_bytes_per_token", max_bytes_per_token, 0)
        self.unknown_token = check_type("unknown_token", unknown_token, str)
        self._known: dict[str, list[str]] = {}

    def _texts(self, text: str) -> list[str]:
        pieces = self._known.get(text)
        if pieces is None:
            pieces = super()._texts(text)
            if len(self._known) < _MOST_REMEMBERED and len(text) <= self.max_bytes_per_token:
                self._known[text] = pieces
        return pieces

    def _split(self, text: str) -> Iterable[Token]:
        unknown = Token(self.unknown_token or text, 0, len(text.encode()))
        if unknown.stop > self.max_bytes_per_token:
            return [unknown]
        pieces, done, prefix = [], 0, ""
        while text:
            size = next((size for size in range(len(text), 0, -1) if prefix + text[:size] in self.vocab._ids), 0)
            if not size:
                return [unknown]
            pieces.append(Token(prefix + text[:size], done, done + len(text[:size].encode())))
            text, done, prefix = text[size:], pieces[-1].stop, self.suffix_indicator
        return pieces


class BertTokenizer(Tokenizer):
    """`BasicTokenizer`, then `WordpieceTokenizer`."""

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.vocab = vocab
        self._words = BasicTokenizer(lower_case, keep_whitespace, normalization_form, preserve_unused_token)
        self._pieces = WordpieceTokenizer(vocab, suffix_indicator, max_bytes_per_token, unknown_token)

    def _texts(self, text: str) -> list[str]:
        known, split = self._pieces._known.get, self._pieces._texts
        return [piece for word in self._words._texts(text) for piece in known(word) or split(word)]

    def _split(self, text: str) -> Iterable[Token]:
        for word in self._words._split(text):
            for piece in self._pieces._split(word.text):
                yield Token(piece.text, word.start + piece.start, word.start + piece.stop)


class PythonTokenizer:
    """Split each string with a function of your own. Those of one array must give equally many tokens."""

    def __init__(self, tokenizer: Callable[[str], Any]) -> None:
        self.pyfunc = check_callable("tokenizer", tokenizer)

    def __call__(self, in_array: np.ndarray) -> np.ndarray:
        tokens = np.array([self.pyfunc(text) for text in texts(to_str(in_array))], str)
        return tokens.reshape(in_array.shape + tokens.shape[1:])
