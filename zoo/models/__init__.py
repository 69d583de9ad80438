"""Models: embeddings (summed) -> encoder (given the summed biases) -> readout -> head."""

from zoo.models import attentive_fp, biases, embeddings, encoders, heads, presets, readouts  # noqa: F401
from zoo.models.building import build, list_models
from zoo.models.model import Model, State

__all__ = ["Model", "State", "build", "list_models"]
