"""ImageFolderDataset, and which entries of its folders are classes and rows."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from msjax import log
from msjax.base.checks import check_bool, check_int, check_type
from msjax.dataset.base import check_callable
from msjax.dataset.image_sources import Folder, check_folder
from msjax.dataset.rows import FileRow, PipelineError, Row
from msjax.dataset.sources import MappableDataset
from msjax.dataset.streams import Step, failure

_LITTER = frozenset(
    {".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", ".directory", ".gitkeep", ".gitignore"}
    | {"__macosx", "@eadir", "__pycache__", ".ipynb_checkpoints", ".thumbnails", ".appledouble"}
)
_NOTES = (".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".py", ".lnk", ".url")
IMAGES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".jp2")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        return sorted(found, key=lambda entry: entry.name)


def is_litter(entry: os.DirEntry[str]) -> bool:
    """Whether a file manager or an editor left this behind."""
    name = entry.name.lower()
    return name in _LITTER or name.startswith("._") or name.endswith(":zone.identifier")


def _is_image(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(IMAGES) and not is_litter(entry)


def _is_data_folder(entry: os.DirEntry[str]) -> bool:
    """A hidden folder is some program's own, as `.git` is, unless it has images."""
    if not entry.is_dir() or is_litter(entry):
        return False
    return not entry.name.startswith(".") or (os.access(entry, os.R_OK) and any(map(_is_image, _entries(entry.path))))


def _is_note(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(_NOTES) or (entry.name.startswith(".") and not _is_image(entry))


def _has_data(entry: os.DirEntry[str]) -> bool:
    """Whether this entry of a class may be a row, or hold one."""
    if entry.is_dir():
        return _is_data_folder(entry) and not all(map(is_litter, _entries(entry.path)))
    return not is_litter(entry)


def _report(paths: list[str], why: str) -> None:
    if paths:
        more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
        log.warning("ImageFolderDataset passes over %s%s: %s", paths[:5], more, why)


class ImageFolderDataset(MappableDataset):
    """One folder of images for each class. `image` is the file's bytes, or RGB if decoded, and `label` is int32.

    `num_samples`, `num_parallel_workers`, `shuffle`, `sampler` and the shards are as in `GeneratorDataset`.

    Args:
        dataset_dir: The folder that holds the classes' folders. They are numbered from 0, in the order of their names.
        extensions: The endings of the files to read, such as `[".jpg"]`, in any letter case.
        class_indexing: A dict from a folder's name to its label. Other folders are left out.
        decode: Whether `image` is uint8 of shape `(H, W, 3)`, and not a vector of bytes.
        cache: A `DatasetCache`, which keeps the rows for later epochs.
        decrypt: A function from a file's path to its bytes, which is called in place of reading it.

    >>> import os, PIL.Image
    >>> for name in ("cat", "dog"):
    ...     os.makedirs(f"pets/{name}")
    ...     PIL.Image.new("RGB", (6, 4)).save(f"pets/{name}/1.png")
    >>> data = ms.dataset.ImageFolderDataset("pets", decode=True, shuffle=False)
    >>> [(image.shape, int(label)) for image, label in data]
    [((4, 6, 3), 0), ((4, 6, 3), 1)]
    """

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        extensions: list[str] | None = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.dataset_dir, self.decode = check_folder(dataset_dir), check_bool("decode", decode)
        self.extensions = [
            check_type("extensions", end, str) for end in check_type("extensions", extensions or [], list, tuple)
        ]
        self.class_indexing = {
            check_type("class_indexing", name, str): check_int("class_indexing", label, -(2**31), 2**31 - 1)
            for name, label in check_type("class_indexing", class_indexing or {}, dict).items()
        }
        self.decrypt = None if decrypt is None else check_callable("decrypt", decrypt)

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self._classes)

    def num_classes(self) -> int:
        return len(self._classes)

    @cached_property
    def _classes(self) -> dict[str, int]:
        entries = _entries(self.dataset_dir)
        folders = [
            entry.name for entry in entries if (entry.is_dir() if self.class_indexing else _is_data_folder(entry))
        ]
        if not self.class_indexing:
            others = [entry.path for entry in entries if entry.is_dir() and not _is_data_folder(entry)]
            _report(others, "MindSpore counts such a folder as a class. For its labels, give class_indexing.")
            _report([entry.path for entry in entries if not os.path.exists(entry)], "a broken link is no class.")
        _report([entry.path for entry in entries if _is_image(entry) and entry.is_file()], "no class folder holds it.")
        absent = sorted(self.class_indexing.keys() - set(folders))
        if absent:
            raise PipelineError(f"'class_indexing' names {absent[:8]}, but {self.dataset_dir} has no such folders.")
        return dict(sorted(self.class_indexing.items())) or {name: label for label, name in enumerate(folders)}

    @cached_property
    def _files(self) -> tuple[list[str], np.ndarray]:
        ends = tuple("." + end.lower().lstrip(".") for end in self.extensions)
        paths, labels, left = [], [], []
        for name, label in self._classes.items():
            for entry in filter(_has_data, _entries(os.path.join(self.dataset_dir, name))):
                if entry.is_dir() and not ends:
                    raise PipelineError(
                        f"{entry.path} is a folder inside the class {name!r}, but ImageFolderDataset reads only "
                        "the files directly in a class. Move its files up, or move it out."
                    )
                if not entry.is_dir() and (entry.name.lower().endswith(ends) if ends else not _is_note(entry)):
                    paths.append(entry.path)
                    labels.append(label)
                else:
                    left.append(entry.path)
        wanted = f"only {'/'.join(ends)} files directly in a class are read."
        _report(left, wanted if ends else "notes and hidden files are read only if 'extensions' names their kind.")
        if not paths:
            raise PipelineError(
                f"ImageFolderDataset found no {'/'.join(ends) or 'image'} files in the folders of {self.dataset_dir}. "
                "It needs one folder for each class, with the images directly inside."
            )
        return paths, np.array(labels, np.int32)

    @cached_property
    def _decoder(self) -> Callable[[np.ndarray], np.ndarray]:
        from msjax.dataset.vision import Decode

        return Decode()

    def _length(self) -> int:
        return len(self._files[0])

    def _labels(self, column: str) -> np.ndarray:
        return self._files[1]

    def _step(self) -> Step:
        return super()._step()._replace(kind="builtin" if self.decrypt is None else "threads")

    def _row(self, index: int) -> Row:
        row = FileRow([None, self._files[1][index, ...].copy()])
        row.path = self._files[0][index]
        try:
            if self.decrypt is None:
                with open(row.path, "rb", buffering=0) as file:
                    data = file.read()
            else:
                data = self.decrypt(row.path)
            encoded = np.frombuffer(bytearray(data), np.uint8)
            row[0] = self._decoder(encoded) if self.decode else encoded
        except Exception as error:
            raise failure("reading", error, row) from error
        return row
