import itertools

import numpy as np
from scipy import special

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, primitive, randn
from tests.ops.records.loss.class_losses import REDUCE, differences

LOGITS = randn(4, 2, 3)
LOG_PROBS = special.log_softmax(LOGITS, 2)
TARGETS, FRAMES, COUNTS = np.array([[1, 1], [2, -1]]), np.array([4, 3]), np.array([2, 1])
INDICES, VALUES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([1, 1, 0, 2], np.int32)


def squeezed(labels):
    return [label for label, _ in itertools.groupby(labels)]


def decoded(path, blank, merge=True):
    return [label for label in (squeezed(path) if merge else path) if label != blank]


def cost(log_probs, labels, blank, merge=True):
    length, classes = log_probs.shape
    paths = [
        path for path in itertools.product(range(classes), repeat=length) if decoded(path, blank, merge) == list(labels)
    ]
    return -special.logsumexp([-np.inf] + [log_probs[range(length), path].sum() for path in paths])


def ctc(log_probs, targets, frames, counts, reduction, blank=0, zero_infinity=False):
    rows = targets if targets.ndim == 2 else np.split(targets, np.cumsum(counts))
    losses = np.array([cost(log_probs[: frames[n], n], rows[n][: counts[n]], blank) for n in range(len(frames))])
    losses[np.isinf(losses) & zero_infinity] = 0
    return REDUCE[reduction](losses / np.maximum(counts, 1) if reduction == "mean" else losses)


def ctc_grad(dy, log_probs, targets, frames, counts, *unused):
    found = differences(lambda x: ctc(x, targets, frames, counts, "none"), log_probs, dy)
    return found - np.exp(log_probs) * found.sum(2, keepdims=True)


def sparse_ctc(x, indices, values, frames, preprocess_collapse_repeated=False, ctc_merge_repeated=True):
    rows = [decoded(values[indices[:, 0] == n], 2, preprocess_collapse_repeated) for n in range(2)]

    def losses(logits):
        return np.array(
            [cost(special.log_softmax(logits[: frames[n], n], 1), rows[n], 2, ctc_merge_repeated) for n in range(2)]
        )

    return losses(x), differences(losses, x, 1)


def greedy(x, frames, merge_repeated=True):
    rows = [decoded(x[:length, n].argmax(1), 2, merge_repeated) for n, length in enumerate(frames)]
    indices = [(n, i) for n, row in enumerate(rows) for i in range(len(row))]
    costs = [[-x[:length, n].max(1).sum()] for n, length in enumerate(frames)]
    return (
        np.reshape(indices, (-1, 2)),
        np.concatenate(rows),
        np.array([len(rows), max(map(len, rows))]),
        np.array(costs),
    )


def transducer(x, labels, frames, counts):
    def onward(scores, n, t, u):
        if t == frames[n]:
            return 0 if u == counts[n] else -np.inf
        emit = scores[n, t, u, labels[n, u]] + onward(scores, n, t, u + 1) if u < counts[n] else -np.inf
        return np.logaddexp(emit, scores[n, t, u, 0] + onward(scores, n, t + 1, u))

    def losses(logits):
        return np.array([-onward(special.log_softmax(logits, 3), n, 0, 0) for n in range(len(x))])

    return losses(x), differences(losses, x, 1)


RECORDS = [
    OpInfo(
        Spelling(ops.ctc_loss, lambda *args, **options: ops.ctc_loss(*args, **options)[0]),
        ctc,
        [
            Sample(LOG_PROBS, TARGETS, FRAMES, COUNTS, reduction="mean"),
            Sample(LOG_PROBS, np.array([0, 0, 0]), (4, 2), (3, 0), reduction="none", blank=2),
            Sample(LOG_PROBS, TARGETS, np.array([2, 3]), COUNTS, reduction="sum", zero_infinity=True),
        ],
        spellings=[Spelling(ops.CTCLossV2, lambda *args, **options: ops.CTCLossV2(**options)(*args)[0])],
    ),
    OpInfo(
        primitive(ops.CTCLossV2Grad),
        ctc_grad,
        [Sample(randn(2), LOG_PROBS, TARGETS, FRAMES, COUNTS, None, None)],
        dtypes=(ms.float32,),
        differentiable=False,
    ),
    OpInfo(
        primitive(ops.CTCLoss, "preprocess_collapse_repeated", "ctc_merge_repeated"),
        sparse_ctc,
        [
            Sample(LOGITS, INDICES, VALUES, FRAMES),
            Sample(LOGITS, INDICES, VALUES, FRAMES, preprocess_collapse_repeated=True, ctc_merge_repeated=False),
        ],
        dtypes=(ms.float32,),
        differentiable=False,  # the second output is the gradient
    ),
    OpInfo(
        ops.ctc_greedy_decoder,
        greedy,
        [Sample(randn(6, 2, 3), np.array([6, 4])), Sample(randn(6, 2, 3), np.array([6, 0]), merge_repeated=False)],
        spellings=[primitive(ops.CTCGreedyDecoder, "merge_repeated")],
        result=(ms.int64, ms.int64, ms.int64, None),
        differentiable=False,
        compiles=False,
    ),
    OpInfo(
        primitive(ops.RNNTLoss),
        transducer,
        [Sample(randn(2, 3, 3, 3), TARGETS, np.array([3, 2]), COUNTS)],
        dtypes=(ms.float32,),
        differentiable=False,
    ),
]
