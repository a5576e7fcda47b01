"""`mindspore.Symbol`: an open size in a Tensor that only describes an input."""

from __future__ import annotations

from typing import Self

from msjax.base.checks import check_bool, check_int

__all__ = ["Symbol"]


class Symbol(int):
    """Stands for any size, as None and -1 do, in the `shape` of a Tensor for `set_inputs`.

    The arguments are promises to MindSpore's compiler. They are stored and not checked, since each size that occurs
    is compiled for itself.
    """

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        return super().__new__(cls, -1)

    def __init__(self, max: int = 0, min: int = 1, divisor: int = 1, remainder: int = 0, unique: bool = False) -> None:
        self.max, self.min = check_int("max", max), check_int("min", min, 1)
        self.divisor = check_int("divisor", divisor, 1)
        self.remainder, self.unique = check_int("remainder", remainder, 0, divisor - 1), check_bool("unique", unique)

    def __repr__(self) -> str:
        return f"Symbol({', '.join(f'{name}={value}' for name, value in vars(self).items())})"
