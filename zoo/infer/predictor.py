"""A saved model, ready to predict."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dgl import DGLGraph

from zoo.data.molecules import featurize_stream
from zoo.data.store import Store
from zoo.errors import ZooError
from zoo.graph import OGB_FEATURES, Features
from zoo.models import Model, saving
from zoo.train.evaluation import model_outputs
from zoo.train.tasks import Task


def load(path: str | Path, device: str | torch.device | None = None) -> "Predictor":
    """Open a run's folder or its `model/`. Import the plugins that it uses first."""
    folder = saving.model_folder(path)
    config = saving.read_config(folder)
    try:
        if "members" in config:
            members = [load(folder / str(n), device) for n in range(len(config["members"]))]
            return Ensemble(members, config["members"])
        return Network(saving.read_model(folder, config), Task(**config["task"]), device)
    except ZooError as error:
        if str(error).startswith("Unknown"):
            raise ZooError(f"{error} If it comes from a plugin, load that first.") from None
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ZooError(f"{folder / 'config.json'} is damaged: {error!r}") from error


class Predictor:
    task: Task
    features: Features
    parameters: int

    @property
    def targets(self) -> list[str]:
        return self.task.targets

    def predict(self, molecules: Iterable[str | DGLGraph], strict: bool = False) -> np.ndarray:
        """[molecules, targets]: values, probabilities of class 1, or numbers in `task.classes`.

        A SMILES that cannot be read gives a row of NaN and a warning; with `strict`, an error.
        """
        values = self.predict_values(molecules, strict)
        if self.task.kind != "multiclass":
            return values
        return np.where(np.isnan(values[..., 0]), np.nan, values.argmax(axis=2))

    def predict_values(
        self, molecules: Iterable[str | DGLGraph], strict: bool = False
    ) -> np.ndarray:
        """As `predict`, but a multiclass task gives probabilities: [molecules, targets, classes]."""
        empty = self.task.decode(torch.zeros(0, self.task.outputs))
        return self._over(molecules, strict, self.values, empty)

    def values(self, store: Store, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _over(self, molecules: Any, strict: bool, compute: Any, empty: np.ndarray) -> np.ndarray:
        parts, problems = [empty], []
        for store in self._stores(molecules):
            done = sum(map(len, parts))
            problems += [f"row {done + row}: {why}" for row, why in store.failures.items()]
            if problems and strict:
                raise ZooError(f"Cannot read {problems[0]}.")
            part, rows = (
                np.full((len(store), *empty.shape[1:]), np.nan),
                np.flatnonzero(store.sizes),
            )
            if len(rows):
                part[rows] = compute(store, rows)
            parts.append(part)
        if problems:
            message = f"{len(problems)} SMILES could not be read and got NaN ({problems[0]})."
            warnings.warn(message, stacklevel=4)
        return np.concatenate(parts)

    def _stores(self, molecules: Any) -> Iterable[Store]:
        molecules = [molecules] if isinstance(molecules, str | DGLGraph) else list(molecules)
        if molecules and isinstance(molecules[0], DGLGraph):
            return [Store.from_graphs(molecules, self.features)]
        if self.features != OGB_FEATURES:
            raise ZooError("This model was not trained on SMILES. Give it DGLGraphs like its data.")
        return (Store(*chunk) for chunk in featurize_stream(molecules))


class Network(Predictor):
    def __init__(self, model: Model, task: Task, device: str | torch.device | None = None) -> None:
        usable = torch.cuda.is_available() and not model.native_dgl
        self.model = model.to(device or ("cuda" if usable else "cpu"))
        self.task, self.features = task, model.features
        self.parameters = sum(p.numel() for p in model.parameters())

    def values(self, store: Store, rows: np.ndarray) -> np.ndarray:
        return self.task.decode(model_outputs(self.model, store, rows))


class Ensemble(Predictor):
    """A weighted mean of values or of probabilities."""

    def __init__(self, members: Sequence[Predictor], weights: Sequence[float]) -> None:
        self.members, self.weights = members, weights
        self.task, self.features = members[0].task, members[0].features
        self.parameters = sum(member.parameters for member in members)
        for member in members:
            if (member.task.meaning(), member.features) != (self.task.meaning(), self.features):
                raise ZooError(
                    "An ensemble's models must share their features and targets, but one predicts "
                    f"{self.targets} and another {member.targets}."
                )

    def values(self, store: Store, rows: np.ndarray) -> np.ndarray:
        each = [member.values(store, rows) for member in self.members]
        return np.average(each, axis=0, weights=self.weights)
