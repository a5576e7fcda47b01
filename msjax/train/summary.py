"""SummaryRecord, which writes TensorBoard's event files."""

from __future__ import annotations

import os
import stat
import time
import weakref
from collections.abc import Callable
from typing import Any, Self
from urllib.parse import quote

import numpy as np

from msjax import log
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value, named, unsupported
from msjax.base.files import private
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.ops.graph.summary import check_summary, take_reported
from msjax.train.checkpoint.disk import make_directory

__all__ = ["SummaryRecord"]

_KINDS = ("scalar", "image", "histogram", "tensor")
_FOR_MINDINSIGHT = ("graph", "dataset_graph", "train_lineage", "eval_lineage", "custom_lineage_data", "landscape")


def check_export_options(options: dict[str, Any] | None) -> dict[str, Any]:
    for name, value in (check_type("export_options", options, dict, type(None)) or {}).items():
        check_choice("export_options", name, ("tensor_format",))
        check_choice(name, check_type(name, value, str, type(None)), ("npy", None))
    return dict(options or {})


def _get_summary_tensor_data() -> dict[str, Tensor]:
    """Take what the summary operators have reported, under MindSpore's keys such as "loss[:Scalar]"."""
    return {f"{name}[:{kind.title()}]": Tensor(value).value() for (kind, name), value in take_reported().items()}


class SummaryRecord:
    """Writes scalars, images, histograms and tensors to a new event file in `log_dir`, for TensorBoard.

    Use it in a `with` block, or call `close`. Past `max_file_size` bytes nothing more is written, with a warning or,
    if `raise_exception`, a RuntimeError.
    """

    def __init__(
        self,
        log_dir: str,
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: Cell | None = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        from msjax.train import events  # here, since protobuf is slow to import

        self._events = events
        for name, part in (("file_prefix", file_prefix), ("file_suffix", file_suffix)):
            if os.path.basename(check_type(name, part, str)) != part:
                raise bad_value(f"'{name}' is part of a file's name, and cannot name a folder, but got {part!r}.")
        self.max_file_size = check_type("max_file_size", max_file_size, int, type(None))
        self.raise_exception = check_bool("raise_exception", raise_exception)
        self.network = check_type("network", network, Cell, type(None))
        self._exports = check_export_options(export_options).get("tensor_format")
        self._folder, self._started = make_directory(log_dir, "log_dir"), int(time.time())
        name = f"{file_prefix}.out.tfevents.{self._started}.{os.urandom(4).hex()}{file_suffix}"
        self.file_info = {"file_name": name, "file_path": os.path.join(self._folder, name)}
        self._writer = open(self.log_dir, "xb", opener=private)  # noqa: SIM115
        os.chmod(self.log_dir, stat.S_IRUSR)
        self._closer = weakref.finalize(self, self._writer.close)
        self._mode, self._size, self._full = "train", 0, False
        self._pending: dict[tuple[str, str], np.ndarray] = {}
        self._write(file_version="brain.Event:2")
        take_reported()

    @property
    def log_dir(self) -> str:
        """The path of the event file."""
        return self.file_info["file_path"]

    def __enter__(self) -> Self:
        if not self._closer.alive:
            raise ValueError("This SummaryRecord is closed. Make a new one.")
        return self

    def __exit__(self, *err: Any) -> None:
        self.close()

    def set_mode(self, mode: str) -> None:
        """In "eval" mode, `record` leaves out what the summary operators report."""
        self._mode = check_choice("mode", mode, ("train", "eval"))

    def add_value(self, plugin: str, name: str, value: Tensor) -> None:
        """Keep a "scalar", "image", "histogram" or "tensor" for the next `record`."""
        if plugin in _FOR_MINDINSIGHT:
            raise unsupported(f"the plugin {plugin!r}, which only MindInsight can show")
        check_summary(check_choice("plugin", plugin, _KINDS), name, value)
        self._pending[plugin, name] = value.asnumpy()

    def record(
        self, step: int, train_network: Cell | None = None, plugin_filter: Callable[[str], bool] | None = None
    ) -> bool:
        """Write the values added or reported since the last call, as those of `step`. Return False if closed."""
        step = check_int("step", step)
        check_type("train_network", train_network, Cell, type(None))
        if not self._closer.alive:
            log.error("This SummaryRecord is closed, so step %d is not recorded.", step)
            return False
        values, self._pending = self._pending | (take_reported() if self._mode == "train" else {}), {}
        encoded = []
        for (kind, name), value in values.items():
            if plugin_filter is None or plugin_filter(kind):
                if kind == "tensor" and self._exports:
                    self._export(name, value, step)
                if fields := self._events.encoded(kind, value):
                    encoded.append({"tag": name, **fields})
        if encoded:
            self._write(step=step, summary={"value": encoded})
        return True

    def write_text(self, name: str, text: str, step: int) -> None:
        """Write a string for TensorBoard's text page. MindSpore has no such method."""
        fields = self._events.encoded("text", text) or {}
        self._write(step=step, summary={"value": [{"tag": f"{name}/text_summary", **fields}]})

    def _export(self, name: str, value: np.ndarray, step: int) -> None:
        folder = make_directory(os.path.join(self._folder, f"export_{self._started}", "tensor"))
        path = os.path.join(folder, f"{quote(name, safe='')}_{step}.npy")
        with open(path, "wb", opener=private) as file:
            np.save(file, value)

    def _write(self, **fields: Any) -> None:
        data = self._events.framed(**fields)
        self._size += len(data)
        if self.max_file_size is None or self.max_file_size < 0 or self._size <= self.max_file_size:
            self._writer.write(data)
            return
        message = f"'{self.log_dir}' has reached max_file_size={self.max_file_size}, and takes no more."
        if self.raise_exception:
            raise named(RuntimeError, message)
        if not self._full:
            log.warning("%s", message)
        self._full = True

    def flush(self) -> None:
        if self._closer.alive:
            self._writer.flush()

    def close(self) -> None:
        self._closer()
