"""Running a model over rows, and the scores and files that finish a run."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.dataset import Dataset
from zoo.data.loader import Loader, ordered_batches
from zoo.data.store import Store
from zoo.files import replacing
from zoo.models import Model
from zoo.train.metrics import scorable, scores
from zoo.train.tasks import Task

INTERVAL_LEVEL = 0.9
TRAIN_SAMPLE = 10_000  # rows scored of the training split, or as many as validation has


@torch.no_grad()
def model_outputs(
    model: Model,
    store: Store,
    rows: np.ndarray,
    max_pairs: int | None = None,
    workers: int | None = None,
    method: Callable[[Any], Tensor] | None = None,
) -> Tensor:
    """The outputs, or `method`'s results, for these rows, in evaluation mode and float32."""
    model.eval()
    loader = Loader(store, model, max_pairs, workers=workers)
    batches = ordered_batches(rows, 256 if model.device.type == "cpu" else 1024)
    outputs = [(method or model)(batch) for pieces in loader(batches) for _, batch in pieces]
    return torch.cat(outputs).cpu() if outputs else torch.zeros(0)


def predict_splits(
    data: Dataset, predict: Callable[[np.ndarray], np.ndarray]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each split that has rows: the rows, and their predictions."""
    rows = {split: data.rows(split) for split in data.splits}
    stride = -(-len(rows["train"]) // max(TRAIN_SAMPLE, len(rows["valid"])))
    rows["train"] = rows["train"][::stride]
    return {split: (each, predict(each)) for split, each in rows.items() if len(each)}


def summarise(
    data: Dataset, task: Task, predictions: dict[str, tuple[np.ndarray, np.ndarray]]
) -> dict[str, Any]:
    """The part of result.json that any predictor has."""
    guess = task.trivial(data.labels[data.rows("train")])
    result: dict[str, Any] = {"metric": task.metric, "metrics": {}, "trivial": {}, "left_out": {}}
    for split, (rows, predicted) in predictions.items():
        labels = data.labels[rows]
        if scorable(labels, task.metric).any():
            result["metrics"][split] = scores(labels, predicted, task.metrics)
            result["trivial"][split] = scores(
                labels, np.broadcast_to(guess, predicted.shape), task.metrics
            )
        left_out = np.array(task.targets)[~scorable(labels, task.metric)].tolist()
        if left_out and not np.isnan(labels).all():
            result["left_out"][split] = left_out
    return result | {"graphs": len(data.store), "unreadable": len(data.store.failures)}


def calibrate(
    data: Dataset, predictions: dict[str, tuple[np.ndarray, np.ndarray]]
) -> dict[str, Any]:
    """Split conformal intervals from the validation errors, and their coverage of the test rows."""
    errors = {
        split: np.abs(values - data.labels[rows]) for split, (rows, values) in predictions.items()
    }
    half_widths = []
    for column in errors["valid"].T:
        known = np.sort(column[~np.isnan(column)])
        rank = math.ceil(INTERVAL_LEVEL * (len(known) + 1))
        half_widths.append(float(known[rank - 1]) if rank <= len(known) else None)
    interval: dict[str, Any] = {"level": INTERVAL_LEVEL, "half_widths": half_widths}
    excess = errors.get("test", errors["valid"][:0]) - np.array(half_widths, float)
    if len(excess := excess[~np.isnan(excess)]):
        interval["test_coverage"] = float((excess <= 0).mean())
    return interval


def write_submissions(
    folder: Path, data: Dataset, predictions: dict[str, tuple[np.ndarray, np.ndarray]]
) -> None:
    """OGB's files. They need every row, so an unreadable one gets the training mean."""
    for split, name in data.submissions.items():
        y_pred = np.full(len(data.store), np.nanmean(data.labels[data.rows("train")]), np.float32)
        if split in predictions:
            rows, predicted = predictions[split]
            y_pred[rows] = predicted[:, 0]
        with replacing(folder / name) as partial:
            np.savez_compressed(partial, y_pred=y_pred[data.splits[split]])
