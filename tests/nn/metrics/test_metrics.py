import math

import numpy as np
import pytest
from scipy import ndimage, spatial, stats

import msjax as ms
from msjax import nn

SCORES = np.array([[3, 2, 1], [1, 3, 2], [3, 1, 2], [1, 2, 3], [1, 3, 2]], np.float32)  # predicts 0 1 0 2 1
LABELS = np.array([0, 1, 2, 2, 0])


def in_two_batches(metric, *arrays):
    metric.clear()
    for part in (slice(2), slice(2, None)):
        metric.update(*(ms.Tensor(array[part]) for array in arrays))
    return metric.eval()


@pytest.mark.parametrize("labels", [LABELS, np.eye(3)[LABELS]], ids=["numbers", "one-hot"])
@pytest.mark.parametrize(
    ("name", "args", "wanted"),
    [
        ("acc", (), 3 / 5),
        ("precision", (), [1 / 2, 1 / 2, 1]),
        ("recall", (), [1 / 2, 1, 1 / 2]),
        ("F1", (), [1 / 2, 2 / 3, 2 / 3]),
        ("topk", (2,), 4 / 5),
        ("top_1_accuracy", (), 3 / 5),
        ("top_5_accuracy", (), 1),
    ],
)
def test_classification(name, args, wanted, labels):
    np.testing.assert_allclose(in_two_batches(nn.get_metric_fn(name, *args), SCORES, labels), wanted)


def test_fbeta_weighs_recall():
    metric = nn.Fbeta(2)
    np.testing.assert_allclose(metric(SCORES, LABELS[:, None]), [1 / 2, 5 / 6, 5 / 9])
    assert metric.eval(average=True) == pytest.approx((1 / 2 + 5 / 6 + 5 / 9) / 3)


def test_multilabel_is_by_sample():
    predicted, true = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 0]]), np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0]])
    assert in_two_batches(nn.Accuracy("multilabel"), predicted, true) == pytest.approx(1 / 3)
    assert in_two_batches(nn.Precision("multilabel"), predicted, true).tolist() == [0.5, 1, 0]
    assert in_two_batches(nn.Recall("multilabel"), predicted, true).tolist() == [1, 1, 0]


def test_errors_do_not_wrap_round():
    predicted, true = np.array([[10], [250], [0]], np.uint8), np.array([30, 50, 0], np.uint8)
    assert in_two_batches(nn.MAE(), predicted, true) == pytest.approx(220 / 3)
    assert in_two_batches(nn.MSE(), predicted, true) == pytest.approx(40400 / 3)
    assert in_two_batches(nn.Loss(), np.array([1.0, 3, 7])) == 4.5
    assert nn.Dice()([[1, 1, 0, 0]], [[1, 0, 1, 1]]) == pytest.approx(2 / 5, rel=1e-5)


def test_set_indexes_and_a_metric_of_ones_own():
    class Last(nn.Metric):
        def clear(self):
            self.value = None

        @nn.rearrange_inputs
        def update(self, value):
            self.value = self._convert_data(value)

        def eval(self):
            return self.value.tolist()

    assert Last().set_indexes([1])([0], ms.Tensor([2], ms.bfloat16)) == [2]
    assert nn.Accuracy().set_indexes([2, 0])(LABELS, None, SCORES) == 3 / 5


def test_cosines(rng):
    rows = rng.normal(size=(4, 3))
    wanted = 1 - spatial.distance.cdist(rows, rows, "cosine") - np.eye(4)
    np.testing.assert_allclose(nn.CosineSimilarity()(rows), wanted, atol=1e-12)
    np.testing.assert_allclose(nn.CosineSimilarity("dot", "mean", False)(rows), rows @ rows.mean(0))


def test_bleu_and_perplexity():
    candidate, references = list("aabc"), [list("abcde"), list("bcaxyzz")]
    assert nn.BleuScore(2)([candidate], [references]) == pytest.approx(math.exp(1 - 5 / 4) * math.sqrt(3 / 4 * 2 / 3))
    assert nn.BleuScore(2, True)([candidate], [references]) == pytest.approx(
        math.exp(-1 / 4) * math.sqrt(4 / 5 * 3 / 4)
    )
    assert nn.BleuScore()([candidate], [references]) == 0
    assert nn.Perplexity(-100)([[[0.5, 0.5], [0.875, 0.125], [1, 0]]], [[0, 1, -100]]) == pytest.approx(4)


def test_confusion_matrix():
    counts = np.array([[1, 1, 0], [0, 1, 0], [1, 0, 1]])
    np.testing.assert_array_equal(in_two_batches(nn.ConfusionMatrix(3), SCORES, LABELS), counts)
    np.testing.assert_allclose(nn.ConfusionMatrix(3, "prediction")(SCORES, LABELS), counts / [2, 2, 1])
    assert nn.ConfusionMatrix(2, "target", 0.7)([0.6, 0.8], [1, 1]).tolist() == [[0, 0], [0.5, 0.5]]


def test_rates_of_a_confusion_matrix(rng):
    predicted, true = rng.integers(0, 2, (2, 3, 2, 20))
    p, t = predicted.ravel(), true.ravel()
    tpr, tnr, ppv, npv = p[t == 1].mean(), 1 - p[t == 0].mean(), t[p == 1].mean(), 1 - t[p == 0].mean()
    wanted = {
        "Hit Rate": tpr, "tnr": tnr, "ppv": ppv, "npv": npv, "fnr": 1 - tpr, "fpr": 1 - tnr, "fdr": 1 - ppv,
        "for": 1 - npv, "pt": (1 - tnr) ** 0.5 / (tpr**0.5 + (1 - tnr) ** 0.5), "acc": (p == t).mean(),
        "ts": 1 - spatial.distance.jaccard(p, t), "f1": stats.hmean([ppv, tpr]), "fm": stats.gmean([ppv, tpr]),
        "mcc": np.corrcoef(p, t)[0, 1], "ba": (tpr + tnr) / 2, "bm": tpr + tnr - 1, "mk": ppv + npv - 1,
    }  # fmt: skip
    found = {name: in_two_batches(nn.ConfusionMatrixMetric(metric_name=name), predicted, true)[0] for name in wanted}
    assert found == pytest.approx(wanted)
    each = (predicted & true).sum(2) / true.sum(2)
    assert in_two_batches(nn.ConfusionMatrixMetric(True, "tpr", True), predicted, true) == pytest.approx(each.mean())
    assert nn.ConfusionMatrixMetric(False, "tpr", True, "sum")(predicted, true) == pytest.approx(each[:, 1].sum())


def test_area_under_roc_is_the_rank_statistic(rng):
    scores, labels = rng.integers(0, 6, (40, 3)).astype(np.float32), rng.integers(0, 3, 40)
    fpr, tpr, thresholds = in_two_batches(nn.ROC(3), scores, labels)
    for label in range(3):
        inside, outside = scores[labels == label, label], scores[labels != label, label]
        wanted = stats.mannwhitneyu(inside, outside).statistic / (len(inside) * len(outside))
        assert nn.auc(fpr[label], tpr[label]) == pytest.approx(wanted)
        assert nn.auc(fpr[label][::-1], tpr[label][::-1]) == pytest.approx(wanted)
    assert thresholds[2].tolist() == [6, 5, 4, 3, 2, 1, 0]
    np.testing.assert_array_equal(nn.ROC(pos_label=2)(scores[:, 2], labels)[1], tpr[2])


@pytest.mark.parametrize("shape", [(30, 25), (14, 9, 12)])
@pytest.mark.parametrize(
    ("metric", "scipys"), [("euclidean", "euclidean"), ("chessboard", "chebyshev"), ("taxicab", "cityblock")]
)
def test_surface_distances(rng, shape, metric, scipys):
    predicted, true = (rng.random(shape) < 0.8) * 2, (rng.random(shape) < 0.7) * 2
    true[4:] = 0
    points = [np.argwhere((mask == 2) ^ ndimage.binary_erosion(mask)) for mask in (predicted, true)]
    table = spatial.distance.cdist(*points, scipys)
    there, back = table.min(1), table.min(0)
    pairs = [
        (nn.HausdorffDistance(metric), max(there.max(), back.max())),
        (nn.HausdorffDistance(metric, 90.0, True, False), np.percentile(there, 90)),
        (nn.MeanSurfaceDistance(True, metric), (there.mean() + back.mean()) / 2),
        (nn.RootMeanSquareDistance(False, metric), np.sqrt((there**2).mean())),
    ]
    for measure, wanted in pairs:
        assert measure(predicted, true, 2) == pytest.approx(wanted)
        assert measure(predicted, true * 0, 2) == np.inf


def test_occlusion_of_a_linear_network():
    net = nn.Dense(4, 2, ms.Tensor([[0.0] * 4, [1, 2, 4, 8]]), has_bias=False)
    image = np.ones((1, 4), np.float32)
    assert nn.OcclusionSensitivity(margin=1, n_batch=2)(net, image, [1]).tolist() == [1, 3, 6, 12]
    assert nn.OcclusionSensitivity(0.5, [1], b_box=[2, -1])(net, image, 1).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (RuntimeError, "no samples", lambda: nn.Recall().eval()),
        (ValueError, "got 1 inputs", lambda: nn.MAE()(LABELS)),
        (ValueError, r"shape \(5,\)", lambda: nn.Accuracy()(SCORES, LABELS[:4])),
        (ValueError, "has -1", lambda: nn.Precision()(SCORES, LABELS - 1)),
        (ValueError, "has 2", lambda: nn.ConfusionMatrix(2)([0, 2], [0, 0])),
        (ValueError, "0 or 1", lambda: nn.Accuracy("multilabel")(SCORES, SCORES)),
        (ValueError, "needs samples", lambda: nn.ROC()([0.5, 0.2], [1, 1])),
        (ValueError, "rises and falls", lambda: nn.auc(LABELS, LABELS)),
        (TypeError, "data", lambda: nn.Loss()("low")),
        (KeyError, "accuracy", lambda: nn.get_metric_fn("Acc")),
    ],
)
def test_bad_input(error, match, call):
    with pytest.raises(error, match=match):
        call()
