"""Writing a file so that the earlier one survives any failure, now or in the background."""

from __future__ import annotations

import contextlib
import os
import stat
import threading
from collections.abc import Callable
from typing import Any

from msjax import log
from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.base.files import make_private_folder, private


def path_text(name: str, path: Any) -> str:
    """Require a path that is not blank, and return it as a string."""
    text = check_type(name, os.fspath(path) if isinstance(path, os.PathLike) else path, str)
    if not text.strip():
        raise bad_value(f"'{name}' must be a path, but got {text!r}.")
    return text


def make_directory(path: Any, arg_name: str = "path") -> str:
    """Make a folder and its parents if they are missing, and return its real path."""
    real = os.path.realpath(path_text(arg_name, path))
    make_private_folder(real)
    return real


_make_directory = make_directory  # the name by which programs import it


def _sync(path: str, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _despite_read_only(path: str, act: Callable[[], None]) -> None:
    """Windows neither replaces nor removes a read-only file."""
    try:
        act()
    except PermissionError:
        if not os.path.isfile(path):
            raise
        os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | stat.S_IWUSR)
        act()


def remove(path: str) -> None:
    _despite_read_only(path, lambda: os.remove(path))


def replace(path: str, write: Callable[[str], object]) -> None:
    """Have `write` fill a file beside `path`, and give it that name only once it is whole and on the disk."""
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
    try:
        open(temporary, "xb", opener=private).close()
        write(temporary)
        _sync(temporary, os.O_WRONLY)  # Windows syncs only what it can write
        os.chmod(temporary, stat.S_IRUSR)
        _despite_read_only(path, lambda: os.replace(temporary, path))
    except OSError as error:
        message = f"Cannot save '{path}': {error.strerror or error}. Any earlier file of that name is unchanged."
        raise (OSError(error.errno, message) if error.errno else OSError(message)) from error
    finally:
        with contextlib.suppress(OSError):
            remove(temporary)
    sync_folder(folder)


def sync_folder(folder: str) -> None:
    with contextlib.suppress(OSError):  # Windows and some file systems cannot sync a folder
        _sync(folder, os.O_RDONLY)


class _Background:
    """At most one pending write. Its thread is no daemon, so Python waits for it at exit."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._failures: list[Exception] = []

    @property
    def busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def join(self) -> None:
        if self._thread is not None:
            self._thread.join()

    def finish(self) -> None:
        """Wait for the pending write, and raise the error of any that failed, once."""
        self.join()
        self._raise(self._take())

    def run(self, job: Callable[[], None], in_background: bool) -> None:
        """Do `job` after the pending write. If that one failed, `job` is not lost: the error is raised afterwards."""
        self.join()
        earlier = self._take()
        if in_background:
            self._thread = threading.Thread(target=self._guarded, args=(job,), name="checkpoint", daemon=False)
            self._thread.start()
        else:
            job()
        self._raise(earlier)

    def _guarded(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:
            log.critical("A checkpoint was not saved in the background. %s", error)
            self._failures.append(error)

    def _take(self) -> Exception | None:
        return self._failures.pop() if self._failures else None

    @staticmethod
    def _raise(failure: Exception | None) -> None:
        if failure is not None:
            raise RuntimeError(f"An earlier save with async_save failed. {failure}") from failure


background = _Background()
