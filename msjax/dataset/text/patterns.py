"""Transforms that follow regular expressions or Unicode's scripts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_value
from msjax.dataset.extras import require
from msjax.dataset.text.strings import texts
from msjax.dataset.text.tokenizers import SPACE, Token, Tokenizer, placed
from msjax.dataset.transforms.base import BuiltIn


def _compiled(name: str, pattern: str) -> Any:
    """Compile one of ICU's patterns. Unlike `re`, this library has its properties, and its operations on sets."""
    regex = require("regex", "text")
    pattern = re.sub(
        r"\\x\{([0-9a-fA-F]+)\}|\\.", lambda m: rf"\U{m[1]:0>8}" if m[1] else m[0], check_type(name, pattern, str)
    )
    try:
        return regex.compile(pattern, regex.V1)
    except regex.error as error:
        raise bad_value(f"'{name}' is not a regular expression: {error}, in {pattern!r}.") from error


class RegexReplace(BuiltIn):
    """Replace each match of `pattern`, or only the first. In `replace`, `$1` and `${name}` stand for groups."""

    releases_gil = False

    def __init__(self, pattern: str, replace: str, replace_all: bool = True) -> None:
        self.pattern, self.replace = pattern, check_type("replace", replace, str)
        self.replace_all, self._pattern = check_bool("replace_all", replace_all), _compiled("pattern", pattern)
        self._template = re.sub(r"(?s)\\u([0-9a-fA-F]{4})|\\(.?)|\$\{(\w+)\}|\$(\d+)", self._translated, replace)

    def _translated(self, match: re.Match[str]) -> str:
        code, escaped, name, digits = match.groups()
        if name is None and digits is None:
            return (chr(int(code, 16)) if code else escaped).replace("\\", "\\\\")
        rest = ""
        while digits and len(digits) > 1 and int(digits) > self._pattern.groups:  # the other digits are text
            digits, rest = digits[:-1], digits[-1] + rest
        if name not in self._pattern.groupindex and (name or int(digits) > self._pattern.groups):
            raise bad_value(f"'replace' has {match[0]}, but the pattern has no such group.")
        return rf"\g<{name or digits}>{rest}"

    def _apply(self, array: np.ndarray) -> np.ndarray:
        replaced = [self._pattern.sub(self._template, text, count=int(not self.replace_all)) for text in texts(array)]
        return np.array(replaced, str).reshape(array.shape)


class RegexTokenizer(Tokenizer):
    """Split at each match of `delim_pattern`. One that `keep_delim_pattern` matches whole is a token too."""

    def __init__(self, delim_pattern: str, keep_delim_pattern: str = "", with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.delim_pattern, self.keep_delim_pattern = delim_pattern, keep_delim_pattern
        self._mark, self._kept = (
            _compiled("delim_pattern", delim_pattern),
            _compiled("keep_delim_pattern", keep_delim_pattern),
        )

    def _pieces(self, text: str) -> Iterator[tuple[str, bool]]:
        done = 0
        for match in self._mark.finditer(text):
            yield text[done : match.start()], True
            yield match[0], bool(self._kept.fullmatch(match[0]))
            done = match.end()
        yield text[done:], True

    def _split(self, text: str) -> Iterator[Token]:
        return placed(self._pieces(text))


class UnicodeScriptTokenizer(Tokenizer):
    """Split where the script changes, and round white space."""

    def __init__(self, keep_whitespace: bool = False, with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.keep_whitespace = check_bool("keep_whitespace", keep_whitespace)
        self._script = require("fontTools.unicodedata", "text").script

    def _split(self, text: str) -> Iterator[Token]:
        is_space = re.compile(SPACE).match
        runs = itertools.groupby(text, lambda letter: (self._script(letter), bool(is_space(letter))))
        return placed(("".join(run), self.keep_whitespace or not space) for (_, space), run in runs)
