"""`save_checkpoint`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.base.host_arrays import host_array
from msjax.core.parameter import Parameter
from msjax.core.parts import parts_of
from msjax.core.random import Generator
from msjax.core.state import lock, raise_pending
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.runtime.processes import global_arrays
from msjax.runtime.processes.global_arrays import is_cut
from msjax.train.checkpoint import ckpt_format, safetensors_format
from msjax.train.checkpoint.disk import background, path_text, replace
from msjax.train.checkpoint.encryption import Cipher, cipher_of
from msjax.train.checkpoint.part_files import Member, begin_set, note_of, write_member
from msjax.train.checkpoint.restoring import stored_names

__all__ = ["save_checkpoint", "async_ckpt_thread_status"]

FORMATS = ("ckpt", "safetensors")
APPENDABLE = (int, float, bool, str, Tensor, Generator)


def check_async_save(async_save: Any) -> bool | str:
    check_type("async_save", async_save, bool, str)
    return check_choice("async_save", async_save, (False, True, "thread", "process"))


def cipher_for(format: str, prefix: str, key: Any, mode: Any) -> Cipher | None:
    """Check the format, and the key and mode whose names begin with `prefix`."""
    if check_choice("format", format, FORMATS) != "ckpt" and key is not None:
        raise bad_value(f"{format} files cannot be encrypted. Leave out '{prefix}_key', or use format='ckpt'.")
    return cipher_of(prefix, key, mode)


def _named(save_obj: Cell | list[Any] | dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(save_obj, Cell):
        yield from ((name, parameter) for parameter, name in stored_names(save_obj).items())
    elif isinstance(save_obj, dict):
        for name, value in save_obj.items():
            yield check_type("name", name, str), check_type(name, value, Tensor, np.ndarray, str)
    else:
        for item in save_obj:
            if isinstance(item, Parameter):
                yield item.name, item
            elif isinstance(item, dict) and "name" in item and "data" in item:
                yield check_type("name", item["name"], str), check_type("data", item["data"], Tensor)
            else:
                raise bad_type(f"a list must hold Parameters or dicts of 'name' and 'data', but has {item!r:.80}.")


@dataclass
class _Gathered:
    """A cut array that is gathered only when it is written, so that a rank holds one whole tensor at a time."""

    array: Any
    name: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(global_arrays.gathered(self.array, repr(self.name)))


@dataclass
class _OwnPart:
    """Holds the cut array, and not just its part, so that no step takes its memory meanwhile."""

    array: Any

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.array.addressable_data(0))


def _stored(name: str, value: Any) -> Any:
    """Return a string or an array. Once read, a buffer is not reused by any compiled step."""
    value = value.get_state() if isinstance(value, Generator) else value
    if isinstance(value, str):
        return value
    if isinstance(value, Tensor) and is_cut(value._value):
        return value._value
    array = value._concrete("save_checkpoint()") if isinstance(value, Tensor) else host_array(value, None)
    if dtypes.from_numpy(array.dtype) is dtypes.string:
        raise bad_type(f"'{name}' is a tensor of strings, which a checkpoint cannot hold. Save a str instead.")
    return array


def writer(
    values: Mapping[str, Any], crc_check: bool, format: str, cipher: Cipher | None = None
) -> Callable[[str], None]:
    """Return the function that writes strings and arrays to a path."""
    if format == "safetensors" and (texts := [name for name, value in values.items() if isinstance(value, str)]):
        raise bad_value(f"safetensors cannot hold the strings {texts}. Leave them out, or use format='ckpt'.")
    if format == "ckpt":
        return lambda path: ckpt_format.write(path, values, crc_check, cipher)
    return lambda path: safetensors_format.write(path, values, crc_check)


def _own_parts(tensors: Mapping[str, Tensor], values: Mapping[str, Any], member: Member) -> dict[str, Any]:
    """Return what this rank saves. Each of `tensors` is cut as in the sharded programs, and so in the strategy file."""
    own, parts = dict(values), {}
    for name, tensor in tensors.items():
        array = global_arrays.moved(values[name], parts_of(tensor).layout_in_programs or values[name].sharding)
        array = values[name] if array.sharding == values[name].sharding else array
        tiling = global_arrays.tiling_of(array.sharding, array.ndim).simplified()
        own[name], parts[name] = _OwnPart(array), (tiling, tiling.part_shape(array.shape))
    return note_of(member, parts) | own


def _with_note(chosen: Mapping[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Parts that were loaded from one rank's file, and are saved again, stay known as that."""
    loaded = {name: x for name, x in chosen.items() if isinstance(x, Parameter) and x._part is not None}
    if len(members := {x._part.member for x in loaded.values()}) != 1:
        return values
    return note_of(members.pop(), {name: (x._part.tiling, x.shape) for name, x in loaded.items()}) | values


def prepare_save(
    save_obj: Any,
    path: str,
    append_dict: dict[str, Any] | None = None,
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
    integrated: bool = True,
    later: bool = False,
    cipher: Cipher | None = None,
) -> Callable[[], None]:
    """Take the values to save, and return the job that writes them: at once, or if `later` at any time."""
    chosen: dict[str, Any] = {}
    for name, value in _named(save_obj):
        if (choice_func is None or choice_func(name)) and chosen.setdefault(name, value) is not value:
            raise bad_value(f"two values are named '{name}', so one would be lost. Give each a name of its own.")
    for name, value in (append_dict or {}).items():
        chosen[check_type("name", name, str)] = check_type(name, value, *APPENDABLE)
    with lock:  # so that all are of one step, whichever thread trains
        values = {name: _stored(name, value) for name, value in chosen.items()}
    if cut := {name: chosen[name] for name, value in values.items() if is_cut(value)}:
        raise_pending()
    if cut and not integrated:
        member = begin_set(list(cut))
        write = writer(_own_parts(cut, values, member), crc_check, format, cipher)
        return lambda: write_member(path, member, write)
    for name in cut:
        values[name] = _Gathered(values[name], name).__array__() if later else _Gathered(values[name], name)
    write = writer(_with_note(chosen, values), crc_check, format, cipher)
    return lambda: replace(path, write)


def save_checkpoint(
    save_obj: Any,
    ckpt_file_name: str | os.PathLike[str],
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: dict[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
    **kwargs: Any,
) -> None:
    """Save a Cell, a dict by name, or a list of Parameters or of `{"name": ..., "data": ...}`.

    An earlier file of that name is replaced only once the new one is whole. With `async_save` the values are those
    at the call, and a thread writes them. If Parameters are cut over the ranks of a job, every rank must call this,
    and writes them whole, or without `integrated_save` its own part.

    Args:
        ckpt_file_name: A path. The format's suffix is added if it lacks that.
        append_dict: Further numbers, strings or Tensors to store, by name.
        enc_key: None, or 16, 24 or 32 bytes with which a `.ckpt` file is encrypted. SM4 takes only 16.
        enc_mode: "AES-GCM", "AES-CBC" or "SM4-CBC".
        choice_func: A function from a Parameter's name to whether it is saved.
        crc_check: Whether to add a checksum, by which loading notices damage.
        format: "ckpt" or "safetensors".

    >>> ms.save_checkpoint(nn.Dense(3, 2), "net", append_dict={"epoch": 7})
    >>> int(ms.load_checkpoint("net.ckpt")["epoch"])
    7
    """
    cipher = cipher_for(format, "enc", enc_key, enc_mode)
    check_type("save_obj", save_obj, Cell, list, dict)
    check_type("append_dict", append_dict, dict, type(None))
    check_bool("integrated_save", integrated_save)
    check_bool("crc_check", crc_check)
    if asked := [name for name, value in kwargs.items() if value and name != "global_step_num"]:
        raise unsupported(f"the options {asked}")
    path = os.path.realpath(path_text("ckpt_file_name", ckpt_file_name))
    if os.path.isdir(path):
        raise IsADirectoryError(f"For 'save_checkpoint', '{path}' is a folder. Give the name of a file.")
    if not path.lower().endswith(format):
        path = f"{path}.{format}"
    later = bool(check_async_save(async_save))
    job = prepare_save(save_obj, path, append_dict, choice_func, crc_check, format, integrated_save, later, cipher)
    background.run(job, later)


def async_ckpt_thread_status() -> bool:
    """Whether a checkpoint is being written in the background."""
    return background.busy
