import numpy as np

from msjax import ops
from tests.ops.pointwise import binary, gradient, unary
from tests.ops.records.elementwise.powers import BOTH, POSITIVE

UNIT = {"within": (-0.9, 0.9), "edges": [-1, 1, 2, 0, np.nan]}


RECORDS = [
    unary(ops.sin, np.sin, ops.Sin, "sin", dtypes=BOTH),
    unary(ops.cos, np.cos, ops.Cos, "cos"),
    unary(ops.tan, np.tan, ops.Tan, "tan", within=(-1.4, 1.4)),
    unary(ops.asin, np.arcsin, ops.Asin, "asin", **UNIT),
    gradient(ops.AsinGrad, np.arcsin),
    unary(ops.acos, np.arccos, ops.ACos, "acos", **UNIT),
    gradient(ops.ACosGrad, np.arccos),
    unary(ops.atan, np.arctan, ops.Atan, "atan"),
    gradient(ops.AtanGrad, np.arctan),
    binary(ops.atan2, np.arctan2, ops.Atan2, "atan2", second=(-4, 4)),
    unary(ops.sinh, np.sinh, ops.Sinh, "sinh"),
    unary(ops.cosh, np.cosh, ops.Cosh, "cosh"),
    unary(ops.asinh, np.arcsinh, ops.Asinh, "asinh"),
    gradient(ops.AsinhGrad, np.arcsinh, inverse=np.sinh),
    unary(ops.acosh, np.arccosh, ops.Acosh, "acosh", within=(1.2, 5)),
    gradient(ops.AcoshGrad, np.arccosh, inverse=np.cosh, **POSITIVE),
    unary(ops.atanh, np.arctanh, ops.Atanh, "atanh", **UNIT),
    unary(ops.sinc, np.sinc, ops.Sinc, "sinc"),
    unary(ops.deg2rad, np.deg2rad, "deg2rad"),
    unary(ops.rad2deg, np.rad2deg, "rad2deg"),
]
