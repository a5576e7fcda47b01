"""What a checkpoint holds, in either format, and reading one value of it without a copy."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Span = tuple[int, int]  # the first byte, and the one after the last
TEXT = np.dtype("<U1")

# On a CPU, `jax.device_put` takes a buffer so aligned as it is, and copies any other.
_ALIGNMENT = 64
_CRC_BLOCK = 1 << 22


class Damage(Exception):
    """The bytes are not a whole checkpoint. The message says how."""


@dataclass
class Entry:
    """Where one value lies in a file. Its spans have been checked against its shape and the file's size."""

    dtype: np.dtype
    shape: tuple[int, ...]
    spans: list[Span]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self, file: Any) -> np.ndarray:
        padded = np.empty(self.nbytes + _ALIGNMENT, np.uint8)
        start = -padded.ctypes.data % _ALIGNMENT
        rest = data = padded[start : start + self.nbytes]
        for first, stop in self.spans:
            file.seek(first)
            if file.readinto(rest[: stop - first]) != stop - first:
                raise Damage("it grew shorter while it was being read")
            rest = rest[stop - first :]
        try:
            return data.view(self.dtype).reshape(self.shape)
        except ValueError:
            raise Damage(f"no tensor can have the shape {self.shape!r:.80}") from None

    def read_text(self, file: Any) -> str:
        try:
            return self.read(file).tobytes().decode("utf-32-le").rstrip("\0")
        except UnicodeDecodeError:
            raise Damage("one of its strings is not text") from None


class Contents(NamedTuple):
    """The index of an open checkpoint."""

    file: Any
    entries: dict[str, Entry]
    has_crc: bool  # which has been found to match


def raw(array: np.ndarray) -> np.ndarray:
    """Return the bytes of an array, as a view where it is laid out by rows."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def crc_of(file: Any, spans: Iterable[Span], crc: int = 0) -> int:
    for start, stop in spans:
        file.seek(start)
        for position in range(start, stop, _CRC_BLOCK):
            crc = zlib.crc32(file.read(min(_CRC_BLOCK, stop - position)), crc)
    return crc


def check_crc(stored: object, found: object) -> None:
    if stored != found:
        raise Damage(f"its CRC is {found}, but was {stored!s:.30} when it was saved")
