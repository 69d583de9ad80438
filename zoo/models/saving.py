"""A saved model: `config.json` and `model.safetensors`. Both are data, and neither runs code."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from zoo.errors import ZooError
from zoo.files import replacing, write_json
from zoo.models.building import from_spec
from zoo.models.model import Model

FORMAT = 1

Config = dict[str, Any]
Weights = Mapping[str, Tensor]


def write(folder: Path, config: Config, weights: Weights | None = None) -> None:
    if weights is not None:
        weights = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
        with replacing(folder / "model.safetensors") as partial:
            partial.write_bytes(save(weights, {"sha256": _checksum(weights)}))
    write_json(folder / "config.json", {"format": FORMAT, **config})


def model_folder(path: str | Path) -> Path:
    """`path` is a run's folder or its `model/`."""
    for folder in (Path(path).expanduser() / "model", Path(path).expanduser()):
        if (folder / "config.json").is_file():
            return folder
    raise ZooError(f"There is no saved model in {path}. Give a run's folder or its model/.")


def read_config(folder: Path) -> Config:
    path = folder / "config.json"
    try:
        config = json.loads(path.read_bytes())
        is_newer = config["format"] > FORMAT
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ZooError(f"{path} is damaged, or is not a model that zoo saved.") from error
    if is_newer:
        raise ZooError(
            f"{path} has format {config['format']}, and this zoo reads up to {FORMAT}. Upgrade zoo."
        )
    return config


def read_weights(folder: Path) -> Weights:
    path = folder / "model.safetensors"
    try:
        with safe_open(path, "pt") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            expected = (file.metadata() or {}).get("sha256")
    except (SafetensorError, OSError) as error:
        raise ZooError(f"{path} is damaged or missing: {error}") from error
    if expected != _checksum(weights):
        raise ZooError(f"{path} is damaged: its checksum does not match.")
    return weights


def read_model(folder: Path, config: Config) -> Model:
    with torch.random.fork_rng(devices=[]):  # loading should not move the caller's seed
        model = from_spec(config["model"])
    load_weights(model, read_weights(folder), folder)
    return model.eval()


def read_spec(folder: Path) -> Config:
    if "model" not in (config := read_config(folder)):
        raise ZooError(f"{folder} is not a single neural network, so it cannot be fine-tuned.")
    return config["model"]


def load_for_fine_tuning(model: Model, folder: Path) -> None:
    """Load everything but the head."""
    require_same_architecture(model.spec, read_spec(folder), folder)
    body = {name: w for name, w in read_weights(folder).items() if not name.startswith("head.")}
    load_weights(model, body | model.head.state_dict(prefix="head."), folder)


def require_same_architecture(spec: Config, source_spec: Config, source: object) -> None:
    ours, theirs = _architecture(spec), _architecture(source_spec)
    changed = [key for key in ours if theirs.get(key, ours[key]) != ours[key]]
    if causes := "; ".join(f"{key} is {theirs[key]} there and {ours[key]} here" for key in changed):
        raise ZooError(f"The weights in {source} do not fit this model: {causes}.")


def _architecture(spec: Config) -> Config:
    """The options that give the weights their meaning; some do so without changing any shape."""
    parts = [*spec.get("embeddings", []), *spec.get("biases", []), spec.get("encoder", {})]
    options = {
        f"{part['name']}.{key}": value
        for part in [*parts, {"name": spec["name"], **spec.get("options", {})}]
        for key, value in part.items()
        if not key.endswith(("dropout", "_std"))
    }
    whole = {"features": spec["features"], "encoder": spec.get("encoder", spec)["name"]}
    return json.loads(json.dumps(whole | options))


def load_weights(model: Model, weights: Weights, source: Path) -> None:
    wanted = model.state_dict()
    problems = [f"{name} is missing" for name in wanted if name not in weights]
    for name, tensor in weights.items():
        if name not in wanted:
            problems.append(f"{name} has no place")
        elif tensor.shape != wanted[name].shape:
            problems.append(f"{name} is {list(tensor.shape)}, not {list(wanted[name].shape)}")
    if problems:
        more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
        raise ZooError(
            f"The weights in {source} do not fit this model: {'; '.join(problems[:3])}{more}."
        )
    model.load_state_dict(weights)


def _checksum(weights: Weights) -> str:
    whole = hashlib.sha256()
    for name in sorted(weights):
        whole.update(weights[name].flatten().view(torch.uint8).numpy().data)
    return whole.hexdigest()
