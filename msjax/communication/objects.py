"""Python objects between ranks, for `mint.distributed`."""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.communication.management import get_group_rank_from_world_rank, get_rank
from msjax.ops.collectives import channel_with, check_eager
from msjax.runtime.process_groups import members
from msjax.runtime.processes import store
from msjax.runtime.processes.multiprocess import agree, from_each_rank

__all__ = [
    "all_gather_object", "gather_object", "broadcast_object_list", "scatter_object_list", "send_object_list",
    "recv_object_list",
]  # fmt: skip

# Anyone who reaches the coordinator's port can leave a message there, so one may build only data.
_DATA = {
    "builtins": "bytearray complex frozenset range set slice",
    "collections": "OrderedDict deque",
    "msjax.core.parameter": "Parameter",
    "msjax.core.tensor": "Tensor _restore",
    "numpy": "dtype ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "ml_dtypes": "bfloat16",
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _DATA.get(module, "").split():
            raise pickle.UnpicklingError(
                f"A rank sent {module}.{name}. Only Python's plain values and containers, arrays and Tensors can be "
                "received, so convert it to those."
            )
        return super().find_class(module, name)


def _packed(value: Any) -> np.ndarray:
    check_eager()
    return np.frombuffer(pickle.dumps(value), np.uint8)


def _unpacked(data: np.ndarray) -> Any:
    """Undo `_packed`, whatever padding follows, for bytes that came over the connections between the ranks."""
    return pickle.loads(data.tobytes())


def _from_each(value: Any, group: Any) -> np.ndarray:
    """Return a row of bytes from each rank. Their length is a power of two, since each length is compiled for."""
    data, ranks = _packed(value), members(group)
    agree("an exchange of objects", ranks)
    bits = int(from_each_rank(np.array([data.size.bit_length()], np.int32), ranks).max())
    return from_each_rank(np.pad(data, (0, max(1 << bits, 1024) - data.size)), ranks)


def _fill(name: str, places: Any, values: Sequence[Any]) -> None:
    if len(check_type(name, places, list)) != len(values):
        raise bad_value(f"'{name}' has {len(places)} places, but there are {len(values)} objects.")
    places[:] = values


def all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    """Put each rank's object into its place in `object_list`."""
    _fill("object_list", object_list, [*map(_unpacked, _from_each(obj, group))])


def gather_object(obj: Any, object_gather_list: list[Any] | None = None, dst: int = 0, group: Any = None) -> None:
    """As `all_gather_object`, but only rank `dst` has a list."""
    is_target, rows = get_group_rank_from_world_rank(dst, group) == get_rank(group), _from_each(obj, group)
    if is_target:
        _fill("object_gather_list", object_gather_list, [*map(_unpacked, rows)])


def _from_source(values: Any, src: int, group: Any) -> Any:
    source = get_group_rank_from_world_rank(src, group)
    return _unpacked(_from_each(values if source == get_rank(group) else None, group)[source])


def broadcast_object_list(object_list: list[Any], src: int = 0, group: Any = None, device: Any = None) -> None:
    """Put into `object_list` what rank `src` has in it."""
    _fill("object_list", object_list, _from_source(object_list, src, group))


def scatter_object_list(
    scatter_object_output_list: list[Any], scatter_object_input_list: list[Any] | None, src: int = 0, group: Any = None
) -> None:
    """Put first in the output list the object that rank `src` has at this rank's place in the input list."""
    objects = _from_source(scatter_object_input_list, src, group) or ()
    if len(objects) != len(members(group)):
        raise bad_value(f"the group has {len(members(group))} ranks, but rank {src} gave {len(objects)} objects.")
    check_type("scatter_object_output_list", scatter_object_output_list, list)[:1] = [objects[get_rank(group)]]


def send_object_list(object_list: list[Any], dst: int, group: Any = None, device: Any = None) -> None:
    """Send objects to rank `dst`."""
    store.post(dst, channel_with(dst, group, "objects"), _packed(check_type("object_list", object_list, list)))


def recv_object_list(object_list: list[Any], src: int = 0, group: Any = None, device: Any = None) -> int:
    """Put into `object_list` the objects that rank `src` sends, and return that rank."""
    data = store.expect(src, channel_with(src, group, "objects"))()
    _fill("object_list", object_list, _DataUnpickler(io.BytesIO(data.tobytes())).load())
    return src
