"""What a recipe names: its plugins and its dataset."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from zoo import registry
from zoo.data.dataset import Dataset
from zoo.errors import ZooError
from zoo.recipe import Job, Named


def load_plugins(recipe: Job) -> None:
    for plugin in recipe.plugins:
        registry.load_plugin(plugin)


def load_dataset(section: Named) -> Dataset:
    return loaded_dataset(section.model_dump_json())


@lru_cache(2)
def loaded_dataset(section_json: str) -> Dataset:
    """The runs of one job share it. Each new job clears it, since files may have changed."""
    section = Named.model_validate_json(section_json)
    data = dataset_factory(section)()
    if not isinstance(data, Dataset):
        raise ZooError(f"The dataset {section.name!r} should return a zoo.Dataset.")
    return data


def dataset_factory(section: Named) -> Callable[[], Any]:
    factory = registry.lookup("dataset", section.name)
    options = section.options
    if "root" not in registry.parameters(factory):  # it reads no files, wherever they are
        options.pop("root", None)
    options = registry.complete_options(factory, options, f"dataset {section.name!r}")
    return lambda: factory(**options)
