"""From a name and options to a model.

`resolve` turns them into a spec, which spells out every part and option, so a saved spec
builds the same model whatever becomes of the presets and defaults.
"""

from collections.abc import Mapping
from dataclasses import asdict
from fnmatch import fnmatchcase
from typing import Any

from pydantic import PositiveInt, TypeAdapter
from torch import nn

from zoo import registry
from zoo.errors import ZooError, unknown
from zoo.graph import OGB_FEATURES, Features
from zoo.models.model import Assembly, Model

Spec = dict[str, Any]

LIST_SLOTS = {"embeddings": "embedding", "biases": "bias"}
SLOTS = LIST_SLOTS | {"encoder": "encoder", "readout": "readout", "head": "head"}
SHARED = {"width", "heads"}
# Parts may ask for these, but only the model decides them.
CONTEXT = ("features", "outputs", "inputs", "graph_vector_only")


def build(
    name: str,
    features: Features | Mapping[str, Any] = OGB_FEATURES,
    outputs: int = 1,
    **options: Any,
) -> Model:
    """Build a registered model. An option goes to every part that takes one of that name.

    >>> zoo.build("graphormer_small", outputs=12, layers=3)
    >>> zoo.build("graphormer", biases=["spatial", {"name": "path_edges", "hops": 20}])
    """
    if not isinstance(outputs, int) or outputs < 1:
        raise ZooError(f"outputs={outputs!r} should be a positive integer.")
    context = {"features": asdict(Features.of(features)), "outputs": outputs}
    return from_spec(resolve(name, options) | context)


def list_models(pattern: str = "*") -> list[str]:
    return sorted(name for name in registry.entries("model") if fnmatchcase(name, pattern))


def resolve(name: str, overrides: Mapping[str, Any]) -> Spec:
    entry = registry.lookup("model", name)
    if not isinstance(entry, Mapping):
        options = registry.complete_options(entry, overrides, f"model {name!r}", CONTEXT)
        return {"name": name, "options": options}
    settings = {"biases": [], "head": "linear", **entry, **overrides}
    for key in {"width", *SLOTS} - settings.keys():
        raise ZooError(f"The model {name!r} needs {key!r}.")
    encoder = _resolve_part("encoder", settings["encoder"], settings)["name"]
    if settings["biases"] and not getattr(registry.lookup("encoder", encoder), "takes_bias", False):
        raise ZooError(f"The encoder {encoder!r} has no attention over all pairs. Set biases=[].")
    spec: Spec = {"name": name}
    taken = set(SLOTS)
    for slot, kind in SLOTS.items():
        given = settings[slot]
        listed = given if slot in LIST_SLOTS and isinstance(given, list | tuple) else [given]
        parts = [_resolve_part(kind, part, settings) for part in listed]
        if len({part["name"] for part in parts}) < len(parts):
            raise ZooError(f"model.{slot} names a part twice.")
        spec[slot] = parts if slot in LIST_SLOTS else parts[0]
        taken.update(option for part in parts for option in part)
    spec["width"] = TypeAdapter(PositiveInt).validate_python(settings["width"])
    for key in overrides.keys() - taken:
        raise unknown(f"option of model {name!r}:", key, taken - {"name"})
    return spec


def _resolve_part(kind: str, part: Any, settings: Mapping[str, Any]) -> Spec:
    own = dict(part) if isinstance(part, Mapping) else {"name": part}
    name = own.pop("name", None)
    factory = registry.lookup(kind, name)
    for key in own.keys() & SHARED:
        raise ZooError(f"Parts must agree on {key!r}: set model.{key}, not the {kind}'s own.")
    shared = {key: settings[key] for key in registry.parameters(factory) if key in settings}
    owner = f"{kind} {name!r}"
    return {"name": name, **registry.complete_options(factory, shared | own, owner, CONTEXT)}


def as_options(spec: Spec) -> dict[str, Any]:
    """The name and options that resolve to this spec."""
    if "options" in spec:
        return {"name": spec["name"], **spec["options"]}
    parts = [*spec["embeddings"], *spec["biases"], spec["encoder"], spec["readout"], spec["head"]]
    # Options that the parts agree on go to the top, where the caller's own can replace them.
    shared = {
        key: value
        for part in parts
        for key, value in part.items()
        if all(other.get(key, value) == value for other in parts)
    }

    def own(part: Spec) -> Spec:
        return {key: value for key, value in part.items() if key not in shared}

    slots = {s: [*map(own, spec[s])] if s in LIST_SLOTS else own(spec[s]) for s in SLOTS}
    return {"name": spec["name"], **shared, **slots}


def from_spec(spec: Spec) -> Model:
    context = {"features": Features.of(spec["features"]), "outputs": spec["outputs"]}
    if "options" in spec:
        model = _make("model", {"name": spec["name"], **spec["options"]}, context)
        if not isinstance(model, Model):
            raise ZooError(f"The model {spec['name']!r} should be a subclass of zoo.Model.")
    else:
        model = _assemble(spec, context)
    model.spec, model.features = spec, context["features"]
    return model


def _assemble(spec: Spec, context: dict[str, Any]) -> Assembly:
    readout = _make("readout", spec["readout"], context)
    needs = getattr(readout, "needs", None)
    context = context | {
        "graph_vector_only": needs == "has_graph_vector",
        "inputs": getattr(readout, "width", spec["width"]),
    }
    encoder = _make("encoder", spec["encoder"], context)
    if needs and not getattr(encoder, needs, False):
        raise ZooError(
            f"The encoder {spec['encoder']['name']!r} cannot feed the readout "
            f"{spec['readout']['name']!r}. Try readout=mean."
        )
    if not spec["embeddings"]:
        raise ZooError("A model needs at least one embedding.")
    embeddings, biases = (
        {part["name"]: _make(kind, part, context) for part in spec[slot]}
        for slot, kind in LIST_SLOTS.items()
    )
    head = _make("head", spec["head"], context)
    return Assembly(spec["width"], embeddings, biases, encoder, readout, head)


def _make(kind: str, part: Spec, context: dict[str, Any]) -> nn.Module:
    options = dict(part)
    factory = registry.lookup(kind, options.pop("name"))
    asked = {key: context[key] for key in registry.parameters(factory) if key in context}
    return factory(**options, **asked)
