"""`import`: published Graphormer weights, from Hugging Face or fairseq, as a saved model."""

import json
import os
import pickle
import re
import zipfile
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from zoo.data.download import download
from zoo.errors import ZooError
from zoo.models import Model, build, saving
from zoo.models.official import LayerNames, convert
from zoo.train.tasks import Task

NAMES = LayerNames._make([*(f"self_attn.{x}_proj" for x in ("q", "k", "v", "out")), "fc1", "fc2"])
_PREFIX = re.compile(
    r"^encoder\.(graph_encoder\.)?(graph_node_feature\.|graph_attn_bias\.)?|^classifier\."
)

Tensors = dict[str, Tensor]


def import_weights(source: str | Path, out: str | Path) -> Path:
    """Convert a Hugging Face name or folder, or a fairseq .pt file. Returns the new folder."""
    folder = Path(out).expanduser() / "model"
    if folder.exists() or (folder.parent / "run.json").exists():
        raise ZooError(f"{out} already holds a model or a run. Choose another folder.")
    tensors, settings = _read(str(source))
    tensors = {
        _PREFIX.sub("", name): t.float() for name, t in tensors.items() if torch.is_tensor(t)
    }
    try:
        model = _convert(tensors, settings, Path(source))
    except KeyError as error:
        raise ZooError(f"{source} is not a whole Graphormer: it lacks {error}.") from None
    count = model.spec["outputs"]
    targets = ["homolumogap"] if "pcqm" in str(source).lower() and count == 1 else None
    targets = targets or [f"y{n}" if count > 1 else "y" for n in range(count)]
    task = Task("regression", targets, "mae", [], [0.0] * count, [1.0] * count)
    saving.write(folder, {"model": model.spec, "task": asdict(task)}, model.state_dict())
    return folder


def _read(source: str) -> tuple[Tensors, dict[str, Any]]:
    path = Path(source).expanduser()
    if path.is_dir():
        return _read_hugging_face(path)
    if path.is_file():
        if path.with_name("config.json").exists() and path.suffix != ".pt":
            return _read_hugging_face(path.parent)
        state = _read_tensors(path)
        config = state.get("cfg")
        settings = config.get("model") if isinstance(config, dict) else state.get("args")
        return state.get("model", state), dict(getattr(settings, "__dict__", settings) or {})
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) or path.suffix in (".pt", ".bin"):
        raise ZooError(f"{source} is not a file, a folder or a name such as owner/model.")
    url = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co')}/{source}/resolve/main"
    with TemporaryDirectory() as scratch:
        for name in ("config.json", "pytorch_model.bin"):
            download(
                f"{url}/{name}",
                Path(scratch, name),
                "Fetch the model another way, and give its folder.",
            )
        return _read_hugging_face(Path(scratch))


def _read_hugging_face(folder: Path) -> tuple[Tensors, dict[str, Any]]:
    files = [folder / name for name in ("model.safetensors", "pytorch_model.bin")]
    files = [file for file in files if file.exists()]
    if not files or not (folder / "config.json").exists():
        raise ZooError(
            f"{folder} should hold config.json, and model.safetensors or pytorch_model.bin."
        )
    try:
        return _read_tensors(files[0]), dict(json.loads((folder / "config.json").read_bytes()))
    except json.JSONDecodeError as error:
        raise ZooError(f"{folder / 'config.json'} is damaged: {error}") from None


class _Inert:
    """Stands in for any class or function that a checkpoint names, so that none of them runs."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


def _read_tensors(path: Path) -> Any:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        named = (
            torch.serialization.get_unsafe_globals_in_checkpoint(path)
            if zipfile.is_zipfile(path)
            else []
        )
        inert = [
            (type("Inert", (_Inert,), {}), name) for name in named if name != "argparse.Namespace"
        ]
        with torch.serialization.safe_globals([Namespace, *inert]):
            return dict(torch.load(path, "cpu", weights_only=True))
    except (
        pickle.UnpicklingError,
        SafetensorError,
        RuntimeError,
        EOFError,
        ValueError,
        TypeError,
    ) as error:
        raise ZooError(f"{path} is damaged, or cannot be read without running its code.") from error


def _convert(source: Tensors, settings: dict[str, Any], origin: Path) -> Model:
    expected = {"edge_type": "multi_hop", "activation_fn": "gelu", "embed_scale": None}
    for key, value in expected.items():
        if settings.get(key, value) != value:
            raise ZooError(f"{origin} has {key}={settings[key]}; only {value} can be imported.")
    layers = sum(name.endswith(".fc1.weight") for name in source)
    output = source["embed_out.weight" if "embed_out.weight" in source else "classifier.weight"]
    pre_norm = bool(settings.get("pre_layernorm", "final_layer_norm.weight" in source))
    model = build(
        "graphormer",
        outputs=len(output),
        layers=layers,
        width=output.shape[1],
        heads=source["graph_token_virtual_distance.weight"].shape[1],
        ffn_width=len(source["layers.0.fc1.weight"]),
        hops=settings.get("multi_hop_max_dist", 5),
        readout="transformed_token",
        post_norm=not pre_norm,
        embedding_norm="emb_layer_norm.weight" in source,
        final_norm=not pre_norm,  # their pre-LN form builds one and never applies it
    )
    norms = [
        f"layers.{n}.{norm}"
        for n in range(layers)
        for norm in ("self_attn_layer_norm", "final_layer_norm")
    ]
    # The extra name fills the place of a norm that this form does not apply.
    weights = convert(source, NAMES, [*norms, norms[0]] if pre_norm else [norms[0], *norms], model)
    renamed = {
        "encoder.embedding_norm": "emb_layer_norm",
        "readout.transform.0": "lm_head_transform_weight",
        "readout.transform.2": "layer_norm",
    }
    wanted = model.state_dict()
    for name in wanted:
        module, _, kind = name.rpartition(".")
        if module in renamed:
            weights[name] = source[f"{renamed[module]}.{kind}"]
    weights |= {
        "head.weight": output,
        "head.bias": source["lm_output_learned_bias"].expand(len(output)),
    }
    saving.load_weights(model, {name: weights[name] for name in wanted}, origin)
    return model
