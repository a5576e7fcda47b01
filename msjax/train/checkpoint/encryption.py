"""MindSpore's container for encrypted checkpoints and MindIR files: blocks that are each encrypted alone.

A block is the mode's mark, for GCM a 16-byte tag, the length of the rest, and then the initialization vector and the
cipher text, each after its own length. Lengths are little-endian, of 4 bytes. CBC pads as PKCS #7 does.
For GCM, MindSpore 2.10 uses only the first 12 bytes of the vector, where 1.8 uses all 16.
"""

from __future__ import annotations

import contextlib
import io
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from msjax.base.checks import check_choice, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.dataset.extras import require
from msjax.train.checkpoint.contents import Damage

_MARKS = {"AES-GCM": b"\xd8\x5e\x3a\x7f", "AES-CBC": b"\xd9\x5e\x3a\x7f", "SM4-CBC": b"\xda\x5e\x3a\x7f"}
_WIDTH = 16  # bytes of a tag, of an initialization vector, and of the unit that CBC pads to
_NONCES = (12, 16)
_HEAD = struct.Struct(f"<II{_WIDTH}sI")
BLOCK_BYTES = 1 << 24  # MindSpore reads blocks of up to 64 MiB


def _primitives(name: str) -> Any:
    return require(f"cryptography.hazmat.primitives.{name}", "encryption")


def _padding() -> Any:
    return _primitives("padding").PKCS7(8 * _WIDTH)


def _through(context: Any, data: bytes | bytearray) -> bytes:
    return context.update(data) + context.finalize()


def _blocks(parts: Iterable[Any]) -> Iterator[bytearray]:
    block = bytearray()
    for buffer in parts:
        part = memoryview(buffer)
        while len(block) + len(part) >= BLOCK_BYTES:
            room = BLOCK_BYTES - len(block)
            block += part[:room]
            yield block
            block, part = bytearray(), part[room:]
        block += part
    if block:
        yield block


@dataclass(frozen=True)
class Cipher:
    """A key and a mode, both checked."""

    key: bytes = field(repr=False)
    mode: str

    @property
    def authenticates(self) -> bool:
        return self.mode == "AES-GCM"

    def _for(self, vector: bytes, tag: bytes | None = None) -> Any:
        ciphers = _primitives("ciphers")
        algorithm = ciphers.algorithms.SM4 if self.mode == "SM4-CBC" else ciphers.algorithms.AES
        chaining = ciphers.modes.GCM(vector, tag) if self.authenticates else ciphers.modes.CBC(vector)
        return ciphers.Cipher(algorithm(self.key), chaining)

    def encrypted(self, parts: Iterable[Any]) -> Iterator[bytes]:
        """Yield the container of some buffers of bytes, holding one block at a time."""
        for block in _blocks(parts):
            vector = os.urandom(_WIDTH)
            encryptor = self._for(vector[: _NONCES[0]] if self.authenticates else vector).encryptor()
            text = _through(encryptor, block if self.authenticates else _through(_padding().padder(), block))
            yield _MARKS[self.mode] + (encryptor.tag if self.authenticates else b"")
            yield _HEAD.pack(_HEAD.size - 4 + len(text), _WIDTH, vector, len(text))
            yield text

    def _read_block(self, file: Any, end: int) -> bytes:
        from cryptography.exceptions import InvalidTag

        start, mark = file.tell(), file.read(4)
        tag = file.read(_WIDTH) if self.authenticates else None
        if mark != _MARKS[self.mode] or len(head := file.read(_HEAD.size)) < _HEAD.size:
            raise Damage(f"byte {start} does not begin a whole encrypted block")
        rest, vector_length, vector, length = _HEAD.unpack(head)
        if (rest, vector_length) != (_HEAD.size - 4 + length, _WIDTH) or not 0 < length <= end - file.tell():
            raise Damage(f"the encrypted block at byte {start} is cut short, or its lengths disagree")
        text = file.read(length)
        for used in _NONCES if self.authenticates else (_WIDTH,):
            with contextlib.suppress(InvalidTag, ValueError):
                plain = _through(self._for(vector[:used], tag).decryptor(), text)
                return plain if self.authenticates else _through(_padding().unpadder(), plain)
        raise Damage(f"the block at byte {start} does not decrypt")

    def decrypted(self, file: Any, end: int | None = None) -> bytes:
        """Return what a container holds. It fills the file, or the first `end` bytes."""
        end, plain = file.seek(0, os.SEEK_END) if end is None else end, io.BytesIO()
        file.seek(0)
        while file.tell() < end:
            plain.write(self._read_block(file, end))
        return plain.getvalue()


def cipher_of(prefix: str, key: Any, mode: Any) -> Cipher | None:
    """Check the arguments `enc_key` and `enc_mode`, or those of another prefix. No message shows the key."""
    check_type(f"{prefix}_mode", mode, str)
    if key is None:
        return None
    if not isinstance(key, bytes):
        raise bad_type(f"'{prefix}_key' must be bytes or None, but got a {type(key).__name__}.")
    lengths = (16,) if check_choice(f"{prefix}_mode", mode, tuple(_MARKS)) == "SM4-CBC" else (16, 24, 32)
    if len(key) not in lengths:
        raise bad_value(f"'{prefix}_key' has {len(key)} bytes, but {mode} takes {' or '.join(map(str, lengths))}.")
    _primitives("ciphers")  # so that a missing package shows before training, not at its first save
    return Cipher(key, mode)


def check_encryption(file: Any, name: str, cipher: Cipher | None) -> None:
    """Require that a file is encrypted in the mode of `cipher`, or without one that it is plain.

    The file never chooses the mode, or whoever could replace it could also turn off its authentication.
    """
    file.seek(0)
    mark = file.read(4)
    mode = next((mode for mode in _MARKS if _MARKS[mode] == mark), None)
    if mode is None and cipher is not None:
        raise bad_value(f"'dec_key' is given, but {name} is not encrypted, or has lost its start.")
    if mode is not None and (cipher is None or cipher.mode != mode):
        raise bad_value(f"{name} is encrypted. Load it with its 'dec_key', and dec_mode={mode!r}.")
