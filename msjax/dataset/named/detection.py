"""Images with boxes, outlines or captions: COCO, PASCAL VOC, KITTI and WIDER FACE."""

from __future__ import annotations

import collections
import os
from functools import cached_property
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_value
from msjax.dataset.image_sources import Folder
from msjax.dataset.named.files import (
    check_file,
    check_usage,
    fields,
    files,
    folders,
    load_json,
    parsed_lines,
    reading,
    stem,
)
from msjax.dataset.named.listing import Decrypt, Entries, Image, ListedDataset, check_class_indexing, image
from msjax.dataset.rows import HIDDEN

_COCO_COLUMNS = {
    "Detection": ["bbox", "category_id", "iscrowd"],
    "Stuff": ["segmentation", "iscrowd"],
    "Panoptic": ["bbox", "category_id", "iscrowd", "area"],
    "Keypoint": ["keypoints", "num_keypoints"],
    "Captioning": ["captions"],
}


def _padded(rows: list[list[float]]) -> np.ndarray:
    width = max(map(len, rows))
    table = np.array([row + [-1] * (width - len(row)) for row in rows], np.float32)
    if not np.isfinite(table).all():
        raise ValueError(f"the coordinates {rows!r:.80} are not all finite numbers")
    return table


def _counts(values: list[Any]) -> np.ndarray:
    return np.array(values, np.uint32)[:, None]


def _outlines(note: dict[str, Any]) -> list[list[float]]:
    outlines = [note["segmentation"]["counts"]] if note["iscrowd"] else note["segmentation"]
    if not all(isinstance(outline, list) for outline in outlines):
        raise ValueError(
            f"annotation {note.get('id')} is a compressed mask, but polygons or a list of counts are needed"
        )
    return outlines


class CocoDataset(ListedDataset):
    """The images that have annotations in a COCO file. After `image` come the columns of the `task`:

    Detection has `bbox`, `category_id` and `iscrowd`, and Panoptic `area` too. Stuff has `segmentation` and `iscrowd`,
    Keypoint `keypoints` and `num_keypoints`, and Captioning `captions`. Short outlines are filled with -1.
    """

    def __init__(
        self,
        dataset_dir: Folder,
        annotation_file: Folder,
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        extra_metadata: bool = False,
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
        self.annotation_file = check_file("annotation_file", annotation_file)
        self.task = check_choice("task", task, _COCO_COLUMNS)
        self.extra_metadata = check_bool("extra_metadata", extra_metadata)
        self.column_names = ["image", *_COCO_COLUMNS[task], *[HIDDEN + "filename"] * extra_metadata]
        self._classes: dict[str, list[int]] = {}

    def _annotations(self, notes: list[dict[str, Any]], known: set[int]) -> list[np.ndarray]:
        """Return one image's columns, or none if it has nothing to show."""
        if self.task == "Captioning":
            return [np.array([[note["caption"]] for note in notes], str)]
        if self.task == "Keypoint":
            return [_padded([note["keypoints"] for note in notes]), _counts([note["num_keypoints"] for note in notes])]
        if self.task == "Stuff":
            outlines = [outline for note in notes for outline in _outlines(note)]
            return [_padded(outlines), _counts([note["iscrowd"] for note in notes])] if outlines else []
        if self.task == "Panoptic" and not (notes := [part for note in notes for part in note["segments_info"]]):
            return []
        kinds = [note["category_id"] for note in notes]
        if not known.issuperset(kinds):
            raise ValueError(f"the category_id {set(kinds) - known} is not among its categories")
        columns = [_padded([n["bbox"] for n in notes]), _counts(kinds), _counts([n.get("iscrowd", 0) for n in notes])]
        return [*columns, _counts([note["area"] for note in notes])] if self.task == "Panoptic" else columns

    def _list(self) -> Entries:
        document = load_json(self.annotation_file)
        with reading(self.annotation_file):
            names = {entry["id"]: entry["file_name"] for entry in document["images"]}
            if self.task in ("Detection", "Panoptic"):
                keys = ("id", "isthing") if self.task == "Panoptic" else ("id",)
                self._classes = {kind["name"]: [kind[key] for key in keys] for kind in document["categories"]}
            known = {kind["id"] for kind in document.get("categories") or ()}
            notes = collections.defaultdict(list)
            for note in document["annotations"]:
                if note["image_id"] not in names:
                    raise ValueError(f"the image_id {note['image_id']!r} is not among its images")
                notes[names[note["image_id"]]].append(note)
            for name in names.values():
                if name in notes and (columns := self._annotations(notes[name], known)):
                    yield [image(self.dataset_dir, name), *columns, *[name.partition(".")[0]] * self.extra_metadata]

    def get_class_indexing(self) -> dict[str, Any]:
        """Return `[id]` for each category's name, or `[id, isthing]` for Panoptic."""
        if self.task not in ("Detection", "Panoptic"):
            raise NotImplementedError(f"Only Detection and Panoptic have classes, but the task is {self.task}.")
        self._length()
        return {name: list(ids) for name, ids in self._classes.items()}


def _voc_objects(path: str) -> list[tuple[str, list[float]]]:
    """Return each object's class, with its x, y, width, height and flags."""
    from xml.etree import ElementTree

    found = []
    with reading(path):
        for node in ElementTree.parse(path).findall("object"):
            if node.find("bndbox") is None:
                raise ValueError("an object has no bndbox")
            tags = ("bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax", "difficult", "truncated")
            left, top, right, bottom, *flags = (float((node.findtext(tag) or "").strip() or 0) for tag in tags)
            if not (0 <= left < right and 0 <= top < bottom):
                raise ValueError(f"the box {left, top, right, bottom} is empty, or begins outside the image")
            found.append(((node.findtext("name") or "").strip(), [left, top, right - left, bottom - top, *flags]))
        if not found:
            raise ValueError("it has no object")
    return found


class VOCDataset(ListedDataset):
    """PASCAL VOC. Segmentation gives `image` and `target`, and Detection `image`, `bbox` as (x, y, width, height),
    `label`, `difficult` and `truncate`. `usage` names a list under ImageSets.
    """

    def __init__(
        self,
        dataset_dir: Folder,
        task: str = "Segmentation",
        usage: str = "train",
        class_indexing: dict[str, int] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        extra_metadata: bool = False,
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
        self.task = check_choice("task", task, ("Segmentation", "Detection"))
        self.usage, self.class_indexing = check_type("usage", usage, str), check_class_indexing(class_indexing)
        if task == "Segmentation" and class_indexing is not None:
            raise bad_value("'class_indexing' is for the task 'Detection'. Leave it out for 'Segmentation'.")
        folder = "Main" if task == "Detection" else task
        self._listed = check_file("usage", self._path("ImageSets", folder, f"{usage}.txt"))
        self.extra_metadata = check_bool("extra_metadata", extra_metadata)
        columns = ["bbox", "label", "difficult", "truncate"] if task == "Detection" else ["target"]
        self.column_names = ["image", *columns, *[HIDDEN + "filename"] * extra_metadata]

    @cached_property
    def _objects(self) -> list[tuple[str, list[tuple[str, list[float]]]]]:
        def wanted(name: str) -> list[tuple[str, list[float]]]:
            objects = _voc_objects(self._path("Annotations", f"{name}.xml"))
            return [(kind, box) for kind, box in objects if kind and kind in (self.class_indexing or (kind,))]

        return [(name, wanted(name)) for name in parsed_lines(self._listed, str.strip)]

    def get_class_indexing(self) -> dict[str, int]:
        if self.task != "Detection":
            raise NotImplementedError("Only the task 'Detection' has classes.")
        kinds = sorted({kind for _, objects in self._objects for kind, _ in objects})
        return {kind: self.class_indexing.get(kind, label) for label, kind in enumerate(kinds)}

    def _targets(self) -> Entries:
        if self.task == "Segmentation":
            for name in parsed_lines(self._listed, str.strip):
                yield name, image(self.dataset_dir, "SegmentationClass", f"{name}.png")
            return
        classes = self.get_class_indexing()
        for name, objects in self._objects:
            if objects:
                table = np.array([box for _, box in objects], np.float32)
                labels = np.array([[classes[kind]] for kind, _ in objects]).astype(np.uint32)
                yield name, table[:, :4], labels, *np.hsplit(table[:, 4:].astype(np.uint32), 2)

    def _list(self) -> Entries:
        for name, *columns in self._targets():
            yield [image(self.dataset_dir, "JPEGImages", f"{name}.jpg"), *columns, *[name] * self.extra_metadata]


def _kitti_object(line: str) -> tuple[str, list[float]]:
    kind, *numbers = fields(line, 15)
    return kind, list(map(float, numbers))


class KITTIDataset(ListedDataset):
    """KITTI's object detection set. "test" has only `image`. Classes are numbered in the order of their names."""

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
        self.usage = "train" if usage is None else check_choice("usage", usage, ("train", "test"))
        columns = ["label", "truncated", "occluded", "alpha", "bbox", "dimensions", "location", "rotation_y"]
        self.column_names = ["image", *columns] if self.usage == "train" else ["image"]

    def _list(self) -> Entries:
        paths = files(self._path("data_object_image_2", f"{self.usage}ing", "image_2"), ".png")
        if self.usage == "test":
            yield from ([Image(path)] for path in paths)
            return
        folder = self._path("data_object_label_2", "training", "label_2")
        found = {path: list(parsed_lines(os.path.join(folder, f"{stem(path)}.txt"), _kitti_object)) for path in paths}
        kinds = sorted({kind for objects in found.values() for kind, _ in objects})
        for path, objects in found.items():
            if objects:
                columns = np.hsplit(np.array([numbers for _, numbers in objects], np.float32), [1, 2, 3, 7, 10, 13])
                columns[1] = columns[1].astype(np.int64).astype(np.uint32)  # DontCare has -1
                yield [Image(path), _counts([kinds.index(kind) for kind, _ in objects]), *columns]


def _faces(path: str) -> dict[str, np.ndarray]:
    """Read blocks of an image's name, a count, and a line for each face. A count of 0 has one line of zeros."""
    found, lines = {}, parsed_lines(path, str.strip)
    with reading(path):
        for name in lines:
            count = max(int(next(lines, "")), 1)
            found[name] = np.array([list(map(int, fields(next(lines, ""), 10))) for _ in range(count)], np.int32)
    return found


class WIDERFaceDataset(ListedDataset):
    """WIDER FACE. "test" has only `image`, and "all" is "train" with "valid"."""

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
        parts = check_usage(usage, "train", "valid", "test")
        self.usage, self._splits = usage or "all", [part.replace("valid", "val") for part in parts[:2]]
        columns = ["bbox", "blur", "expression", "illumination", "occlusion", "pose", "invalid"]
        self.column_names = ["image"] if usage == "test" else ["image", *columns]

    def _list(self) -> Entries:
        for part in self._splits:
            paths = [
                path for event in folders(self.dataset_dir, f"WIDER_{part}", "images") for path in files(event, ".jpg")
            ]
            if part == "test":
                yield from ([Image(path)] for path in paths)
                continue
            faces = _faces(listing := self._path("wider_face_split", f"wider_face_{part}_bbx_gt.txt"))
            for path in paths:
                with reading(listing):
                    table = faces["/".join(path.split(os.sep)[-2:])]
                yield [Image(path), table[:, :4], *table.T[4:]]
