"""The safetensors format, with MindSpore's metadata.

The library maps the file and copies each tensor out of it, which keeps both in memory. So it only checks and lists a
file here, and the elements are read straight into their tensors.
"""

from __future__ import annotations

import io
import json
import os
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.errors import unsupported
from msjax.train.checkpoint.contents import Contents, Damage, Entry, check_crc, crc_of, raw

_DTYPES: dict[str, Any] = {
    "BOOL": dtypes.bool_, "I8": dtypes.int8, "I16": dtypes.int16, "I32": dtypes.int32, "I64": dtypes.int64,
    "U8": dtypes.uint8, "U16": dtypes.uint16, "U32": dtypes.uint32, "U64": dtypes.uint64, "F16": dtypes.float16,
    "BF16": dtypes.bfloat16, "F32": dtypes.float32, "F64": dtypes.float64, "C64": dtypes.complex64,
}  # fmt: skip
_LENGTH_WIDTH = 8


def write(path: str, values: Mapping[str, Any], with_crc: bool) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    arrays = {name: np.asarray(values[name], order="C") for name in sorted(values)}
    metadata = {"format": "ms"}
    if with_crc:
        crc = 0
        for name, array in arrays.items():
            crc = zlib.crc32(raw(array).data, zlib.crc32(name.encode(), crc))
        metadata["crc_num"] = str(crc)
    try:
        save_file(arrays, path, metadata)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def _checked_header(file: Any) -> tuple[dict[str, Any], int]:
    """Return the header and where the data starts, once the library has found that they fit the file."""
    from safetensors import SafetensorError, deserialize, safe_open

    try:
        if isinstance(file, io.BytesIO):
            deserialize(file.getvalue())
        else:
            with safe_open(file.name, "numpy"):
                if not os.path.samestat(os.stat(file.name), os.fstat(file.fileno())):
                    raise Damage("it was replaced while it was being read")
    except SafetensorError as error:
        raise Damage(str(error)) from None
    file.seek(0)
    length = int.from_bytes(file.read(_LENGTH_WIDTH), "little")
    return json.loads(file.read(length)), _LENGTH_WIDTH + length


def index(file: Any) -> Contents:
    """List the tensors of a file by name, and check their sizes and the CRC, without keeping any elements."""
    header, base = _checked_header(file)
    metadata = header.pop("__metadata__", None) or {}
    if metadata.get("remove_redundancy") == "True":
        raise unsupported("a checkpoint saved with remove_redundancy=True, which holds one device's share")
    entries = {}
    for name in sorted(header):
        dtype = "Int4" if metadata.get(name) == "Int4" else header[name]["dtype"]
        if dtype not in _DTYPES:
            raise unsupported(f"{dtype}, the dtype of '{name}' in this checkpoint")
        start, stop = header[name]["data_offsets"]
        entries[name] = Entry(_DTYPES[dtype].numpy, tuple(header[name]["shape"]), [(base + start, base + stop)])
    if "crc_num" in metadata:
        crc = 0
        for name, entry in entries.items():
            crc = crc_of(file, entry.spans, zlib.crc32(name.encode(), crc))
        check_crc(metadata["crc_num"], str(crc))
    return Contents(file, entries, "crc_num" in metadata)
