"""`common.np_dtype`: the NumPy types that MindSpore adds."""

from msjax.base import dtypes

__all__ = ["bfloat16"]

bfloat16 = dtypes.dtype_to_nptype(dtypes.bfloat16)
