"""The classes of dtypes that only `_c_expression.typing` has."""

from msjax.base import dtypes

__all__ = ["BFloat"]


class _OfBFloat(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return instance is dtypes.bfloat16


class BFloat(metaclass=_OfBFloat):
    """The class of `bfloat16`, which is also a `Float` here."""
