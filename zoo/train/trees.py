"""The baseline that a deep model has to beat: gradient-boosted trees on Morgan counts and
RDKit's descriptors. They are saved as arrays, and walked here."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy import ndarray

from zoo.data.dataset import Dataset
from zoo.data.descriptors import DESCRIPTORS, describe
from zoo.data.loader import ordered_batches
from zoo.data.store import Store
from zoo.errors import ZooError
from zoo.graph import OGB_FEATURES
from zoo.models import saving
from zoo.processes import map_on_every_core
from zoo.progress import say
from zoo.recipe import TreeRecipe
from zoo.train.evaluation import predict_splits
from zoo.train.folder import RunFolder
from zoo.train.inputs import load_dataset, load_plugins
from zoo.train.results import Result, claimed, finish
from zoo.train.tasks import Task

PARALLEL_FROM = 1000  # molecules
NODE_FIELDS = ("feature_idx", "num_threshold", "left", "right", "is_leaf", "value")


def table_of(store: Store, rows: ndarray, descriptors: list[str]) -> ndarray:
    chunks = map(store.select, ordered_batches(rows, 100))
    apply = map_on_every_core if len(rows) >= PARALLEL_FROM else map
    return np.concatenate(list(apply(lambda chunk: describe(chunk, descriptors), chunks)))


def run_trees(recipe: TreeRecipe) -> Result:
    load_plugins(recipe)
    data, folder = load_dataset(recipe.data), RunFolder(recipe.out)
    if data.features != OGB_FEATURES:
        raise ZooError("The trees need molecules with OGB's features.")
    task = Task.of(data, recipe.trees.metric, scale=False)
    with claimed(recipe, data, {}) as result:
        if result:
            return result
        say(f"trees on {recipe.data.name}")
        began, used = time.monotonic(), np.concatenate([data.rows(split) for split in data.splits])
        table, position = table_of(data.store, used, DESCRIPTORS), np.zeros(len(data.store), int)
        position[used] = np.arange(len(used))
        forest = _grow(recipe, data, task, table, position)
        config = {"descriptors": DESCRIPTORS, "task": asdict(task)}
        saving.write(folder.model, config, {name: torch.tensor(a) for name, a in forest.items()})
        facts = {"parameters": len(forest["nodes"]), "seconds": round(time.monotonic() - began, 1)}
        predictions = predict_splits(
            data, lambda rows: task.decode(outputs(forest, table[position[rows]]))
        )
        return finish(folder, data, task, predictions, facts)


def _grow(
    recipe: TreeRecipe, data: Dataset, task: Task, table: ndarray, position: ndarray
) -> dict[str, ndarray]:
    """One model for each output: a target, or one of its classes against the rest."""
    from sklearn.ensemble import HistGradientBoostingClassifier as Classifier
    from sklearn.ensemble import HistGradientBoostingRegressor as Regressor

    settings, classes = recipe.trees, max(len(task.classes), 1)
    learner = Regressor if task.kind == "regression" else Classifier
    starts, trees, nodes, node_count = [], [], [], 0
    for output in range(task.outputs):
        labels = data.labels[:, output // classes]
        train, valid = (
            rows[~np.isnan(labels[rows])] for rows in map(data.rows, ("train", "valid"))
        )
        labels = labels == output % classes if task.classes else labels
        if np.ptp(labels[train].astype(float)) == 0:
            starts.append(20.0 if labels[train][0] else -20.0)
            continue
        columns = np.flatnonzero((table[position[train]] != 0).sum(axis=0) >= settings.leaf_size)
        columns = columns if len(columns) else np.arange(1)
        x, x_valid = (table[position[rows]][:, columns] for rows in (train, valid))
        watch: dict[str, Any] = {"X_val": x_valid, "y_val": labels[valid]} if len(valid) else {}
        model = learner(
            learning_rate=settings.lr,
            max_iter=settings.rounds,
            min_samples_leaf=settings.leaf_size,
            max_features=0.3,
            early_stopping=bool(watch),
            n_iter_no_change=50,
            random_state=recipe.seed,
        ).fit(x, labels[train], **watch)
        # scikit-learn has no public view of these trees; a test compares our walk with its own.
        starts.append(model._baseline_prediction.item())
        for (tree,) in model._predictors:
            grown = np.stack([tree.nodes[field].astype(float) for field in NODE_FIELDS], axis=1)
            grown[:, 0] = columns[tree.nodes["feature_idx"]]
            grown[:, 2:4] += node_count
            trees.append((node_count, output))
            nodes.append(grown)
            node_count += len(grown)
    return {"starts": np.array(starts), "trees": np.array(trees), "nodes": np.concatenate(nodes)}


def outputs(forest: Mapping[str, ndarray], table: ndarray) -> torch.Tensor:
    return torch.from_numpy(_walk(table, forest["trees"], forest["nodes"], forest["starts"]))


@njit(cache=True, boundscheck=True)
def _walk(table: ndarray, trees: ndarray, nodes: ndarray, starts: ndarray) -> ndarray:
    out = np.zeros((len(table), len(starts))) + starts
    for row in range(len(table)):
        for tree in range(len(trees)):
            at = trees[tree, 0]
            while not nodes[at, 4]:
                child = int(nodes[at, 2 if table[row, int(nodes[at, 0])] <= nodes[at, 1] else 3])
                at = max(child, at + 1)  # children come later, so no file can make this loop
            out[row, trees[tree, 1]] += nodes[at, 5]
    return out
