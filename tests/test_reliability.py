"""The promises of docs/reliability.md, through the command line."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import MOLECULES, REPOSITORY, TINY, log_of, same_weights, start_and_stop
from toy_datasets import SMILES

import zoo
from zoo.data import dataset as dataset_module
from zoo.data.cache import cache_root
from zoo.kernels import Segments
from zoo.processes import uninterrupted
from zoo.train.folder import locked

ZOO = [sys.executable, "-m", "zoo"]
RUN = ["run", "quickstart", *TINY, "train.steps=6", "out=run"]
TOY = ["run", "quickstart", "data.name=toy", *TINY[1:], "train.steps=12"]
LONG = """
base:
  extends: quickstart
  data.limit: 6000
  model: {layers: 2, width: 32, dropout: 0.1}
  train: {steps: 250, batch_size: 32, checkpoint_every: 7, log_every: 3, eval_every: 50}
rows:
  flag: {train.flag: {passes: 2}, model.attention_dropout: 0.1}
  gt: {model.name: gt, train: {optimizer: muon, schedule: plateau, patience: 0, average: 0.1}}
"""
# Forks once the imports are done, so that each of the kills lands in real work.
KILLER = """
import os, random, signal, sys, time
import torch._dynamo, zoo.infer.ensembles, zoo.tables.report, zoo.tables.running, ogb.graphproppred
from zoo.cli import main

def start(*more):
    if not (child := os.fork()):
        main(["run", "long.yaml", *more])
    return child

os.environ["ZOO_CACHE"] = "first_cache"
assert os.waitpid(start("out=unbroken"), 0)[1] == 0
os.environ["ZOO_CACHE"] = "second_cache"
random.seed(int(sys.argv[1]))
for moment in sorted(random.uniform(0.05, 1.5) for _ in range(20)):
    child = start("out=broken")
    time.sleep(moment)
    os.kill(child, signal.SIGKILL)
    print("killed" if os.waitpid(child, 0)[1] == signal.SIGKILL else "finished", flush=True)
assert os.waitpid(start("out=broken"), 0)[1] == 0
"""


def test_twenty_kills_change_no_bit():
    Path("long.yaml").write_text(LONG)
    seed = random.randrange(10**6)
    done = subprocess.run([sys.executable, "-c", KILLER, str(seed)], capture_output=True, text=True)
    assert done.returncode == 0, (seed, done.stderr)
    assert done.stdout.count("killed") >= 10
    for cell in ("flag/seed0", "gt/seed0"):
        assert same_weights(f"broken/{cell}", f"unbroken/{cell}"), seed
        assert log_of(f"broken/{cell}") == log_of(f"unbroken/{cell}"), seed


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_says_how_to_resume(cli, stop):
    arguments = [*RUN, "train.steps=200", "train.log_every=7", "model.dropout=0.1"]
    stopped = start_and_stop(arguments, "run/metrics.jsonl", stop)
    assert stopped.returncode == 128 + stop
    assert "Saved a checkpoint at step" in stopped.stderr
    assert "Run the same command to resume" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    cli(*arguments)
    cli(*arguments, "out=unbroken")
    assert same_weights("run", "unbroken")
    assert log_of("run") == log_of("unbroken")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_while_featurizing_leaves_no_worker(monkeypatch, stop):
    monkeypatch.setenv("ZOO_CACHE", "cache")
    stopped = start_and_stop(["run", "quickstart"], "cache/stores/*/node_feat", stop)
    assert stopped.returncode in (128 + stop, -stop)
    assert stop == signal.SIGKILL or stopped.stderr == "Stopped. Run the same command to resume.\n"


def test_a_signal_waits_for_an_uninterrupted_block(request):
    events = []
    previous = signal.signal(signal.SIGTERM, lambda *_: events.append("signal"))
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, previous))
    with uninterrupted():
        signal.raise_signal(signal.SIGTERM)
        events.append("end of the block")
    assert events == ["end of the block", "signal"]


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_finished_run_is_printed_and_another_is_refused(cli):
    first, before = cli(*RUN), snapshot("run")
    again = cli(*RUN, "train.workers=1", "train.log_every=2", "train.checkpoint_every=1")
    assert "already finished" in again
    assert again.split("run is already")[0] == first.split("Task:")[0] + str(Path.cwd()) + "/"
    refused = cli(*RUN, "train.lr=0.1", "model.dropout=0.2", fails=True)
    assert "model.dropout was None and is now 0.2; train.lr was 0.002 and is now 0.1" in refused
    assert snapshot("run") == before


def test_a_folder_with_the_users_own_recipe_is_refused(cli):
    Path("recipe.yaml").write_text("extends: quickstart\ndata.limit: 400")
    assert "would be overwritten" in cli("run", "recipe.yaml", "out=.", fails=True)


def test_changed_data_is_refused(cli):
    rows, fit = (
        pd.DataFrame({"smiles": SMILES, "y": range(len(SMILES))}),
        "fit a.csv --target y --out run",
    )
    rows.to_csv("a.csv")
    cli(*fit.split(), "--split=random", "train.steps=1")
    rows.replace(SMILES[5], "CCCCCCCCCCCCCl").to_csv("a.csv")
    assert "the data changed" in cli(*fit.split(), "--split=random", "train.steps=1", fails=True)


def test_a_second_process_on_a_folder_is_refused():
    with locked(Path("run")):
        second = subprocess.run([*ZOO, *RUN], capture_output=True, text=True)
    assert (second.returncode, second.stderr.count("\n")) == (1, 1)
    assert "Another process is using" in second.stderr


def test_two_processes_build_one_cache_once():
    code = """
import time, numpy
from zoo.data.cache import cached
def make():
    print("built")
    time.sleep(1)
    yield {"a": numpy.arange(5)}
assert cached("shared", make)["a"].sum() == 10
"""
    both = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)
    ]
    assert sorted(process.communicate()[0] for process in both) == [b"", b"built\n"]
    assert [process.returncode for process in both] == [0, 0]


@pytest.fixture
def full_disk():
    """Writes past a size fail, as they do when the disk is full."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size or before[0], before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_keeps_the_last_checkpoint_and_the_last_output(cli, full_disk):
    arguments = [*RUN, "train.steps=200", "train.log_every=7"]
    start_and_stop(arguments, "run/metrics.jsonl")
    checkpoint = Path("run/checkpoint.pt").read_bytes()
    full_disk(len(checkpoint) // 2)
    assert "File too large" in cli(*arguments, fails=True)
    assert Path("run/checkpoint.pt").read_bytes() == checkpoint
    assert not list(Path("run").rglob(".partial*"))
    full_disk(None)
    cli(*arguments)

    Path("in.smi").write_text("\n".join(SMILES * 10))
    Path("out.csv").write_text("earlier")
    full_disk(50_000)
    cli("predict", "run", "in.smi", "--out", "out.csv", fails=True)
    assert Path("out.csv").read_text() == "earlier"


def test_a_stale_or_cut_cache_is_rebuilt(monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", "cache")

    def atoms(smiles=SMILES):
        return np.array(dataset_module.molecule_store(smiles)[0].flat.node_feat)

    whole = atoms()
    for name in ("node_feat", "edges", "index.json"):
        (file,) = cache_root().glob(f"stores/*/{name}")
        os.truncate(file, file.stat().st_size // 2)
        np.testing.assert_array_equal(atoms(), whole)
    atoms(SMILES[1:])
    monkeypatch.setattr("zoo.data.store.FEATURIZER", "with another RDKit")
    atoms()
    assert len(list(cache_root().glob("stores/*/index.json"))) == 3


@pytest.mark.parametrize("damage", ["cut", "flip"])
@pytest.mark.parametrize("file", ["checkpoint.pt", "model/model.safetensors", "model/config.json"])
def test_damage_is_named(cli, file, damage):
    cli(*RUN)
    Path("run/result.json").unlink()
    content = bytearray(Path("run", file).read_bytes())
    middle = len(content) // 2
    content[middle:] = (
        b""
        if damage == "cut"
        else bytes(b ^ 0x40 for b in content[middle:][:200]) + content[middle + 200 :]
    )
    Path("run", file).write_bytes(content)
    command = RUN if file == "checkpoint.pt" else ["explain", "run", "CC"]
    assert f"{file} is damaged" in cli(*command, fails=True)


def test_divergence_stops_the_run_and_keeps_the_last_good_state(cli):
    Path("blow_up.py").write_text("""
import torch, zoo
@zoo.register("embedding", "blows_up")
class BlowsUp(torch.nn.Module):
    steps = 0
    def forward(self, batch):
        self.steps += self.training
        return torch.full((batch.nodes, 1), torch.nan if self.steps == 5 else 0.0)
""")
    changes = "plugins=blow_up.py model.embeddings=[node_features,blows_up] train.checkpoint_every=2 train.eval_every=2"
    assert "the loss was nan at step 5" in cli(*RUN, *changes.split(), fails=True)
    assert log_of("run")[-1]["step"] == 4
    assert np.isfinite(zoo.load("run").predict(MOLECULES)).all()
    assert not Path("run/result.json").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("infinite", "is inf in row 3"),
        ("constant", "is the same in every"),
        ("empty", "has no labels"),
    ],
)
def test_bad_labels_are_caught_before_training(cli, damage, message):
    assert f"Target 'oxygen' {message}" in cli(*TOY, f"data.damage={damage}", fails=True)
    assert not Path("runs").exists()


def test_test_labels_change_no_weight(cli):
    cli(*TOY, "train.early_stop=1", "out=a")
    cli(*TOY, "train.early_stop=1", "data.damage=test", "out=b")
    assert same_weights("a", "b")
    assert Path("a/model/config.json").read_text() == Path("b/model/config.json").read_text()


def test_a_plugin_works_and_a_saved_model_never_imports_it():
    Path("mine.py").write_text("""
import torch, zoo
from zoo.graph.structure import distances
open("imported", "a").write("x")
@zoo.register("bias", "nearness")
class Nearness(torch.nn.Module):
    def __init__(self, heads: int, power: float = 1.0):
        super().__init__()
        self.slope, self.power = torch.nn.Parameter(torch.zeros(heads)), power
    def forward(self, batch):
        return batch.structure(distances).abs()[:, None] ** self.power * self.slope
""")
    subprocess.run(
        [*ZOO, *RUN, "plugins=[mine.py]", "model.biases=[nearness]", "model.power=2"], check=True
    )
    without = subprocess.run([*ZOO, "explain", "run", "CC"], capture_output=True, text=True)
    assert "Unknown bias 'nearness'" in without.stderr
    assert "--plugin" in without.stderr
    assert Path("imported").read_text() == "x"
    subprocess.run([*ZOO, "explain", "run", "CC", "--plugin", "mine.py"], check=True)


def test_limits_hold_under_caps_on_memory_and_time(cli):
    cli(*RUN)
    cage = "C1" + "C2CC3CC2CC3" * 1500 + "1"
    Path("in.smi").write_text(
        "\n".join(["C" * 5000, cage, "C(" * 9000, "C" * 10**7, "C" * 1500, "CCO"])
    )

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    subprocess.run(
        [*ZOO, "predict", "run", "in.smi", "--out", "out.csv"], check=True, preexec_fn=cap
    )
    errors = pd.read_csv("out.csv")["error"]
    assert errors.str.contains("the limit is").tolist()[:4] == [True] * 4
    assert errors[4:].isna().all()


def test_one_large_molecule_costs_only_its_own_pairs():
    sizes = np.array([500] + [20] * 255)
    segments = Segments(sizes, sizes, torch.from_numpy)
    assert (
        sum(bucket.pairs.numel() for bucket in segments.buckets)
        == segments.pairs
        == (sizes**2).sum()
    )


def test_only_debug_shows_a_traceback():
    plain, debug = (
        subprocess.run([*ZOO, "run", "quikstart", *more], capture_output=True, text=True)
        for more in ([], ["--debug"])
    )
    assert (plain.returncode, plain.stderr) == (
        1,
        "Error: Unknown recipe 'quikstart'. Did you mean 'quickstart'?\n",
    )
    assert "Traceback" in debug.stderr


@pytest.mark.parametrize(
    "folder", sorted((REPOSITORY / "tests/fixtures").glob("format_*")), ids=lambda p: p.name
)
def test_saved_models_keep_their_predictions(folder):
    expected = json.loads((folder / "expected.json").read_text())
    np.testing.assert_allclose(
        zoo.load(folder).predict(list(expected))[:, 0], list(expected.values()), atol=1e-4
    )


@pytest.mark.parametrize(
    "stored", sorted((REPOSITORY / "tests/fixtures").glob("run_format_*")), ids=lambda p: p.name
)
def test_stored_run_folders_are_read_and_resumed(cli, monkeypatch, stored):
    """A new key of the recipe, or a new part of the checkpoint, fails here until it is migrated."""
    monkeypatch.setattr("zoo.data.store.FEATURIZER", "with another RDKit")
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    assert "already finished" in cli("run", "finished/recipe.yaml", "out=finished")
    assert "Resuming after step 4" in cli("run", "stopped/recipe.yaml", "out=stopped")
    resumed, unbroken = (zoo.load(run).predict(MOLECULES) for run in ("stopped", "finished"))
    np.testing.assert_allclose(resumed, unbroken, atol=1e-4)


def test_a_newer_format_is_refused_by_name(cli):
    Path("model").mkdir()
    Path("model/config.json").write_text('{"format": 99}')
    assert "has format 99" in cli("explain", "model", "CC", fails=True)
