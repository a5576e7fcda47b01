"""`ops.GetNext`, the one operator that reads from a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax.base.checks import check_int, check_type
from msjax.base.errors import Unstageable, bad_value
from msjax.core.state import current
from msjax.dataset.transfer import next_row
from msjax.ops import Primitive

__all__ = ["GetNext"]


class GetNext(Primitive):
    """Take the next row from the queue of `Dataset.device_que` whose `queue_name` is `shared_name`.

    Each column must have its dtype in `types`, and its shape in `shapes`, where -1 or None is any size.
    """

    def __init__(self, types: Sequence[Any], shapes: Sequence[Any], output_num: int, shared_name: str) -> None:
        super().__init__("GetNext")
        self.types, self.shapes = check_type("types", types, list, tuple), check_type("shapes", shapes, list, tuple)
        if not len(types) == len(shapes) == check_int("output_num", output_num, 1):
            raise bad_value(f"'types' and 'shapes' must each have {output_num} items, but got {types} and {shapes}.")
        self.output_num, self.shared_name = output_num, check_type("shared_name", shared_name, str)

    def __call__(self) -> tuple[Any, ...]:
        if current.scope is not None:
            raise Unstageable("it takes a row from a queue with GetNext")
        row = next_row(self.shared_name)
        if len(row) != self.output_num or not all(map(_fits, row, self.types, self.shapes)):
            found = [(column.dtype, column.shape) for column in row]
            raise bad_value(f"the row holds {found}, but 'types' is {self.types} and 'shapes' is {self.shapes}.")
        return tuple(row)


def _fits(column: Any, dtype: Any, shape: Sequence[int | None]) -> bool:
    if column.dtype != dtype or column.ndim != len(shape):
        return False
    return all(wanted in (size, -1, None) for size, wanted in zip(column.shape, shape, strict=True))
