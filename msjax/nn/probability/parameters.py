"""The parameters that distributions and bijectors are built with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.core.dispatch import as_tensor
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.ops.value_checks import check_values


def parameter_tensor(name: str, value: Any, dtype: dtypes.Type) -> Tensor:
    """Return a Tensor as it is, so that a Parameter trains, and make one of a number, list or array."""
    check_type(name, value, Tensor, float, int, list, tuple, np.ndarray, np.number)
    return value if isinstance(value, Tensor) else Tensor(value, dtype)


def check_positive(name: str, value: Tensor | None) -> None:
    if value is not None:
        check_values(name, value, lambda x: x > 0, "positive")


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(value.shape if isinstance(value, Tensor) else np.shape(value))


class Parameterized(Cell):
    """The base of distributions and bijectors. `param` holds the arguments, the numeric ones in "param_dict"."""

    def __init__(self, name: Any, dtype: Any, param: Mapping[str, Any] | None) -> None:
        super().__init__()
        vars(self)["_built_in_trace"] = current.scope is not None
        self._name, self._dtype = check_type("name", name, str), dtype
        self._arguments = {key: value for key, value in (param or {}).items() if key != "self" and key[0] != "_"}
        self.default_parameters: list[Tensor | None] = []
        self.parameter_names: list[str] = []
        numeric = self._arguments.get("param_dict", {})
        self._is_scalar_batch = all(value is None or isinstance(value, (int, float)) for value in numeric.values())
        self._batch_shape: tuple[int, ...] | None = None
        if all(value is not None for value in numeric.values()):
            shapes = {key: _shape(value) for key, value in numeric.items()}
            try:
                self._batch_shape = np.broadcast_shapes(*shapes.values())
            except ValueError:
                raise bad_value(f"the parameters must broadcast to one shape, but have shapes {shapes}.") from None

    def _assign(self, name: str, old: Any, value: Any) -> None:
        if vars(self).get("_built_in_trace") and current.scope is not None:
            vars(self)[name] = value  # one that `construct` builds from its inputs ends with the trace
        else:
            super()._assign(name, old, value)

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def parameters(self) -> dict[str, Any]:
        return self._arguments

    @property
    def batch_shape(self) -> tuple[int, ...] | None:
        return self._batch_shape

    @property
    def is_scalar_batch(self) -> bool:
        return self._is_scalar_batch

    def extend_repr(self) -> str:
        if not self.is_scalar_batch:
            return f"batch_shape = {self.batch_shape}"
        return ", ".join(
            f"{name} = {value}" for name, value in zip(self.parameter_names, self.default_parameters, strict=True)
        )

    def _remember(self, value: Any, name: str, dtype: dtypes.Type) -> Any:
        tensor = None if value is None else parameter_tensor(name, value, dtype)
        self.default_parameters.append(tensor)
        self.parameter_names.append(name)
        return tensor

    def _check_value(self, value: Any, name: str) -> Tensor:
        return as_tensor(check_type(name, value, Tensor, float, int))
