"""Sources of random rows, for trying a pipeline or a network without data."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np

from msjax.base.checks import check_int, check_ints, check_type
from msjax.base.errors import bad_value
from msjax.dataset import rows
from msjax.dataset.rows import Row
from msjax.dataset.schema import MOST_ELEMENTS, Schema
from msjax.dataset.sources import MappableDataset
from msjax.dataset.streams import new_seed

_LONGEST = 32  # of a size that the schema leaves open


class FakeImageDataset(MappableDataset):
    """Random uint8 images with labels. Each depends only on `base_seed` and its index."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        num_images: int = 1000,
        image_size: tuple[int, int, int] = (224, 224, 3),
        num_classes: int = 10,
        base_seed: int = 0,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.num_images, self.base_seed = check_int("num_images", num_images, 1), check_int("base_seed", base_seed)
        self.image_size = check_ints("image_size", check_type("image_size", image_size, tuple, list), 3, 1)
        self._classes = check_int("num_classes", num_classes, 1, 2**31 - 1)

    def _length(self) -> int:
        return self.num_images

    def _row(self, index: int) -> Row:
        draws = np.random.default_rng((self.base_seed + index) % 2**64)
        label = np.array(draws.integers(self._classes), np.uint32)
        return [draws.integers(256, size=self.image_size, dtype=np.uint8), label]


class RandomDataset(MappableDataset):
    """Rows of random numbers that fit `schema`, the same in each epoch. What is not given is drawn too."""

    def __init__(
        self,
        total_rows: int | None = None,
        schema: Schema | str | os.PathLike[str] | None = None,
        columns_list: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        cache: Any = None,
        shuffle: bool | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, None, num_samples, shuffle, num_shards, shard_id, cache)
        self._seed = new_seed()
        draws = np.random.default_rng(self._seed)
        if schema is None:
            schema = Schema()
            for place in range(draws.integers(1, 5)):
                schema.add_column(f"c{place}", "float32", draws.integers(1, _LONGEST, draws.integers(1, 4)).tolist())
        self.schema = schema if isinstance(schema, Schema) else Schema(check_type("schema", schema, str, os.PathLike))
        given = check_int("total_rows", 0 if total_rows is None else total_rows, 0)
        self.total_rows = given or Schema.get_num_rows(self.schema) or int(draws.integers(1, 1025))
        names = [column["name"] for column in self.schema.columns]
        self.column_names = rows.column_names("columns_list", columns_list or names)
        self._wanted = [
            self.schema.columns[place] for place in rows.positions("RandomDataset", self.column_names, names)
        ]
        for column in self._wanted:
            if math.prod(_LONGEST if size < 0 else size for size in column.get("shape", ())) > MOST_ELEMENTS:
                raise bad_value(f"the column {column} may have over {MOST_ELEMENTS} elements. Fix its open sizes.")

    def _length(self) -> int:
        return self.total_rows

    def _row(self, index: int) -> Row:
        draws, row = np.random.default_rng([self._seed, index]), []
        for column in self._wanted:
            shape = [draws.integers(1, _LONGEST + 1) if size < 0 else size for size in column.get("shape", [-1])]
            dtype = np.dtype({"string": "U", "bytes": "S"}.get(column["type"], column["type"]))
            row.append(
                np.asarray(draws.integers(2 if dtype.kind == "b" else 256, size=shape, dtype=np.uint8)).astype(dtype)
            )
        return row
