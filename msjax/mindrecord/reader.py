"""FileReader: the rows of MindRecord files, as dicts."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_type
from msjax.mindrecord.shards import Files, open_shards


class FileReader:
    """Reads a list of files, or the whole set of one file, in order. One thread reads, whatever `num_consumer` is."""

    def __init__(
        self, file_name: Files, num_consumer: int = 4, columns: list[str] | None = None, operator: Any = None
    ) -> None:
        check_int("num_consumer", num_consumer, 1)
        if operator is not None:
            raise bad_type(f"'operator' is reserved, as in MindSpore, and must be None, but got {operator!r:.80}.")
        self._shards = shards = open_shards(file_name)
        wanted = shards[0].fields.select(list(dict.fromkeys(check_type("columns", columns or [], list))))
        self._rows = (shard.row(index, wanted) for shard in shards for index in range(len(shard)))

    def get_next(self) -> Iterator[dict[str, Any]]:
        """Yield the rows that have not been read yet."""
        while row := next(self._rows, None):
            yield row

    def close(self) -> None:
        self._rows.close()

    def schema(self) -> dict[str, Any]:
        return copy.deepcopy(self._shards[0].fields.schema)

    def len(self) -> int:
        """Return the number of rows in all the files."""
        return sum(map(len, self._shards))
