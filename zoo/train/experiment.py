"""From a recipe to a finished run."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo import registry
from zoo.data.cache import digest
from zoo.data.dataset import Dataset
from zoo.errors import ZooError
from zoo.files import write_csv, write_json
from zoo.graph import OGB_FEATURES
from zoo.models import Model, build, saving
from zoo.progress import say
from zoo.recipe import Job, Named, Recipe
from zoo.train import devices
from zoo.train.evaluation import calibrate, predict_splits, summarise, write_submissions
from zoo.train.folder import RunFolder, locked
from zoo.train.learner import Learner
from zoo.train.loop import Trainer
from zoo.train.schedules import total_steps
from zoo.train.tasks import Task

Result = dict[str, Any]


def run_training(recipe: Recipe) -> Result:
    """Train, resume or, if the run is finished, just read its result."""
    native_dgl = check(recipe)
    if recipe.pretrain:
        run_training(recipe.pretrain)
        recipe = recipe.model_copy(update={"init": recipe.pretrain.out, "pretrain": None})
    folder = RunFolder(recipe.out)
    if recipe.train.devices > 1 and devices.launched_processes()[0] == 1:
        devices.run_in_processes(recipe)
        return folder.read_result() or {}
    fabric = devices.start_fabric(recipe.train, native_dgl)
    with ExitStack() as held:
        with fabric.rank_zero_first():  # so that one process fills the cache
            data = load_dataset(recipe.data)
        task, model = prepare(recipe, data)
        inputs = {"data": data.fingerprint()}
        if recipe.init:
            source = saving.model_folder(recipe.init)
            saving.load_for_fine_tuning(model, source)
            inputs["initial model"] = digest(source / "model.safetensors")
        if result := devices.on_first_rank(
            fabric, lambda: held.enter_context(claimed(recipe, data, inputs))
        ):
            return result
        parameters = sum(p.numel() for p in model.parameters())
        say(
            f"{recipe.model.name} ({parameters:,} parameters) on {recipe.data.name} "
            f"with {fabric.world_size} x "
            f"{' '.join(devices.choose_hardware(recipe.train, native_dgl))}"
        )
        learner = Learner(fabric, model, data, task, recipe.train)
        status = Trainer(learner, folder, recipe.seed).fit()
        predictions = predict_splits(data, learner.predict)
        facts = {"parameters": parameters, "seconds": round(status.seconds, 1)}
        facts |= {"steps": status.step, "best_step": status.best_step}
        return devices.on_first_rank(fabric, lambda: finish(folder, data, task, predictions, facts))


def check(recipe: Recipe) -> bool:
    """Find mistakes before any data is read. Returns whether the model is native DGL."""
    load_plugins(recipe)
    _dataset_factory(recipe.data)
    for key in recipe.model.options.keys() & {"features", "outputs"}:
        raise ZooError(f"model.{key} comes from the dataset, so a recipe does not set it.")
    model = build(recipe.model.name, OGB_FEATURES, **recipe.model.options)
    devices.choose_hardware(recipe.train, model.native_dgl)
    if recipe.init and saving.model_folder(recipe.init).is_relative_to(recipe.out / "model"):
        raise ZooError(f"init and out are both {recipe.out}. Set out to another folder.")
    return model.native_dgl


def load_plugins(recipe: Job) -> None:
    for plugin in recipe.plugins:
        registry.load_plugin(plugin)


def load_dataset(section: Named) -> Dataset:
    return loaded_dataset(section.model_dump_json())


@lru_cache(2)
def loaded_dataset(section_json: str) -> Dataset:
    """The runs of one job share it. Each new job clears it, since files may have changed."""
    section = Named.model_validate_json(section_json)
    data = _dataset_factory(section)()
    if not isinstance(data, Dataset):
        raise ZooError(f"The dataset {section.name!r} should return a zoo.Dataset.")
    return data


def _dataset_factory(section: Named) -> Callable[[], Any]:
    factory = registry.lookup("dataset", section.name)
    options = section.options
    if "root" not in registry.parameters(factory):  # it reads no files, wherever they are
        options.pop("root", None)
    options = registry.complete_options(factory, options, f"dataset {section.name!r}")
    return lambda: factory(**options)


def prepare(recipe: Recipe, data: Dataset) -> tuple[Task, Model]:
    task = Task.of(data, recipe.train.metric, recipe.train.scale_targets)
    torch.manual_seed(recipe.seed)
    return task, build(recipe.model.name, data.features, task.outputs, **recipe.model.options)


@contextmanager
def claimed(recipe: Job, data: Dataset, inputs: dict[str, str]) -> Iterator[Result | None]:
    """Hold the run's folder. Yields the result if the run is already finished."""
    folder = RunFolder(recipe.out)
    with locked(recipe.out):
        folder.claim(recipe, inputs)
        if result := folder.read_result():
            say(f"{recipe.out} is already finished.")
        else:
            _describe(data, recipe.out)
        yield result


def _describe(data: Dataset, out: Path) -> None:
    classes = f" ({', '.join(data.classes[:10])})" if data.classes else ""
    targets = ", ".join(data.targets) if len(data.targets) < 5 else f"{len(data.targets)} targets"
    sizes = ", ".join(f"{len(data.rows(split)):,} {split}" for split in data.splits)
    say(f"Task: {data.kind}{classes}, for {targets}. Rows: {sizes}.")
    if data.store.failures:
        _report_unreadable(data, out / "unreadable.csv")


def _report_unreadable(data: Dataset, path: Path) -> None:
    failures = data.store.failures
    split_of = {
        row: split
        for split, rows in data.splits.items()
        for row in rows[data.store.sizes[rows] == 0].tolist()
    }
    lines = ((*data.origin(row), split_of.get(row, ""), why) for row, why in failures.items())
    write_csv(path, [("row", "smiles", "split", "reason"), *lines])
    row, why = next(iter(failures.items()))
    say(
        f"{len(failures):,} of {len(data.store):,} rows could not be read (row {data.origin(row)[0]}: {why}). They "
        f"are left out of training and scores, no other row moves, and {path} lists them."
    )


def finish(
    folder: RunFolder, data: Dataset, task: Task, predictions: Any, facts: dict[str, Any]
) -> Result:
    write_submissions(folder.path, data, predictions)
    result = summarise(data, task, predictions) | facts
    if task.kind == "regression":
        result["interval"] = calibrate(data, predictions)
        interval = {key: result["interval"][key] for key in ("level", "half_widths")}
        saving.write(folder.model, saving.read_config(folder.model) | {"interval": interval})
    write_json(folder.result, result)  # last, since it marks the run as finished
    return result


def estimate_seconds(recipe: Recipe, warm_up: int = 2, measured: int = 3) -> tuple[int, float]:
    """The run's steps and its training time on one device, from a few steps. It writes no run."""
    fabric = devices.start_fabric(recipe.train, check(recipe))
    data = load_dataset(recipe.data)
    task, model = prepare(recipe, data)
    learner, times = Learner(fabric, model, data, task, recipe.train), []
    for work in learner.batches(recipe.seed, range(warm_up + measured)):
        learner.step(work, lr=0.0).tolist()  # waits for the device
        times.append(time.perf_counter())
    steps = total_steps(recipe.train, len(data.rows("train")))
    return steps, steps * float(np.median(np.diff(times)[-measured:]))
