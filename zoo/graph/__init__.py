"""A batch of graphs as plain tensors, and the structure that parts compute from it."""

from zoo.graph.arrays import Arrays
from zoo.graph.batch import Batch
from zoo.graph.features import OGB_FEATURES, Columns, Features

__all__ = ["OGB_FEATURES", "Arrays", "Batch", "Columns", "Features"]
