import numpy as np
from scipy import special

from msjax import ops
from tests.ops.opinfo import SPECIAL, OpInfo, Sample, method, primitive, randn, uniform
from tests.ops.pointwise import binary, forms, unary


def logit_grad(dy, x, eps=0.0):
    return np.where((x < eps) | (x > 1 - eps), 0, dy / (x * (1 - x)))


POSITIVE = {"within": (0.3, 6)}
POSITIVES = {"first": (0.5, 4), "second": (0.5, 4), "edges": None}


def logit(x, eps=None):
    return special.logit(x if eps is None else np.clip(x, eps, 1 - eps))


def igamma_grad_a(a, x):
    return (special.gammainc(a + 1e-5, x) - special.gammainc(a - 1e-5, x)) / 2e-5


RECORDS = [
    OpInfo(
        primitive(ops.LogitGrad, "eps"),
        logit_grad,
        [Sample(randn(4), uniform(0.2, 0.8, 4)), Sample(randn(3), np.array([0.05, 0.5, 0.95]), eps=0.1)],
    ),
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
]
