"""What a model's outputs mean: their loss, their scaling and the predictions that they give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from zoo.data.dataset import Dataset, Kind
from zoo.errors import ZooError
from zoo.train.metrics import metrics_of, scorable


@dataclass(frozen=True)
class Task:
    kind: Kind
    targets: list[str]
    metric: str
    classes: list[str]
    mean: list[float]  # of each target; the model learns (label - mean) / std
    std: list[float]

    @classmethod
    def of(cls, data: Dataset, metric: str | None = None, scale: bool = True) -> "Task":
        """Scaling comes from the training rows alone."""
        allowed = metrics_of(data.kind, data.classes)
        metric = metric or data.metric or allowed[0]
        if metric not in allowed:
            choices = " or ".join(allowed)
            raise ZooError(f"The metric of a {data.kind} task is {choices}, not {metric}.")
        train = data.labels[data.rows("train")]
        _check_labels(data, train)
        if not scorable(data.labels[data.rows("valid")], metric).any():
            raise ZooError(
                f"The validation rows cannot be scored by {metric}: they have no labels, or only "
                "one class. Use another split, or more rows."
            )
        mean, std = np.zeros(train.shape[1]), np.ones(train.shape[1])
        if scale and data.kind == "regression":
            mean, std = np.nanmean(train, axis=0), np.nanstd(train, axis=0)
        targets, classes = list(data.targets), list(data.classes)
        return cls(data.kind, targets, metric, classes, mean.tolist(), std.tolist())

    @property
    def metrics(self) -> tuple[str, ...]:
        return metrics_of(self.kind, self.classes)

    @property
    def outputs(self) -> int:
        return len(self.targets) * max(len(self.classes), 1)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return ((labels - self.mean) / self.std).astype(np.float32)

    def summed_loss(self, outputs: Tensor, labels: Tensor, regression_loss: str) -> Tensor:
        """The loss over the labels that are present, found without making the host wait."""
        present, labels = ~labels.isnan(), labels.nan_to_num()
        if self.kind == "binary":
            losses = binary_cross_entropy_with_logits(outputs, labels, reduction="none")
        elif self.kind == "multiclass":
            losses = cross_entropy(self._by_class(outputs).mT, labels.long(), reduction="none")
        else:
            losses = (outputs - labels).abs() ** (1 if regression_loss == "l1" else 2)
        return (losses * present).sum()

    def decode(self, outputs: Tensor) -> np.ndarray:
        """Values in the targets' units, or probabilities: [rows, targets] or [.., classes]."""
        outputs = outputs.detach().cpu().double()
        if self.kind == "binary":
            return torch.sigmoid(outputs).numpy()
        if self.kind == "multiclass":
            return self._by_class(outputs).softmax(2).numpy()
        return outputs.numpy() * self.std + self.mean

    def _by_class(self, outputs: Tensor) -> Tensor:
        return outputs.unflatten(1, (len(self.targets), len(self.classes)))

    def trivial(self, train: np.ndarray) -> np.ndarray:
        """One row of predictions that ignores the graph: the mean, or the classes' shares."""
        if self.kind != "multiclass":
            return np.nanmean(train, axis=0)
        counts = (train[..., None] == np.arange(len(self.classes))).sum(axis=0)
        return counts / counts.sum(axis=1, keepdims=True)

    def meaning(self) -> tuple[Any, ...]:
        return self.kind, self.targets, self.classes


def _check_labels(data: Dataset, train: np.ndarray) -> None:
    allowed = {"binary": range(2), "multiclass": range(len(data.classes))}.get(data.kind)
    # Among many assays, one with no active compound is ordinary.
    may_be_constant = data.kind == "binary" and scorable(train, "rocauc").any()
    for name, everywhere, trained in zip(data.targets, data.labels.T, train.T, strict=True):
        wrong = np.isinf(everywhere) if allowed is None else ~np.isin(everywhere, allowed)
        for row in np.flatnonzero(wrong & ~np.isnan(everywhere))[:1]:
            wanted = "a finite number" if allowed is None else f"a class from 0 to {allowed[-1]}"
            raise ZooError(f"Target {name!r} is {everywhere[row]} in row {row}, not {wanted}.")
        if np.isnan(trained).all():
            raise ZooError(f"Target {name!r} has no labels in the training rows. Leave it out.")
        if np.nanmin(trained) == np.nanmax(trained) and not may_be_constant:
            raise ZooError(f"Target {name!r} is the same in every training row. Leave it out.")
