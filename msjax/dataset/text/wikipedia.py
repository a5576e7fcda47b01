"""Plain words from the lines of a Wikipedia dump, as the text8 corpus was made."""

from __future__ import annotations

import re

import numpy as np

from msjax.dataset.text.strings import texts
from msjax.dataset.transforms.base import BuiltIn

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_SPELLED = str.maketrans({str(digit): f" {word} " for digit, word in enumerate(_DIGITS)})
# In order. No pattern crosses its own opening mark, so a line of unclosed ones takes linear time.
_MARKUP = [
    (re.compile(pattern), kept)
    for pattern, kept in (
        (r"<[^<>]*>", ""),  # the dump's own tags
        (r"&amp;", "&"),
        (r"&lt;", "<"),
        (r"&gt;", ">"),
        (r"<ref\b[^<]*</ref>|<[^<>]*>", ""),  # footnotes, and the article's tags
        (r"\[https?:[^\] ]*", "["),
        (r"\|(?:thumb|left|right|\d+px)", ""),
        (r"\[\[image:[^\[\]]*\|", ""),  # its caption stays
        (r"\[\[category:([^|\[\]]*)(?:\|[^\[\]]*)?\]\]", r"\1"),
        (r"\[\[[a-z-]*:[^\[\]]*\]\]", ""),  # links to other languages
        (r"\[\[[^|\[\]]*\|", ""),  # a link's target
        (r"\{\{[^{}]*\}\}|\{[^{}]*\}|[\[\]]", ""),
        (r"&#?\w+;", " "),
    )
]


def _words(line: str) -> str:
    if "#redirect" in (line := line.lower()):
        return ""
    for pattern, kept in _MARKUP:
        line = pattern.sub(kept, line)
    return " ".join(re.findall("[a-z]+", line.translate(_SPELLED)))


class FilterWikipediaXML(BuiltIn):
    """Drop markup and redirects, spell out digits, and keep only words of the letters a to z, in lower case."""

    releases_gil = False

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return np.array(list(map(_words, texts(array))), str).reshape(array.shape)
