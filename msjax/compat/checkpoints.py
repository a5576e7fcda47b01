"""The private helpers of `train.serialization`, on which libraries build their own saving and loading."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.errors import bad_value, unsupported
from msjax.base.protobuf import message_classes
from msjax.compat.validator import Validator
from msjax.core.state import transaction
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.train.checkpoint import ckpt_format, restoring
from msjax.train.checkpoint.contents import raw
from msjax.train.checkpoint.disk import replace
from msjax.train.checkpoint.encryption import cipher_of
from msjax.train.checkpoint.loading import _prefixes, opened

__all__ = ["Validator", "tensor_to_ms_type", "tensor_to_np_type"]

tensor_to_np_type = {name.decode(): kind.type for name, kind in ckpt_format.DTYPES.items() if name[:1].isupper()}
tensor_to_ms_type = {name: dtypes.from_numpy(np.dtype(kind)) for name, kind in tensor_to_np_type.items()}


@functools.cache
def _file_class() -> Any:
    """Return the class of a whole file, with the names that MindSpore gives its fields."""
    layout = {
        "TensorProto": ["repeated int64 dims", "string tensor_type", "bytes tensor_content"],
        "Value": ["string tag", "TensorProto tensor"],
        "Checkpoint": ["repeated Value value"],
    }
    return message_classes("proto2", layout)["Checkpoint"]


def Checkpoint() -> Any:
    """Return an empty protobuf message in the format of a `.ckpt` file."""
    return _file_class()()


def _parse_ckpt_proto(
    ckpt_file_name: str | os.PathLike[str], dec_key: bytes | None = None, dec_mode: Any = None, crc_check: Any = False
) -> Any:
    """Return a `.ckpt` file as a `Checkpoint`, once its sizes and any CRC have been checked."""
    with opened(ckpt_file_name, "ckpt", cipher_of("dec", dec_key, dec_mode or "AES-GCM")) as contents:
        contents.file.seek(0)
        return _file_class().FromString(ckpt_format.without_crc(contents.file.read()))


def _check_checkpoint_param(
    ckpt_file_name: str | os.PathLike[str], filter_prefix: Any = None
) -> tuple[str, tuple[str, ...] | None]:
    """Return the real path of a file that exists, and the prefixes as a tuple or None."""
    if not os.path.isfile(path := os.path.realpath(ckpt_file_name)):
        raise bad_value(f"there is no file '{path}'. Check the path and its extension.")
    return path, _prefixes("filter_prefix", filter_prefix) or None


def _exec_save(
    ckpt_file_name: str | os.PathLike[str], data_list: Mapping[str, Sequence[Any]], enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM", **options: Any,
) -> None:  # fmt: skip
    """Write a `.ckpt` file from `[dims, the name of the dtype, the elements]` for each name."""
    cipher = cipher_of("enc", enc_key, enc_mode)
    if asked := [name for name, value in options.items() if value and value != "ckpt"]:
        raise unsupported(f"_exec_save with {asked}. Call save_checkpoint")
    each = (
        ckpt_format.sliced_records(name, dims, dtype, raw(np.asarray(x)))
        for name, (dims, dtype, x) in data_list.items()
    )
    records = itertools.chain.from_iterable(each)
    replace(os.path.realpath(ckpt_file_name), lambda path: ckpt_format.write_records(path, records, False, cipher))


def _get_merged_param_data(
    net: Cell, parameter_layout_dict: Any, param_name: Any, param_data: Any, integrated_save: Any = None
) -> Tensor:
    """Return a Parameter's data, which a read has already gathered. Earlier releases lack the second argument."""
    return param_name if integrated_save is None else param_data


def _load_dismatch_prefix_params(
    net: Cell, parameter_dict: Mapping[str, Any], param_not_load: list[str], strict_load: bool
) -> None:
    """Load the Parameters in `param_not_load` from names that have a prefix, and take them off that list."""
    wanted = {parameter: parameter.name for parameter in net.get_parameters() if parameter.name in param_not_load}
    with transaction():
        found = restoring._prefixed(wanted, parameter_dict)
        for parameter, name in found.items():
            restoring._update_param(parameter, parameter_dict[name], strict_load)
    loaded = {parameter.name for parameter in found}
    param_not_load[:] = [name for name in param_not_load if name not in loaded]
