"""The Python in a Jupyter notebook."""

from __future__ import annotations

import json
import re

# The parser numbers the lines of cell n from n * CELL, so that one number gives both. No file has so many lines.
CELL = 1 << 22
_RUNS_PYTHON = re.compile(r"\s*%%(time|timeit|capture|prun|writefile +(-a +)?\S+\.py)\b")
_TIMED = re.compile(r"^([ \t]*(?:\w+ *= *)?)%time(?:it)? +(?!-)", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*+)(?:(?:[\w, ]+= *)?[%!](?:.*\\\n)*.*|\?+[\w.]+|[\w.]+\?+ *)$", re.MULTILINE)
_UNMARKED = re.compile(r"\A\s*(pip3?|conda|cd|ls|pwd|cat|mkdir|cp|mv|rm)( .*+)?\s*\Z")


def code_cells(content: bytes) -> dict[int, str]:
    """Return the text of each code cell by its place among all the cells, from 1. Anything else is a ValueError."""
    try:
        cells = enumerate(json.loads(content)["cells"], 1)
        return {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"it is not a notebook of format 4 ({type(error).__name__}: {error})") from None


def without_magics(cell: str) -> str:
    """Return a cell with `pass` in the place of IPython's own syntax, and each other line where it was."""
    if (cell.lstrip().startswith("%%") and not _RUNS_PYTHON.match(cell)) or _UNMARKED.match(cell):
        return ""
    return _MAGIC.sub(lambda found: f"{found[1]}pass" + "\n" * found[0].count("\n"), _TIMED.sub(r"\1", cell))
