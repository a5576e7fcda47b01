import itertools

import numpy as np
from scipy import special, stats

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, primitive, randn, uniform

X, Y, Z = randn(3, 4), randn(3, 4, seed=1), randn(3, 4, seed=2)
P, Q, WEIGHT = uniform(0.1, 0.9, 3, 4), uniform(0.1, 0.9, 3, 4, seed=1), uniform(0.5, 2, 4)
SIGNS, LABELS = np.sign(Z).astype(np.float32), np.array([2, 0, 3])
LISTS = np.array([[3, 0, -1, 1], [-1, 0, 0, 0], [1, 1, 2, -1]], np.int32)
REDUCE = {"none": lambda x: x, "mean": np.mean, "sum": np.sum}


def reducing(losses, default="mean"):
    return lambda *args, reduction=default, **kwargs: REDUCE[reduction](losses(*args, **kwargs))


def differences(function, x, dy):
    """The gradient of `sum(function(x) * dy)`, by five-point differences."""
    steps = 1e-3 * np.eye(x.size).reshape(-1, *x.shape)
    slopes = [8 * (function(x + h) - function(x - h)) - function(x + 2 * h) + function(x - 2 * h) for h in steps]
    return np.reshape([np.sum(slope * dy) / 12e-3 for slope in slopes], x.shape)


def nll(scores, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0):
    rows = np.moveaxis(scores, min(1, scores.ndim - 1), -1)
    weight = np.ones(rows.shape[-1]) if weight is None else weight
    losses, total = np.zeros(target.shape), 0
    for place, label in np.ndenumerate(target):
        if label != ignore_index:
            row = -rows[place] * weight
            losses[place] = (1 - label_smoothing) * row[label] + (label_smoothing and label_smoothing * row.mean())
            total += weight[label]
    return losses.sum() / total if reduction == "mean" else REDUCE[reduction](losses)


def cross_entropy(x, target, weight=None, **options):
    scores = special.log_softmax(x, min(1, x.ndim - 1))
    if target.dtype.kind != "f":
        return nll(scores, target, weight, **options)
    smoothing = options.get("label_smoothing", 0)
    shares = (target * (1 - smoothing) + smoothing / x.shape[1]) * (1 if weight is None else weight)
    return -np.where(shares == 0, 0, shares * scores).sum(1).mean()


def sparse_softmax(x, labels, is_grad=False):
    return differences(lambda v: cross_entropy(v, labels), x, 1) if is_grad else cross_entropy(x, labels)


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


def cosine(a, b, dim=1):
    a, b = np.broadcast_arrays(a, b)
    return (a * b).sum(dim) / np.maximum(np.linalg.norm(a, axis=dim) * np.linalg.norm(b, axis=dim), 1e-8)


@reducing
def triplet(x, near, far, margin, p=2, swap=False):
    to_near, to_far, between = (np.linalg.norm(a - b + 1e-6, p, 1) for a, b in ((x, near), (x, far), (near, far)))
    return np.maximum(to_near - (np.minimum(to_far, between) if swap else to_far) + margin, 0)


@reducing
def multi_margin(x, labels, p=1, margin=1, weight=(1, 1, 1, 1)):
    rows = zip(x, labels, strict=True)
    return np.array(
        [weight[y] * (np.maximum(0, margin - row[y] + np.delete(row, y)) ** p).sum() / 4 for row, y in rows]
    )


def listed(labels):
    return list(itertools.takewhile(lambda label: label >= 0, labels))


@reducing
def multilabel(x, lists):
    rows = zip(x, map(listed, lists), strict=True)
    return np.array(
        [sum(max(0, 1 - row[j] + row[i]) for j in y for i in range(4) if i not in y) / 4 for row, y in rows]
    )


def loss(function, reference, samples, cls=None, *attributes, **options):
    spellings = [primitive(cls, "reduction", *attributes)] if cls else []
    return OpInfo(function, reference, samples, spellings=spellings, **options)


def gradient(cls, reference, sample, *attributes):
    return OpInfo(primitive(cls, "reduction", *attributes), reference, [sample], differentiable=False)


RECORDS = [
    loss(
        ops.cross_entropy,
        cross_entropy,
        [
            Sample(X, LABELS, WEIGHT, ignore_index=0, label_smoothing=0.1),
            Sample(randn(2, 3, 2), np.array([[0, 2], [255, 1]], np.uint8), ignore_index=255, reduction="none"),
            Sample(np.array([1e4, -np.inf, 0.0]), np.array(2)),
            Sample(X, P, WEIGHT, label_smoothing=0.2),
            Sample(np.array([[1.0, -np.inf, 0.0]]), np.array([[1.0, 0.0, 0.0]])),
        ],
    ),
    loss(ops.nll_loss, nll, [Sample(X, LABELS, WEIGHT), Sample(np.empty((0, 3)), np.empty(0, int), reduction="sum")]),
    OpInfo(primitive(ops.NLLLoss), lambda x, y, w: (nll(x, y, w), w[y].sum()), [Sample(X, LABELS, WEIGHT)]),
    gradient(
        ops.NLLLossGrad,
        lambda x, dy, y, w, total: differences(lambda v: nll(v, y, w, reduction="sum"), x, dy / total),
        Sample(X, np.array(2.0), LABELS, WEIGHT, np.array(4.0)),
    ),
    OpInfo(
        primitive(ops.SoftmaxCrossEntropyWithLogits),
        lambda x, y: (-(y * special.log_softmax(x, 1)).sum(1), special.softmax(x, 1) - y),
        [Sample(X, P)],
    ),
    OpInfo(
        primitive(ops.SparseSoftmaxCrossEntropyWithLogits, "is_grad"),
        sparse_softmax,
        [Sample(X, LABELS), Sample(X, LABELS, is_grad=True)],
    ),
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
    loss(
        ops.margin_ranking_loss,
        reducing(lambda a, b, y, margin: np.maximum(0, margin - y * (a - b))),
        [Sample(X, Y, Z, 0.5)],
    ),
    loss(
        ops.hinge_embedding_loss, reducing(lambda x, y: np.where(y == 1, x, np.maximum(0, 1 - x))), [Sample(X, SIGNS)]
    ),
    loss(
        ops.cosine_similarity,
        cosine,
        [Sample(X, Y), Sample(1e30 * X, Y[:1], -2), Sample(np.zeros((1, 2)), np.ones((1, 2)))],
    ),
    loss(
        ops.cosine_embedding_loss,
        reducing(lambda a, b, y, margin: np.where(y == 1, 1 - cosine(a, b), np.maximum(0, cosine(a, b) - margin))),
        [Sample(X, Y, np.array([1, -1, -1]), -0.5)],
    ),
    loss(
        ops.triplet_margin_loss,
        triplet,
        [Sample(X, Y, Z, 1.0), Sample(X, Y, Z, 2.0, p=3, swap=True, reduction="none")],
        ops.TripletMarginLoss,
        "p",
        "swap",
    ),
    loss(
        ops.multi_margin_loss,
        multi_margin,
        [Sample(X, LABELS), Sample(X, LABELS, p=2, margin=0.5, weight=WEIGHT, reduction="none")],
        ops.MultiMarginLoss,
        "p",
        "margin",
    ),
    gradient(
        ops.MultiMarginLossGrad,
        lambda dy, x, y: differences(lambda v: multi_margin(v, y), x, dy),
        Sample(np.array(2.0), X, LABELS),
    ),
    OpInfo(ops.multilabel_margin_loss, multilabel, [Sample(X, LISTS, reduction="none")]),
    OpInfo(
        Spelling(ops.MultilabelMarginLoss, lambda x, y: ops.MultilabelMarginLoss()(x, y)[1]),
        lambda x, y: np.array([np.isin(range(4), listed(row)) for row in y]),
        [Sample(X, LISTS)],
        result=ms.int32,
        differentiable=False,
    ),
    gradient(
        ops.MultilabelMarginLossGrad,
        lambda dy, x, y, _: differences(lambda v: multilabel(v, y), x, dy),
        Sample(np.array(2.0), X, LISTS, LISTS),
    ),
]
