"""Recipes as YAML: finding, parsing, `extends` and `key=value` overrides."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from zoo.errors import ZooError, unknown
from zoo.limits import MAX_RECIPE_BYTES, MAX_RECIPE_DEPTH, MAX_RECIPE_VALUES

Tree = dict[str, Any]

_PACKAGE = Path(__file__).parent
BUNDLED = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"
# An inherited key is dropped when its rival is set.
_RIVALS = {
    "steps": "epochs",
    "epochs": "steps",
    "min_steps": "epochs",
    "init": "pretrain",
    "pretrain": "init",
}


class _Loader(yaml.SafeLoader):
    """Scalars as people mean them: 1e-4 is a number, while `no` and 007 are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is set twice", key.start_mark
                )
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|True|false|False",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.rglob("*.yaml"))}


def find(name: str | Path, folder: Path = Path()) -> Path:
    """A file, relative to `folder`, or a bundled recipe's name."""
    path, bundled = folder / Path(name).expanduser(), bundled_recipes()
    if path.is_file():
        return path.resolve()
    if Path(name).parent not in map(Path, (".", "tables", "recipes", "recipes/tables")):
        raise ZooError(f"There is no recipe at {path}.")
    if (stem := path.name.removesuffix(".yaml")) not in bundled:
        raise unknown("recipe", stem, bundled)
    return bundled[stem]


def read(recipe: str | Path | Mapping[str, Any], overrides: Tree) -> Tree:
    """The recipe with its `extends` followed and the overrides applied."""
    if isinstance(recipe, Mapping):
        name, tree = "run", _follow(_expand(recipe), Path.cwd(), ())
    else:
        path = find(recipe)
        name, tree = path.stem, _read_file(path, ())
    if isinstance(rows := tree.get("rows"), dict) and isinstance(overrides.get("rows"), dict):
        for row in overrides["rows"].keys() - rows:
            raise unknown("row", row, rows)
    return {"out": f"runs/{name}"} | merge(tree, _follow(overrides, Path.cwd(), ()))


def parse_overrides(overrides: Iterable[str] | Mapping[str, Any]) -> Tree:
    if isinstance(overrides, Mapping):
        return _expand(overrides)
    values = {}
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise ZooError(f"{override!r} should look like key=value, as in train.steps=100.")
        values[key] = _parse(text, f"The value of {key}")
    return _expand(values)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Tree:
    """Mappings merge key by key. Anything else is replaced, and so is a part of another name."""
    merged = {
        key: value for key, value in base.items() if changes.get(_RIVALS.get(key, "")) is None
    }
    for key, value in changes.items():
        old = merged.get(key)
        mergeable = isinstance(old, Mapping) and isinstance(value, Mapping)
        if mergeable and key in ("encoder", "readout", "head"):
            mergeable = value.get("name") in (None, merged[key].get("name"))
        merged[key] = merge(merged[key], value) if mergeable else value
    return merged


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """{"train": {"lr": 1}} as {"train.lr": 1}."""
    flat: Tree = {}
    for key, value in tree.items():
        nested = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def dump(tree: Tree) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _read_file(path: Path, chain: tuple[Path, ...]) -> Tree:
    if path in chain or len(chain) > MAX_RECIPE_DEPTH:
        names = " -> ".join(each.name for each in (*chain, path))
        raise ZooError(f"`extends` goes in a circle or over {MAX_RECIPE_DEPTH} deep: {names}.")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise ZooError(f"{path} is over the limit of {MAX_RECIPE_BYTES:,} bytes for a recipe.")
    tree = _parse(path.read_bytes(), str(path))
    if not isinstance(tree, dict):
        raise ZooError(f"{path} should hold keys and values, such as `model: {{name: gcn}}`.")
    return _follow(_expand(tree), path.parent, (*chain, path))


def _follow(tree: Tree, folder: Path, chain: tuple[Path, ...]) -> Tree:
    """Apply `extends` at any depth. It and `plugins` are relative to the file that has them."""
    out = {k: _follow(v, folder, chain) if isinstance(v, dict) else v for k, v in tree.items()}
    if plugins := out.get("plugins"):
        listed = plugins if isinstance(plugins, list) else [plugins]
        out["plugins"] = [str((folder / Path(str(p)).expanduser()).resolve()) for p in listed]
    if (parent := out.pop("extends", None)) is not None:
        inherited = _read_file(find(str(parent), folder), chain)
        if "plugins" in inherited:
            out["plugins"] = [*inherited["plugins"], *(out.get("plugins") or [])]
        out = merge(inherited, out)
        _check_size(out, f"The recipe that extends {parent}")
    return out


def _parse(text: str | bytes, where: str) -> Any:
    try:
        _check_events(text, where)
        value = yaml.load(text, _Loader)
    except (yaml.YAMLError, TypeError, KeyError, AttributeError, ValueError) as error:
        raise ZooError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None
    _check_size(value, where)
    return value


def _check_events(text: str | bytes, where: str) -> None:
    """Measure nesting and what aliases expand to, before any of it is built."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    count = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, began = opened.pop()
            sizes[anchor] = count - began
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        _within_limits(count, len(opened), where)


def _check_size(value: Any, where: str) -> None:
    level, count, depth = [value], 0, 0
    while level:
        count, depth = count + len(level), depth + 1
        _within_limits(count, depth, where)
        nested = (
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        )
        level = [child for children in nested for child in children]


def _within_limits(values: int, depth: int, where: str) -> None:
    if values > MAX_RECIPE_VALUES or depth > MAX_RECIPE_DEPTH:
        raise ZooError(
            f"{where} is over the limit: {MAX_RECIPE_VALUES:,} values, {MAX_RECIPE_DEPTH} levels."
        )


def _expand(tree: Mapping[str, Any], dotted_keys: bool = True) -> Tree:
    """{"train.lr": 1} as {"train": {"lr": 1}}. A row's name may have dots of its own."""
    out: Tree = {}
    for dotted, value in tree.items():
        *sections, key = str(dotted).split(".") if dotted_keys else [str(dotted)]
        _within_limits(0, len(sections), f"The key {str(dotted)[:40]!r}")
        place = out
        for section in sections:
            place = place.setdefault(section, {})
            if not isinstance(place, dict):
                raise ZooError(f"{dotted} is set, but {section} is also set to a single value.")
        new = _expand(value, key != "rows") if isinstance(value, Mapping) else value
        both = isinstance(new, dict) and isinstance(place.get(key), dict)
        place[key] = merge(place[key], new) if both else new
    return out
