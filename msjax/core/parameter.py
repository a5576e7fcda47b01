"""Parameter, a named Tensor that is the state of a network, and ParameterTuple."""

from __future__ import annotations

import builtins
import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from msjax.base import dtypes, versions
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_type, bad_value, unsupported
from msjax.core.casting import detach
from msjax.core.initializer import initializer
from msjax.core.parts import cut_if_large, parts_of
from msjax.core.state import current, watch
from msjax.core.tensor import Tensor, alias, wrap
from msjax.core.views import replace, sharing
from msjax.runtime import parallel_context, process_groups
from msjax.runtime.processes.global_arrays import is_cut

UNNAMED = "Parameter"


class Parameter(Tensor):
    """A Tensor with a name, which optimizers update in place and compiled functions take as an input.

    Args:
        default_input: The first value, which gives the shape and dtype: a Tensor, such as `initializer` returns, a
            NumPy array, a list or a number.
        name: Its key in checkpoints. Inside a nested Cell it is renamed to its path of attributes.
        requires_grad: Whether `trainable_params` lists it.
        layerwise_parallel: Whether each process keeps its own gradient under data parallelism.
        parallel_optimizer: Whether `enable_parallel_optimizer` applies to it.
        storage_format: Only "" is supported.
        device: As for `Tensor`.

    >>> weight = ms.Parameter(ops.zeros(2), name="weight")
    >>> _ = weight.set_data(Tensor([1.0, 2.0]))
    >>> weight.name, weight.tolist()
    ('weight', [1.0, 2.0])
    """

    _is_state = True
    _name = UNNAMED
    _requires_grad = True
    layerwise_parallel = False
    parallel_optimizer = True
    _origin: Parameter | None = None  # in a job, the Parameter that this is a clone of, and is cut like
    _part: Any = None  # if it was loaded from one rank's file, what it is a part of
    # Marks for MindSpore's own parallel runtime, which scripts read and set.
    comm_fusion = 0
    _pipeline_stage_list: tuple[builtins.int, ...] = ()
    sliced = cache_enable = is_param_ps = False

    def __init__(
        self,
        default_input: Any,
        name: str | None = None,
        requires_grad: builtins.bool = True,
        layerwise_parallel: builtins.bool = False,
        parallel_optimizer: builtins.bool = True,
        storage_format: str = "",
        device: str | None = None,
    ) -> None:
        if isinstance(default_input, bool) or not isinstance(default_input, (Tensor, np.ndarray, list, int, float)):
            raise bad_type(f"'default_input' must be a Tensor, array, list or number, but got {default_input!r:.80}.")
        if storage_format:
            raise unsupported(f"storage_format={storage_format!r}, a memory layout of Ascend's")
        super().__init__(default_input, dtypes.int32 if isinstance(default_input, int) else None, device=device)
        self.init = getattr(default_input, "init", None)
        self.name = name
        self._requires_grad = check_bool("requires_grad", requires_grad)
        self.layerwise_parallel = check_bool("layerwise_parallel", layerwise_parallel)
        self.parallel_optimizer = check_bool("parallel_optimizer", parallel_optimizer)
        if self.init is not None:
            cut_if_large(self)

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not isinstance(name, str):
            raise ValueError(f"A Parameter's name must be a string or None, but got {name!r}.")
        self._name = (name or "").strip() or UNNAMED

    @property
    def requires_grad(self) -> builtins.bool:
        """Whether `trainable_params` lists it."""
        watch(self, "_requires_grad")
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, value: builtins.bool) -> None:
        self._requires_grad = check_bool("requires_grad", value)

    @property
    def data(self) -> Tensor:
        """The same memory as a Tensor with no gradient, or before 2.8 this Parameter itself."""
        if versions.before("parameter_data"):
            return self
        data = object.__new__(_Data)
        vars(data).update(vars(detach(self)), _parameter=self)
        return sharing(data, self, detached=True, writes_back=True)

    @data.setter
    def data(self, value: Tensor) -> None:
        self.assign_value(value)

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    def set_data(self, data: Any, slice_shape: builtins.bool = False) -> Self:
        """Replace the values, cast to this Parameter's dtype. A number fills it. Earlier views keep the old values.

        Another shape is an error before 2.5, unless `slice_shape` is set.
        """
        if isinstance(check_type("data", data, Tensor, int, float), Tensor):
            if versions.before("set_data") and not slice_shape and data.shape != self.shape:
                raise bad_value(f"'{self.name}' has shape {self.shape}, but the data has shape {data.shape}.")
            replace(self, data.astype(self.dtype))
        else:
            replace(self, initializer(data, self.shape, self.dtype))
        return self

    def clone(self, init: Any = "same") -> Self:
        """Return an independent Parameter with the same name, and the same values or those of `init`."""
        same = isinstance(init, str) and init == "same"
        if is_cut(self._value) and current.scope is None:
            twin = self._twin(wrap(self._value))  # a read would gather it
            parts_of(twin)
        else:
            twin = copy.copy(self)
        if not same:
            twin._value = initializer(init, self.shape, self.dtype)._value
            cut_if_large(twin)
        if process_groups.joined.size > 1 or parallel_context.is_automatic():
            twin._origin = self
        return twin

    def copy(self) -> Self:
        return self.clone()

    def add_pipeline_stage(self, stage: builtins.int) -> None:
        """Note a stage that uses this Parameter. Every rank runs every layer, so that changes no result."""
        self._pipeline_stage_list = (*self._pipeline_stage_list, check_int("stage", stage, 0))

    def init_data(self, layout: Any = None, set_sliced: builtins.bool = False) -> Self:  # type: ignore[override]
        """Return this Parameter, whose initializer has already run."""
        return super().init_data(layout)

    def __repr__(self) -> str:
        fields = f"name={self.name}, shape={self.shape}, dtype={self.dtype}, requires_grad={self._requires_grad}"
        return f"Parameter ({fields})"

    __str__ = __repr__


class _Data(Tensor):
    """A Parameter's `data`. Programs of the releases where that was the Parameter still find its attributes here."""

    _parameter: Parameter

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return super().__getattr__(name) if name.startswith("_") else getattr(self._parameter, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return alias(self).__reduce__()

    def _twin(self, values: Tensor) -> Any:
        return values


class ParameterTuple(tuple[Parameter, ...]):
    """A tuple of Parameters, which a Cell registers when it is assigned as an attribute.

    Args:
        iterable: Parameters, of which no two have the same name.

    >>> weights = ms.ParameterTuple(nn.Dense(3, 2).trainable_params())
    >>> [(moment.name, moment.shape) for moment in weights.clone("moment", init="zeros")]
    [('moment.weight', (2, 3)), ('moment.bias', (2,))]
    """

    def __new__(cls, iterable: Iterable[Parameter] = ()) -> Self:
        items = tuple(iterable)
        named: dict[str, Parameter] = {}
        for item in items:
            if not isinstance(item, Parameter):
                raise TypeError(f"A ParameterTuple holds only Parameters, but got {type(item).__name__}.")
            if item.name != UNNAMED and named.setdefault(item.name, item) is not item:
                raise ValueError(f"Two Parameters are named '{item.name}'. Give each a name of its own.")
        return super().__new__(cls, items)

    def clone(self, prefix: str, init: Any = "same") -> ParameterTuple:
        """Return clones named `prefix.name`, as an optimizer keeps for its state."""
        check_type("prefix", prefix, str)
        clones = [parameter.clone(init) for parameter in self]
        for clone in clones:
            clone.name = f"{prefix}.{clone.name}"
        return tuple.__new__(ParameterTuple, clones)
