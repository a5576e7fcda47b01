"""JAX's persistent cache of compiled programs, in the user's cache folder and within a limit of size."""

from __future__ import annotations

import atexit
import contextlib
import os
import warnings
from pathlib import Path

import jax

DEFAULT_MEGABYTES = 512


def _limit() -> int:
    given = os.environ.get("MSJAX_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not given.isdecimal():
        raise ValueError(f"MSJAX_CACHE_MB={given!r} is not a whole number of megabytes. Set one, or 0 for no cache.")
    return int(given) << 20


def enable() -> None:
    """Turn the cache on, unless the user has configured JAX's own or the folder cannot be written."""
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] is not None or not settings["jax_enable_compilation_cache"]:
        return
    if not (limit := _limit()):
        return
    import platformdirs

    path = platformdirs.user_cache_path("msjax", appauthor=False) / "programs"
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)  # whoever can write here can run code in this process
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            return
        atexit.register(_trim_if_grown, path, limit, path.stat().st_mtime_ns)
    except OSError:
        return
    jax.config.update("jax_compilation_cache_dir", str(path))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)  # by default no eager kernel is stored
    # An entry that is damaged, or that another process is still writing, fails to unpack and is compiled again.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry", module=r"jax\.")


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
