"""Tensor methods that share its memory, copy it or replace it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

import msjax
from msjax.base.boxes import Shadowed, unbox
from msjax.base.checks import check_type
from msjax.base.dtypes import Type
from msjax.core.living import enrol
from msjax.core.state import read

if TYPE_CHECKING:
    import msjax.core.casting
    import msjax.core.tensor
    import msjax.core.views
    from msjax.core.tensor import Tensor


class CopyMethods:
    def _take(self: Tensor, source: Tensor, given: Tensor) -> None:
        """A Tensor made from another shares its memory. No gradient passes to or from a Parameter that way."""
        cut = self._is_state or source._is_state
        value = read(msjax.core.casting.detach(source) if cut else source)
        self._value, self._slot = value if isinstance(value, Shadowed) else unbox(value), 0 if cut else source._slot
        if (
            source is given
            and not self._is_state
            and isinstance(self._value, (Array, Shadowed, np.ndarray))
            and self._value.dtype.kind not in "US"
        ):
            msjax.core.views.sharing(self, source, cut)

    @property
    def data(self: Tensor) -> Tensor:
        """The same memory, with no gradient."""
        return self.detach()

    @data.setter
    def data(self: Tensor, value: Tensor) -> None:
        self.assign_value(value)

    def is_contiguous(self: Tensor) -> bool:
        return self._view is None or self._view.layout().flags.c_contiguous

    is_meta = False  # a tensor always has its values

    def is_pinned(self: Tensor) -> bool:
        """Whether the memory is page-locked, which it never is."""
        return False

    def is_shared(self: Tensor) -> bool:
        """Whether other processes can write to the memory, which they never can."""
        return False

    def contiguous(self: Tensor) -> Tensor:
        """Return this tensor, or a copy if it is a view whose elements are not in order."""
        return self if self.is_contiguous() else msjax.core.tensor.alias(self)

    def value(self: Tensor) -> Tensor:
        """Return the present value as a plain Tensor, which later writes do not reach."""
        return msjax.core.tensor.alias(self)

    copy = value

    def clone(self: Tensor) -> Tensor:
        return msjax.core.tensor.alias(self)

    def assign_value(self: Tensor, value: Tensor) -> Any:
        """Take the values, shape and dtype of `value`. Earlier views keep the old ones."""
        msjax.core.views.replace(self, check_type("value", value, msjax.core.tensor.Tensor))
        return self

    def set_dtype(self: Tensor, dtype: Type) -> Type:
        """Cast in place."""
        self.assign_value(self.astype(dtype))
        return dtype

    def __copy__(self: Tensor) -> Any:
        return self._twin(msjax.core.casting.detach(self))

    def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Any:
        return self.__copy__() if self._is_state else self._twin(msjax.core.tensor.alias(self))

    def _twin(self: Tensor, values: Tensor) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(self._extras() | vars(values))  # arrays are immutable, so they can be shared
        return enrol(twin)
