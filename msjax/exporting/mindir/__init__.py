"""MindIR, the format in which MindSpore exports a network: a protobuf graph of its Primitives.

The reader and the writer are imported at their first use, since most programs need neither.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msjax.base.errors import unsupported
from msjax.exporting.files import Files
from msjax.train.checkpoint.encryption import Cipher, cipher_of


def _cipher(prefix: str, key: Any, mode: Any) -> Cipher | None:
    if callable(mode):
        raise unsupported(f"a function as '{prefix}_mode'")
    return cipher_of(prefix, key, mode)


def read(path: Path, *, dec_key: bytes | None = None, dec_mode: str = "AES-GCM") -> Any:
    from msjax.exporting.mindir import reader

    return reader.read(path, _cipher("dec", dec_key, dec_mode))


def files(
    net: Any, inputs: tuple[Any, ...], path: str, *, enc_key: bytes | None = None, enc_mode: str = "AES-GCM"
) -> Files:
    from msjax.exporting.mindir.writing import model

    return model.files(net, inputs, path, _cipher("enc", enc_key, enc_mode))
