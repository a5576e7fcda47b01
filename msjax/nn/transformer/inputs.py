"""Checks of a transformer's inputs. Users' layers borrow those with an underscore."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax.base import dtypes
from msjax.base.checks import check_rank, check_type
from msjax.base.errors import bad_type
from msjax.core.tensor import Tensor

_FLOATS = dtypes.float32, dtypes.float16, dtypes.bfloat16


def check_precision(name: str, dtype: Any) -> dtypes.Type:
    if dtype not in _FLOATS:
        raise bad_type(f"'{name}' must be Float32, Float16 or BFloat16, but got {dtype!r}.")
    return dtype


def check_floats(name: str, x: Tensor, *ranks: int) -> Tensor:
    check_precision(name, check_type(name, x, Tensor).dtype)
    check_rank(name, x, *ranks)
    return x


class _LayerInputCheck:
    """Each check returns True, or raises a ValueError that names the argument and its layer."""

    @staticmethod
    def check_shape_length(input_shape: Sequence[int], param_name: str, func_name: str, target_len: Any) -> bool:
        if len(input_shape) not in (target_len if isinstance(target_len, list) else [target_len]):
            raise ValueError(f"For '{func_name}', '{param_name}' must have rank {target_len}, but is {input_shape}.")
        return True

    @staticmethod
    def check_shape_equal(input_shape: Sequence[int], param_name: str, func_name: str, target_shape: Any) -> bool:
        if list(input_shape) not in (target_shape if isinstance(target_shape[0], list) else [list(target_shape)]):
            raise ValueError(f"For '{func_name}', '{param_name}' must have shape {target_shape}, but is {input_shape}.")
        return True

    @staticmethod
    def check_shape_value_on_axis(
        input_shape: Sequence[int], dim: int, param_name: str, cls_name: str, target_value: int
    ) -> bool:
        if input_shape[dim] != target_value:
            raise ValueError(
                f"For '{cls_name}', axis {dim} of '{param_name}' must have size {target_value}, but the shape is "
                f"{input_shape}."
            )
        return True


_check_input_shape = _LayerInputCheck.check_shape_length
_check_shape_equal = _LayerInputCheck.check_shape_equal
_check_input_shape_value = _LayerInputCheck.check_shape_value_on_axis


def _check_past_none_input_none(
    use_past: bool, param_name: str, func_name: str, default_value: Any, is_tensor: bool, is_default: bool
) -> bool:
    """Require an input of the cache to be a Tensor with `use_past`, and to be left out without it."""
    if not (is_tensor if use_past else is_default and not is_tensor):
        wanted = "a Tensor" if use_past else f"left at {default_value}"
        raise TypeError(f"For '{func_name}', '{param_name}' must be {wanted}, since use_past={use_past}.")
    return True


def check_cache_inputs(layer: Any, default: Any, **inputs: Any) -> None:
    for name, value in inputs.items():
        kinds = isinstance(value, Tensor), value is default
        _check_past_none_input_none(layer.use_past, name, layer.cls_name, default, *kinds)
