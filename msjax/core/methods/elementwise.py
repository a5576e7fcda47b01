"""Tensor methods that work element by element."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msjax
from msjax.base.dtypes import is_inexact
from msjax.base.errors import bad_type, bad_value
from msjax.core.state import write

if TYPE_CHECKING:
    from msjax.core.aliases import DTypeLike, TensorLike
    from msjax.core.tensor import Tensor


def overwrite(tensor: Tensor, result: Tensor) -> Tensor:
    """Finish an in-place method: put `result` into `tensor`, whose shape and dtype stay, and return `tensor`."""
    if result.shape != tensor.shape:
        raise bad_value(f"a result of shape {result.shape} does not fit in place in shape {tensor.shape}.")
    if is_inexact(result._value.dtype) and not is_inexact(tensor._value.dtype):
        raise bad_type(f"a {result.dtype} result does not fit in place in {tensor.dtype}. Cast the tensor first.")
    write(tensor, result.astype(tensor.dtype))
    return tensor


class ElementwiseMethods:
    def add(self: Tensor, other: TensorLike, *, alpha: TensorLike = 1) -> Tensor:
        return (
            msjax.ops.add(self, other)
            if type(alpha) is int and alpha == 1
            else msjax.ops.addcmul(self, other, 1, alpha)
        )

    def sub(self: Tensor, other: TensorLike, *, alpha: TensorLike = 1) -> Tensor:
        return msjax.ops.subtract(self, other, alpha=alpha)

    def div(self: Tensor, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
        return msjax.ops.div(self, other, rounding_mode=rounding_mode)

    def mul(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.mul(self, other)

    def true_divide(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.true_divide(self, other)

    def floor_divide(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.floor_divide(self, other)

    def remainder(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.remainder(self, other)

    def fmod(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.fmod(self, other)

    def gcd(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.gcd(self, other)

    def lcm(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.lcm(self, other)

    def copysign(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.copysign(self, other)

    def hypot(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.hypot(self, other)

    def ldexp(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.ldexp(self, other)

    def nextafter(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.nextafter(self, other)

    def float_power(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.float_power(self, other)

    def logaddexp(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.logaddexp(self, other)

    def logaddexp2(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.logaddexp2(self, other)

    def xlogy(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.xlogy(self, other)

    def atan2(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.atan2(self, other)

    def equal(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.equal(self, other)

    def not_equal(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.not_equal(self, other)

    def less(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.less(self, other)

    def less_equal(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.less_equal(self, other)

    def greater(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.greater(self, other)

    def greater_equal(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.greater_equal(self, other)

    def maximum(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.maximum(self, other)

    def minimum(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.minimum(self, other)

    def fmax(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.fmax(self, other)

    def fmin(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.fmin(self, other)

    def logical_and(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.logical_and(self, other)

    def logical_or(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.logical_or(self, other)

    def logical_xor(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.logical_xor(self, other)

    def bitwise_and(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_and(self, other)

    def bitwise_or(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_or(self, other)

    def bitwise_xor(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_xor(self, other)

    def bitwise_left_shift(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_left_shift(self, other)

    def bitwise_right_shift(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_right_shift(self, other)

    def igamma(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.igamma(self, other)

    def igammac(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.igammac(self, other)

    def multiply(self: Tensor, value: Any) -> Tensor:
        return msjax.ops.multiply(self, value)

    def pow(self: Tensor, exponent: TensorLike) -> Tensor:
        return msjax.ops.pow(self, exponent)

    def xdivy(self: Tensor, y: TensorLike) -> Tensor:
        return msjax.ops.xdivy(self, y)

    def heaviside(self: Tensor, values: Any) -> Tensor:
        return msjax.ops.heaviside(self, values)

    def lerp(self: Tensor, end: TensorLike, weight: Any) -> Tensor:
        return msjax.ops.lerp(self, end, weight)

    def addcmul(self: Tensor, tensor1: Tensor, tensor2: Tensor, value: Any = 1) -> Tensor:
        return msjax.ops.addcmul(self, tensor1, tensor2, value)

    def addcdiv(self: Tensor, tensor1: Tensor, tensor2: Tensor, value: Any = 1) -> Tensor:
        return msjax.ops.addcdiv(self, tensor1, tensor2, value)

    def neg(self: Tensor) -> Tensor:
        return msjax.ops.neg(self)

    def positive(self: Tensor) -> Tensor:
        return msjax.ops.positive(self)

    def abs(self: Tensor) -> Tensor:
        return msjax.ops.abs(self)

    def sign(self: Tensor) -> Tensor:
        return msjax.ops.sign(self)

    def reciprocal(self: Tensor) -> Tensor:
        return msjax.ops.reciprocal(self)

    def inv(self: Tensor) -> Tensor:
        return msjax.ops.inv(self)

    def square(self: Tensor) -> Tensor:
        return msjax.ops.square(self)

    def sqrt(self: Tensor) -> Tensor:
        return msjax.ops.sqrt(self)

    def rsqrt(self: Tensor) -> Tensor:
        return msjax.ops.rsqrt(self)

    def exp(self: Tensor) -> Tensor:
        return msjax.ops.exp(self)

    def expm1(self: Tensor) -> Tensor:
        return msjax.ops.expm1(self)

    def log(self: Tensor) -> Tensor:
        return msjax.ops.log(self)

    def log2(self: Tensor) -> Tensor:
        return msjax.ops.log2(self)

    def log10(self: Tensor) -> Tensor:
        return msjax.ops.log10(self)

    def log1p(self: Tensor) -> Tensor:
        return msjax.ops.log1p(self)

    def sin(self: Tensor) -> Tensor:
        return msjax.ops.sin(self)

    def cos(self: Tensor) -> Tensor:
        return msjax.ops.cos(self)

    def tan(self: Tensor) -> Tensor:
        return msjax.ops.tan(self)

    def asin(self: Tensor) -> Tensor:
        return msjax.ops.asin(self)

    def acos(self: Tensor) -> Tensor:
        return msjax.ops.acos(self)

    def atan(self: Tensor) -> Tensor:
        return msjax.ops.atan(self)

    def sinh(self: Tensor) -> Tensor:
        return msjax.ops.sinh(self)

    def cosh(self: Tensor) -> Tensor:
        return msjax.ops.cosh(self)

    def asinh(self: Tensor) -> Tensor:
        return msjax.ops.asinh(self)

    def acosh(self: Tensor) -> Tensor:
        return msjax.ops.acosh(self)

    def atanh(self: Tensor) -> Tensor:
        return msjax.ops.atanh(self)

    def sinc(self: Tensor) -> Tensor:
        return msjax.ops.sinc(self)

    def deg2rad(self: Tensor) -> Tensor:
        return msjax.ops.deg2rad(self)

    def rad2deg(self: Tensor) -> Tensor:
        return msjax.ops.rad2deg(self)

    def floor(self: Tensor) -> Tensor:
        return msjax.ops.floor(self)

    def ceil(self: Tensor) -> Tensor:
        return msjax.ops.ceil(self)

    def trunc(self: Tensor) -> Tensor:
        return msjax.ops.trunc(self)

    def frac(self: Tensor) -> Tensor:
        return msjax.ops.frac(self)

    def isnan(self: Tensor) -> Tensor:
        return msjax.ops.isnan(self)

    def isinf(self: Tensor) -> Tensor:
        return msjax.ops.isinf(self)

    def isposinf(self: Tensor) -> Tensor:
        return msjax.ops.isposinf(self)

    def isneginf(self: Tensor) -> Tensor:
        return msjax.ops.isneginf(self)

    def isfinite(self: Tensor) -> Tensor:
        return msjax.ops.isfinite(self)

    def isreal(self: Tensor) -> Tensor:
        return msjax.ops.isreal(self)

    def signbit(self: Tensor) -> Tensor:
        return msjax.ops.signbit(self)

    def logical_not(self: Tensor) -> Tensor:
        return msjax.ops.logical_not(self)

    def invert(self: Tensor) -> Tensor:
        return msjax.ops.invert(self)

    def erf(self: Tensor) -> Tensor:
        return msjax.ops.erf(self)

    def erfc(self: Tensor) -> Tensor:
        return msjax.ops.erfc(self)

    def erfinv(self: Tensor) -> Tensor:
        return msjax.ops.erfinv(self)

    def lgamma(self: Tensor) -> Tensor:
        return msjax.ops.lgamma(self)

    def digamma(self: Tensor) -> Tensor:
        return msjax.ops.digamma(self)

    def i0(self: Tensor) -> Tensor:
        return msjax.ops.i0(self)

    def real(self: Tensor) -> Tensor:
        return msjax.ops.real(self)

    def imag(self: Tensor) -> Tensor:
        return msjax.ops.imag(self)

    def conj(self: Tensor) -> Tensor:
        return msjax.ops.conj(self)

    def angle(self: Tensor) -> Tensor:
        return msjax.ops.angle(self)

    def round(self: Tensor, decimals: int = 0) -> Tensor:
        return msjax.ops.round(self, decimals=decimals)

    def nan_to_num(self: Tensor, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Tensor:
        return msjax.ops.nan_to_num(self, nan, posinf, neginf)

    def isclose(
        self: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
    ) -> Tensor:
        return msjax.ops.isclose(self, other, rtol, atol, equal_nan)

    def allclose(
        self: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
    ) -> bool:
        return bool(self.isclose(other, rtol, atol, equal_nan).all())

    def approximate_equal(self: Tensor, other: Tensor, tolerance: float = 1e-05) -> Tensor:
        return msjax.ops.approximate_equal(self, other, tolerance)

    def logit(self: Tensor, eps: float | None = None) -> Tensor:
        return msjax.ops.logit(self, eps)

    def mvlgamma(self: Tensor, p: int) -> Tensor:
        return msjax.ops.mvlgamma(self, p)

    def clamp(self: Tensor, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
        return msjax.ops.clamp(self, min, max)

    def renorm(self: Tensor, p: float, axis: int, maxnorm: float) -> Tensor:
        return msjax.ops.renorm(self, p, axis, maxnorm)

    def clip(
        self: Tensor,
        min: TensorLike | None = None,
        max: TensorLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        xmin: Any = None,
        xmax: Any = None,
    ) -> Tensor:
        """Return `clamp`, in `dtype` if given. `xmin` and `xmax` are the older names of the bounds."""
        result = self.clamp(xmin if min is None else min, xmax if max is None else max)
        return result if dtype is None else result.astype(dtype)

    subtract = sub
    divide = div
    negative = neg
    absolute = abs
    sgn = sign
    arcsin = asin
    arccos = acos
    arctan = atan
    arctan2 = atan2
    arcsinh = asinh
    arccosh = acosh
    arctanh = atanh
    eq = equal
    ne = not_equal
    lt = less
    le = less_equal
    gt = greater
    ge = greater_equal
    bitwise_not = invert

    def add_(self: Tensor, other: TensorLike, *, alpha: TensorLike = 1) -> Tensor:
        return overwrite(self, self.add(other, alpha=alpha))

    def sub_(self: Tensor, other: TensorLike, *, alpha: TensorLike = 1) -> Tensor:
        return overwrite(self, self.sub(other, alpha=alpha))

    def div_(self: Tensor, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
        return overwrite(self, self.div(other, rounding_mode=rounding_mode))

    def mul_(self: Tensor, other: TensorLike) -> Tensor:
        return overwrite(self, self.mul(other))

    def floor_divide_(self: Tensor, other: TensorLike) -> Tensor:
        return overwrite(self, self.floor_divide(other))

    def remainder_(self: Tensor, other: TensorLike) -> Tensor:
        return overwrite(self, self.remainder(other))

    def clamp_(self: Tensor, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
        return overwrite(self, self.clamp(min, max))

    def exp_(self: Tensor) -> Tensor:
        return overwrite(self, self.exp())

    def log_(self: Tensor) -> Tensor:
        return overwrite(self, self.log())

    def floor_(self: Tensor) -> Tensor:
        return overwrite(self, self.floor())

    def sign_(self: Tensor) -> Tensor:
        return overwrite(self, self.sign())

    def erfinv_(self: Tensor) -> Tensor:
        return overwrite(self, self.erfinv())
