"""`msjax convert`: a MindIR file as ONNX or StableHLO."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msjax.exporting.formats import load, write
from msjax.nn.layers.graph_cell import GraphCell

_FORMATS = {".onnx": "ONNX", ".stablehlo": "STABLEHLO"}


def main(args: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("msjax convert", description="Write a MindIR file's network in another format.")
    parser.add_argument("source", type=Path, metavar="IN", help="a .mindir file")
    parser.add_argument("target", type=Path, metavar="OUT", help="a .onnx or .stablehlo file")
    given = parser.parse_args(args)
    if given.source.suffix.lower() != ".mindir":
        parser.error(f"IN must be a .mindir file, but is '{given.source}'")
    if (file_format := _FORMATS.get(given.target.suffix.lower())) is None:
        parser.error(f"OUT must end in .onnx or .stablehlo, but is '{given.target}'")
    try:
        graph = load(given.source)
        examples = graph.examples()
        is_flat = not any(isinstance(example, tuple) for example in examples.values())
        names = list(examples) if is_flat and all(examples) else None
        # A file of fixed sizes may hold them in any constant, so its batch stays as it is.
        options: dict[str, Any] = {"input_names": names} if file_format == "ONNX" else {"any_batch": False}
        write(GraphCell(graph), tuple(examples.values()), str(given.target), file_format, options)
    except (OSError, ValueError, TypeError, RuntimeError, IndexError, ImportError) as error:
        print(f"msjax: cannot convert '{given.source}'. {error}", file=sys.stderr)
        return 1
    return 0
