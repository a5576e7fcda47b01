"""What libraries read of a Tensor that they keep as a weight: its description, its gradient and its memory."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import jax

from msjax.core.state import current, read

if TYPE_CHECKING:
    from msjax.core.tensor import Tensor

_SETTINGS = ("name", "requires_grad", "layerwise_parallel", "parallel_optimizer", "comm_fusion")


class ParamInfo:
    """A weight's name and settings. A subclass of Tensor that keeps one as its `param_info` is a weight."""

    name = "Parameter"
    requires_grad = parallel_optimizer = True
    layerwise_parallel = False
    comm_fusion = 0
    parameter_shape: Any = ()

    def clone(self) -> ParamInfo:
        return copy.copy(self)


class _InfoOf:
    """The `param_info` of a Parameter, which reads and writes that Parameter's own attributes."""

    _parameter: Any

    def __init__(self, parameter: Tensor) -> None:
        vars(self)["_parameter"] = parameter

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parameter, "shape" if name == "parameter_shape" else name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._parameter, name, value)

    def clone(self) -> ParamInfo:
        info = ParamInfo()
        vars(info).update({name: getattr(self, name) for name in (*_SETTINGS, "parameter_shape")})
        return info


class WeightMethods:
    grad: Any = None  # a place for libraries to keep a gradient. No transform reads or writes it
    is_init = False  # a mark that MindSpore's optimizers set. An initializer has always run
    requires_aggr = True  # another, for optimizers that are split over devices

    @property
    def param_info(self: Tensor) -> Any:
        return _InfoOf(self) if self._is_state else vars(self).get("param_info")

    @param_info.setter
    def param_info(self: Tensor, info: ParamInfo) -> None:
        if not self._is_state:
            vars(self)["param_info"] = info
            return
        for name in _SETTINGS:
            setattr(self, name, getattr(info, name))

    def data_sync(self: Tensor, need_wait: bool = True) -> None:
        """Wait until the values have been computed."""
        if need_wait and current.scope is None:
            jax.block_until_ready(read(self))

    def data_ptr(self: Tensor) -> int:
        """Return where the first element would lie in MindSpore. Views share a range of these, and copies never do.

        It is for comparing tensors, and is no address: JAX's arrays are immutable, so equal ones may be one.
        """
        if self._view is None:
            return id(self) << 40
        return (id(self._view.base) << 40) + self.storage_offset() * self.itemsize

    _data_ptr = data_ptr
