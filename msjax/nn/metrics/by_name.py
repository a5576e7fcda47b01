"""The names by which `Model(metrics={...})` asks for metrics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax.base.checks import check_type
from msjax.nn.metrics import averages, classification, confusion, curves, occlusion, surfaces, text
from msjax.nn.metrics.base import Metric

__all__ = ["names", "get_metric_fn", "get_metrics"]

_METRICS: dict[str, Callable[..., Any]] = {
    "F1": classification.F1,
    "acc": classification.Accuracy,
    "accuracy": classification.Accuracy,
    "auc": curves.auc,
    "bleu_score": text.BleuScore,
    "confusion_matrix": confusion.ConfusionMatrix,
    "confusion_matrix_metric": confusion.ConfusionMatrixMetric,
    "cosine_similarity": averages.CosineSimilarity,
    "dice": averages.Dice,
    "hausdorff_distance": surfaces.HausdorffDistance,
    "loss": averages.Loss,
    "mae": averages.MAE,
    "mean_surface_distance": surfaces.MeanSurfaceDistance,
    "mse": averages.MSE,
    "occlusion_sensitivity": occlusion.OcclusionSensitivity,
    "perplexity": text.Perplexity,
    "precision": classification.Precision,
    "recall": classification.Recall,
    "roc": curves.ROC,
    "root_mean_square_distance": surfaces.RootMeanSquareDistance,
    "top_1_accuracy": classification.Top1CategoricalAccuracy,
    "top_5_accuracy": classification.Top5CategoricalAccuracy,
    "topk": classification.TopKCategoricalAccuracy,
}


def names() -> list[str]:
    """Return the names that `get_metric_fn` knows."""
    return sorted(_METRICS)


def get_metric_fn(name: str, *args: Any, **kwargs: Any) -> Any:
    """Make the metric of that name, with these arguments."""
    if name not in _METRICS:
        raise KeyError(f"No metric is named {name!r}. The names are {names()}.")
    return _METRICS[name](*args, **kwargs)


def get_metrics(metrics: dict[str, Metric] | set[str] | None) -> dict[str, Metric] | None:
    """Return a dict of metrics as it is, and a set of names as such a dict."""
    if isinstance(check_type("metrics", metrics, dict, set, type(None)), set):
        return {name: get_metric_fn(name) for name in sorted(metrics or ())}
    for name, metric in dict(metrics or {}).items():  # type: ignore[arg-type]
        check_type(check_type("name", name, str), metric, Metric)
    return metrics  # type: ignore[return-value]
