"""MindIR, the format in which MindSpore exports a network: a protobuf graph of its Primitives.

The reader and the writer are imported at their first use, since most programs need neither.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msjax.exporting.files import Files


def read(path: Path) -> Any:
    from msjax.exporting.mindir import reader

    return reader.read(path)


def files(net: Any, inputs: tuple[Any, ...], path: str) -> Files:
    from msjax.exporting.mindir.writing import model

    return model.files(net, inputs, path)
