"""`load_checkpoint` and its relatives."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from msjax import log
from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_value
from msjax.core.parameter import Parameter
from msjax.core.tensor import wrap
from msjax.nn.cell.cell import Cell
from msjax.runtime import devices
from msjax.runtime.memory import return_freed_memory
from msjax.runtime.processes.global_arrays import is_cut
from msjax.train.checkpoint import ckpt_format, safetensors_format
from msjax.train.checkpoint.contents import TEXT, Contents, Damage, Entry
from msjax.train.checkpoint.disk import background, path_text
from msjax.train.checkpoint.encryption import Cipher, check_encryption
from msjax.train.checkpoint.part_files import Part, check_own, joined, take_note
from msjax.train.checkpoint.restoring import assign, check_whole_network, plan
from msjax.train.checkpoint.saving import cipher_for

if TYPE_CHECKING:
    from concurrent.futures import Future

__all__ = ["load_checkpoint", "load_checkpoint_async", "check_checkpoint"]

Prefixes = str | list[str] | tuple[str, ...] | None
_TRIM_EVERY = 1 << 26  # bytes of Parameters replaced


def _index(file: Any, name: str, format: str) -> Contents:
    try:
        contents = (ckpt_format if format == "ckpt" else safetensors_format).index(file)
    except NotImplementedError as error:
        raise NotImplementedError(f"{error} So it cannot load {name}.") from None
    if not contents.entries:
        raise Damage("it holds no values")
    return contents


@contextlib.contextmanager
def opened(source: Any, format: str, cipher: Cipher | None = None) -> Iterator[Contents]:
    """Open and check a file, after any pending save. Damage found now or in the block is a ValueError."""
    background.finish()
    with contextlib.ExitStack() as stack:
        if isinstance(source, io.BytesIO):
            name, file = "the BytesIO", source
        else:
            path = path_text("ckpt_file_name", source)
            if not os.path.isfile(path):
                raise bad_value(f"there is no file '{os.path.abspath(path)}'. Check the path and its extension.")
            name, file = f"'{path}'", stack.enter_context(open(path, "rb"))  # type: ignore[assignment]
            format = "safetensors" if path.lower().endswith(".safetensors") else format
        check_encryption(file, name, cipher)
        try:
            file = file if cipher is None else ckpt_format.decrypted(file, cipher)
            yield _index(file, name, format)
        except Damage as damage:
            if cipher is not None:
                raise bad_value(f"'dec_key' is not the key of {name}, or the file is damaged: {damage}.") from None
            message = f"{name} is damaged, or is not a plain {format} file: {damage}. Use another copy of it."
            raise bad_value(message) from None


def _prefixes(name: str, given: Prefixes) -> tuple[str, ...]:
    if given is None:
        return ()
    listed = (given,) if isinstance(check_type(name, given, str, list, tuple), str) else tuple(given)
    if not listed or not all(check_type(name, prefix, str) for prefix in listed):
        raise bad_value(f"'{name}' and each prefix in it must not be empty, but got {given!r}.")
    return listed  # type: ignore[return-value]


def _value(contents: Contents, name: str, part: Part | None) -> Any:
    entry = contents.entries[name]
    if entry.dtype == TEXT:
        return entry.read_text(contents.file)
    parameter = Parameter(wrap(devices.put(entry.read(contents.file))), name)
    if part is not None:
        parameter._part = part
    return parameter


def _load_into(net: Cell, contents: Contents, names: list[str], parts: dict[str, Part], strict: bool) -> dict[str, Any]:
    """Replace one Parameter at a time, so that the old and new weights are never both held whole."""
    check_own(parts)
    saved = {name: None if contents.entries[name].dtype == TEXT else contents.entries[name] for name in names}
    for name in parts.keys() & saved.keys():
        saved[name] = Entry(
            contents.entries[name].dtype, parts[name].tiling.whole_shape(contents.entries[name].shape), []
        )
    sources = plan(net, saved, strict).sources
    wanted = set(sources.values())
    loaded = {name: _value(contents, name, parts.get(name)) for name in names if name not in wanted}
    freed = 0
    for parameter, name in sources.items():
        if name not in loaded:
            loaded[name] = _value(contents, name, parts.get(name))
        assign(parameter, joined(parts[name], loaded[name]._value) if name in parts else loaded[name])
        if is_cut(parameter._value) and name not in parts:  # or the result would hold the whole network
            loaded[name] = parameter.clone()
            loaded[name].name = name
        if (freed := freed + parameter.nbytes) >= _TRIM_EVERY:
            return_freed_memory()  # glibc keeps the block of a replaced Parameter, though the next seldom fits into it
            freed = 0
    return {name: loaded[name] for name in names}


def load_checkpoint(
    ckpt_file_name: str | os.PathLike[str] | io.BytesIO,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
) -> dict[str, Any]:
    """Return a file's Parameters and strings by name, and load them into `net` if it is given.

    A name is kept if it begins with `specify_prefix`, does not begin with `filter_prefix`, and passes `choice_func`.
    A CRC in the file is always compared; `crc_check` adds a warning if there is none.

    Args:
        ckpt_file_name: A path, or a `BytesIO`.
        net: A Cell, which is loaded as by `load_param_into_net`, with `strict_load`.
        filter_prefix: A string, or a list or tuple of them. So is `specify_prefix`.
        dec_key: The `enc_key` with which the file was saved, if any. `dec_mode` is its `enc_mode`.
        choice_func: A function from a name to whether it is kept.
        format: "ckpt" or "safetensors".

    >>> ms.save_checkpoint(nn.Dense(3, 2), "net.ckpt")
    >>> {name: value.shape for name, value in ms.load_checkpoint("net.ckpt").items()}
    {'weight': (2, 3), 'bias': (2,)}
    """
    check_type("net", net, Cell, type(None))
    check_bool("strict_load", strict_load)
    check_bool("crc_check", crc_check)
    cipher = cipher_for(format, "dec", dec_key, dec_mode)
    check_whole_network(remove_redundancy)
    kept, dropped = _prefixes("specify_prefix", specify_prefix) or "", _prefixes("filter_prefix", filter_prefix)
    with opened(ckpt_file_name, format, cipher) as contents:
        if crc_check and not contents.has_crc:
            log.warning("'%s' has no CRC: it was saved without one, or has lost its end.", ckpt_file_name)
        parts = take_note(contents)
        names = [name for name in contents.entries if name.startswith(kept) and not name.startswith(dropped)]
        names = [name for name in names if choice_func is None or choice_func(name)]
        if not names:
            raise bad_value(f"the filters leave nothing of '{ckpt_file_name}', which has {[*contents.entries]!r:.200}.")
        if net is not None:
            return _load_into(net, contents, names, parts, strict_load)
        return {name: _value(contents, name, parts.get(name)) for name in names}


def load_checkpoint_async(
    ckpt_file_name: str | os.PathLike[str],
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Callable[[str], bool] | None = None,
) -> Future[dict[str, Any]]:
    """Run `load_checkpoint` in a thread. Call `result()` on what this returns before `net` runs."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    future = pool.submit(
        load_checkpoint, ckpt_file_name, net, strict_load, filter_prefix, dec_key, dec_mode, specify_prefix, choice_func
    )
    pool.shutdown(wait=False)
    return future


def check_checkpoint(ckpt_file_name: str | os.PathLike[str]) -> bool:
    """Whether a file exists, is whole as far as its format shows, and matches its CRC if it has one."""
    try:
        with opened(ckpt_file_name, "ckpt"):
            return True
    except ValueError as error:
        log.warning("%s", error)
        return False
