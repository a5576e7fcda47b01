"""Callbacks that save checkpoints while training."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from msjax import log
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.core.parts import Parts
from msjax.nn.cell.cell import Cell
from msjax.runtime.processes.multiprocess import agree, everyone, from_first_rank
from msjax.train.callback.base import Callback, RunContext
from msjax.train.callback.kept_files import CheckpointManager
from msjax.train.checkpoint.disk import background, make_directory, remove
from msjax.train.checkpoint.loading import load_checkpoint
from msjax.train.checkpoint.restoring import check_whole_network
from msjax.train.checkpoint.saving import (
    APPENDABLE,
    check_async_save,
    cipher_for,
    prepare_save,
    save_checkpoint,
)

__all__ = ["CheckpointConfig", "ModelCheckpoint", "BackupAndRestore"]

_COUNTERS = ("epoch_num", "step_num")


def _appended(append_info: list[Any] | None) -> dict[str, Any] | None:
    items = check_type("append_info", append_info, list, type(None)) or []
    dicts = [item for item in items if isinstance(check_type("append_info", item, str, dict), dict)]
    if len(dicts) > 1:
        raise bad_type(f"'append_info' may hold one dict, but has {len(dicts)}. Merge them.")
    counters = [check_choice("append_info", item, _COUNTERS) for item in items if isinstance(item, str)]
    found: dict[str, Any] = dict.fromkeys(sorted(counters), 0)
    for name, value in dicts[0].items() if dicts else ():
        found[check_type("name", name, str)] = check_type(name, value, *APPENDABLE)
    return found or None


class CheckpointConfig:
    """When `ModelCheckpoint` saves, what it saves, and which files it keeps.

    `integrated_save`, `async_save`, `enc_key`, `enc_mode`, `crc_check` and `format` are those of `save_checkpoint`.

    Args:
        save_checkpoint_steps: The steps between saves.
        save_checkpoint_seconds: The seconds between saves. It counts only if the steps are 0 or None.
        keep_checkpoint_max: How many of the newest files to keep.
        keep_checkpoint_per_n_minutes: Keep one file for each such period. It counts only if the maximum is 0 or None.
        saved_network: The Cell to save. By default it is the training step, which includes the optimizer's state.
        append_info: A list that may have "epoch_num", "step_num" and one dict of further values to store, which may
            give those two their starting points.
        exception_save: Whether an exception in the run saves a file that ends in `_breakpoint.ckpt`.

    >>> config = ms.train.CheckpointConfig(save_checkpoint_steps=100, keep_checkpoint_max=3)
    >>> config.get_checkpoint_policy()["keep_checkpoint_max"]
    3
    """

    def __init__(
        self,
        save_checkpoint_steps: int | None = 1,
        save_checkpoint_seconds: int | None = 0,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_per_n_minutes: int | None = 0,
        integrated_save: bool = True,
        async_save: bool | str = False,
        saved_network: Cell | None = None,
        append_info: list[Any] | None = None,
        enc_key: bytes | None = None,
        enc_mode: str = "AES-GCM",
        exception_save: bool = False,
        crc_check: bool = False,
        remove_redundancy: bool = False,
        format: str = "ckpt",
        **kwargs: Any,
    ) -> None:
        policy = {
            "save_checkpoint_steps": save_checkpoint_steps,
            "save_checkpoint_seconds": save_checkpoint_seconds,
            "keep_checkpoint_max": keep_checkpoint_max,
            "keep_checkpoint_per_n_minutes": keep_checkpoint_per_n_minutes,
        }
        steps, seconds, most, minutes = (v if v is None else check_int(name, v, 0) for name, v in policy.items())
        if not (steps or seconds or most or minutes):
            raise bad_value(f"one of {list(policy)} must be above 0.")
        cipher_for(format, "enc", enc_key, enc_mode)
        check_whole_network(remove_redundancy)
        if kwargs.get("incremental"):
            raise unsupported("incremental=True, which is for MapParameter")
        self.save_checkpoint_steps, self.save_checkpoint_seconds = steps, None if steps else seconds
        self.keep_checkpoint_max = most if most or minutes else 1
        self.keep_checkpoint_per_n_minutes = None if most else minutes
        self.integrated_save = check_bool("integrated_save", integrated_save)
        self.async_save = check_async_save(async_save)
        self.saved_network = check_type("saved_network", saved_network, Cell, type(None))
        self.append_dict = _appended(append_info)
        self.enc_key, self.enc_mode, self.remove_redundancy = enc_key, enc_mode, remove_redundancy
        self.exception_save = check_bool("exception_save", exception_save)
        self.crc_check, self.format = check_bool("crc_check", crc_check), format

    def get_checkpoint_policy(self) -> dict[str, Any]:
        """Return the settings of when to save and what to keep."""
        return {
            "save_checkpoint_steps": self.save_checkpoint_steps,
            "save_checkpoint_seconds": self.save_checkpoint_seconds,
            "keep_checkpoint_max": self.keep_checkpoint_max,
            "keep_checkpoint_per_n_minutes": self.keep_checkpoint_per_n_minutes,
            "saved_network": self.saved_network,
        }


def _check_prefix(prefix: Any) -> str:
    if not isinstance(prefix, str) or "/" in prefix or os.sep in prefix:
        raise bad_value(f"'prefix' must be a name with no '/', but got {prefix!r}. Give a folder as 'directory'.")
    return prefix


def _unused_prefix(directory: str, prefix: str, breakpoint: bool = False) -> str:
    """Return `prefix`, or with a number if an earlier run has left checkpoints under it."""
    pattern = re.compile(rf"{re.escape(prefix)}(?:_(\d+))?-.*\.(?:ckpt|safetensors)", re.DOTALL)
    names = [name for name in os.listdir(directory) if name.endswith("_breakpoint.ckpt") == breakpoint]
    runs = [int(match[1] or 0) for name in names if (match := pattern.fullmatch(name))]
    return f"{prefix}_{max(runs) + 1}" if runs else prefix


class ModelCheckpoint(Callback):
    """Saves `prefix-EPOCH_STEP.ckpt` as `config` says, and once more at the end. STEP counts within the epoch.

    An old file is removed only after the new one is on the disk.

    Args:
        prefix: The start of each file's name. If an earlier run used it, it gains `_1`, `_2` and so on. Or a function
            from the run's state to the file's whole name.
        directory: A folder, which is made if need be, or a function from the run's state to one. None is the current.
        config: A `CheckpointConfig`. None saves at every step, and keeps five files.

    >>> import os
    >>> data = ms.dataset.NumpySlicesDataset(np.ones((4, 1, 3), np.float32))
    >>> config = ms.train.CheckpointConfig(save_checkpoint_steps=4)
    >>> ms.Model(nn.Dense(3, 1)).train(2, data, callbacks=ms.train.ModelCheckpoint("net", "saved", config))
    >>> sorted(os.listdir("saved"))
    ['net-1_4.ckpt', 'net-2_4.ckpt']
    """

    def __init__(
        self,
        prefix: str | Callable[[Any], str] = "CKP",
        directory: str | os.PathLike[str] | Callable[[Any], str] | None = None,
        config: CheckpointConfig | None = None,
    ) -> None:
        self._config = check_type("config", config, CheckpointConfig, type(None)) or CheckpointConfig()
        self._prefix_func = prefix if callable(prefix) else None
        self._directory_func = directory if callable(directory) else None
        self._prefix = self._exception_prefix = "" if callable(prefix) else _check_prefix(prefix)
        self._directory = make_directory("." if directory is None or callable(directory) else directory, "directory")
        if not (self._prefix_func or self._directory_func):
            self._prefix = _unused_prefix(self._directory, self._prefix)
        self._append_dict = dict(self._config.append_dict or {})
        self._append_epoch_num, self._append_step_num = (self._append_dict.get(name, 0) for name in _COUNTERS)
        self._last_triggered_step, self._last_time = 0, time.time()
        self._latest_ckpt_file_name = ""
        self._written: list[tuple[str, float]] = []  # the files kept, oldest first, each with its time
        self._state: Any = None
        # Subclasses that write their own `_save_ckpt` use these.
        self._manager, self._last_time_for_keep = CheckpointManager(self._config.format), time.time()
        self._need_flush_from_cache = self._graph_saved = self._map_param_inc = False

    @property
    def latest_ckpt_file_name(self) -> str:
        return self._latest_ckpt_file_name

    def begin(self, run_context: RunContext) -> None:
        self._state = run_context.original_args()
        self._last_triggered_step = min(self._last_triggered_step, self._state.get("cur_step_num", 0))

    def step_end(self, run_context: RunContext) -> None:
        self._save_ckpt(run_context.original_args())

    def end(self, run_context: RunContext) -> None:
        self._save_ckpt(run_context.original_args(), True)
        background.finish()

    def __exit__(self, *err: Any) -> None:
        state, self._state = self._state, None
        if any(err) and self._config.exception_save and state is not None and "cur_epoch_num" in state:
            self._locate(state)
            prefix = _unused_prefix(self._directory, self._exception_prefix or self._prefix, breakpoint=True)
            path = os.path.join(self._directory, f"{prefix}-{self._position(state)}_breakpoint.ckpt")
            save_checkpoint(state.train_network, path, append_dict=self._extras(state))

    def _check_save_ckpt(self, cb_params: Any, force_to_save: bool) -> bool:
        if steps := self._config.save_checkpoint_steps:
            return force_to_save or cb_params.cur_step_num >= self._last_triggered_step + steps
        seconds = self._config.save_checkpoint_seconds
        due = bool(seconds and (force_to_save or time.time() - self._last_time > seconds))
        if seconds and Parts.exist:  # the ranks save together, by one clock
            agree("the choice of whether to save a checkpoint", everyone())
            due = bool(from_first_rank(np.array([due]))[0])
        if due:
            self._last_time = time.time()
        return due

    def _locate(self, state: Any) -> None:
        if self._prefix_func:
            self._prefix = _check_prefix(self._prefix_func(state))
        if self._directory_func:
            self._directory = make_directory(self._directory_func(state), "directory")

    @staticmethod
    def _position(state: Any) -> str:
        step = state.cur_step_num and (state.cur_step_num - 1) % state.batch_num + 1
        return f"{state.cur_epoch_num}_{int(step)}"

    def _extras(self, state: Any) -> dict[str, Any]:
        reached = self._append_epoch_num + state.cur_epoch_num, self._append_step_num + state.cur_step_num
        counters = dict(zip(_COUNTERS, reached, strict=True))
        return {name: counters.get(name, value) for name, value in self._append_dict.items()}

    def _save_ckpt(self, cb_params: Any, force_to_save: bool = False) -> None:
        if cb_params.cur_step_num == self._last_triggered_step or not self._check_save_ckpt(cb_params, force_to_save):
            return
        self._locate(cb_params)
        config = self._config
        name = self._prefix if self._prefix_func else f"{self._prefix}-{self._position(cb_params)}"
        path = os.path.join(self._directory, f"{name}.{config.format}")
        write = prepare_save(
            cb_params.train_network if config.saved_network is None else config.saved_network,
            path,
            append_dict=self._extras(cb_params),
            crc_check=config.crc_check,
            format=config.format,
            integrated=config.integrated_save,
            later=bool(config.async_save),
            cipher=cipher_for(config.format, "enc", config.enc_key, config.enc_mode),
        )

        def write_and_prune() -> None:
            write()
            if not self._prefix_func:
                self._prune(path)

        background.run(write_and_prune, bool(config.async_save))
        self._last_triggered_step, self._last_time = cb_params.cur_step_num, time.time()
        self._latest_ckpt_file_name = path

    def _prune(self, newest: str) -> None:
        """Remove the files that the policy no longer keeps. Only those saved here, to that folder, are touched."""
        kept = [
            item for item in self._written if item[0] != newest and os.path.dirname(item[0]) == os.path.dirname(newest)
        ]
        if most := self._config.keep_checkpoint_max:
            surplus = kept[: max(len(kept) + 1 - most, 0)]
        else:
            gap = 60 * (self._config.keep_checkpoint_per_n_minutes or 0)
            surplus = kept[-1:] if len(kept) > 1 and kept[-1][1] - kept[-2][1] < gap else []
        for item in surplus:
            kept.remove(item)
            try:
                remove(item[0])
            except OSError as error:
                log.warning("An old checkpoint could not be removed: %s", error)
        self._written = [*kept, (newest, time.time())]


class BackupAndRestore(Callback):
    """Saves `backup.ckpt` every `save_freq` epochs, and loads it when training begins if a broken run left it."""

    def __init__(self, backup_dir: str, save_freq: str | int = "epoch", delete_checkpoint: bool = True) -> None:
        self.backup_file = os.path.join(make_directory(backup_dir, "backup_dir"), "backup.ckpt")
        self.save_freq = 1 if save_freq == "epoch" else check_int("save_freq", save_freq, 1)
        self.delete_checkpoint = check_bool("delete_checkpoint", delete_checkpoint)

    def on_train_begin(self, run_context: RunContext) -> None:
        if os.path.exists(self.backup_file):
            load_checkpoint(self.backup_file, run_context.original_args().train_network)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.cur_epoch_num % self.save_freq == 0:
            save_checkpoint(state.train_network, self.backup_file)

    def on_train_end(self, run_context: RunContext) -> None:
        if self.delete_checkpoint:
            with contextlib.suppress(FileNotFoundError):
                remove(self.backup_file)
