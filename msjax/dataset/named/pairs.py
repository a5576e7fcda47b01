"""Images whose target is another image, a mask or text."""

from __future__ import annotations

import collections
import json
import os
from functools import partial
from typing import Any

import numpy as np

from msjax.base.checks import check_choice, check_int
from msjax.dataset.image_sources import Folder
from msjax.dataset.named.files import (
    check_file,
    check_usage,
    files,
    folders,
    load_json,
    load_mat,
    parsed_lines,
    reading,
    stem,
)
from msjax.dataset.named.listing import Entries, Image, ListedDataset, image

_CITY_ENDS = {
    "instance": "instanceIds.png",
    "semantic": "labelIds.png",
    "polygon": "polygons.json",
    "color": "color.png",
}
_SBU_HOST = 23  # the characters of an address that the name of its file leaves out
_DIV2K_SCALES = {"bicubic": (2, 3, 4, 8), "unknown": (2, 3, 4), "mild": (4,), "difficult": (4,), "wild": (4,)}


def _compact_json(path: str) -> np.ndarray:
    return np.array(json.dumps(load_json(path), ensure_ascii=False, separators=(",", ":"), sort_keys=True))


class CityscapesDataset(ListedDataset):
    """Cityscapes. The column `task` is an image, or JSON text for the task "polygon"."""

    column_names = ["image", "task"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str = "train",
        quality_mode: str = "fine",
        task: str = "instance",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache, decode=decode
        )
        self.quality_mode = check_choice("quality_mode", quality_mode, ("fine", "coarse"))
        self.usage, self.task = usage, check_choice("task", task, _CITY_ENDS)
        self._splits = check_usage(usage, "train", "test" if quality_mode == "fine" else "train_extra", "val")

    def _list(self) -> Entries:
        quality = f"gt{self.quality_mode.title()}"
        for part in self._splits:
            for city in folders(self.dataset_dir, "leftImg8bit", part):
                for path in files(city, ".png"):
                    name = f"{stem(path).partition('_leftImg8bit')[0]}_{quality}_{_CITY_ENDS[self.task]}"
                    target = self._path(quality, part, os.path.basename(city), name)
                    yield Image(path), partial(_compact_json, target) if self.task == "polygon" else Image(target)


class DIV2KDataset(ListedDataset):
    """DIV2K: each image at high resolution, and made `scale` times smaller by `downgrade`."""

    column_names = ["hr_image", "lr_image"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str = "train",
        downgrade: str = "bicubic",
        scale: int = 2,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache, decode=decode
        )
        self.usage, self._splits = usage, check_usage(usage, "train", "valid")
        self.downgrade = check_choice("downgrade", downgrade, _DIV2K_SCALES)
        self.scale = check_choice("scale", check_int("scale", scale), _DIV2K_SCALES[downgrade])

    def _list(self) -> Entries:
        if self.downgrade not in ("bicubic", "unknown"):
            folder, mark = self.downgrade, self.downgrade[0]
        else:
            folder, mark = "x8" if self.scale == 8 else os.path.join(self.downgrade, f"X{self.scale}"), ""
        for part in self._splits:
            for path in files(self._path(f"DIV2K_{part}_HR"), ".png"):
                name = f"{stem(path)}x{self.scale}{mark}.png"
                yield Image(path), image(self.dataset_dir, f"DIV2K_{part}_LR_{folder}", name)


def _caption(line: str) -> tuple[str, str]:
    key, _, caption = line.rstrip("\t").partition("\t")
    if "#" not in key or not caption:
        raise ValueError("it must be an image's name, '#', a number, a tab and a caption")
    return key.rpartition("#")[0], caption


class FlickrDataset(ListedDataset):
    """Flickr8k and Flickr30k: each image with a vector of its captions."""

    column_names = ["image", "annotation"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        annotation_file: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache, decode=decode
        )
        self.annotation_file = check_file("annotation_file", annotation_file)

    def _list(self) -> Entries:
        captions = collections.defaultdict(list)
        for name, caption in parsed_lines(self.annotation_file, _caption):
            captions[name].append(caption)
        return [(image(self.dataset_dir, name), captions[name]) for name in sorted(captions)]


class SBUDataset(ListedDataset):
    """The SBU captioned photos that have been downloaded to sbu_images."""

    column_names = ["image", "caption"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache, decode=decode
        )

    def _list(self) -> Entries:
        urls, captions = (
            parsed_lines(self._path(f"SBU_captioned_photo_dataset_{kind}.txt"), str.rstrip)
            for kind in ("urls", "captions")
        )
        for url, caption in zip(urls, captions, strict=True):
            path = image(self.dataset_dir, "sbu_images", url[_SBU_HOST:].replace("/", "_"))
            if os.path.isfile(path):
                yield path, caption


def _sbd_target(path: str, task: str) -> np.ndarray:
    with reading(path):
        held = load_mat(path, "GTcls")[0][0][task][0]
        return held if task == "Segmentation" else np.stack([edges[0].toarray() for edges in held])


class SBDataset(ListedDataset):
    """The Semantic Boundaries set. The column `task` is a mask, or for "Boundaries" one for each of 20 classes."""

    column_names = ["image", "task"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        task: str = "Boundaries",
        usage: str = "all",
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, decode=decode
        )
        self.task = check_choice("task", task, ("Boundaries", "Segmentation"))
        self.usage, self._splits = usage, check_usage(usage, "train", "val", "train_noval")[:2]

    def _list(self) -> Entries:
        for part in self._splits:
            for name in parsed_lines(self._path(f"{part}.txt"), str.strip):
                target = partial(_sbd_target, self._path("cls", f"{name}.mat"), self.task)
                yield image(self.dataset_dir, "img", f"{name}.jpg"), target
