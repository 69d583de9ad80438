"""Scores of predictions. Each is a mean over the targets, and ignores missing labels."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

METRICS = {"regression": ("mae", "rmse"), "binary": ("rocauc", "ap"), "multiclass": ("accuracy",)}
LOWER_IS_BETTER = ("mae", "rmse")


def metrics_of(kind: str, classes: Sequence[str]) -> tuple[str, ...]:
    return ("rocauc",) * (len(classes) == 2) + METRICS[kind]


def scorable(labels: np.ndarray, metric: str) -> np.ndarray:
    """Which targets count. A ranking needs both classes."""
    if metric in METRICS["binary"]:
        return (labels == 0).any(axis=0) & (labels == 1).any(axis=0)
    return ~np.isnan(labels).all(axis=0)


def score(labels: np.ndarray, predictions: np.ndarray, metric: str) -> float:
    kept = scorable(labels, metric)
    labels, predictions = labels[:, kept], predictions[:, kept]
    if not np.isfinite(predictions).all():
        return float("nan")
    if metric == "mae":
        return float(np.nanmean(np.abs(predictions - labels), axis=0).mean())
    if metric == "accuracy":
        hits = np.where(np.isnan(labels), np.nan, predictions.argmax(axis=2) == labels)
        return float(np.nanmean(hits, axis=0).mean())
    if predictions.ndim == 3:  # two named classes
        predictions = predictions[..., 1]
    evaluator = _ogb_evaluator(metric)
    evaluator.num_tasks = labels.shape[1]
    return float(evaluator.eval({"y_true": labels, "y_pred": predictions})[metric])


def scores(labels: np.ndarray, predictions: np.ndarray, metrics: Sequence[str]) -> dict[str, float]:
    """Those of the metrics that the labels allow."""
    return {m: score(labels, predictions, m) for m in metrics if scorable(labels, m).any()}


@cache
def _ogb_evaluator(metric: str) -> Any:
    """OGB's evaluators differ only in their metric and their number of targets."""
    from ogb.graphproppred import Evaluator

    return Evaluator(
        {"rocauc": "ogbg-molhiv", "ap": "ogbg-molpcba", "rmse": "ogbg-molesol"}[metric]
    )
