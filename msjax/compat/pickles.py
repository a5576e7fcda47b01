"""Reading the pickles of msjax 0.1, which name files that have since moved."""

from __future__ import annotations

import contextlib
import os
import pickle
from collections.abc import Iterator
from types import ModuleType
from typing import IO, Any

from msjax import nn, ops
from msjax.mint.nn.weighted_layers import _Conv as _MintConv
from msjax.nn.layers.convolution import _Conv
from msjax.nn.layers.pooling import _Pool
from msjax.train import Model

# Files whose names are not in the namespace above them, or mean something else there.
_MOVED = {
    "msjax.nn.accumulation": "msjax.nn.training.accumulation",
    "msjax.nn.decorators": "msjax.nn.cell.decorators",
    "msjax.nn.reductions": "msjax._stored",
    "msjax.ops.inner_arrays": "msjax.ops.array.inner_arrays",
    "msjax.mint.nn.losses": "msjax.mint.nn.functional",
}
_CACHES = ("msjax.train.step", "msjax.train.python_state")


class _Dropped:
    """Stands for a cache of compiled programs, or a part of one."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _homes(module: str) -> Iterator[str]:
    """Yield where a name of that file may be now: in the file, in a namespace above it, or among the private names."""
    yield _MOVED.get(module, module)
    while module := module.rpartition(".")[0]:
        yield module
    yield from ("msjax._stored", "msjax.dtype", "msjax.amp", "msjax.ops", "msjax.communication")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("msjax."):
            return super().find_class(module, name)
        if (module, name) == ("msjax.transforms.compiled", "_Shelf") or module in _CACHES:
            return _Dropped
        for home in _homes(module):
            with contextlib.suppress(ModuleNotFoundError, AttributeError):
                found = super().find_class(home, name)
                if not isinstance(found, ModuleType):
                    return found
        raise pickle.UnpicklingError(f"The pickle needs '{module}.{name}', which msjax does not have.")


def _upgrade(value: Any) -> None:
    """Give an object the attributes that its class reads now."""
    from msjax.dataset.text_sources import StreamedSource  # `import mindspore` does not load datasets

    state = vars(value)
    if isinstance(state.get("_programs"), _Dropped):
        del state["_programs"]
    if isinstance(value, Model):
        state.pop("_steps", None)
    elif isinstance(value, (_Conv, _Pool, _MintConv)) and (window := state.pop("_window", None)) is not None:
        state.pop("_extra", None)
        state.pop("_zeros", None)
        if isinstance(value, _Pool):
            state.update(_rank=window.rank, dilation=state.get("dilation", 1))
    elif isinstance(value, nn.Softmax) and type(state.get("softmax")) is ops.Softmax:
        if vars(state["softmax"]).get("attrs") == ops.Softmax(state["axis"]).attrs:
            del state["softmax"]
    elif isinstance(value, nn.Range) and "values" in state:
        state["result_tensor"] = state.pop("values")
    elif isinstance(value, StreamedSource):
        state.setdefault("_counts", {})
    elif isinstance(value, nn.RNNCell):
        state.pop("nonlinearity", None)


def unpickle(file: IO[bytes] | str | os.PathLike[str]) -> Any:
    """Load a pickle made by any release of msjax, from a binary file or a path.

    Like `pickle.load`, it runs whatever code the file names, so load only files that you trust.
    """
    with open(file, "rb") if isinstance(file, (str, os.PathLike)) else contextlib.nullcontext(file) as stream:
        reader = _Unpickler(stream)
        result = reader.load()
    for value in reader.memo.copy().values():  # every object that was loaded
        if type(getattr(value, "__dict__", None)) is dict:
            _upgrade(value)
    return result
