"""The confusion matrix, and the rates that follow from one."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_float, check_int, check_rank, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.nn.metrics.base import Metric, check_same_shape, class_numbers, is_binary, rearrange_inputs

__all__ = ["ConfusionMatrix", "ConfusionMatrixMetric"]

_SUMMED_AXES: dict[str, Any] = {"target": 1, "prediction": 0, "all": None}
_DECREASES = ("none", "mean", "sum", "mean_batch", "sum_batch", "mean_channel", "sum_channel")


class ConfusionMatrix(Metric):
    """Counts with a row for each true class and a column for each predicted one.

    `y_pred` holds scores on axis 1, class numbers, or floats that count as class 1 from `threshold` up.
    """

    def __init__(self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5) -> None:
        self.num_classes = check_int("num_classes", num_classes, 1)
        self.normalize = check_choice("normalize", normalize, ("no_norm", *_SUMMED_AXES))
        self.threshold = check_float("threshold", threshold)
        self.clear()

    def clear(self) -> None:
        self.confusion_matrix = np.zeros((self.num_classes, self.num_classes))

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._pair(inputs)
        if y_pred.ndim == y.ndim + 1:
            y_pred = y_pred.argmax(1)
        elif y_pred.dtype.kind == "f":
            y_pred = (y_pred >= self.threshold).astype(np.int64)
        check_same_shape(y_pred, y)
        cells = class_numbers("y", y, self.num_classes), class_numbers("y_pred", y_pred, self.num_classes)
        np.add.at(self.confusion_matrix, cells, 1)

    def eval(self) -> np.ndarray:
        self._require_data(self.confusion_matrix.any())
        if self.normalize == "no_norm":
            return self.confusion_matrix.copy()
        return self.confusion_matrix / self.confusion_matrix.sum(_SUMMED_AXES[self.normalize], keepdims=True).clip(1)


def _rate(name: str, counts: np.ndarray) -> np.ndarray:
    """Return the named rate of true and false positives, then true and false negatives. It is NaN where undefined."""
    tp, fp, tn, fn = counts.astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        tpr, tnr, ppv, npv = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)
        informedness = tpr + tnr - 1
        rates = {
            "tpr sensitivity recall hit_rate true_positive_rate": tpr,
            "tnr specificity selectivity true_negative_rate": tnr,
            "ppv precision positive_predictive_value": ppv,
            "npv negative_predictive_value": npv,
            "fnr miss_rate false_negative_rate": 1 - tpr,
            "fpr fall_out false_positive_rate": 1 - tnr,
            "fdr false_discovery_rate": 1 - ppv,
            "for false_omission_rate": 1 - npv,
            "pt prevalence_threshold": (np.sqrt(tpr * (1 - tnr)) + tnr - 1)
            / np.where(informedness, informedness, np.nan),
            "ts csi threat_score critical_success_index": tp / (tp + fn + fp),
            "acc accuracy": (tp + tn) / (tp + fp + tn + fn),
            "ba balanced_accuracy": (tpr + tnr) / 2,
            "f1 f1_score": 2 * tp / (2 * tp + fn + fp),
            "mcc matthews_correlation_coefficient": (
                (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
            ),
            "fm fowlkes_mallows_index": np.sqrt(ppv * tpr),
            "bm informedness bookmaker_informedness": informedness,
            "mk markedness deltap": ppv + npv - 1,
        }
    for spellings, rate in rates.items():
        if name.lower().replace(" ", "_") in spellings.split():
            return rate
    raise unsupported(f"a rate named {name!r}; the rates are {[spellings.split()[0] for spellings in rates]}")


def _decreased(rates: np.ndarray, decrease: str) -> tuple[float, float]:
    """Reduce rates by sample and channel to one, leaving out the NaNs. Return it with how many it stands for."""
    total, count = np.nan_to_num(rates), (~np.isnan(rates)).astype(np.float64)
    how, _, over = decrease.partition("_")
    for axis in () if how == "none" else {"": (1, 0), "batch": (0,), "channel": (1,)}[over]:
        count = (count.clip(max=1) if how == "mean" else count).sum(axis, keepdims=True)
        total = total.sum(axis, keepdims=True) / (count.clip(1) if how == "mean" else 1)
    if total.size != 1:
        raise bad_value(f"decrease={decrease!r} leaves {total.size} scores for this batch. Use 'mean' or 'sum'.")
    return total.item(), count.item()


class ConfusionMatrixMetric(Metric):
    """A rate such as "tpr" or "f1" of binary maps of shape (batch, channel, ...).

    It comes from the pooled counts, or with `calculation_method` from each sample and channel, reduced as `decrease`
    says. As in MindSpore, it is `skip_channel=False` that leaves out channel 0.
    """

    def __init__(
        self,
        skip_channel: bool = True,
        metric_name: str = "sensitivity",
        calculation_method: bool = False,
        decrease: str = "mean",
    ) -> None:
        self.skip_channel = check_bool("skip_channel", skip_channel)
        self.metric_name = check_type("metric_name", metric_name, str)
        self.calculation_method = check_bool("calculation_method", calculation_method)
        self.decrease = check_choice("decrease", decrease, _DECREASES)
        self.clear()

    def clear(self) -> None:
        self._counts = np.zeros((4, 1))
        self._total = self._weight = 0.0

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        y_pred, y = self._pair(inputs)
        check_rank("y_pred", y_pred, at_least=2)
        check_same_shape(y_pred, y)
        if not (is_binary(y_pred) and is_binary(y)):
            raise bad_value("'y_pred' and 'y' must be 0 or 1. Compare the scores with a threshold first.")
        first = int(not self.skip_channel and y.shape[1] > 1)
        p, t = (array.reshape(*y.shape[:2], -1)[:, first:] == 1 for array in (y_pred, y))
        counts = np.stack([p & t, p & ~t, ~p & ~t, ~p & t]).sum(3)
        if self.calculation_method:
            score, weight = _decreased(_rate(self.metric_name, counts), self.decrease)
            self._total, self._weight = self._total + score * weight, self._weight + weight
        else:
            self._counts[:, 0] += counts.sum((1, 2))

    def eval(self) -> Any:
        self._require_data(self._weight or self._counts.any())
        return self._total / self._weight if self.calculation_method else _rate(self.metric_name, self._counts)
