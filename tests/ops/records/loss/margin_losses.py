import itertools

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling
from tests.ops.records.loss.class_losses import LABELS, SIGNS, WEIGHT, X, Y, Z, differences, gradient, loss
from tests.ops.records.loss.pointwise_losses import reducing

LISTS = np.array([[3, 0, -1, 1], [-1, 0, 0, 0], [1, 1, 2, -1]], np.int32)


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


RECORDS = [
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
