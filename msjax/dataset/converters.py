"""The converters of `mindspore.mindrecord`, which write well-known formats as MindRecord files."""

from __future__ import annotations

import math
import os
import pickle
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from msjax.base.checks import check_type
from msjax.base.errors import bad_value, warn_once
from msjax.dataset.image_folder import IMAGES
from msjax.dataset.image_sources import Folder, MnistDataset, check_folder
from msjax.dataset.named.files import check_file, files, parsed_lines, reading
from msjax.dataset.saving import write_rows
from msjax.dataset.text_sources import CSVDataset
from msjax.dataset.tfrecords import read_examples
from msjax.mindrecord import FileWriter

__all__ = ["Cifar10ToMR", "Cifar100ToMR", "CsvToMR", "ImageNetToMR", "MnistToMR", "TFRecordToMR"]

_INT64, _BYTES = {"type": "int64"}, {"type": "bytes"}


def _jpeg(pixels: np.ndarray) -> bytes:
    from msjax.dataset.vision import encode_jpeg

    return encode_jpeg(np.ascontiguousarray(pixels), 95).tobytes()


def _folder_label(line: str) -> tuple[str, int]:
    folder, label, *_ = line.split()
    return folder, int(label)


class ImageNetToMR:
    """Write `file_name`, `label` and `image` for the images in each folder that `map_file` lists with its label."""

    def __init__(self, map_file: Folder, image_dir: Folder, destination: Folder, partition_number: int = 1) -> None:
        self.map_file, self.image_dir = check_file("map_file", map_file), check_folder(image_dir)
        self.writer = FileWriter(destination, partition_number)

    def _rows(self) -> Iterator[dict[str, Any]]:
        listed = {
            os.path.join(self.image_dir, name): label for name, label in parsed_lines(self.map_file, _folder_label)
        }
        if absent := [folder for folder in listed if not os.path.isdir(folder)]:
            warn_once(f"{len(absent)} folders of {self.map_file} are missing and left out, such as {absent[0]}.")
        found = [(path, listed[folder]) for folder in listed if os.path.isdir(folder) for path in files(folder, IMAGES)]
        if not found:
            raise RuntimeError(f"{self.image_dir} has no images in the folders that {self.map_file} lists.")
        for path, label in found:
            with reading(path), open(path, "rb") as file:
                yield {"file_name": path, "label": label, "image": file.read()}

    def transform(self) -> None:
        schema = {"label": {"type": "int32"}, "image": _BYTES, "file_name": {"type": "string"}}
        write_rows(self.writer, schema, self._rows(), ["label", "file_name"])


class MnistToMR:
    """Write `label` and the JPEG `data` to `destination` with "_train.mindrecord" and "_test.mindrecord" added."""

    def __init__(self, source: Folder, destination: Folder, partition_number: int = 1) -> None:
        self.source = check_folder(source)
        self._writers = {
            part: FileWriter(f"{os.fspath(destination)}_{part}.mindrecord", partition_number)
            for part in ("train", "test")
        }

    def transform(self) -> None:
        parts = {part: MnistDataset(self.source, part)._arrays for part in self._writers}
        for part, (images, labels) in parts.items():
            rows = ({"label": label, "data": _jpeg(pixels)} for pixels, label in zip(images, labels, strict=True))
            write_rows(self._writers[part], {"label": _INT64, "data": _BYTES}, rows, ["label"])


class _ArraysOnly(pickle.Unpickler):
    """Refuses every class and function but those that make an array, so that a file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        allowed = (
            "numpy.ndarray",
            "numpy.dtype",
            "numpy._core.multiarray._reconstruct",
            "numpy._core.numeric._frombuffer",
            "_codecs.encode",
        )
        if f"{module}.{name}" not in allowed:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is no part of an array")
        return super().find_class(module, name)


class Cifar10ToMR:
    """Write the Python version of CIFAR-10 as `id`, `label` and the JPEG `data`. The test set's name gains "_test"."""

    _labels: tuple[str, ...] = ("label",)
    _files = (r"data_batch_\d+", "test_batch")

    def __init__(self, source: Folder, destination: Folder) -> None:
        self.source, self.destination = check_folder(source), os.fspath(destination)

    def _batch(self, path: str) -> list[tuple[Any, ...]]:
        with reading(path), open(path, "rb") as file:
            try:
                held = {os.fsdecode(key): value for key, value in _ArraysOnly(file, encoding="bytes").load().items()}
            except (pickle.UnpicklingError, EOFError) as error:
                raise ValueError(error) from error
            images = held["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
            return list(zip(images, *(held[f"{name}s"] for name in self._labels), strict=True))

    def transform(self, fields: list[str] | None = None) -> None:
        """Convert both sets, with an index on `fields`."""
        indexed, parts = check_type("fields", fields or [], list), []
        for pattern in self._files:
            paths = [path for path in files(self.source) if re.fullmatch(pattern, os.path.basename(path))]
            if not paths:
                raise bad_value(f"{self.source} has no file named like {pattern}. Give the Python version's folder.")
            parts.append([sample for path in paths for sample in self._batch(path)])
        schema = {"id": _INT64, "data": _BYTES, **dict.fromkeys(self._labels, _INT64)}
        for end, samples in zip(("", "_test"), parts, strict=True):
            rows = (
                {"id": number, "data": _jpeg(pixels), **dict(zip(self._labels, labels, strict=True))}
                for number, (pixels, *labels) in enumerate(samples)
            )
            write_rows(FileWriter(self.destination + end), schema, rows, indexed)


class Cifar100ToMR(Cifar10ToMR):
    """As `Cifar10ToMR`, with `fine_label` and `coarse_label`."""

    _labels = ("fine_label", "coarse_label")
    _files = ("train", "test")


_NUMBER, _BLANK = r"[-+]?((\d{1,18}(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf)", "|nan|na|#?n/a|null"


def _real(text: str) -> float:
    return math.nan if re.fullmatch(_BLANK, text.strip().lower()) else float(text)


_CELLS: dict[str, tuple[str, Callable[[str], Any]]] = {  # the first type that fits a whole column is taken
    "int64": (r"[-+]?\d{1,18}", int),
    "float64": (f"{_NUMBER}|{_BLANK}", _real),
    "int32": ("true|false", lambda text: int(text.strip().lower() == "true")),
    "string": ("(?s:.*)", str),
}


class CsvToMR:
    """Write a CSV file with a header. A column is int64, float64 with NaN for blanks, int32 for bools, or strings."""

    def __init__(
        self, source: Folder, destination: Folder, columns_list: list[str] | None = None, partition_number: int = 1
    ) -> None:
        self.source = check_file("source", source)
        self.columns_list = [
            check_type("columns_list", name, str) for name in check_type("columns_list", columns_list or [], list)
        ]
        self.writer = FileWriter(destination, partition_number)

    def transform(self) -> None:
        header = next(parsed_lines(self.source, str), "")  # no field's name can hold one of the separators
        table = CSVDataset(self.source, max(",;\t|", key=header.count))
        names = self.columns_list or list(filter(None, table.column_names))
        if absent := [name for name in names if name not in table.column_names]:
            raise bad_value(f"'columns_list' has {absent}, but the columns are {table.column_names}.")
        if "" in table.column_names and not self.columns_list:
            warn_once(f"{self.source}: a column has no name, and is left out.")
        places = {name: table.column_names.index(name) for name in names}

        def records() -> Iterator[list[str]]:
            return (cells for _, _, cells in table._records(self.source) if any(map(str.strip, cells)))

        kinds, numeric = {name: list(_CELLS) for name in names}, set()
        odd: dict[str, str] = {}
        for cells in records():
            for name, place in places.items():
                cell = cells[place].strip().lower()
                kinds[name] = [kind for kind in kinds[name] if re.fullmatch(_CELLS[kind][0], cell)]
                if re.fullmatch(_NUMBER, cell):
                    numeric.add(name)
                elif not re.fullmatch(_BLANK, cell):
                    odd.setdefault(name, cells[place])
        for name in sorted(numeric.intersection(odd)):
            warn_once(f"{self.source}: the column {name!r} has numbers, but is stored as text for {odd[name]!r:.80}.")
        rows = ({name: _CELLS[kinds[name][0]][1](cells[places[name]]) for name in names} for cells in records())
        write_rows(self.writer, {name: {"type": kinds[name][0]} for name in names}, rows)


class TFRecordToMR:
    """Write the features of a TFRecord file that `feature_dict` describes, each with a `shape` and a `dtype`, as
    TensorFlow's `FixedLenFeature` has. Strings stay bytes if `bytes_fields` names them.
    """

    def __init__(
        self, source: Folder, destination: Folder, feature_dict: dict[str, Any], bytes_fields: list[str] | None = None
    ) -> None:
        self.source, self.writer = check_file("source", source), FileWriter(destination)
        self.feature_dict, self._fields = check_type("feature_dict", feature_dict, dict), {}
        for key, feature in feature_dict.items():
            kind, shape = getattr(feature.dtype, "name", feature.dtype), list(feature.shape)
            if kind == "string" and key in (bytes_fields or ()):
                kind = "bytes"
            self._fields[key] = {"type": kind, "shape": shape} if shape else {"type": kind}
        if unfit := [key for key in bytes_fields or () if self._fields.get(key) != _BYTES]:
            raise bad_value(f"'bytes_fields' has {unfit}, which 'feature_dict' does not describe as single strings.")

    def _value(self, key: str, features: dict[str, tuple[str | None, Any]]) -> Any:
        default, field = getattr(self.feature_dict[key], "default_value", None), self._fields[key]
        if key not in features and default is not None:
            return os.fsencode(default) if field == _BYTES else default
        if "shape" in field:
            return np.array(features[key][1])
        (value,) = features[key][1]
        return value.decode() if field["type"] == "string" else value

    def transform(self) -> None:
        names = {key: re.sub(r"\W", "_", key, flags=re.ASCII) for key in self._fields}
        if len(set(names.values())) < len(names):
            raise bad_value(f"two of the features {list(names)} differ only in marks that a field's name cannot have.")
        rows = (
            {name: self._value(key, features) for key, name in names.items()} for features in read_examples(self.source)
        )
        with reading(self.source):
            write_rows(self.writer, {names[key]: field for key, field in self._fields.items()}, rows)
