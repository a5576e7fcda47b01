"""Writing rows to MindRecord files."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from msjax.base import versions
from msjax.dataset.rows import size_in_bytes
from msjax.mindrecord import FileWriter

if TYPE_CHECKING:
    from msjax.dataset.base import Dataset

_BATCH_ROWS, _BATCH_BYTES = 1024, 16 << 20


def write_rows(
    writer: FileWriter, schema: dict[str, Any], rows: Iterable[dict[str, Any]], indexed: Sequence[str] = ()
) -> None:
    """Write and commit all the rows, holding only a few at a time."""
    writer.add_schema(schema)
    if indexed:
        writer.add_index(list(indexed))
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) if isinstance(value, (bytes, str)) else size_in_bytes(value) for value in row.values())
        if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES:
            writer.write_raw_data(batch)
            batch, size = [], 0
    if batch:
        writer.write_raw_data(batch)
    writer.commit()


def _field(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, dict) or value.dtype.kind not in "biufUS" or (value.dtype.kind in "US" and value.size != 1):
        raise RuntimeError(f"Cannot save the column {name!r}, {value!r:.80}: a field holds real numbers or one string.")
    if value.dtype.kind in "US":
        return {"type": "string" if value.dtype.kind == "U" else "bytes"}
    if value.dtype == np.uint8 and value.ndim and versions.before("record_bytes"):
        return {"type": "bytes"}
    narrow, wide = ("float32", "float64") if value.dtype.kind == "f" else ("int32", "int64")
    kind = narrow if np.can_cast(value.dtype, narrow) else wide
    return {"type": kind, "shape": [-1, *value.shape[1:]]} if value.ndim else {"type": kind}


def _stored(name: str, value: Any, field: dict[str, Any]) -> Any:
    if _field(name, value) != field:
        raise RuntimeError(
            f"Cannot save the column {name!r}: one row needs {field}, and another {_field(name, value)}."
        )
    if value.dtype.kind == "U":
        return value.item()
    return value.tobytes() if field["type"] == "bytes" else value


def save(dataset: Dataset, file_name: str | os.PathLike[str], num_files: int) -> None:
    if dataset._endless():
        raise RuntimeError("This dataset repeats without end, so it cannot be saved. Give repeat a count.")
    writer, rows = FileWriter(file_name, num_files), dataset.create_dict_iterator(num_epochs=1, output_numpy=True)
    rows._convert = lambda value: value  # in every release, so that text is not taken for bytes
    try:
        if (first := next(rows, None)) is None:
            raise RuntimeError("This dataset has no rows to save.")
        schema = {name: _field(name, value) for name, value in first.items()}
        fields = {name: name.replace("/", "_") for name in schema}  # TFRecord features are often named so
        if len(set(fields.values())) < len(fields):
            raise RuntimeError(f"Two of the columns {list(fields)} differ only in '/' and '_'. Rename one.")
        stored = (
            {fields[name]: _stored(name, value, schema[name]) for name, value in row.items()}
            for row in itertools.chain([first], rows)
        )
        write_rows(writer, {fields[name]: field for name, field in schema.items()}, stored)
    finally:
        rows.stop()
