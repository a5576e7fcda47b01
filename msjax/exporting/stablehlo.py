"""`export` and `load`: a network as a StableHLO program, in the file format of `jax.export`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import jax
from jax import Array
from jax.export import Exported

from msjax.base.checks import check_type
from msjax.base.errors import bad_type, bad_value, unsupported, warn_once
from msjax.base.wide_types import wide
from msjax.core.tensor import ANY_RANK, Dynamic, Tensor
from msjax.train.checkpoint.disk import make_directory, path_text, replace
from msjax.transforms.pure import is_array, run_pure
from msjax.transforms.structure import flatten

__all__ = ["export", "load"]

SUFFIX = ".stablehlo"
PLATFORMS = ("cpu", "cuda")
LARGEST = 2**31 - 2**24  # bytes of weights; the file is a FlatBuffer, which holds less than 2 GiB
_OTHER_FORMATS = ("MINDIR", "AIR", "ONNX")
_HINT = "The format that msjax has is file_format='STABLEHLO'"


def _no_key(stream: int) -> NoReturn:
    raise bad_value("the network draws random numbers, which an exported program cannot. Call set_train(False) first.")


def _as_function(net: Any, inputs: tuple[Any, ...]) -> Any:
    """Return the network as a function of the arrays among `inputs`. Any other input keeps its value."""
    structure = flatten((inputs, {}), is_array)[1]

    def run(*arrays: Array) -> Any:
        outcome = run_pure(net, structure, arrays, {}, _no_key)
        if outcome.written:
            name = getattr(next(iter(outcome.written)), "name", "a tensor")
            raise bad_value(
                f"the network writes to {name}, which an exported program cannot. Call set_train(False) first."
            )
        if outcome.failed is not None:
            raise unsupported("exporting a network with a `raise` or an `assert` that depends on a tensor")
        return outcome.result

    run.__name__ = getattr(net, "__name__", type(net).__name__)
    return jax.jit(run)


def _avals(shapes: Sequence[Sequence[int]], examples: Sequence[Tensor]) -> list[Any]:
    """A size of -1 is left open, and is the same for that axis of every input."""
    scope = jax.export.SymbolicScope()
    texts = [
        ", ".join(str(size) if size >= 0 else f"axis{axis}" if axis else "batch" for axis, size in enumerate(shape))
        for shape in shapes
    ]
    return [
        jax.ShapeDtypeStruct(jax.export.symbolic_shape(text, scope=scope), example._value.dtype)
        for text, example in zip(texts, examples, strict=True)
    ]


def _with_any_batch(function: Any, examples: Sequence[Tensor], platforms: Sequence[str]) -> Exported:
    """Leave axis 0 open in the inputs where it has the first one's size, if the network allows that."""
    export = jax.export.export(function, platforms=platforms)
    fixed = _avals([example.shape for example in examples], examples)
    batch = examples[0].shape[:1] if examples else ()
    if not batch:
        return export(*fixed)
    wanted = jax.eval_shape(function, *fixed)
    shapes = [(-1, *x.shape[1:]) if x.shape[:1] == batch else x.shape for x in examples]
    try:
        exported = export(*_avals(shapes, examples))
        if jax.eval_shape(exported.call, *fixed) == wanted:
            return exported
        reason = "the shape of its result follows another rule for other sizes"
    except Exception as error:  # the network ran with the fixed size, so the open one is the cause
        reason = str(error).strip().partition("\n")[0]
    warn_once(f"The exported network takes only batches of {batch[0]}, because: {reason}")
    return export(*fixed)


@wide
def export(
    net: Any,
    *inputs: Any,
    file_name: Any,
    file_format: str = "STABLEHLO",
    platforms: Sequence[str] = PLATFORMS,
    **kwargs: Any,
) -> None:
    """Write a Cell or function, with its weights, to `file_name` plus ".stablehlo".

    An input is an example, whose batch axis is left open, or a `Tensor(shape=..., dtype=...)` with None for each
    open size. `platforms` are those of JAX on which the program can run.
    """
    if check_type("file_format", file_format, str).upper() in _OTHER_FORMATS:
        raise unsupported(f"export to {file_format}. {_HINT}")
    if file_format.upper() != "STABLEHLO":
        raise bad_value(f"'file_format' is {file_format!r}. {_HINT}.")
    if kwargs:
        raise unsupported(f"the option {next(iter(kwargs))!r} of export")
    if not callable(net):
        raise bad_type(f"'net' must be a Cell or a function, but got {net!r:.80}.")
    path = os.path.realpath(path_text("file_name", file_name).removesuffix(SUFFIX) + SUFFIX)
    if (size := sum(weight.nbytes for weight in getattr(net, "get_parameters", tuple)())) > LARGEST:
        raise bad_value(f"the weights take {size} bytes, and a file holds at most {LARGEST}. Use save_checkpoint.")
    inputs = getattr(net, "_declared_inputs", None) or inputs
    examples = [leaf if isinstance(leaf, Tensor) else Tensor(leaf) for leaf in flatten(inputs, is_array)[0]]
    if any(example.shape == ANY_RANK for example in examples):
        raise bad_value("an exported input needs a rank. Give it a shape, with None for each open size.")
    function = _as_function(net, inputs)
    if any(isinstance(example._value, Dynamic) for example in examples):
        exported = jax.export.export(function, platforms=platforms)(*_avals([x.shape for x in examples], examples))
    else:
        exported = _with_any_batch(function, examples, platforms)
    data = exported.serialize()
    make_directory(os.path.dirname(path))
    replace(path, lambda temporary: Path(temporary).write_bytes(data))


@wide
def load(file_name: Any, **kwargs: Any) -> Exported:
    """Read what `export` wrote, for `nn.GraphCell`. The file is a program: load only one that you trust."""
    path = Path(path_text("file_name", file_name))
    if path.suffix[1:].upper() in _OTHER_FORMATS:
        raise unsupported(f"loading '{path}'. {_HINT}, so export the network again")
    if kwargs:
        raise unsupported(f"the option {next(iter(kwargs))!r} of load")
    if not path.is_file():
        raise bad_value(f"there is no file '{path}'. The name that export writes ends in {SUFFIX}.")
    data = bytearray(path.read_bytes())
    try:
        exported = jax.export.deserialize(data)
        exported.mlir_module()
    except Exception as error:  # a FlatBuffer has no header, so damage shows as any kind of error
        raise bad_value(f"'{path}' is damaged, or is no file that export wrote: {error!r:.200}.") from error
    return exported
