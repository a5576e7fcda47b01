"""ListedDataset: the base of readers that list their rows first, and open a row's files when it is wanted."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_int, check_type
from msjax.dataset.base import check_callable
from msjax.dataset.image_sources import Folder, check_folder
from msjax.dataset.named.files import reading
from msjax.dataset.rows import FileRow, PipelineError, Row, positions
from msjax.dataset.sources import MappableDataset
from msjax.dataset.streams import Step, failure

Decrypt = Callable[[str], bytes]
Entries = Iterable[Sequence[Any]]


class Image(str):
    """The path of an image, which stands in an entry for the file's bytes or pixels."""

    __slots__ = ()


def image(*parts: str) -> Image:
    return Image(os.path.join(*parts))


def check_class_indexing(class_indexing: Any) -> dict[str, int]:
    return {
        check_type("class_indexing", name, str): check_int("class_indexing", label, -(2**31), 2**31 - 1)
        for name, label in check_type("class_indexing", class_indexing or {}, dict).items()
    }


class ListedDataset(MappableDataset):
    """A subclass sets `column_names` and defines `_list`."""

    def __init__(
        self, dataset_dir: Folder, *sampling: Any, decode: bool | None = False, decrypt: Decrypt | None = None
    ) -> None:
        super().__init__(*sampling)
        self.dataset_dir = check_folder(dataset_dir)
        self.decode = decode is not None and check_bool("decode", decode)
        self.decrypt = None if decrypt is None else check_callable("decrypt", decrypt)

    def _list(self) -> Entries:
        """Give an entry for each row. A column in it is a value, an `Image`, or a function that reads the value."""
        raise NotImplementedError

    def _path(self, *parts: str) -> str:
        return os.path.join(self.dataset_dir, *parts)

    @cached_property
    def _entries(self) -> list[Sequence[Any]]:
        with reading(self.dataset_dir):
            entries = list(self._list())
        if not entries:
            raise PipelineError(
                f"{type(self).__name__} found no rows in {self.dataset_dir}. Check the folder and the part asked for."
            )
        return entries

    @cached_property
    def _decoder(self) -> Callable[[np.ndarray], np.ndarray]:
        from msjax.dataset.vision import Decode

        return Decode()

    def _length(self) -> int:
        return len(self._entries)

    def _labels(self, column: str) -> np.ndarray:
        (place,) = positions("PKSampler", [column], self.column_names)
        labels = [entry[place] for entry in self._entries]
        if callable(labels[0]) or isinstance(labels[0], Image):
            return super()._labels(column)
        return np.array([np.ravel(label)[0] for label in labels])

    def _step(self) -> Step:
        return super()._step()._replace(kind="builtin" if self.decrypt is None else "threads")

    def _image(self, path: str) -> np.ndarray:
        if self.decrypt is None:
            encoded = np.fromfile(path, np.uint8)
        else:
            encoded = np.frombuffer(bytearray(self.decrypt(path)), np.uint8)
        return self._decoder(encoded) if self.decode else encoded

    def _row(self, index: int) -> Row:
        entry = self._entries[index]
        row = FileRow()
        row.path = next((str(value) for value in entry if isinstance(value, Image)), self.dataset_dir)
        for value in entry:
            if not isinstance(value, Image):
                row.append(value() if callable(value) else np.array(value))
                continue
            try:
                row.append(self._image(value))
            except Exception as error:
                raise failure(f"reading {value}", error) from error
        return row
