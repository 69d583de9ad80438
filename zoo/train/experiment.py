"""From a recipe to a finished run."""

import time
from contextlib import ExitStack

import numpy as np
import torch

from zoo.data.cache import digest
from zoo.data.dataset import Dataset
from zoo.errors import ZooError
from zoo.graph import OGB_FEATURES
from zoo.models import Model, build, saving
from zoo.progress import say
from zoo.recipe import Recipe, TreeRecipe
from zoo.train import devices
from zoo.train.evaluation import predict_splits
from zoo.train.folder import RunFolder
from zoo.train.inputs import dataset_factory, load_dataset, load_plugins
from zoo.train.learner import Learner
from zoo.train.loop import Trainer
from zoo.train.results import Result, claimed, finish
from zoo.train.schedules import total_steps
from zoo.train.tasks import Task
from zoo.train.trees import run_trees


def run_any(recipe: Recipe | TreeRecipe) -> Result:
    return run_trees(recipe) if isinstance(recipe, TreeRecipe) else run_training(recipe)


def run_training(recipe: Recipe) -> Result:
    """Train, resume or, if the run is finished, just read its result."""
    native_dgl = check(recipe).native_dgl
    if recipe.pretrain:
        load_dataset(recipe.data)  # so that a fault in it does not wait for the pre-training
        run_training(recipe.pretrain)
        recipe = recipe.model_copy(update={"init": recipe.pretrain.out, "pretrain": None})
    folder = RunFolder(recipe.out)
    if recipe.train.devices > 1 and devices.launched_processes()[0] == 1:
        load_dataset(recipe.data)  # or the others might time out while one downloads it
        devices.run_in_processes(recipe)
        return folder.read_result() or {}
    fabric = devices.start_fabric(recipe.train, native_dgl)
    with ExitStack() as held:
        with fabric.rank_zero_first():  # so that one process fills the cache
            data = load_dataset(recipe.data)
        task, model = prepare(recipe, data)
        inputs = {}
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


def check(recipe: Recipe) -> Model:
    """Find mistakes before any data is read. Returns the model, built for molecules."""
    load_plugins(recipe)
    dataset_factory(recipe.data)
    for key in recipe.model.options.keys() & {"features", "outputs"}:
        raise ZooError(f"model.{key} comes from the dataset, so a recipe does not set it.")
    model = build(recipe.model.name, OGB_FEATURES, **recipe.model.options)
    devices.choose_hardware(recipe.train, model.native_dgl)
    if recipe.init and saving.model_folder(recipe.init).is_relative_to(recipe.out / "model"):
        raise ZooError(f"init and out are both {recipe.out}. Set out to another folder.")
    if recipe.pretrain:
        saving.require_same_architecture(model.spec, check(recipe.pretrain).spec, "pretrain")
    return model


def prepare(recipe: Recipe, data: Dataset) -> tuple[Task, Model]:
    task = Task.of(data, recipe.train.metric, recipe.train.scale_targets)
    torch.manual_seed(recipe.seed)
    return task, build(recipe.model.name, data.features, task.outputs, **recipe.model.options)


def estimate_seconds(recipe: Recipe, warm_up: int = 2, measured: int = 3) -> tuple[int, float]:
    """The run's steps and its training time on one device, from a few steps. It writes no run."""
    fabric = devices.start_fabric(recipe.train, check(recipe).native_dgl)
    data = load_dataset(recipe.data)
    task, model = prepare(recipe, data)
    learner, times = Learner(fabric, model, data, task, recipe.train), []
    for work in learner.batches(recipe.seed, range(warm_up + measured)):
        learner.step(work, lr=0.0).tolist()  # waits for the device
        times.append(time.perf_counter())
    steps = total_steps(recipe.train, len(data.rows("train")))
    return steps, steps * float(np.median(np.diff(times)[-measured:]))
