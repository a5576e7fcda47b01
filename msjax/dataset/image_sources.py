"""Sources of labelled images: the MNIST and CIFAR formats, and folders of image files."""

from __future__ import annotations

import gzip
import math
import os
import struct
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset.base import check_callable
from msjax.dataset.rows import FileRow, PipelineError, Row
from msjax.dataset.sources import MappableDataset
from msjax.dataset.streams import Step, failure

Folder = str | os.PathLike[str]

_BLOCK = 1 << 24
_STRAY_NAMES = frozenset({"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "__pycache__"})
_STRAY_ENDS = (".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".py", ".lnk", ".url", ":zone.identifier")


def _check_folder(folder: Folder) -> str:
    if not os.path.isdir(check_type("dataset_dir", folder, str, os.PathLike)):
        raise bad_value(f"'dataset_dir' must be a folder, but {os.fspath(folder)!r} is not one.")
    return os.fspath(folder)


class _PackedImages(MappableDataset):
    """Small images in a few files, which are read whole when the first row or the size is wanted."""

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.dataset_dir = _check_folder(dataset_dir)
        self.usage = "all" if usage is None else check_choice("usage", usage, ("train", "test", "all"))

    def _read(self, files: dict[str, Path]) -> list[list[np.ndarray]]:
        """Return the columns of each file that `usage` asks for. `files` has the folder's, by lower-case name."""
        raise NotImplementedError

    def _nothing(self, expected: str) -> PipelineError:
        found = sorted(os.listdir(self.dataset_dir))
        return PipelineError(
            f"{type(self).__name__} found no files for usage={self.usage!r} in {self.dataset_dir}. "
            f"It needs {expected}, but the folder holds {found[:8]}."
        )

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        files = {path.name.lower(): path for path in Path(self.dataset_dir).iterdir() if path.is_file()}
        return [np.concatenate(parts) for parts in zip(*self._read(files), strict=True)]

    def _length(self) -> int:
        return len(self._arrays[0])

    def _row(self, index: int) -> Row:
        return [array[index, ...].copy() for array in self._arrays]

    def _labels(self, column: str) -> np.ndarray:
        return self._arrays[self.column_names.index(column) if column in self.column_names[1:] else 1]


def _read_idx(path: Path, rank: int) -> np.ndarray:
    """Read an IDX file of bytes. Memory is taken as data arrives, never on the word of the header."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            header = file.read(4 + 4 * rank)
            if not bytes([0, 0, 8, rank]).startswith(header[:4]):
                raise ValueError(f"it begins with {header[:4].hex()!r}, not with '0000080{rank}'")
            if len(header) < 4 + 4 * rank:
                raise ValueError("it ends inside its header")
            shape, data = struct.unpack(f">{rank}I", header[4:]), bytearray()
            while len(data) <= math.prod(shape) and (block := file.read(_BLOCK)):
                data += block
        if len(data) != (size := math.prod(shape)):
            found = f"is cut short: it has {len(data)} of" if len(data) < size else "has more than"
            raise ValueError(f"it {found} the {size} bytes of the shape {shape} that its header declares")
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise PipelineError(f"{path} is not a whole IDX file: {error}. Download it again.") from error
    return np.frombuffer(data, np.uint8).reshape(shape)


class MnistDataset(_PackedImages):
    """MNIST's IDX files, gzipped or not: `image` is uint8 of shape (28, 28, 1), and `label` is uint32."""

    column_names = ["image", "label"]  # noqa: RUF012

    def _read(self, files: dict[str, Path]) -> list[list[np.ndarray]]:
        # Some unpackers write "images.idx3-ubyte". The unpacked file wins over a gzipped one beside it.
        named = {name.removesuffix(".gz").replace(".idx", "-idx"): files[name] for name in sorted(files, reverse=True)}
        parts = []
        for prefix in {"train": ["train"], "test": ["t10k"], "all": ["t10k", "train"]}[self.usage]:
            names = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
            absent = [name for name in names if name not in named]
            if len(absent) == 1:
                raise PipelineError(f"{self.dataset_dir} holds only one of {names}. Add {absent[0]}.")
            if not absent:
                images, labels = _read_idx(named[names[0]], 3), _read_idx(named[names[1]], 1)
                if len(images) != len(labels):
                    raise PipelineError(
                        f"{named[names[0]]} has {len(images)} images, but {named[names[1]]} has {len(labels)} labels."
                    )
                parts.append([images[..., None], labels.astype(np.uint32)])
        if not parts:
            raise self._nothing("train-images-idx3-ubyte and train-labels-idx1-ubyte, or the t10k pair")
        return parts


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, which has MNIST's format and file names."""


class KMnistDataset(MnistDataset):
    """Kuzushiji-MNIST, which has MNIST's format and file names."""


class Cifar10Dataset(_PackedImages):
    """The binary version of CIFAR-10: `image` is uint8 of shape (32, 32, 3), and `label` is uint32."""

    column_names = ["image", "label"]  # noqa: RUF012
    _prefixes = ("data_batch", "test_batch")

    def _read(self, files: dict[str, Path]) -> list[list[np.ndarray]]:
        train, test = self._prefixes
        wanted = {"train": (train,), "test": (test,), "all": (train, test)}[self.usage]
        paths = [files[name] for name in sorted(files) if name.startswith(wanted) and name.endswith(".bin")]
        if not paths:
            raise self._nothing(f"the binary version's {train}*.bin or {test}*.bin")
        labels, parts = len(self.column_names) - 1, []
        for path in paths:
            data, width = np.fromfile(path, np.uint8), labels + 3 * 32 * 32
            if not data.size or data.size % width:
                raise PipelineError(f"{path} has {data.size} bytes, but a record takes {width}. Download it again.")
            records = data.reshape(-1, width)
            images = np.stack(list(records[:, labels:].reshape(-1, 3, 32, 32).swapaxes(0, 1)), axis=-1)
            parts.append([images, *records[:, :labels].T.astype(np.uint32)])
        return parts


class Cifar100Dataset(Cifar10Dataset):
    """The binary version of CIFAR-100, with the columns `image`, `coarse_label` and `fine_label`."""

    column_names = ["image", "coarse_label", "fine_label"]  # noqa: RUF012
    _prefixes = ("train", "test")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """List a folder by name, without what file managers and editors leave behind."""
    with os.scandir(folder) as found:
        kept = [entry for entry in found if not entry.name.startswith(".") and entry.name.lower() not in _STRAY_NAMES]
    return sorted(kept, key=lambda entry: entry.name)


class ImageFolderDataset(MappableDataset):
    """One folder of images for each class. `image` is the file's bytes, or RGB if decoded, and `label` is int32."""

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
        self.dataset_dir, self.decode = _check_folder(dataset_dir), check_bool("decode", decode)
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
        folders = [entry.name for entry in _entries(self.dataset_dir) if entry.is_dir()]
        absent = sorted(self.class_indexing.keys() - set(folders))
        if absent:
            raise PipelineError(f"'class_indexing' names {absent[:8]}, but {self.dataset_dir} has no such folders.")
        return dict(sorted(self.class_indexing.items())) or {name: label for label, name in enumerate(folders)}

    @cached_property
    def _files(self) -> tuple[list[str], np.ndarray]:
        ends = tuple("." + end.lower().lstrip(".") for end in self.extensions)
        paths, labels = [], []
        for name, label in self._classes.items():
            for entry in _entries(os.path.join(self.dataset_dir, name)):
                lower = entry.name.lower()
                if not entry.is_dir() and (lower.endswith(ends) if ends else not lower.endswith(_STRAY_ENDS)):
                    paths.append(entry.path)
                    labels.append(label)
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
