"""A network as a StableHLO program, in the file format of `jax.export`."""

from __future__ import annotations

import functools
import os
import re
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from jax import Array
from jax.export import Exported

from msjax.base.checks import check_bool
from msjax.base.errors import bad_value, warn_once
from msjax.base.jax_internals import eval_jaxpr, stablehlo_version, without_source_lines
from msjax.core.state import read as read_tensor
from msjax.exporting import splicing
from msjax.exporting.files import Files
from msjax.exporting.tracing import Network, examples_of, trace

PLATFORMS = ("cpu", "cuda")
LARGEST = 2**31 - 2**24  # bytes of weights; the file is a FlatBuffer, which holds less than 2 GiB
# A FlatBuffer starts with the offset of its root, so JAX's own reader steps over this header. After that offset, it has
# a mark, the version of JAX, and a checksum of all the file's other bytes.
_HEADER, _MARK = struct.Struct("<I4s52s4s"), b"MSJX"
_PRODUCER = re.compile(rb"ML\xefR.StableHLO_v([\d.]+)\0", re.DOTALL)


def _exported(network: Network, platforms: Sequence[str], splices: bool = True) -> tuple[Exported, list[Any]]:
    """Return the program, which may hold stand-ins for its weights, and the parts of its file, which does not."""
    arrays = [*network.jaxpr.consts, *map(read_tensor, network.weights.values())]
    if (size := sum(x.nbytes for x in arrays)) > LARGEST:
        raise bad_value(f"the weights take {size} bytes, and a file holds at most {LARGEST}. Use MINDIR or ONNX.")
    marks, count = splicing.marks_for(arrays) if splices else [None] * len(arrays), len(network.jaxpr.consts)

    @jax.jit
    def compute(*operands: Array) -> Any:
        results = eval_jaxpr(network.jaxpr.jaxpr, operands[:count], *operands[count:])
        return jax.tree.unflatten(jax.tree.structure(network.result), results)

    def run(*inputs: Array) -> Any:
        return compute(
            *(splicing.stand_in(x, mark) if mark else x for x, mark in zip(arrays, marks, strict=True)), *inputs
        )

    run.__name__ = network.name
    with without_source_lines():
        exported = jax.export.export(jax.jit(run), platforms=platforms)(*network.inputs.values())
    large = {mark: x for x, mark in zip(arrays, marks, strict=True) if mark}
    parts = splicing.serialized(exported, large) if large else [exported.serialize()]
    return (exported, parts) if parts else _exported(network, platforms, splices=False)


def _with_any_batch(net: Any, inputs: tuple[Any, ...], platforms: Sequence[str]) -> list[Any]:
    """Leave axis 0 open in the inputs where it has the first one's size, if the network allows that."""
    network, shapes = trace(net, inputs), [x.shape for x in examples_of(net, inputs)]
    if not (batch := shapes[0][:1] if shapes else ()) or any(-1 in shape for shape in shapes):
        return _exported(network, platforms)[1]
    try:
        opened: list[Any] = [("batch", *shape[1:]) if shape[:1] == batch else shape for shape in shapes]
        exported, parts = _exported(trace(net, inputs, opened, adapts=False), platforms)
        if jax.eval_shape(exported.call, *network.inputs.values()) == jax.eval_shape(lambda x: x, network.result):
            return parts
        reason = "the shape of its result follows another rule for other sizes"
    except Exception as error:  # the network ran with the fixed size, so the open one is the cause
        reason = str(error).strip().partition("\n")[0]
    parts = _exported(network, platforms)[1]
    warn_once(f"The exported network takes only batches of {batch[0]}, because: {reason}")
    return parts


def _checksum(*parts: Any) -> bytes:
    return functools.reduce(lambda total, part: zlib.crc32(part, total), parts, 0).to_bytes(4, "little")


def files(
    net: Any, inputs: tuple[Any, ...], path: str, *, platforms: Sequence[str] = PLATFORMS, any_batch: bool = True
) -> Files:
    opens = check_bool("any_batch", any_batch)
    parts = _with_any_batch(net, inputs, platforms) if opens else _exported(trace(net, inputs), platforms)[1]
    root = int.from_bytes(parts[0][:4], "little") + _HEADER.size
    header = _HEADER.pack(root, _MARK, jax.__version__.encode(), b"")[:-4]
    return {path: lambda file: file.writelines([header, _checksum(header, *parts), *parts])}


def _is_later(version: str, other: str) -> bool:
    first, second = ([int(number) for number in re.findall(r"\d+", text)[:3]] for text in (version, other))
    return first > second


def read(path: Path) -> Exported:
    """JAX's reader can crash on a damaged file, so the checksum comes first. msjax 0.1 wrote no header."""
    with open(path, "rb") as file:
        data = bytearray(os.fstat(file.fileno()).st_size)
        file.readinto(data)
    writer, view = None, memoryview(data)
    if data[4:8] == _MARK:
        if view[_HEADER.size - 4 : _HEADER.size] != _checksum(view[: _HEADER.size - 4], view[_HEADER.size :]):
            raise bad_value(f"'{path}' is damaged: its checksum is wrong. Copy or export it again.")
        writer = _HEADER.unpack_from(data)[2].rstrip(b"\0").decode("ascii", "replace")
    try:
        exported = jax.export.deserialize(data)
        if writer != jax.__version__:
            exported.mlir_module()
    except Exception as error:  # a FlatBuffer describes nothing, so a fault shows as any kind of error
        found = _PRODUCER.search(data)
        if _is_later(writer or "", jax.__version__) or (found and _is_later(found[1].decode(), stablehlo_version())):
            problem = f"was written by a newer JAX than {jax.__version__}. Install JAX {writer or 'in a later version'}"
        elif writer:
            problem = f"was written by JAX {writer}, and JAX {jax.__version__} no longer reads it. Export it again"
        else:
            problem = f"is damaged, or is no file that export wrote: {error!r:.200}"
        raise bad_value(f"'{path}' {problem}.") from error
    return exported
