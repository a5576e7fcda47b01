"""A network as a StableHLO program, in the file format of `jax.export`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from jax import Array
from jax.export import Exported

from msjax.base.errors import bad_value, warn_once
from msjax.base.jax_internals import eval_jaxpr
from msjax.core.state import read as read_tensor
from msjax.exporting.files import Files
from msjax.exporting.tracing import Network, examples_of, trace

PLATFORMS = ("cpu", "cuda")
LARGEST = 2**31 - 2**24  # bytes of weights; the file is a FlatBuffer, which holds less than 2 GiB


def _exported(network: Network, platforms: Sequence[str]) -> Exported:
    if (size := sum(weight.nbytes for weight in network.weights.values())) > LARGEST:
        raise bad_value(f"the weights take {size} bytes, and a file holds at most {LARGEST}. Use MINDIR or ONNX.")
    weights = [read_tensor(weight) for weight in network.weights.values()]

    def run(*arrays: Array) -> Any:
        results = eval_jaxpr(network.jaxpr.jaxpr, network.jaxpr.consts, *weights, *arrays)
        return jax.tree.unflatten(jax.tree.structure(network.result), results)

    run.__name__ = network.name
    return jax.export.export(jax.jit(run), platforms=platforms)(*network.inputs.values())


def _with_any_batch(net: Any, inputs: tuple[Any, ...], platforms: Sequence[str]) -> Exported:
    """Leave axis 0 open in the inputs where it has the first one's size, if the network allows that."""
    network, shapes = trace(net, inputs), [x.shape for x in examples_of(net, inputs)]
    if not (batch := shapes[0][:1] if shapes else ()) or any(-1 in shape for shape in shapes):
        return _exported(network, platforms)
    try:
        opened = [("batch", *shape[1:]) if shape[:1] == batch else shape for shape in shapes]
        exported = _exported(trace(net, inputs, opened, adapts=False), platforms)
        if jax.eval_shape(exported.call, *network.inputs.values()) == jax.eval_shape(lambda x: x, network.result):
            return exported
        reason = "the shape of its result follows another rule for other sizes"
    except Exception as error:  # the network ran with the fixed size, so the open one is the cause
        reason = str(error).strip().partition("\n")[0]
    exported = _exported(network, platforms)
    warn_once(f"The exported network takes only batches of {batch[0]}, because: {reason}")
    return exported


def files(net: Any, inputs: tuple[Any, ...], path: str, *, platforms: Sequence[str] = PLATFORMS) -> Files:
    data = _with_any_batch(net, inputs, platforms).serialize()
    return {path: lambda file: file.write(data)}


def read(path: Path) -> Exported:
    data = bytearray(path.read_bytes())
    try:
        exported = jax.export.deserialize(data)
        exported.mlir_module()
    except Exception as error:  # a FlatBuffer has no header, so damage shows as any kind of error
        raise bad_value(f"'{path}' is damaged, or is no file that export wrote: {error!r:.200}.") from error
    return exported
