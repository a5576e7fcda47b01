"""`export` and `load`, which choose a format."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msjax.base.checks import check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.base.wide_types import wide
from msjax.exporting import mindir, stablehlo
from msjax.exporting.files import Files, write_whole
from msjax.exporting.onnx import options as onnx_options
from msjax.train.checkpoint.disk import path_text

__all__ = ["export", "load"]

# Each takes the network, its inputs, the file's path and its own options. A format's suffix is its name.
_WRITERS: dict[str, Callable[..., Files]] = {
    "MINDIR": mindir.files,
    "ONNX": onnx_options.files,
    "STABLEHLO": stablehlo.files,
}
_READERS: dict[str, Callable[..., Any]] = {
    ".mindir": mindir.read,
    ".stablehlo": stablehlo.read,
}
_FORMATS = "The formats are 'MINDIR', 'ONNX' and 'STABLEHLO'"


def _check_options(function: Any, options: dict[str, Any], owner: str) -> None:
    for name in options.keys() - (function.__kwdefaults__ or {}).keys():
        raise unsupported(f"the option {name!r} of {owner}")


def export(net: Any, *inputs: Any, file_name: Any, file_format: str = "STABLEHLO", **kwargs: Any) -> None:
    """Write a Cell or function, with its weights, to `file_name` plus the format's suffix.

    Args:
        inputs: Examples, or `Tensor(shape=..., dtype=...)` with None for each size that is to stay open.
        file_format: "MINDIR", "ONNX" or "STABLEHLO".
        kwargs: For MindIR, `enc_key` and `enc_mode`, as in `save_checkpoint`. For ONNX, those of `onnx.export`.
            For StableHLO, `platforms`, those of JAX on which the program can run, and `any_batch`, whether an
            example's first axis is left open.

    >>> x = ops.ones((1, 3))
    >>> ms.export(nn.Dense(3, 2), x, file_name="net", file_format="MINDIR")
    >>> nn.GraphCell(ms.load("net.mindir"))(x).shape
    (1, 2)
    """
    name = check_type("file_format", file_format, str).upper()
    if name not in _WRITERS:
        if name == "AIR":
            raise unsupported(f"export to {name}. {_FORMATS}")
        raise bad_value(f"'file_format' is {file_format!r}. {_FORMATS}.")
    _check_options(_WRITERS[name], kwargs, f"export to {name}")
    if not callable(net):
        raise bad_type(f"'net' must be a Cell or a function, but got {net!r:.80}.")
    suffix = f".{name.lower()}"
    write(net, inputs, path_text("file_name", file_name).removesuffix(suffix) + suffix, name, kwargs)


@wide
def write(net: Any, inputs: tuple[Any, ...], path: str, file_format: str, options: dict[str, Any]) -> None:
    write_whole(_WRITERS[file_format](net, inputs, os.path.realpath(path), **options))


@wide
def load(file_name: Any, **kwargs: Any) -> Any:
    """Read an exported network, for `nn.GraphCell`. Encrypted MindIR takes `dec_key` and `dec_mode`."""
    path = Path(path_text("file_name", file_name))
    suffix = path.suffix.lower()
    if suffix in (".air", ".onnx"):
        raise unsupported(f"loading '{path}'. Export the network again as MINDIR or STABLEHLO")
    read = _READERS.get(suffix, stablehlo.read)
    _check_options(read, kwargs, "load")
    if not path.is_file():
        raise bad_value(f"there is no file '{path}'. The name that export writes ends in {' or '.join(_READERS)}.")
    return read(path, **kwargs)
