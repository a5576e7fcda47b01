import numpy as np
from scipy import special, stats

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, primitive
from tests.ops.records.loss.class_losses import REDUCE, SIGNS, WEIGHT, P, Q, X, Y, Z, differences, gradient, loss


def reducing(losses, default="mean"):
    return lambda *args, reduction=default, **kwargs: REDUCE[reduction](losses(*args, **kwargs))


smooth_l1 = reducing(lambda x, y, beta=1.0: special.huber(beta, x - y) / beta, "none")
bce = reducing(lambda x, y, weight=1: -weight * (special.xlogy(y, x) + special.xlogy(1 - y, 1 - x)))
soft_margin = reducing(lambda x, y: np.logaddexp(0, -x * y))


@reducing
def bce_logits(x, y, weight=1, pos_weight=1):
    return -weight * (pos_weight * y * special.log_expit(x) + (1 - y) * special.log_expit(-x))


def kl(x, y, reduction="mean"):
    losses = special.rel_entr(y, np.exp(x))
    return losses.sum() / len(x) if reduction == "batchmean" else REDUCE[reduction](losses)


@reducing
def gaussian(x, y, var, full=False):
    deviation = np.sqrt(np.maximum(var, 1e-6)).reshape(len(x), -1)
    return -stats.norm.logpdf(y, x, deviation) - (0 if full else np.log(2 * np.pi) / 2)


RECORDS = [
    loss(ops.mse_loss, reducing(lambda x, y: (x - y) ** 2), [Sample(X, Y), Sample(X, Y[0], reduction="none")]),
    loss(ops.l1_loss, reducing(lambda x, y: abs(x - y)), [Sample(X, Y), Sample(np.array(1.0), np.array(1.0), grad=0)]),
    loss(
        ops.huber_loss,
        reducing(lambda x, y, delta: special.huber(delta, x - y)),
        [Sample(X, Y, delta=0.5), Sample(np.array([1e30, np.nan, np.inf]), np.zeros(3), delta=1, reduction="none")],
    ),
    loss(
        ops.smooth_l1_loss, smooth_l1, [Sample(X, Y), Sample(X, Y, beta=0.5, reduction="sum")], ops.SmoothL1Loss, "beta"
    ),
    gradient(
        ops.SmoothL1LossGrad,
        lambda x, y, dy, beta: dy * np.clip((x - y) / beta, -1, 1),
        Sample(X, Y, Z, beta=0.5),
        "beta",
    ),
    OpInfo(primitive(ops.L2Loss), lambda x: (x * x).sum() / 2, [Sample(X), Sample(np.empty(0))]),
    loss(
        ops.binary_cross_entropy,
        bce,
        [Sample(P, Q, WEIGHT), Sample(np.array([0.0, 1.0, np.nan]), np.array([0.0, 1.0, 0.5]), reduction="none")],
        ops.BinaryCrossEntropy,
    ),
    gradient(
        ops.BinaryCrossEntropyGrad, lambda x, y, dy: dy * (x - y) / (x * (1 - x)) / x.size, Sample(P, Q, np.array(2.0))
    ),
    loss(
        ops.binary_cross_entropy_with_logits,
        bce_logits,
        [Sample(X, Q, P, WEIGHT), Sample(np.zeros(1), np.ones(1), grad=[-0.5]), Sample(1e3 * X, Q, reduction="none")],
        ops.BCEWithLogitsLoss,
    ),
    OpInfo(
        primitive(ops.SigmoidCrossEntropyWithLogits), lambda x, y: bce_logits(x, y, reduction="none"), [Sample(X, Q)]
    ),
    gradient(ops.SigmoidCrossEntropyWithLogitsGrad, lambda x, y, dy: dy * (special.expit(x) - y), Sample(X, Q, Z)),
    loss(
        ops.multilabel_soft_margin_loss,
        reducing(lambda *args: bce_logits(*args, reduction="none").mean(1)),
        [Sample(X, Q, WEIGHT, reduction="none")],
    ),
    loss(
        ops.soft_margin_loss,
        soft_margin,
        [Sample(X, SIGNS), Sample(1e3 * X, SIGNS, reduction="none")],
        ops.SoftMarginLoss,
    ),
    gradient(
        ops.SoftMarginLossGrad,
        lambda x, y, dy: differences(lambda v: soft_margin(v, y), x, dy),
        Sample(X, SIGNS, np.array(2.0)),
    ),
    loss(
        ops.kl_div,
        kl,
        [
            Sample(X, P, reduction="batchmean"),
            Sample(np.array([-np.inf, 1.0, 1.0]), np.array([0.0, 0.0, np.nan]), reduction="none"),
        ],
        ops.KLDivLoss,
    ),
    gradient(ops.KLDivLossGrad, lambda dy, x, y: -dy * y / x.size, Sample(np.array(2.0), X, P)),
    loss(
        ops.gaussian_nll_loss,
        gaussian,
        [Sample(X, Y, P), Sample(X, Y, np.array([0.0, 1.0, 2.0]), True, reduction="none")],
    ),
]
