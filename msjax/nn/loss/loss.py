"""The base of loss layers, and the layers that wrap one function of `ops`."""

from __future__ import annotations

from typing import Any

from jax import Array

from msjax import ops
from msjax.base import versions
from msjax.base.checks import check_bool, check_float, check_int, check_number, check_type
from msjax.base.promotion import LIKE_FIRST
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.ops.loss.class_losses import sparse_cross_entropy
from msjax.ops.loss.loss_reduction import check_labels, check_reduction, reduced
from msjax.ops.loss.margin_losses import row_distance, triplet_hinge
from msjax.ops.loss.pointwise_losses import check_kl_reduction, poisson_nll

__all__ = [
    "LossBase", "MSELoss", "CrossEntropyLoss", "SoftmaxCrossEntropyWithLogits", "L1Loss", "MAELoss", "RMSELoss",
    "SmoothL1Loss", "HuberLoss", "NLLLoss", "BCELoss", "BCEWithLogitsLoss", "SoftMarginLoss",
    "MultiLabelSoftMarginLoss", "KLDivLoss", "GaussianNLLLoss", "PoissonNLLLoss", "MarginRankingLoss",
    "HingeEmbeddingLoss", "CosineEmbeddingLoss", "MultiMarginLoss", "MultilabelMarginLoss", "TripletMarginLoss",
    "TripletMarginWithDistanceLoss", "CTCLoss", "L1LossExt",
]  # fmt: skip


@kernel(LIKE_FIRST)
def _weighted(losses: Array, weights: Array, *, reduction: str) -> Array:
    return reduced(losses * weights, reduction)


def _optional(name: str, value: Tensor | None) -> Tensor | None:
    return None if value is None else check_type(name, value, Tensor)


class LossBase(Cell):
    """The base of loss layers. A subclass computes a loss for each element, and passes it to `get_loss`.

    Args:
        reduction: "mean" or "sum" gives a scalar, and "none" keeps the shape of the elements' losses.

    >>> class Absolute(nn.LossBase):
    ...     def construct(self, logits, labels):
    ...         return self.get_loss((logits - labels).abs())
    >>> float(Absolute("sum")(Tensor([1.0, 5.0]), Tensor([2.0, 2.0])))
    4.0
    """

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = check_reduction(reduction)
        self.average, self.reduce = reduction != "sum", reduction != "none"
        # Subclasses written for MindSpore use these.
        self.reduce_mean, self.reduce_sum, self.mul, self.cast = (
            ops.ReduceMean(),
            ops.ReduceSum(),
            ops.Mul(),
            ops.Cast(),
        )

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        """Return all the axes of `x`."""
        return tuple(range(x.ndim))

    def get_loss(self, x: Tensor, weights: Any = 1.0) -> Tensor:
        """Return `x * weights` under this layer's reduction, in the dtype of `x`."""
        return _weighted(x, weights, reduction="none" if not self.reduce else "mean" if self.average else "sum")


class ReducedLoss(LossBase):
    """A loss that MindSpore reduces by `average` and `reduce`. Those and `reduction` are kept in step."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        state = vars(self)
        if name == "reduction":
            state.update(average=value != "sum", reduce=value != "none")
        elif name in ("average", "reduce") and isinstance(value, bool):
            state["reduction"] = "none" if not state["reduce"] else "mean" if state["average"] else "sum"


class MSELoss(ReducedLoss):
    """Layer form of `ops.mse_loss`: the squared differences of `logits` and `labels`, which broadcast together.

    Args:
        reduction: "mean" or "sum" gives a scalar, and "none" the broadcast shape.

    >>> float(nn.MSELoss()(Tensor([1.0, 5.0]), Tensor([2.0, 2.0])))
    5.0
    """

    mse_loss = held_operator(lambda _: ops.mse_loss)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return operator(self, "mse_loss", ops.mse_loss)(logits, labels, self.reduction)


class CrossEntropyLoss(LossBase):
    """Layer form of `ops.cross_entropy`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight = _optional("weight", weight)
        self.ignore_index = check_int("ignore_index", ignore_index)
        self.label_smoothing = check_float("label_smoothing", label_smoothing, 0, 1)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.cross_entropy(logits, labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing)


class SoftmaxCrossEntropyWithLogits(ReducedLoss):
    """Cross-entropy over the last axis, against probabilities or, if `sparse`, class numbers.

    It is called with `logits` of shape `(N, classes)`, before any softmax, and `labels`.

    Args:
        sparse: Whether the labels are integers of shape `(N,)`, and not probabilities of shape `(N, classes)`.
        reduction: "none", the default, gives the shape `(N,)`. "mean" or "sum" gives a scalar.

    >>> loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    >>> round(float(loss(ops.zeros((3, 2)), Tensor([0, 1, 1], ms.int32))), 4)
    0.6931
    """

    softmax_cross_entropy = held_operator(lambda _: ops.SoftmaxCrossEntropyWithLogits())
    sparse_softmax_cross_entropy = held_operator(lambda _: ops.SparseSoftmaxCrossEntropyWithLogits())
    one_hot = held_operator(lambda _: ops.OneHot())
    on_value = held_operator(lambda _: Tensor(1.0))
    off_value = held_operator(lambda _: Tensor(0.0))

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = check_bool("sparse", sparse)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.sparse:
            if self.reduction == "mean":
                mean = ops.SparseSoftmaxCrossEntropyWithLogits()
                if logits.ndim > 2 and labels.shape == logits.shape[:-1]:
                    logits, labels = logits.reshape(-1, logits.shape[-1]), labels.reshape(-1)
                return operator(self, "sparse_softmax_cross_entropy", mean)(logits, labels)
            if not replaced(self, "softmax_cross_entropy", "one_hot", "on_value", "off_value"):
                return self.get_loss(sparse_cross_entropy(logits, labels))
            check_labels("labels", labels, logits.shape[-1])
            labels = operator(self, "one_hot")(labels, logits.shape[-1], self.on_value, self.off_value)
        each = operator(self, "softmax_cross_entropy", ops.SoftmaxCrossEntropyWithLogits())
        return self.get_loss(each(logits, labels)[0])


class L1Loss(LossBase):
    """Layer form of `ops.l1_loss`."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.l1_loss(logits, labels, self.reduction)


L1LossExt = L1Loss


class MAELoss(ReducedLoss):
    """Layer form of `ops.l1_loss`."""

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return ops.l1_loss(logits, label, self.reduction)


class RMSELoss(LossBase):
    """The root of the mean of `ops.mse_loss`."""

    MSELoss = held_operator(lambda _: MSELoss())

    def __init__(self) -> None:
        super().__init__()

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return ops.sqrt(operator(self, "MSELoss", ops.mse_loss)(logits, label))


class SmoothL1Loss(LossBase):
    """Layer form of `ops.smooth_l1_loss`."""

    smooth_l1_loss = held_operator(lambda self: ops.SmoothL1Loss(float(self.beta), self.reduction))

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = check_number("beta", beta, 0)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        if replaced(self, "smooth_l1_loss"):
            return operator(self, "smooth_l1_loss")(logits, labels)
        return ops.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class HuberLoss(LossBase):
    """Layer form of `ops.huber_loss`."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = check_number("delta", delta, 0, ends="()")

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.huber_loss(logits, labels, self.reduction, self.delta)


class NLLLoss(LossBase):
    """Layer form of `ops.nll_loss`."""

    def __init__(self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = _optional("weight", weight)
        self.ignore_index = check_int("ignore_index", ignore_index)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.nll_loss(logits, labels, self.weight, self.ignore_index, self.reduction)


class BCELoss(LossBase):
    """Layer form of `ops.binary_cross_entropy`. The default reduction is "mean", but before 2.0 "none"."""

    def __init__(self, weight: Tensor | None = None, reduction: str | None = None) -> None:
        super().__init__(("none" if versions.before("bce_reduction") else "mean") if reduction is None else reduction)
        self.weight = _optional("weight", weight)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    """Layer form of `ops.binary_cross_entropy_with_logits`."""

    def __init__(self, reduction: str = "mean", weight: Tensor | None = None, pos_weight: Tensor | None = None) -> None:
        super().__init__(reduction)
        self.weight = _optional("weight", weight)
        self.pos_weight = _optional("pos_weight", pos_weight)

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return ops.binary_cross_entropy_with_logits(input, target, self.weight, self.pos_weight, self.reduction)


class SoftMarginLoss(LossBase):
    """Layer form of `ops.soft_margin_loss`."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.soft_margin_loss(logits, labels, self.reduction)


class MultiLabelSoftMarginLoss(LossBase):
    """Layer form of `ops.multilabel_soft_margin_loss`."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = _optional("weight", weight)

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return ops.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class KLDivLoss(LossBase):
    """Layer form of `ops.kl_div`."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = check_kl_reduction(reduction)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.kl_div(logits, labels, self.reduction)


class GaussianNLLLoss(LossBase):
    """Layer form of `ops.gaussian_nll_loss`."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full = check_bool("full", full)
        self.eps = check_float("eps", eps, 0, ends="()")

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        return ops.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)


class PoissonNLLLoss(ReducedLoss):
    """Minus the log-likelihood of counts, given a rate or its logarithm. `full` adds Stirling's `log(target!)`."""

    def __init__(self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.log_input = check_bool("log_input", log_input)
        self.full = check_bool("full", full)
        self.eps = check_number("eps", eps, 0)

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return poisson_nll(input, target, self.eps, log_input=self.log_input, full=self.full, reduction=self.reduction)


class MarginRankingLoss(LossBase):
    """Layer form of `ops.margin_ranking_loss`."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = check_number("margin", margin)

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return ops.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class HingeEmbeddingLoss(LossBase):
    """Layer form of `ops.hinge_embedding_loss`."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = check_number("margin", margin)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return ops.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class CosineEmbeddingLoss(ReducedLoss):
    """Layer form of `ops.cosine_embedding_loss`."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = check_number("margin", margin, -1, 1)

    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:
        return ops.cosine_embedding_loss(logits_x1, logits_x2, labels, self.margin, self.reduction)


class MultiMarginLoss(LossBase):
    """Layer form of `ops.multi_margin_loss`. The `weight` of a call counts only if the layer has none."""

    multi_margin_loss = held_operator(lambda self: ops.MultiMarginLoss(self.p, float(self.margin), self.reduction))

    def __init__(self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None) -> None:
        super().__init__(reduction)
        self.p = check_int("p", p, 1, 2)
        self.margin = check_number("margin", margin)
        self.weight = _optional("weight", weight)

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = weight if self.weight is None else self.weight
        if replaced(self, "multi_margin_loss"):
            weight = ops.ones(x.shape[1:], x.dtype) if weight is None else weight
            return operator(self, "multi_margin_loss")(x, target, weight)
        return ops.multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class MultilabelMarginLoss(LossBase):
    """Layer form of `ops.multilabel_margin_loss`."""

    multilabel_margin_loss = held_operator(lambda self: ops.MultilabelMarginLoss(self.reduction))

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        if replaced(self, "multilabel_margin_loss"):
            return operator(self, "multilabel_margin_loss")(x, target)[0]
        return ops.multilabel_margin_loss(x, target, self.reduction)


class TripletMarginLoss(LossBase):
    """Layer form of `ops.triplet_margin_loss`. A margin given in the call replaces the layer's."""

    def __init__(
        self, p: int = 2, swap: bool = False, eps: float = 1e-6, reduction: str = "mean", margin: Any = 1.0
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps = check_number("p", p, 0), check_bool("swap", swap), check_number("eps", eps)
        self.margin = margin

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor, margin: Any = None) -> Tensor:
        margin = self.margin if margin is None else margin
        return ops.triplet_margin_loss(x, positive, negative, margin, self.p, self.eps, self.swap, self.reduction)


def _euclidean(x: Tensor, y: Tensor) -> Tensor:
    return row_distance(x, y, 0.0, p=2)


class TripletMarginWithDistanceLoss(ReducedLoss):
    """`TripletMarginLoss` with any function for the distance, by default the Euclidean one along axis 1."""

    def __init__(
        self, distance_function: Any = None, swap: bool = False, reduction: str = "mean", margin: float = 1.0
    ) -> None:
        super().__init__(reduction)
        self.distance_function = _euclidean if distance_function is None else distance_function
        self.swap, self.margin = check_bool("swap", swap), check_number("margin", margin)

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        distance = self.distance_function
        swapped = distance(positive, negative) if self.swap else None
        return triplet_hinge(
            distance(x, positive), distance(x, negative), swapped, self.margin, reduction=self.reduction
        )


class CTCLoss(LossBase):
    """Layer form of `ops.ctc_loss`, which returns only the loss. It also takes one (T, C) sequence."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = check_int("blank", blank, 0), check_bool("zero_infinity", zero_infinity)

    def construct(self, log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any) -> Tensor:
        single = log_probs.ndim == 2
        if single:
            log_probs, targets = log_probs[:, None], targets.reshape(1, -1)
        loss, _ = ops.ctc_loss(
            log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity
        )
        return loss.reshape(()) if single else loss


_Loss = LossBase  # its name until 1.3, which projects still import
