"""Graphormer and its baselines, on one DGL data pipeline and one trainer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zoo import quiet_imports  # noqa: F401
from zoo.errors import ZooError
from zoo.registry import register

if TYPE_CHECKING:
    from zoo.data.dataset import Dataset
    from zoo.data.molecules import from_smiles
    from zoo.graph import Batch, Features
    from zoo.infer.explanation import explain
    from zoo.infer.importing import import_weights
    from zoo.infer.predictor import load
    from zoo.infer.streaming import embed, predict
    from zoo.models import Model, State, build, list_models
    from zoo.own_data.fitting import compare, fit
    from zoo.run import run_recipe

__version__ = "0.1.0"
__all__ = [
    "Batch",
    "Dataset",
    "Features",
    "Model",
    "State",
    "ZooError",
    "build",
    "compare",
    "embed",
    "explain",
    "fit",
    "from_smiles",
    "import_weights",
    "list_models",
    "load",
    "predict",
    "register",
    "run_recipe",
]

# Loaded on first use, so that `zoo --help` does not wait for torch.
_HOMES = {
    "Batch": "zoo.graph",
    "Dataset": "zoo.data.dataset",
    "Features": "zoo.graph",
    "Model": "zoo.models",
    "State": "zoo.models",
    "build": "zoo.models",
    "compare": "zoo.own_data.fitting",
    "fit": "zoo.own_data.fitting",
    "predict": "zoo.infer.streaming",
    "embed": "zoo.infer.streaming",
    "explain": "zoo.infer.explanation",
    "import_weights": "zoo.infer.importing",
    "from_smiles": "zoo.data.molecules",
    "list_models": "zoo.models",
    "load": "zoo.infer.predictor",
    "run_recipe": "zoo.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
