"""Names for parts, models and datasets, and the options that each one takes."""

import inspect
import sys
from collections.abc import Callable, Mapping
from importlib import import_module, util
from pathlib import Path
from typing import Any, TypeVar

from zoo.errors import ZooError, unknown

T = TypeVar("T")

PART_KINDS = ("embedding", "bias", "encoder", "readout", "head")
_BUILT_IN = dict.fromkeys((*PART_KINDS, "model"), "zoo.models") | {"dataset": "zoo.data.datasets"}
_entries: dict[str, dict[str, Any]] = {kind: {} for kind in _BUILT_IN}


def register(kind: str, name: str) -> Callable[[T], T]:
    """Make a class or function available to recipes and `zoo.build`.

    >>> @zoo.register("bias", "my_bias")
    ... class MyBias(torch.nn.Module): ...
    """

    def add(entry: T) -> T:
        known = entries(kind)
        # Running a notebook's cell again defines the same thing again.
        if name in known and _origin(known[name]) != _origin(entry):
            raise ZooError(f"The {kind} {name!r} is already registered. Choose another name.")
        known[name] = entry
        return entry

    return add


def _origin(entry: Any) -> Any:
    return (entry.__module__, entry.__qualname__) if callable(entry) else entry


def entries(kind: str) -> dict[str, Any]:
    if kind not in _entries:
        raise unknown("kind", kind, _entries)
    import_module(_BUILT_IN[kind])
    return _entries[kind]


def lookup(kind: str, name: str) -> Any:
    known = entries(kind)
    if not isinstance(name, str) or name not in known:
        raise unknown(kind, name, known)
    return known[name]


def parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    listed = inspect.signature(factory, eval_str=True).parameters
    return {n: p for n, p in listed.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def complete_options(
    factory: Callable[..., Any], options: Mapping[str, Any], owner: str, skip: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Check `options` against the factory's annotations, and add its defaults."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    accepted = {name: p for name, p in parameters(factory).items() if name not in skip}
    for name in options.keys() - accepted:
        raise unknown(f"option of {owner}:", name, accepted)
    complete = {}
    for name, parameter in accepted.items():
        value = options.get(name, parameter.default)
        if value is parameter.empty:
            raise ZooError(f"The {owner} needs the option {name!r}.")
        if name in options and parameter.annotation is not parameter.empty:
            # In a tuple, since pydantic refuses a config for a type that has its own.
            annotation = tuple[parameter.annotation]  # type: ignore[name-defined]
            adapter = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
            try:
                (value,) = adapter.validate_python((value,))
            except ValidationError as error:
                reason = error.errors()[0]["msg"]
                raise ZooError(f"Option {name}={value!r} of {owner}: {reason}.") from None
        complete[name] = value
    return complete


def load_plugin(path: str | Path) -> None:
    """Import a user's Python file, once, for the parts that it registers."""
    path = Path(path).resolve()
    module_name = f"zoo_plugin:{path}"
    if module_name in sys.modules:
        return
    spec = util.spec_from_file_location(module_name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ZooError(f"The plugin {path} is not a Python file.")
    sys.modules[module_name] = module = util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[module_name]
        raise ZooError(f"The plugin {path} failed: {type(error).__name__}: {error}") from error
