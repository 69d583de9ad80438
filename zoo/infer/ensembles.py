"""The recipe that joins saved models into one, and scores it."""

import shutil
import time
from dataclasses import replace

from zoo.data.cache import digest
from zoo.errors import ZooError
from zoo.infer.predictor import Ensemble, load
from zoo.models import saving
from zoo.recipe import EnsembleRecipe
from zoo.train.evaluation import predict_splits
from zoo.train.experiment import run_any
from zoo.train.folder import RunFolder
from zoo.train.inputs import load_dataset, load_plugins
from zoo.train.results import Result, claimed, finish


def run_ensemble(recipe: EnsembleRecipe) -> Result:
    load_plugins(recipe)
    if RunFolder(recipe.out).holds_a_single_run():  # found before the members are trained
        raise ZooError(f"{recipe.out} holds another run. Set out to another folder.")
    trained = [run_any(member.recipe) for member in recipe.ensemble if member.recipe]
    sources = [
        saving.model_folder(m.recipe.out if m.recipe else str(m.model)) for m in recipe.ensemble
    ]
    weights = [member.weight for member in recipe.ensemble]
    ensemble = Ensemble([load(source) for source in sources], weights)
    data, folder = load_dataset(recipe.data), RunFolder(recipe.out)
    task = ensemble.task
    if (data.kind, list(data.targets), data.features) != (
        task.kind,
        task.targets,
        ensemble.features,
    ):
        raise ZooError(f"The models predict {task.targets}, but the data has {data.targets}.")
    files = sorted(file for source in sources for file in source.rglob("*.safetensors"))
    with claimed(recipe, data, {"models": digest(*files, str(weights))}) as result:
        if result:
            return result
        began = time.monotonic()
        for number, source in enumerate(sources):  # copied, so that the ensemble stands alone
            shutil.copytree(source, folder.model / str(number), dirs_exist_ok=True)
        saving.write(folder.model, {"members": weights})
        predictions = predict_splits(data, lambda rows: ensemble.values(data.store, rows))
        seconds = time.monotonic() - began + sum(result["seconds"] for result in trained)
        facts = {"parameters": ensemble.parameters, "seconds": round(seconds, 1)}
        return finish(
            folder, data, replace(task, metric=data.metric or task.metric), predictions, facts
        )
