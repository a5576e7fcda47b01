"""Loss, activation and dropout layers. Where a function has a record, the layer is checked against it."""

import numpy as np
import pytest
from scipy import special, stats

import msjax as ms
from msjax import Tensor, nn, ops
from tests.ops.records.loss.class_losses import LABELS, SIGNS, WEIGHT, P, Q, X, Y, Z
from tests.ops.records.loss.margin_losses import LISTS
from tests.ops.records.loss.sequence_losses import COUNTS, FRAMES, LOG_PROBS, TARGETS, cost

ROWS = np.arange(3)
COUNTED = np.round(20 + 30 * P)


def tensors(arguments):
    return [Tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]


def assert_same(found, wanted, tolerance=1e-9):
    wanted = wanted.asnumpy() if isinstance(wanted, Tensor) else np.asarray(wanted)
    np.testing.assert_allclose(found.asnumpy(), wanted, tolerance, tolerance, strict=True)


def name(value):
    return getattr(value, "__name__", "")


@pytest.mark.parametrize(
    ("layer", "function", "inputs", "settings"),
    [
        (nn.ReLU, ops.relu, [X], {}),
        (nn.ReLU6, ops.relu6, [9 * X], {}),
        (nn.Sigmoid, ops.sigmoid, [X], {}),
        (nn.LogSigmoid, ops.logsigmoid, [X], {}),
        (nn.SiLU, ops.silu, [X], {}),
        (nn.SeLU, ops.selu, [X], {}),
        (nn.Mish, ops.mish, [X], {}),
        (nn.FastGelu, ops.fast_gelu, [X], {}),
        (nn.Softsign, ops.softsign, [X], {}),
        (nn.Tanhshrink, ops.tanhshrink, [X], {}),
        (nn.HSwish, ops.hardswish, [X], {}),
        (nn.HSigmoid, ops.hardsigmoid, [X], {}),
        (nn.LeakyReLU, ops.leaky_relu, [X], {"alpha": 0.5}),
        (nn.RReLU, ops.rrelu, [X], {"lower": 0.5, "upper": 0.5}),
        (nn.ELU, ops.elu, [X], {"alpha": 0.5}),
        (nn.CELU, ops.celu, [X], {"alpha": 0.5}),
        (nn.Hardtanh, ops.hardtanh, [X], {"min_val": -0.5, "max_val": 0.25}),
        (nn.HShrink, ops.hardshrink, [X], {"lambd": 1.0}),
        (nn.SoftShrink, ops.softshrink, [X], {"lambd": 1.0}),
        (nn.GLU, ops.glu, [X.T], {"axis": 0}),
        (nn.Softmax, ops.softmax, [X], {"axis": 0}),
        (nn.Softmin, ops.softmin, [X], {"axis": 0}),
        (nn.MSELoss, ops.mse_loss, [X, Y], {"reduction": "sum"}),
        (nn.L1Loss, ops.l1_loss, [X, Y], {}),
        (nn.MAELoss, ops.l1_loss, [X, Y], {"reduction": "none"}),
        (nn.SmoothL1Loss, ops.smooth_l1_loss, [X, Y], {"beta": 0.5}),
        (nn.HuberLoss, ops.huber_loss, [X, Y], {"delta": 0.5}),
        (
            nn.CrossEntropyLoss,
            ops.cross_entropy,
            [X, LABELS],
            {"weight": WEIGHT, "ignore_index": 0, "label_smoothing": 0.1},
        ),
        (nn.NLLLoss, ops.nll_loss, [X, LABELS], {"weight": WEIGHT, "ignore_index": 0}),
        (nn.BCELoss, ops.binary_cross_entropy, [P, Q], {"weight": WEIGHT}),
        (nn.BCEWithLogitsLoss, ops.binary_cross_entropy_with_logits, [X, Q], {"weight": P, "pos_weight": WEIGHT}),
        (nn.SoftMarginLoss, ops.soft_margin_loss, [X, SIGNS], {}),
        (nn.MultiLabelSoftMarginLoss, ops.multilabel_soft_margin_loss, [X, Q], {"weight": WEIGHT}),
        (nn.KLDivLoss, ops.kl_div, [X, P], {"reduction": "batchmean"}),
        (nn.GaussianNLLLoss, ops.gaussian_nll_loss, [X, Y, P], {"full": True, "eps": 0.5}),
        (nn.MarginRankingLoss, ops.margin_ranking_loss, [X, Y, SIGNS], {"margin": 0.5}),
        (nn.HingeEmbeddingLoss, ops.hinge_embedding_loss, [X, SIGNS], {"margin": 0.5}),
        (nn.CosineEmbeddingLoss, ops.cosine_embedding_loss, [X, Y, SIGNS[:, 0]], {"margin": -0.5}),
        (nn.MultiMarginLoss, ops.multi_margin_loss, [X, LABELS], {"p": 2, "margin": 0.5, "weight": WEIGHT}),
        (nn.MultilabelMarginLoss, ops.multilabel_margin_loss, [X, LISTS], {}),
        (nn.TripletMarginLoss, ops.triplet_margin_loss, [X, Y, Z], {"p": 1, "swap": True, "margin": 2.0}),
    ],
    ids=name,
)
def test_layer_passes_on_its_settings(layer, function, inputs, settings):
    settings = dict(zip(settings, tensors(settings.values()), strict=True))
    assert_same(layer(**settings)(*tensors(inputs)), function(*tensors(inputs), **settings))


def dice(x, y):
    return 1 - 2 * (x * y).sum() / ((x**2).sum() + (y**2).sum() + 1e-5)


def focal(p):
    return -((1 - p) ** 2) * np.log(p)


def distance(a, b):
    return np.linalg.norm(a - b, axis=1)


SOFT = special.softmax(X, 1)


@pytest.mark.parametrize(
    ("make", "inputs", "wanted"),
    [
        (lambda: nn.Threshold(0.5, 7), [X], np.where(X > 0.5, X, 7)),
        (nn.Softmax2d, [X[None].T], special.softmax(X[None].T, 0)),
        (nn.LogSoftmaxExt, [X], np.log(SOFT)),
        (lambda: nn.PReLUExt(4, 0.5), [X], np.maximum(X, X / 2)),
        (nn.RMSELoss, [X, Y], np.mean((X - Y) ** 2) ** 0.5),
        (nn.SoftmaxCrossEntropyWithLogits, [X, P], -(P * np.log(SOFT)).sum(1)),
        (lambda: nn.SoftmaxCrossEntropyWithLogits(True), [X, LABELS - 1], -np.log(SOFT[ROWS, LABELS - 1]) * [1, 0, 1]),
        (lambda: nn.SoftmaxCrossEntropyWithLogits(True, "mean"), [X, LABELS], -np.log(SOFT[ROWS, LABELS]).mean()),
        (nn.PoissonNLLLoss, [X, P], np.mean(np.exp(X) - P * X)),
        (nn.DiceLoss, [P, Q], dice(P, Q)),
        (lambda: nn.MultiClassDiceLoss(ignore_indiex=0), [X, Q], sum(dice(SOFT[:, i], Q[:, i]) for i in (1, 2, 3)) / 4),
        (lambda: nn.FocalLoss(Tensor(WEIGHT)), [X, LABELS[:, None]], (focal(SOFT) * WEIGHT)[ROWS, LABELS].mean()),
        (lambda: nn.FocalLoss(reduction="none"), [X, Q], focal(SOFT) * Q),
        (
            lambda: nn.TripletMarginWithDistanceLoss(margin=3),
            [X, Y, Z],
            np.maximum(distance(X, Y) - distance(X, Z) + 3, 0).mean(),
        ),
        (nn.CTCLoss, [LOG_PROBS[:, 0], TARGETS[0], 4, 2], cost(LOG_PROBS[:, 0], TARGETS[0], 0) / 2),
    ],
)
def test_layer_against_numpy(make, inputs, wanted):
    assert_same(make()(*tensors(inputs)), wanted)


def test_full_poisson_loss_nears_the_log_probability():
    found = nn.PoissonNLLLoss(False, True, reduction="none")(Tensor(30 * Q), Tensor(COUNTED))
    assert_same(found, -stats.poisson(30 * Q).logpmf(COUNTED), 1 / (12 * 20))  # the next term of Stirling's series


def test_sampled_softmax(rng):
    table, biases, sampled = rng.standard_normal((7, 4)), rng.standard_normal(7), np.array([6, 1])
    loss = nn.SampledSoftmaxLoss(2, 7, sampled_values=tensors([sampled, P[:, :1], Q[0, :2]]))
    scores = X @ table.T + biases
    kept = np.column_stack([scores[ROWS, LABELS] - np.log(P[:, 0]), scores[:, sampled] - np.log(Q[0, :2])])
    assert_same(loss(*tensors([table, biases, LABELS, X])), -special.log_softmax(kept, 1)[:, 0])
    all_others = nn.SampledSoftmaxLoss(6, 7)(*tensors([table, biases, LABELS[:1], X[:1]]))
    assert_same(all_others, -special.log_softmax(scores, 1)[:1, LABELS[0]], 1e-6)


def test_ctc_forward_variables_end_in_the_loss():
    losses, alphas = ops.ctc_loss(*tensors([LOG_PROBS, TARGETS, FRAMES, COUNTS]), reduction="none")
    assert alphas.shape == (2, 4, 5)
    assert_same(losses[1], -special.logsumexp(alphas.asnumpy()[1, 2, 1:3]))


def test_the_total_weight_keeps_its_precision():
    loss, total = ops.NLLLoss()(Tensor([[-1, -2]], ms.float16), Tensor([1]), Tensor([1, 1 + 2**-20], ms.float32))
    assert (loss.item(), loss.dtype, total.item()) == (2, ms.float16, 1 + 2**-20)


def test_get_loss_weights_and_keeps_the_dtype():
    found = nn.LossBase("sum").get_loss(Tensor([1, 2], ms.float16), Tensor([3.0, 4.0]))
    assert (found.item(), found.dtype) == (11, ms.float16)


@pytest.mark.parametrize("label", [4, -1])
def test_a_label_out_of_range_is_an_error_compiled_too(label):
    inputs = tensors([X, np.array([0, label, 1])])
    with pytest.raises(ValueError, match=f"holds {label}"):
        ops.cross_entropy(*inputs)
    with pytest.raises(ValueError, match="class numbers"):
        ms.jit(lambda x, y: ops.cross_entropy(x, y))(*inputs).item()


def test_a_wholly_wrong_probability_has_a_finite_loss_and_a_slope():
    loss, slope = ms.value_and_grad(nn.BCELoss())(Tensor([0.0, 1.0]), Tensor([1.0, 0.0]))
    np.testing.assert_allclose([loss.item(), *slope.tolist()], [-np.log(1e-12), -5e11, 5e11], 1e-6)


def test_bce_does_not_reduce_in_1_8(v1):
    assert nn.BCELoss()(Tensor(P), Tensor(Q)).shape == P.shape


def test_get_activation():
    assert isinstance(nn.get_activation("leakyrelu"), nn.LeakyReLU)
    assert nn.get_activation(None) is None
    with pytest.raises(KeyError, match="swish6"):
        nn.get_activation("swish6")


@pytest.mark.parametrize(
    ("make", "rank", "scale"),
    [
        (lambda: nn.Dropout(0.25), 2, 4),
        (lambda: nn.Dropout(0.25, ms.float32), 2, 4),
        (lambda: nn.Dropout(p=0.2), 2, 1.25),
        (lambda: nn.DropoutExt(0.75), 2, 4),
        (lambda: nn.Dropout1d(0.75), 3, 4),
        (lambda: nn.Dropout2d(0.75), 4, 4),
        (lambda: nn.Dropout2dExt(0.75, inplace=True), 4, 4),
        (lambda: nn.Dropout3d(0.75), 5, 4),
    ],
)
def test_dropout_acts_only_in_training(make, rank, scale):
    layer, x = make(), Tensor(np.ones((8, 8) + (1,) * (rank - 2), np.float32))
    assert layer(x).asnumpy().all()
    assert np.unique(layer.set_train()(x).asnumpy()).tolist() == [0, scale]
    assert x.asnumpy().all() != getattr(layer, "inplace", False)
