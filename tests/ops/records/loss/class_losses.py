import numpy as np
from scipy import special

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, primitive, randn, uniform

X, Y, Z = randn(3, 4), randn(3, 4, seed=1), randn(3, 4, seed=2)
P, Q, WEIGHT = uniform(0.1, 0.9, 3, 4), uniform(0.1, 0.9, 3, 4, seed=1), uniform(0.5, 2, 4)
SIGNS, LABELS = np.sign(Z).astype(np.float32), np.array([2, 0, 3])
REDUCE = {"none": lambda x: x, "mean": np.mean, "sum": np.sum}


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
]
