"""Small images that are packed many to a file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice
from msjax.dataset.image_sources import Folder, MnistDataset, read_idx
from msjax.dataset.named.corpora import Corpus
from msjax.dataset.named.files import check_usage, fields, files, load_mat, parsed_lines, reading
from msjax.dataset.named.listing import Entries, ListedDataset
from msjax.dataset.rows import Row


class EMnistDataset(MnistDataset):
    """The set of EMNIST that is called `name`, in MNIST's format."""

    def __init__(
        self,
        dataset_dir: Folder,
        name: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(
            dataset_dir, usage, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id, cache
        )
        self.name = check_choice("name", name, ("byclass", "bymerge", "balanced", "letters", "digits", "mnist"))

    def _wants(self, prefix: str) -> bool:
        return prefix in [f"emnist-{self.name}-{part}" for part in check_usage(self.usage, "train", "test")]


class QMnistDataset(ListedDataset):
    """QMNIST. Without `compat`, `label` has all eight numbers that describe a digit."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        compat: bool = True,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.usage, self.compat = usage or "all", check_bool("compat", compat)
        self._splits = check_usage(usage, "train", "test", "nist", "test10k", "test50k")[:3]

    def _idx(self, name: str) -> Path:
        return Path(
            self._path(
                name
                if os.path.exists(self._path(name)) or not os.path.exists(self._path(f"{name}.gz"))
                else f"{name}.gz"
            )
        )

    def _list(self) -> Entries:
        for part in self._splits:
            prefix = {"train": "qmnist-train", "nist": "xnist"}.get(part, "qmnist-test")
            rows = {"test10k": slice(10_000), "test50k": slice(10_000, None)}.get(part, slice(None))
            images = read_idx(self._idx(f"{prefix}-images-idx3-ubyte"), 3)[rows, ..., None]
            labels = read_idx(self._idx(f"{prefix}-labels-idx2-int"), 2, ">i4")[rows].astype(np.uint32)
            yield from zip(images, labels[:, 0] if self.compat else labels, strict=True)


class STL10Dataset(ListedDataset):
    """STL-10's binary files. `label` counts from 0, and is -1 for an unlabeled image."""

    column_names = ["image", "label"]  # noqa: RUF012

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
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        parts = check_usage(usage, "test", "train", "unlabeled", "train+unlabeled")[:3]
        self.usage, self._splits = usage or "all", "+".join(parts).split("+")

    def _list(self) -> Entries:
        for part in self._splits:
            with reading(path := self._path(f"{part}_X.bin")):
                images = np.fromfile(path, np.uint8).reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1)
            with reading(path := self._path(f"{part}_y.bin")):
                labels = np.zeros(len(images)) if part == "unlabeled" else np.fromfile(path, np.uint8)
                yield from zip(images, labels.reshape(len(images)).astype(np.int32) - 1, strict=True)


class SVHNDataset(ListedDataset):
    """Street View House Numbers, cropped to digits. The digit 0 has the label 0."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.usage, self._splits = usage or "all", check_usage(usage, "train", "test", "extra")

    def _list(self) -> Entries:
        for part in self._splits:
            images, labels = load_mat(self._path(f"{part}_32x32.mat"), "X", "y")
            yield from zip(images.transpose(3, 0, 1, 2), labels.ravel().astype(np.uint32) % 10, strict=True)


def _semeion_digit(line: str) -> tuple[np.ndarray, np.uint32]:
    numbers = np.array(fields(line, 266), float)
    return numbers[:256].astype(np.uint8).reshape(16, 16), np.uint32(np.flatnonzero(numbers[256:])[0])


class SemeionDataset(ListedDataset):
    """Semeion's digits, of 16 by 16 zeros and ones."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)

    def _list(self) -> Entries:
        return parsed_lines(self._path("semeion.data"), _semeion_digit)


def _usps_digit(line: str) -> Row:
    label, *pixels = fields(line, 257)
    shades = np.array([fields(pixel, 2, ":")[1] for pixel in pixels], np.float32).astype(float)
    return [((shades + 1) / 2 * 255).astype(np.uint8).reshape(16, 16, 1), np.array(int(label) - 1, np.uint32)]


class USPSDataset(Corpus):
    """The USPS digits, in LIBSVM's format: `image` is uint8 of shape (16, 16, 1)."""

    column_names = ["image", "label"]  # noqa: RUF012
    _names = {"train": "usps", "test": "usps.t"}  # noqa: RUF012

    def _records(self, path: str) -> Any:
        return parsed_lines(path, _usps_digit)


def _patches(path: str) -> np.ndarray:
    """Cut a sheet into its patches, row by row."""
    from PIL import Image

    with reading(path), Image.open(path) as sheet:
        if sheet.size != (1024, 1024):
            raise ValueError(f"it has the size {sheet.size}, but a sheet has 1024 by 1024 pixels")
        return np.asarray(sheet.convert("L")).reshape(16, 64, 16, 64).swapaxes(1, 2).reshape(256, 64, 64, 1)


class PhotoTourDataset(ListedDataset):
    """The patches of the site `name`. "test" gives pairs, with `matches` of 1 if they show one point."""

    def __init__(
        self,
        dataset_dir: Folder,
        name: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        sites = [site + end for site in ("notredame", "yosemite", "liberty") for end in ("", "_harris")]
        self.name, self.usage = (
            check_choice("name", name, sites),
            check_choice("usage", usage or "train", ("train", "test")),
        )
        self.column_names = ["image"] if self.usage == "train" else ["image1", "image2", "matches"]

    def _labels(self, column: str) -> np.ndarray:
        return super()._labels("matches" if column == "label" else column)

    def _list(self) -> Entries:
        count = sum(1 for _ in parsed_lines(self._path(self.name, "info.txt"), str))
        patches = [patch for path in files(self._path(self.name), ".bmp") for patch in _patches(path)][:count]
        if self.usage == "train":
            return [[patch] for patch in patches]

        def pair(line: str) -> tuple[Any, ...]:
            first, point, _, second, other = map(int, line.split()[:5])
            return patches[first], patches[second], np.uint32(point == other)

        return parsed_lines(self._path(self.name, "m50_100000_100000_0.txt"), pair)
