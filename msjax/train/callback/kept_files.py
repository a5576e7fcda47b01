"""`CheckpointManager`, with which users' subclasses of `ModelCheckpoint` list and remove their files."""

from __future__ import annotations

import os
import re

from msjax import log
from msjax.train.checkpoint.disk import remove


class CheckpointManager:
    """The files `prefix-EPOCH_STEP` of one folder. The spelling of the methods is MindSpore's."""

    def __init__(self, format: str = "ckpt") -> None:
        self._format = format
        self.ckpoint_filelist: list[str] = []

    @property
    def ckpoint_num(self) -> int:
        return len(self.ckpoint_filelist)

    def update_ckpoint_filelist(self, directory: str, prefix: str) -> None:
        """List the files afresh, oldest first."""
        pattern = re.compile(rf"{re.escape(prefix)}-[\d_-]+\.{re.escape(self._format)}")
        paths = (os.path.join(directory, name) for name in os.listdir(directory) if pattern.fullmatch(name))
        self.ckpoint_filelist = sorted(paths, key=os.path.getmtime)

    def remove_ckpoint_file(self, file_name: str) -> None:
        try:
            remove(file_name)
        except OSError as error:
            log.warning("An old checkpoint could not be removed: %s", error)
        self.ckpoint_filelist = [path for path in self.ckpoint_filelist if path != file_name]

    def remove_oldest_ckpoint_file(self) -> None:
        self.remove_ckpoint_file(self.ckpoint_filelist[0])

    def keep_one_ckpoint_per_minutes(self, minutes: float, cur_time: float) -> None:
        """Of the files written in the last `minutes`, keep the first."""
        for path in [path for path in self.ckpoint_filelist if cur_time - os.path.getmtime(path) < 60 * minutes][1:]:
            self.remove_ckpoint_file(path)
