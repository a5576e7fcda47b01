"""Sources of labelled images: the MNIST and CIFAR formats."""

from __future__ import annotations

import gzip
import math
import os
import re
import struct
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_choice, check_type
from msjax.base.errors import bad_value
from msjax.dataset.rows import PipelineError, Row
from msjax.dataset.sources import MappableDataset

Folder = str | os.PathLike[str]

_BLOCK = 1 << 24


def check_folder(folder: Folder) -> str:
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
        self.dataset_dir = check_folder(dataset_dir)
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
        paths = [path for path in Path(self.dataset_dir).iterdir() if not path.is_dir()]
        files = {path.name.lower(): path for path in paths if not path.name.startswith("._")}  # macOS adds those
        return [np.concatenate(parts) for parts in zip(*self._read(files), strict=True)]

    def _length(self) -> int:
        return len(self._arrays[0])

    def _row(self, index: int) -> Row:
        return [array[index, ...].copy() for array in self._arrays]

    def _labels(self, column: str) -> np.ndarray:
        return self._arrays[self.column_names.index(column) if column in self.column_names[1:] else 1]


def read_idx(path: Path, rank: int, dtype: str = "u1") -> np.ndarray:
    """Read an IDX file of bytes or ">i4". Memory is taken as data arrives, never on the word of the header."""
    magic, width = bytes([0, 0, 8 if dtype == "u1" else 12, rank]), np.dtype(dtype).itemsize
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            header = file.read(4 + 4 * rank)
            if not magic.startswith(header[:4]):
                raise ValueError(f"it begins with {header[:4].hex()!r}, not with {magic.hex()!r}")
            if len(header) < 4 + 4 * rank:
                raise ValueError("it ends inside its header")
            shape, data = struct.unpack(f">{rank}I", header[4:]), bytearray()
            while len(data) <= math.prod(shape) * width and (block := file.read(_BLOCK)):
                data += block
        if len(data) != (size := math.prod(shape) * width):
            found = f"is cut short: it has {len(data)} of" if len(data) < size else "has more than"
            raise ValueError(f"it {found} the {size} bytes of the shape {shape} that its header declares")
        if not all(shape[1:]):
            raise ValueError(f"its header declares the shape {shape}, whose items are empty")
        return np.frombuffer(data, dtype).reshape(shape)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise PipelineError(f"{path} is not a whole IDX file: {error}. Download it again.") from error


class MnistDataset(_PackedImages):
    """MNIST's IDX files, gzipped or not: `image` is uint8 of shape (28, 28, 1), and `label` is uint32."""

    column_names = ["image", "label"]  # noqa: RUF012

    def _wants(self, prefix: str) -> bool:
        return prefix.endswith({"train": "train", "test": "t10k", "all": ""}[self.usage])

    def _read(self, files: dict[str, Path]) -> list[list[np.ndarray]]:
        # Some unpackers write "images.idx3-ubyte". The unpacked file wins over a gzipped one beside it.
        named = {name.removesuffix(".gz").replace(".idx", "-idx"): files[name] for name in sorted(files, reverse=True)}
        parts: list[list[np.ndarray]] = []
        found = (re.fullmatch(r"(.*)-(images-idx3|labels-idx1)-ubyte", name) for name in named)
        for prefix in sorted({match[1] for match in found if match and self._wants(match[1])}):
            names = f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"
            absent = [name for name in names if name not in named]
            if len(absent) == 1:
                raise PipelineError(f"{self.dataset_dir} holds only one of {names}. Add {absent[0]}.")
            if not absent:
                images, labels = read_idx(named[names[0]], 3), read_idx(named[names[1]], 1)
                if len(images) != len(labels):
                    raise PipelineError(
                        f"{named[names[0]]} has {len(images)} images, but {named[names[1]]} has {len(labels)} labels."
                    )
                if parts and images.shape[1:] != (earlier := parts[0][0].shape[1:3]):
                    raise PipelineError(
                        f"{named[names[0]]} has images of {images.shape[1:]}, but the files before it of {earlier}."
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
    _words = ("data_batch", "test_batch", "batch")  # in the name of a file for training, for testing, and for "all"

    def _read(self, files: dict[str, Path]) -> list[list[np.ndarray]]:
        train, test, either = self._words
        word = {"train": train, "test": test, "all": either}[self.usage]
        paths = [files[name] for name in sorted(files) if name.endswith(".bin") and word in name]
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
    _words = ("train", "test", "")
