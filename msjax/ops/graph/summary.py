"""The operators that hand a named tensor to a `SummaryRecord`, from eager or compiled code."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from msjax.base.checks import check_rank, check_type
from msjax.base.errors import bad_value
from msjax.core.primitive import Primitive
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.transforms.printing import on_host

__all__ = ["ScalarSummary", "TensorSummary", "HistogramSummary", "ImageSummary"]

# The latest value under each kind and name, until a SummaryRecord takes it.
_reported: dict[tuple[str, str], np.ndarray] = {}


def take_reported() -> dict[tuple[str, str], np.ndarray]:
    return {key: _reported.pop(key) for key in list(_reported)}


def check_summary(kind: str, name: Any, value: Any) -> None:
    """Require a name, and a Tensor of a shape that this kind of summary can show."""
    if not check_type("name", name, str):
        raise bad_value("'name' must not be empty.")
    shape = check_type("value", value, Tensor).shape
    if kind == "scalar" and value.size != 1:
        raise bad_value(f"the scalar '{name}' must have one element, but has shape {shape}.")
    if kind == "image" and (len(shape) != 4 or shape[1] not in (1, 3) or not value.size):
        raise bad_value(f"the images '{name}' must have shape (N, 1 or 3, H, W), but have shape {shape}.")
    if kind == "histogram":
        check_rank(name, value, at_least=1)


def _report(kind: str, name: str, value: Any) -> None:
    _reported[kind, name] = np.array(value)


class _Summary(Primitive):
    _kind: str

    def __call__(self, name: str, value: Tensor) -> None:
        check_summary(self._kind, name, value)
        if current.scope is None:
            _report(self._kind, name, value)
        else:
            on_host(functools.partial(_report, self._kind, name), value)


class ScalarSummary(_Summary):
    """Reports one number, for a curve."""

    _kind = "scalar"


class TensorSummary(_Summary):
    """Reports all the elements of a tensor."""

    _kind = "tensor"


class HistogramSummary(_Summary):
    """Reports how the elements of a tensor are spread."""

    _kind = "histogram"


class ImageSummary(_Summary):
    """Reports a batch of grey or RGB images, laid out as NCHW."""

    _kind = "image"
