"""Transforms of columns of any kind."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_choice, check_int, check_number, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.dataset.rows import as_shown, same_type
from msjax.dataset.transforms.base import BadInput, BuiltIn

Scalar = str | bytes | bool | int | float


def host_dtype(dtype: Any) -> np.dtype:
    """Return the NumPy dtype for a MindSpore or NumPy one, 64 bits wide whatever JAX is set to."""
    found = dtypes.to_numpy(dtype)
    return (
        np.dtype(found if dtype.numpy is None else dtype.numpy) if isinstance(dtype, dtypes.Type) else np.dtype(dtype)
    )


def _is_text(array: np.ndarray) -> bool:
    return array.dtype.kind in "US"


def _like(name: str, value: Any, data: np.ndarray) -> np.ndarray:
    """Return `value` in the dtype of `data`. Text keeps its own length."""
    array = np.asarray(value)
    if _is_text(array) != _is_text(data):
        raise BadInput(f"'{name}' and the input must both be text or both numbers, but got {value!r} and {data.dtype}.")
    return array.astype(data.dtype.kind if _is_text(data) else data.dtype)


def _check_scalar(name: str, value: Any) -> Any:
    return check_type(name, value, str, bytes, bool, int, float, np.generic)


class TypeCast(BuiltIn):
    """Convert to a MindSpore or NumPy dtype.

    The shape is kept, and floats are truncated on their way to integers.

    >>> ms.dataset.transforms.TypeCast(ms.int32)(np.array([1.9, -1.9]))
    array([ 1, -1], dtype=int32)
    """

    def __init__(self, data_type: Any) -> None:
        self.data_type = host_dtype(data_type)

    def _apply(self, data: np.ndarray) -> np.ndarray:
        if _is_text(data) != (self.data_type.kind in "US"):
            raise BadInput(f"{data.dtype} cannot become {self.data_type}. To read numbers, use text.ToNumber.")
        try:
            return data.astype(self.data_type, order="C")
        except ValueError as error:
            raise BadInput(f"the input cannot become {self.data_type}: {error}.") from None


class OneHot(BuiltIn):
    """Turn integer labels into rows of `num_classes`, in the labels' dtype, or in float64 when smoothed."""

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = check_int("num_classes", num_classes, 1, 2**31 - 1)
        self.smoothing_rate = check_number("smoothing_rate", smoothing_rate, 0, 1)

    def _apply(self, labels: np.ndarray) -> np.ndarray:
        labels = labels.squeeze()
        if labels.ndim > 1:
            raise BadInput(f"the labels must be a scalar or a vector, but have shape {labels.shape}.")
        return self._encode(labels, np.float64 if self.smoothing_rate else labels.dtype).squeeze()

    def _encode(self, labels: np.ndarray, dtype: Any) -> np.ndarray:
        if labels.dtype.kind not in "iu":
            raise BadInput(f"the labels must be integers, but are {labels.dtype}. Put a TypeCast first.")
        count, floor = self.num_classes, self.smoothing_rate / self.num_classes
        rows = np.full((labels.size, count), floor, dtype)
        for row, label in enumerate(labels.ravel().tolist()):
            if not -count <= label < count:
                raise BadInput(f"the label {label} is out of range for num_classes={count}.")
            rows[row, label] = 1 - self.smoothing_rate + floor
        return rows.reshape(*labels.shape, count)


class Fill(BuiltIn):
    """Replace every element with `fill_value`."""

    def __init__(self, fill_value: Scalar) -> None:
        self.fill_value = _check_scalar("fill_value", fill_value)

    def _apply(self, data: np.ndarray) -> np.ndarray:
        return np.full(data.shape, _like("fill_value", self.fill_value, data))


class Slice(BuiltIn):
    """Pick along each leading axis by an int, a list of ints, a slice, or None or `...` for all. No axis is dropped."""

    def __init__(self, *slices: Any) -> None:
        self.slices: list[slice | list[int]] = []
        for option in slices:
            if option is None or option is Ellipsis or option is True:
                self.slices.append(slice(None))
            elif isinstance(option, slice):
                if option.step == 0:
                    raise bad_value("the step of a slice cannot be 0.")
                self.slices.append(option)
            else:
                self.slices.append([check_int("slices", i) for i in (option if isinstance(option, list) else [option])])

    def _apply(self, data: np.ndarray) -> np.ndarray:
        if len(self.slices) > data.ndim:
            raise BadInput(f"{len(self.slices)} slices are too many for an input of shape {data.shape}.")
        for axis, option in enumerate(self.slices):
            try:
                data = data[(slice(None),) * axis + (option,)]
            except IndexError as error:
                raise BadInput(f"{error}.") from None
        return data.copy()


class Relational(enum.IntEnum):
    """The comparisons of `Mask`."""

    EQ = 0
    NE = 1
    GT = 2
    GE = 3
    LT = 4
    LE = 5


_COMPARISONS = (np.equal, np.not_equal, np.greater, np.greater_equal, np.less, np.less_equal)


class Mask(BuiltIn):
    """Compare each element with `constant`, which is first converted to the input's dtype."""

    def __init__(self, operator: Relational, constant: Scalar, dtype: Any = dtypes.bool_) -> None:
        self.operator = check_type("operator", operator, Relational)
        self.constant = _check_scalar("constant", constant)
        self.dtype = host_dtype(dtype)
        if self.dtype.kind in "US":
            raise bad_type(f"'dtype' must be a boolean or numeric dtype, but got {dtype}.")

    def _apply(self, data: np.ndarray) -> np.ndarray:
        return np.asarray(_COMPARISONS[self.operator](data, _like("constant", self.constant, data)), self.dtype)


class PadEnd(BuiltIn):
    """Pad or cut the end of each axis to `pad_shape`, where None keeps the axis as it is. A scalar has none."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Scalar | None = None) -> None:
        check_type("pad_shape", pad_shape, list, tuple)
        self.pad_shape = [None if size is None else check_int("pad_shape", size, 1) for size in pad_shape]
        self.pad_value = None if pad_value is None else _check_scalar("pad_value", pad_value)

    def _apply(self, data: np.ndarray) -> np.ndarray:
        if not data.ndim:
            return data.copy()
        if data.ndim != len(self.pad_shape):
            raise BadInput(f"'pad_shape' is {self.pad_shape}, but the input has shape {data.shape}. Match their ranks.")
        value = np.zeros((), data.dtype) if self.pad_value is None else _like("pad_value", self.pad_value, data)
        shape = [wanted or size for wanted, size in zip(self.pad_shape, data.shape, strict=True)]
        padded = np.full(shape, value, np.result_type(data, value))
        common = tuple(slice(min(sizes)) for sizes in zip(shape, data.shape, strict=True))
        padded[common] = data[common]
        return padded


class Concatenate(BuiltIn):
    """Join `prepend`, the columns and `append`, all of them vectors, into one column."""

    def __init__(self, axis: int = 0, prepend: np.ndarray | None = None, append: np.ndarray | None = None) -> None:
        self.axis = check_choice("axis", check_int("axis", axis), (0, -1))
        for name, value in (("prepend", prepend), ("append", append)):
            if value is not None and check_type(name, value, np.ndarray).ndim != 1:
                raise bad_value(f"'{name}' must be a vector, but has shape {value.shape}.")
        self.prepend, self.append = prepend, append

    def _apply(self, *columns: np.ndarray) -> np.ndarray:
        parts = [part for part in (self.prepend, *columns, self.append) if part is not None]
        if any(part.ndim != 1 for part in parts):
            raise BadInput(f"the columns must be vectors, but have shapes {[column.shape for column in columns]}.")
        if not all(same_type(part, parts[0]) for part in parts):
            raise BadInput(f"the parts must share a dtype, but have {[str(part.dtype) for part in parts]}.")
        return np.concatenate(list(map(as_shown, parts)))


class Duplicate(BuiltIn):
    """Turn one column into two equal ones."""

    def _apply(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return data.copy(), data.copy()


class Unique(BuiltIn):
    """Return vectors of the distinct values in order of appearance, each element's place there, and the counts."""

    def _apply(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, first, inverse, counts = np.unique(data, return_index=True, return_inverse=True, return_counts=True)
        order = np.argsort(first)
        indices = np.argsort(order)[inverse].ravel()
        return values[order], indices.astype(np.int32), counts[order].astype(np.int32)
