"""JAX's persistent cache of compiled programs, in the user's cache folder and within a limit of size."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import jax

from msjax.base.files import make_private_folder
from msjax.base.jax_internals import replace_cache_writer, reset_cache

DEFAULT_MEGABYTES = 512


def _limit() -> int:
    given = os.environ.get("MSJAX_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not given.isdecimal():
        raise ValueError(f"MSJAX_CACHE_MB={given!r} is not a whole number of megabytes. Set one, or 0 for no cache.")
    return int(given) << 20


def choose(enabled: bool | None, parent: str | None) -> None:
    """Obey `enable_compile_cache` and `compile_cache_path` from now on. None changes nothing."""
    if enabled is not None:
        jax.config.update("jax_enable_compilation_cache", enabled)
    if parent:
        jax.config.update("jax_compilation_cache_dir", None)
    if enabled or parent:
        enable(parent)
    reset_cache()


def enable(parent: str | None = None) -> None:
    """Turn the cache on, unless it is turned off, JAX's own has a folder, or this one cannot be written."""
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] is not None or not settings["jax_enable_compilation_cache"]:
        return
    if not (limit := _limit()) or os.environ.get("MS_COMPILER_CACHE_ENABLE") == "0":
        return
    import platformdirs

    parent = parent or os.environ.get("MS_COMPILER_CACHE_PATH")
    home = Path(parent, "msjax").absolute() if parent else platformdirs.user_cache_path("msjax", appauthor=False)
    path = home / "programs"
    try:
        make_private_folder(path)
        status = path.stat()
    except OSError:
        return
    # Whoever can write here can run code in this process.
    shared = os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022)
    if shared or not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        return
    atexit.register(_trim_if_grown, path, limit, status.st_mtime_ns)
    jax.config.update("jax_compilation_cache_dir", str(path))
    replace_cache_writer(str(path), functools.partial(_writing, path))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)  # by default no eager kernel is stored
    # An entry that is damaged, or that another process is still writing, fails to unpack and is compiled again.
    warnings.filterwarnings("ignore", "Error reading persistent compilation cache entry", module=r"jax\.")


@contextlib.contextmanager
def _writing(folder: Path, name: str) -> Iterator[None]:
    """A program is written only when none could be read, so any entry there is damaged. JAX would leave it."""
    with contextlib.suppress(OSError):
        (folder / name).unlink()
    with contextlib.suppress(Exception):  # a full disk, or a program that XLA cannot store, costs only time
        yield
        (folder / name).chmod(0o600)


def _trim_if_grown(folder: Path, limit: int, seen: int) -> None:
    with contextlib.suppress(OSError):
        if folder.stat().st_mtime_ns != seen:
            trim(folder, limit)


def trim(folder: Path, limit: int) -> None:
    """Delete the entries that were used longest ago, until the rest take at most `limit` bytes.

    JAX's own limit reads the whole folder, under a lock, for every entry that it adds.
    """
    entries = []
    for path in folder.glob("*-cache"):
        with contextlib.suppress(FileNotFoundError):  # another process is trimming too
            status = path.stat()
            entries.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        if (limit := limit - size) < 0:
            path.unlink(missing_ok=True)
