"""`save_checkpoint`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.base.host_arrays import host_array
from msjax.core.parameter import Parameter
from msjax.core.random import Generator
from msjax.core.state import lock
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.train.checkpoint import ckpt_format, safetensors_format
from msjax.train.checkpoint.disk import background, path_text, replace
from msjax.train.checkpoint.restoring import stored_names

__all__ = ["save_checkpoint", "async_ckpt_thread_status"]

FORMATS = ("ckpt", "safetensors")
APPENDABLE = (int, float, bool, str, Tensor, Generator)


def check_async_save(async_save: Any) -> bool | str:
    check_type("async_save", async_save, bool, str)
    return check_choice("async_save", async_save, (False, True, "thread", "process"))


def check_unencrypted(name: str, key: Any, mode: Any) -> None:
    check_type(f"{name}_mode", mode, str)
    if check_type(f"{name}_key", key, bytes, type(None)) is not None:
        raise unsupported(f"encrypted checkpoints ('{name}_key')")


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


def _stored(name: str, value: Any) -> Any:
    """Return a string or an array. Once read, a buffer is not reused by any compiled step."""
    value = value.get_state() if isinstance(value, Generator) else value
    if isinstance(value, str):
        return value
    array = value._concrete("save_checkpoint()") if isinstance(value, Tensor) else host_array(value, None)
    if dtypes.from_numpy(array.dtype) is dtypes.string:
        raise bad_type(f"'{name}' is a tensor of strings, which a checkpoint cannot hold. Save a str instead.")
    return array


def prepare_save(
    save_obj: Any,
    path: str,
    append_dict: dict[str, Any] | None = None,
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
) -> Callable[[], None]:
    """Take the values to save, and return the job that writes them, which may run at any later time."""
    chosen: dict[str, Any] = {}
    for name, value in _named(save_obj):
        if (choice_func is None or choice_func(name)) and chosen.setdefault(name, value) is not value:
            raise bad_value(f"two values are named '{name}', so one would be lost. Give each a name of its own.")
    for name, value in (append_dict or {}).items():
        chosen[check_type("name", name, str)] = check_type(name, value, *APPENDABLE)
    with lock:  # so that all are of one step, whichever thread trains
        values = {name: _stored(name, value) for name, value in chosen.items()}
    if format == "safetensors" and (texts := [name for name, value in values.items() if isinstance(value, str)]):
        raise bad_value(f"safetensors cannot hold the strings {texts}. Leave them out, or use format='ckpt'.")
    write = ckpt_format.write if format == "ckpt" else safetensors_format.write
    return lambda: replace(path, lambda temporary: write(temporary, values, crc_check))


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
    at the call, and a thread writes them.
    """
    check_choice("format", format, FORMATS)
    check_type("save_obj", save_obj, Cell, list, dict)
    check_type("append_dict", append_dict, dict, type(None))
    check_bool("integrated_save", integrated_save)
    check_bool("crc_check", crc_check)
    check_unencrypted("enc", enc_key, enc_mode)
    if asked := [name for name, value in kwargs.items() if value and name != "global_step_num"]:
        raise unsupported(f"the options {asked}")
    path = os.path.realpath(path_text("ckpt_file_name", ckpt_file_name))
    if os.path.isdir(path):
        raise IsADirectoryError(f"For 'save_checkpoint', '{path}' is a folder. Give the name of a file.")
    if not path.lower().endswith(format):
        path = f"{path}.{format}"
    later = bool(check_async_save(async_save))
    job = prepare_save(save_obj, path, append_dict, choice_func, crc_check, format)
    background.run(job, later)


def async_ckpt_thread_status() -> bool:
    """Whether a checkpoint is being written in the background."""
    return background.busy
