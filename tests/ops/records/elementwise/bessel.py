import numpy as np
from scipy import special

from msjax import ops
from tests.ops.opinfo import Sample
from tests.ops.pointwise import unary

BESSEL = {"within": (0.3, 8), "edges": [np.nan, 0, -1.5, 1e-3, 60]}


RECORDS = [
    unary(ops.bessel_i0, special.i0, ops.BesselI0, "i0", more=[Sample(np.zeros(5), grad=np.zeros(5))], **BESSEL),
    unary(ops.bessel_i1, special.i1, ops.BesselI1, more=[Sample(np.zeros(5), grad=np.full(5, 0.5))], **BESSEL),
    unary(ops.bessel_i0e, special.i0e, ops.BesselI0e, **BESSEL),
    unary(ops.bessel_i1e, special.i1e, ops.BesselI1e, **BESSEL),
    unary(ops.bessel_j0, special.j0, ops.BesselJ0, **BESSEL),
    unary(ops.bessel_j1, special.j1, ops.BesselJ1, more=[Sample(np.zeros(5), grad=np.full(5, 0.5))], **BESSEL),
    unary(ops.bessel_y0, special.y0, ops.BesselY0, **BESSEL),
    unary(ops.bessel_y1, special.y1, ops.BesselY1, **BESSEL),
    unary(ops.bessel_k0, special.k0, ops.BesselK0, **BESSEL),
    unary(ops.bessel_k1, special.k1, ops.BesselK1, **BESSEL),
    unary(ops.bessel_k0e, special.k0e, ops.BesselK0e, **BESSEL),
    unary(ops.bessel_k1e, special.k1e, ops.BesselK1e, **BESSEL),
]
