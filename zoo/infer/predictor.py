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
from zoo.errors import UnknownNameError, ZooError
from zoo.graph import OGB_FEATURES, Features
from zoo.models import Model, saving
from zoo.train import trees
from zoo.train.evaluation import model_outputs
from zoo.train.tasks import Task


def load(path: str | Path, device: str | torch.device | None = None) -> "Predictor":
    """Open a run's folder or its `model/`. Import the plugins that it uses first."""
    folder = saving.model_folder(path)
    config = saving.read_config(folder)
    try:
        predictor = _open(folder, config, device)
        predictor.interval = config.get("interval")
        return predictor
    except UnknownNameError as error:
        hint = "If it comes from a plugin, import that first or give --plugin."
        raise ZooError(f"{error} {hint}") from None
    except ZooError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ZooError(f"{folder / 'config.json'} is damaged: {error!r}") from error


def as_predictor(model: "str | Path | Predictor") -> "Predictor":
    return model if isinstance(model, Predictor) else load(model)


def _open(folder: Path, config: dict[str, Any], device: str | torch.device | None) -> "Predictor":
    if "members" in config:
        members = [load(folder / str(n), device) for n in range(len(config["members"]))]
        return Ensemble(members, config["members"])
    if "descriptors" in config:
        return Forest(saving.read_weights(folder), config["descriptors"], Task(**config["task"]))
    return Network(saving.read_model(folder, config), Task(**config["task"]), device)


class Predictor:
    task: Task
    features: Features
    parameters: int
    interval: dict[str, Any] | None = None  # in regression: `level` and each target's `half_widths`

    @property
    def targets(self) -> list[str]:
        return self.task.targets

    def predict(self, molecules: Iterable[str | DGLGraph], strict: bool = False) -> np.ndarray:
        """[molecules, targets]: values, probabilities of 1, or positions in `task.classes`.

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
        return self._over(molecules, strict, self.values)

    def embed(self, molecules: Iterable[str | DGLGraph], strict: bool = False) -> np.ndarray:
        """[molecules, width]: the vectors that the head reads."""
        return self._over(molecules, strict, self.vectors)

    def values(self, store: Store, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def vectors(self, store: Store, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _over(self, molecules: Any, strict: bool, compute: Any) -> np.ndarray:
        molecules = [molecules] if isinstance(molecules, str | DGLGraph) else list(molecules)
        are_graphs = molecules and isinstance(molecules[0], DGLGraph)
        stores = (
            [Store.from_graphs(molecules, self.features)]
            if are_graphs
            else self.molecule_stores(molecules)
        )
        parts, problems, done = [], [], 0
        for store in stores:
            problems += [f"row {done + row}: {why}" for row, why in store.failures.items()]
            if problems and strict:
                raise ZooError(f"Cannot read {problems[0]}.")
            if len(rows := np.flatnonzero(store.sizes)):
                parts.append((done + rows, compute(store, rows)))
            done += len(store)
        if problems:
            message = f"{len(problems)} SMILES could not be read and got NaN ({problems[0]})."
            warnings.warn(message, stacklevel=4)
        example = parts[0][1] if parts else compute(*self.molecule_stores(["C"]), np.arange(1))
        out = np.full((done, *example.shape[1:]), np.nan)
        for rows, values in parts:
            out[rows] = values
        return out

    def molecule_stores(self, smiles: Iterable[Any]) -> Iterable[Store]:
        if self.features != OGB_FEATURES:
            raise ZooError("This model was not trained on SMILES. Give it DGLGraphs like its data.")
        return (Store(*chunk) for chunk in featurize_stream(smiles))


class Network(Predictor):
    def __init__(self, model: Model, task: Task, device: str | torch.device | None = None) -> None:
        usable = torch.cuda.is_available() and not model.native_dgl
        self.model = model.to(device or ("cuda" if usable else "cpu"))
        self.task, self.features = task, model.features
        self.parameters = sum(p.numel() for p in model.parameters())

    def values(self, store: Store, rows: np.ndarray) -> np.ndarray:
        return self.task.decode(model_outputs(self.model, store, rows))

    def vectors(self, store: Store, rows: np.ndarray) -> np.ndarray:
        return model_outputs(self.model, store, rows, method=self.model.embed).numpy()


class Forest(Predictor):
    def __init__(self, weights: saving.Weights, descriptors: list[str], task: Task) -> None:
        self.forest = {name: tensor.numpy() for name, tensor in weights.items()}
        self.descriptors, self.task, self.features = descriptors, task, OGB_FEATURES
        self.parameters = len(self.forest["nodes"])

    def values(self, store: Store, rows: np.ndarray) -> np.ndarray:
        return self.task.decode(trees.outputs(self.forest, self.vectors(store, rows)))

    def vectors(self, store: Store, rows: np.ndarray) -> np.ndarray:
        return trees.table_of(store, rows, self.descriptors)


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
        return self.mean_and_spread(store, rows)[0]

    def mean_and_spread(self, store: Store, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        each = np.stack([member.values(store, rows) for member in self.members])
        mean = np.average(each, 0, self.weights)
        return mean, np.sqrt(np.average((each - mean) ** 2, 0, self.weights))

    def vectors(self, store: Store, rows: np.ndarray) -> np.ndarray:
        return np.hstack([member.vectors(store, rows) for member in self.members])
