import numpy as np
from scipy import special

from msjax import ops
from tests.ops.opinfo import SPECIAL, OpInfo, Sample, method, primitive, uniform
from tests.ops.pointwise import binary, forms, unary

POSITIVE = {"within": (0.3, 6)}
POSITIVES = {"first": (0.5, 4), "second": (0.5, 4), "edges": None}
BESSEL = {"within": (0.3, 8), "edges": [np.nan, 0, -1.5, 1e-3, 60]}


def logit(x, eps=None):
    return special.logit(x if eps is None else np.clip(x, eps, 1 - eps))


def igamma_grad_a(a, x):
    return (special.gammainc(a + 1e-5, x) - special.gammainc(a - 1e-5, x)) / 2e-5


RECORDS = [
    unary(ops.erf, special.erf, ops.Erf, "erf"),
    unary(ops.erfc, special.erfc, ops.Erfc, "erfc"),
    unary(ops.erfinv, special.erfinv, ops.Erfinv, "erfinv", within=(-0.9, 0.9), edges=[-1, 1, 2, 0, np.nan]),
    unary(ops.lgamma, special.gammaln, ops.Lgamma, "lgamma", edges=[np.nan, np.inf, 0, -1, -2.5], **POSITIVE),
    unary(ops.digamma, special.digamma, ops.Digamma, "digamma", edges=[np.nan, np.inf, 0, -1, -2.5], **POSITIVE),
    OpInfo(
        ops.polygamma,
        special.polygamma,
        [Sample(np.array(2), uniform(0.5, 4, 5)), Sample(np.array(0), uniform(0.5, 4, 5))],
        spellings=forms(ops.Polygamma),
    ),
    OpInfo(
        ops.mvlgamma,
        lambda x, p: special.multigammaln(x, p),
        [Sample(uniform(1.5, 4, 5), p=3)],
        spellings=[primitive(ops.Mvlgamma, "p"), method("mvlgamma")],
    ),
    binary(ops.igamma, special.gammainc, ops.Igamma, "igamma", **POSITIVES),
    binary(ops.igammac, special.gammaincc, ops.Igammac, "igammac", **POSITIVES),
    binary(ops.IgammaGradA, igamma_grad_a, differentiable=False, **POSITIVES),
    binary(ops.zeta, special.zeta, ops.Zeta, first=(1.5, 4), edges=None),
    OpInfo(
        primitive(ops.Betainc),
        special.betainc,
        [Sample(uniform(1, 3, 5), uniform(1, 3, 5, seed=1), uniform(0.1, 0.9, 5))],
        differentiable=(2,),
    ),
    unary(
        ops.logit,
        logit,
        primitive(ops.Logit, "eps"),
        "logit",
        within=(0.1, 0.9),
        edges=[0, 1, 2, -1, np.nan],
        more=[Sample(SPECIAL, eps=0.125)],
    ),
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
