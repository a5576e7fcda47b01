"""Schema: the names, types and shapes of columns."""

from __future__ import annotations

import json
import math
import os
import sys
from pathlib import Path
from typing import Any

from msjax.base.checks import check_choice, check_int, check_ints, check_type
from msjax.base.dtypes import Type
from msjax.base.errors import bad_value

MOST_ELEMENTS = 2**31 - 1  # in one column of one row: no record is longer
_TYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "string", "bytes"),
)


class Schema:
    """Describes columns, given one by one or in MindSpore's JSON."""

    def __init__(self, schema_file: str | os.PathLike[str] | None = None) -> None:
        self.schema_file = schema_file or ""
        self.columns: list[dict[str, Any]] = []
        self._header: dict[str, Any] = {}
        if schema_file:
            try:
                self.from_json(json.loads(Path(schema_file).read_text(encoding="utf-8-sig")))
            except (OSError, ValueError, TypeError, RecursionError) as error:
                raise ValueError(f"Cannot read the schema in {schema_file}: {error}") from error

    def add_column(self, name: str, de_type: Type | str, shape: list[int] | None = None) -> None:
        """Describe one more column. A size of -1 may vary."""
        if not check_type("name", name, str) or any(column["name"] == name for column in self.columns):
            raise bad_value(f"'name' must be new and not empty, but got {name!r}.")
        kind = check_choice("de_type", str(check_type("de_type", de_type, Type, str)), _TYPES, any_case=True)
        check_type("shape", shape, list, tuple, type(None))
        sizes = (
            {"rank": 1} if shape is None else {"rank": len(shape), "shape": list(check_ints("shape", shape, low=-1))}
        )
        if math.prod(filter(None, map(abs, shape or ()))) > MOST_ELEMENTS:
            raise bad_value(f"the shape {shape} of {name!r} has more than {MOST_ELEMENTS} elements. Correct it.")
        self.columns.append({"name": name, **sizes, "type": kind})

    def parse_columns(self, columns: dict[str, Any] | list[dict[str, Any]]) -> None:
        """Replace the columns with a list of descriptions, or a dict of them by name."""
        check_type("columns", columns, dict, list)
        for entry in columns.values() if isinstance(columns, dict) else columns:
            check_type("a column", entry, dict)
        listed = [{**entry, "name": name} for name, entry in columns.items()] if isinstance(columns, dict) else columns
        parsed = Schema()
        for entry in listed:
            if "name" not in entry or "type" not in entry:
                raise bad_value(f"each column needs a 'name' and a 'type', but got {entry!r}.")
            shape = entry.get("shape")
            if not shape and "rank" in entry:
                shape = None if entry["rank"] else []
            parsed.add_column(entry["name"], entry["type"], shape)
        self.columns = parsed.columns

    def from_json(self, json_obj: dict[str, Any]) -> None:
        """Take everything from parsed JSON."""
        if not check_type("json_obj", json_obj, dict).get("columns"):
            raise bad_value(f"a schema needs 'columns', but has only {list(json_obj)}.")
        check_int("numRows", json_obj.get("numRows", 0), -sys.maxsize, sys.maxsize)
        self.parse_columns(json_obj["columns"])
        self._header = {key: json_obj[key] for key in ("datasetType", "numRows") if key in json_obj}

    def to_json(self) -> str:
        return json.dumps({"columns": self.columns, **self._header}, indent=2)

    def __str__(self) -> str:
        return self.to_json()

    @staticmethod
    def get_num_rows(schema: Schema | str) -> int:
        """Return the number of rows that a schema or its file declares, or 0."""
        return (schema if isinstance(schema, Schema) else Schema(schema))._header.get("numRows", 0)
