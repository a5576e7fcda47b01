"""Image files with a class or attributes, which a list or the folders give."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_type
from msjax.dataset.image_folder import IMAGES
from msjax.dataset.image_sources import Folder
from msjax.dataset.named.files import (
    check_file,
    check_usage,
    fields,
    files,
    folders,
    load_mat,
    parsed_lines,
    reading,
    stem,
)
from msjax.dataset.named.listing import Decrypt, Entries, Image, ListedDataset, check_class_indexing, image
from msjax.dataset.rows import PipelineError

_LSUN = (
    "bedroom",
    "bridge",
    "church_outdoor",
    "classroom",
    "conference_room",
    "dining_room",
    "kitchen",
    "living_room",
    "restaurant",
    "tower",
)
_LFW_FOLDERS = {"original": "lfw", "funneled": "lfw_funneled", "deepfunneled": "lfw-deepfunneled"}
_CALTECH_OUTLINES = {
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
    "airplanes": "Airplanes_Side_2",
}


def _by_folder(classes: Iterable[str], dtype: type = np.uint32) -> Entries:
    return [(Image(path), dtype(label)) for label, folder in enumerate(classes) for path in files(folder, IMAGES)]


def _named_number(line: str) -> tuple[str, int]:
    name, number = fields(line, 2)
    return name, int(number)


def _manifest_entry(line: str) -> tuple[str, str, list[str]]:
    entry = json.loads(line)
    source, names = entry["source"], [note["name"] for note in entry.get("annotation", ())]
    if not all(text and isinstance(text, str) for text in (source, entry["usage"], *names)):
        raise ValueError("its source, its usage and each name must be text that is not empty")
    return source, entry["usage"].lower(), names


class ManifestDataset(ListedDataset):
    """Images that a file of JSON lines lists. `label` is a scalar, or a vector for an image of several classes."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_file: Folder,
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool | None = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        self.dataset_file = check_file("dataset_file", dataset_file)
        super().__init__(
            os.path.dirname(self.dataset_file) or ".",
            num_parallel_workers,
            sampler,
            num_samples,
            shuffle,
            num_shards,
            shard_id,
            cache,
            decode=decode,
        )
        self.usage = check_choice("usage", usage, ("train", "eval", "inference"), any_case=True)
        self.class_indexing = check_class_indexing(class_indexing)

    @cached_property
    def _named(self) -> list[tuple[str, list[str]]]:
        return [
            (path, names)
            for path, usage, names in parsed_lines(self.dataset_file, _manifest_entry)
            if usage == self.usage
        ]

    def num_classes(self) -> int:
        return len({name for _, names in self._named for name in names})

    def get_class_indexing(self) -> dict[str, int]:
        found = sorted({name for _, names in self._named for name in names if name in (self.class_indexing or names)})
        return {name: self.class_indexing.get(name, label) for label, name in enumerate(found)}

    def _list(self) -> Entries:
        classes = self.get_class_indexing()
        for path, names in self._named:
            if labels := [classes[name] for name in names if name in classes]:
                yield Image(path), np.array(labels, np.int32).squeeze()


class CelebADataset(ListedDataset):
    """CelebA: the images of list_attr_celeba.txt, with `attr`, a vector of zeros and ones."""

    column_names = ["image", "attr"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        usage: str = "all",
        sampler: Any = None,
        decode: bool | None = False,
        extensions: list[str] | None = None,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        decrypt: Decrypt | None = None,
    ) -> None:
        super().__init__(
            dataset_dir,
            num_parallel_workers,
            sampler,
            num_samples,
            shuffle,
            num_shards,
            shard_id,
            cache,
            decode=decode,
            decrypt=decrypt,
        )
        self.usage = check_choice("usage", usage, ("train", "valid", "test", "all"))
        self.extensions = [
            check_type("extensions", end, str) for end in check_type("extensions", extensions or [], list, tuple)
        ]

    def _list(self) -> Entries:
        path, ends = self._path("list_attr_celeba.txt"), tuple(end.lower() for end in self.extensions) or ("",)
        head = parsed_lines(path, str.split)
        with reading(path):
            int(next(head, [""])[0])  # without the count, the first images would be taken for the header
        width = 1 + len(next(head, ()))

        def parse(line: str) -> tuple[str, np.ndarray]:
            name, *values = fields(line, width)
            if not {"1", "-1", "0"}.issuperset(values):
                raise ValueError("each attribute must be 1 or -1")
            return name, np.array([value == "1" for value in values], np.uint32).squeeze()

        rows = list(parsed_lines(path, parse, skip=2))
        if self.usage != "all":
            path, wanted = self._path("list_eval_partition.txt"), ("train", "valid", "test").index(self.usage)
            listed = list(parsed_lines(path, _named_number))
            named = dict(listed)
            # The lists of the aligned and the original images name them differently, but have one order.
            parts = [named[name] for name, _ in rows if name in named]
            parts = parts if len(parts) == len(rows) else [part for _, part in listed]
            if len(parts) != len(rows):
                raise PipelineError(f"{path} gives a part to {len(parts)} images, but {len(rows)} have attributes.")
            rows = [row for row, part in zip(rows, parts, strict=True) if part == wanted]
        return [(image(self.dataset_dir, name), values) for name, values in rows if name.lower().endswith(ends)]


class _FolderClasses(ListedDataset):
    """Classes that are folders of images, numbered in order."""

    column_names = ["image", "label"]  # noqa: RUF012

    def _folders(self) -> list[str]:
        return folders(self.dataset_dir)

    def _list(self) -> Entries:
        return _by_folder(self._folders(), np.int32)

    def num_classes(self) -> int:
        return len(self._folders())


class Caltech256Dataset(_FolderClasses):
    """Caltech 256: a folder for each class."""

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


class OmniglotDataset(_FolderClasses):
    """Omniglot's background set, or its evaluation set. Each character is a class."""

    def __init__(
        self,
        dataset_dir: Folder,
        background: bool | None = None,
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
        self.background = background is None or check_bool("background", background)

    def _folders(self) -> list[str]:
        alphabets = folders(self.dataset_dir, "images_background" if self.background else "images_evaluation")
        return [character for alphabet in alphabets for character in folders(alphabet)]


class LSUNDataset(_FolderClasses):
    """LSUN's scenes, unpacked to folders such as bedroom_train and bedroom_val. Each folder has its own label."""

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        classes: str | list[str] | None = None,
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
        self.usage, self._splits = usage or "all", check_usage(usage, "train", "valid", "test")[:2]
        names = [classes] if isinstance(classes, str) else check_type("classes", classes or _LSUN, list, tuple)
        self.classes = [check_choice("classes", name, _LSUN) for name in names]

    def _folders(self) -> list[str]:
        if self.usage == "test":
            return [self._path("test")]
        wanted = {f"{name}_{part.replace('valid', 'val')}" for name in self.classes for part in self._splits}
        return [path for path in folders(self.dataset_dir) if os.path.basename(path) in wanted]

    def _list(self) -> Entries:
        return _by_folder(self._folders())

    def num_classes(self) -> int:
        return len({os.path.basename(path).rpartition("_")[0] for path in self._folders()} - {""})


def _outline(path: str) -> np.ndarray:
    return load_mat(path, "obj_contour")[0]


class Caltech101Dataset(ListedDataset):
    """Caltech 101. `target_type` chooses the column `category`, the outline in `annotation`, or "all" of them."""

    def __init__(
        self,
        dataset_dir: Folder,
        target_type: str | None = None,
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
        self.target_type = check_choice("target_type", target_type or "category", ("category", "annotation", "all"))
        self.column_names = ["image", *(["category", "annotation"] if target_type == "all" else [self.target_type])]

    def get_class_indexing(self) -> dict[str, int]:
        names = [os.path.basename(path) for path in folders(self.dataset_dir, "101_ObjectCategories")]
        return {name: label for label, name in enumerate(name for name in names if name != "BACKGROUND_Google")}

    def _list(self) -> Entries:
        for name, label in self.get_class_indexing().items():
            for path in files(self._path("101_ObjectCategories", name), ".jpg"):
                outline = self._path(
                    "Annotations", _CALTECH_OUTLINES.get(name, name), f"annotation_{stem(path)[-4:]}.mat"
                )
                columns = {"image": Image(path), "category": label, "annotation": partial(_outline, outline)}
                yield [columns[column] for column in self.column_names]


class Flowers102Dataset(ListedDataset):
    """Oxford's 102 flowers, with labels from 0. The task "Segmentation" adds the column `segmentation`."""

    def __init__(
        self,
        dataset_dir: Folder,
        task: str = "Classification",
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
        self.task = check_choice("task", task, ("Classification", "Segmentation"))
        self.usage, self._splits = usage, check_usage(usage, "train", "test", "valid")
        self.column_names = ["image", *["segmentation"] * (task == "Segmentation"), "label"]

    def _list(self) -> Entries:
        (labels,) = load_mat(self._path("imagelabels.mat"), "labels")
        keys = [{"train": "trnid", "test": "tstid", "valid": "valid"}[part] for part in self._splits]
        for number in np.concatenate(load_mat(self._path("setid.mat"), *keys), axis=None).tolist():
            masks = [image(self.dataset_dir, "segmim", f"segmim_{number:05}.jpg")] * (self.task == "Segmentation")
            yield image(self.dataset_dir, "jpg", f"image_{number:05}.jpg"), *masks, np.uint32(labels[0, number - 1] - 1)


class Food101Dataset(ListedDataset):
    """Food-101. `label` is the name of the class."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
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
        self.usage, self._splits = usage or "all", check_usage(usage, "test", "train")

    def _list(self) -> Entries:
        names = [name for part in self._splits for name in parsed_lines(self._path("meta", f"{part}.txt"), str.strip)]
        return [(image(self.dataset_dir, "images", f"{name}.jpg"), name.partition("/")[0]) for name in sorted(names)]


class Places365Dataset(ListedDataset):
    """Places365, at 256 by 256 pixels if `small`."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        small: bool = True,
        decode: bool | None = False,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache, decode=decode
        )
        self.usage = check_choice("usage", usage or "train-standard", ("train-standard", "train-challenge", "val"))
        self.small = check_bool("small", small)

    def _list(self) -> Entries:
        size = "256" if self.small else "large"
        folder = f"val_{size}" if self.usage == "val" else f"data_{size}_{self.usage.removeprefix('train-')}"
        for name, label in parsed_lines(self._path(f"places365_{self.usage.replace('-', '_')}.txt"), _named_number):
            yield image(self.dataset_dir, folder, name.lstrip("/")), np.uint32(label)


class LFWDataset(ListedDataset):
    """Labeled Faces in the Wild: "people" with a label each, or "pairs" whose label is 1 if they show one person."""

    def __init__(
        self,
        dataset_dir: Folder,
        task: str | None = None,
        usage: str | None = None,
        image_set: str | None = None,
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
        self.task = check_choice("task", task or "people", ("people", "pairs"))
        self.usage, self._splits = usage or "all", check_usage(usage, "train", "test", "10fold")[:2]
        self.image_set = check_choice("image_set", image_set or "funneled", _LFW_FOLDERS)
        self.column_names = ["image", "label"] if self.task == "people" else ["image1", "image2", "label"]

    def _face(self, name: str, number: int | str) -> Image:
        return image(self.dataset_dir, _LFW_FOLDERS[self.image_set], name, f"{name}_{int(number):04}.jpg")

    @cached_property
    def _people(self) -> dict[str, int]:
        return {line[0]: label for label, line in enumerate(parsed_lines(self._path("lfw-names.txt"), str.split))}

    def _listed(self, line: str) -> Entries:
        words = line.split()
        if all(map(str.isdecimal, words)):  # the size of a fold
            return []
        if self.task == "people":
            name, count = _named_number(line)
            if count > 9999:
                raise ValueError("a person has at most 9999 images")
            return [(self._face(name, number + 1), np.uint32(self._people[name])) for number in range(count)]
        first, one, second, other = [*words[:2], words[0], words[2]] if len(words) == 3 else fields(line, 4)
        return [(self._face(first, one), self._face(second, other), np.uint32(len(words) == 3))]

    def _list(self) -> Entries:
        for part in self._splits:
            name = self.task if part == "10fold" else f"{self.task}Dev{part.title()}"
            for entries in parsed_lines(self._path(f"{name}.txt"), self._listed):
                yield from entries


class RenderedSST2Dataset(ListedDataset):
    """SST-2's sentences as images. `label` is 1 for a positive one."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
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
        self.usage, self._splits = usage or "all", check_usage(usage, "test", "train", "val")

    def _list(self) -> Entries:
        for part in self._splits:
            yield from _by_folder(self._path(part.replace("val", "valid"), kind) for kind in ("negative", "positive"))


class SUN397Dataset(ListedDataset):
    """SUN397's scenes, whose classes are numbered as ClassName.txt lists them."""

    column_names = ["image", "label"]  # noqa: RUF012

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
        root = self._path("SUN397") if os.path.isdir(self._path("SUN397")) else self.dataset_dir
        names = parsed_lines(os.path.join(root, "ClassName.txt"), str.strip)
        return sorted(_by_folder(os.path.join(root, name.lstrip("/")) for name in names), key=lambda entry: entry[0])
