"""Everything around the training step.

python -m benchmarks.pipeline [featurize] [structure] [memory] [epoch] [help] [scale] [predict] [outlier]
"""

import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import dgl
import numpy as np
import pandas as pd
import psutil
import torch
from ogb.utils import smiles2graph

import zoo
from benchmarks.data import DATA, dataset, pcqm_rows, write_pcqm
from benchmarks.peers.graphormers import collate
from benchmarks.steps import Case, contender, seconds
from zoo.data.cache import cached
from zoo.data.datasets.qm9 import TABLE
from zoo.data.molecules import PARALLEL_FROM
from zoo.data.store import molecule_chunks
from zoo.graph import Batch
from zoo.graph.paths import shortest_paths
from zoo.graph.structure import degrees, distances
from zoo.models.encoders.token_layout import token_layout
from zoo.registry import lookup
from zoo.run import read_job
from zoo.train.devices import start_fabric
from zoo.train.experiment import prepare
from zoo.train.inputs import load_dataset
from zoo.train.learner import Learner


def best_of(count, work):
    return min(seconds(work) for _ in range(count))


def featurize():
    """From SMILES to a store on disk, against smiles2graph alone."""

    def stored(smiles):
        with TemporaryDirectory() as os.environ["ZOO_CACHE"]:
            cached("key", lambda: molecule_chunks(smiles))
        del os.environ["ZOO_CACHE"]

    files = ["pcqm4mv2/valid_sample2988.csv", "qm9/qm9.csv.gz", "moleculenet/Lipophilicity.csv"]
    for file in files:
        smiles = pd.read_csv(DATA / file)["smiles"].sample(2900, random_state=0).tolist()
        ours = len(smiles) / best_of(3, lambda: stored(smiles))  # noqa: B023
        theirs = len(smiles) / best_of(3, lambda: [*map(smiles2graph, smiles)])  # noqa: B023
        print(f"{file}: zoo {ours:,.0f}/s on one core, ogb {theirs:,.0f}/s, {ours / theirs:.2f}x")
    many = pd.read_csv(DATA / files[0])["smiles"].tolist() * (8 * PARALLEL_FROM // 2988)
    print(f"{files[0]}: zoo {len(many) / seconds(stored, many):,.0f}/s on {os.cpu_count()} cores")


def structure():
    """Shortest paths and collating, for a batch of 256."""
    data, rows = dataset("pcqm"), Case("", "pcqm", 256, "").batches(1)[0]
    graphs = dgl.unbatch(data.store.batch(rows))

    def ours():
        batch = Batch(data.store.batch(rows), data.features, torch.device("cpu"))
        for request in [(distances,), (degrees,), (shortest_paths, 5), (token_layout,)]:
            batch.structure(*request)

    def transformers():
        from transformers.models.graphormer import collating_graphormer as hf

        items = [
            {"edge_index": np.stack(g.edges()), "edge_attr": g.edata["feat"], "y": [0.0]}
            | {"node_feat": g.ndata["feat"], "num_nodes": g.num_nodes()}
            for g in graphs
        ]
        hf.GraphormerDataCollator(1024, on_the_fly_processing=True)(items)

    rate = 256 / best_of(10, ours)
    for name, peer in {"dgl": lambda: collate(graphs, 5), "transformers": transformers}.items():
        theirs = 256 / best_of(2, peer)
        print(f"structure: zoo {rate:,.0f}/s, {name} {theirs:,.0f}/s, {rate / theirs:.0f}x")


def _peak_megabytes(case, name):
    each = contender(case, name)
    each.step(each.prepare(case.batches(1)[0][:24]))  # loads the code, and the optimiser's state
    before = psutil.Process().memory_info().rss
    for rows in case.batches(2):
        each.step(each.prepare(rows))
    return before >> 20, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def memory():
    """The whole process's peak, each in a new process."""
    case = Case("graphormer_small", "molhiv", 128, "bf16")
    for name in ["zoo", *case.peers()]:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            before, peak = process.submit(_peak_megabytes, case, name).result()
        print(f"{case}: {name} peaks at {peak:,} MB ({before:,} MB after a step of 24 graphs)")


def epoch():
    """A whole epoch of `zoo run`, against its steps alone on batches that are already built."""
    for changes in (
        ["data.limit=40000"],
        [
            "data.limit=6000",
            "model.name=graphormer_small",
            "train.batch_size=256",
            "train.lr=1e-4",
        ],
    ):
        with TemporaryDirectory() as out:
            recipe = read_job("quickstart", [*changes, "train.epochs=1"], out=out)
            data = load_dataset(recipe.data)
            task, model = prepare(recipe, data)
            learner = Learner(start_fabric(recipe.train, False), model, data, task, recipe.train)
            rows = len(data.rows("train"))
            batches = list(learner.batches(0, range(-(-rows // recipe.train.batch_size))))
            for work in batches:  # this leaves their structure computed
                learner.step(work, 0)
            bare = sum(seconds(learner.step, work, 1e-4) for work in batches)
            del batches
            whole = zoo.run_recipe(recipe.tree())["seconds"]
            validation = seconds(learner.predict, data.rows("valid"))
        print(
            f"{recipe.model.name}: bare {rows / bare:,.0f} graphs/s; an epoch runs at "
            f"{bare / (whole - validation):.0%} of that, or {bare / whole:.0%} with its validation"
        )


def help():
    command = [Path(sys.executable).with_name("zoo"), "--help"]
    print(f"zoo --help: {best_of(3, lambda: subprocess.run(command, capture_output=True)):.2f} s")


def _watch(command):
    """Its seconds, and samples of the memory of it and its workers, without mapped files' pages."""
    began, process, samples = time.perf_counter(), psutil.Popen(command), []
    while process.poll() is None:
        try:
            family = [each.memory_info() for each in (process, *process.children(recursive=True))]
            samples.append([sum(m.rss for m in family), sum(m.rss - m.shared for m in family)])
        except psutil.Error:
            continue
        time.sleep(0.5)
    return time.perf_counter() - began, np.array(samples) >> 20


def scale():
    """Real rows, tiled to PCQM4M's size."""
    with TemporaryDirectory() as root:
        os.environ["ZOO_CACHE"], count = root, 3_803_453
        rows = pcqm_rows()
        splits = {"train": np.arange(count - 5000), "valid": np.arange(count - 5000, count)}
        folder = write_pcqm(
            Path(root, "pcqm4m_kddcup2021"), rows.iloc[np.arange(count) % len(rows)], splits
        )
        code = f"import zoo.registry; zoo.registry.lookup('dataset', 'pcqm4m')({root!r})"
        spent, samples = _watch([sys.executable, "-c", code])
        size = sum(file.stat().st_size for file in Path(root, "stores").rglob("*"))
        print(
            f"prepared in {spent:.0f} s within {samples[:, 0].max():,} MB; {size >> 20:,} MB on disk"
        )
        print(f"reopened in {seconds(lookup('dataset', 'pcqm4m'), folder):.2f} s")
        for workers in (0, 4):
            changes = f"data.name=pcqm4m data.root={root} train.steps=1000 train.workers={workers}"
            command = [sys.executable, "-m", "zoo.run", "quickstart", f"out={root}/{workers}"]
            own = _watch([*command, *changes.split()])[1][:, 1]
            print(
                f"{workers} workers: {own[len(own) // 2]:,} MB half way, {own[-6:].max():,} MB at the end"
            )


def predict():
    """`zoo predict` with the quickstart's model, on 100,000 rows and on ten times as many."""
    with TemporaryDirectory() as root:
        zoo.run_recipe("quickstart", ["data.limit=500", "train.steps=1"], out=f"{root}/run")
        for count in (100_000, 1_000_000):
            pd.read_csv(TABLE).sample(count, replace=True, random_state=0).to_csv(f"{root}/in.csv")
            arguments = f"predict {root}/run {root}/in.csv --out {root}/out.csv".split()
            spent, samples = _watch([sys.executable, "-m", "zoo", *arguments])
            print(f"{count:,} rows: {spent:.0f} s within {samples[:, 0].max():,} MB")


def outlier():
    """A step on 255 small molecules, on one of 500 atoms, and on both."""
    data = zoo.Dataset.from_smiles([*pcqm_rows()["smiles"][:255], "NC(C)C(=O)" * 100], range(256))
    model = zoo.build("graphormer_small")
    for rows in (range(255), [255], range(256)):
        graphs = data.store.batch(np.array(rows))
        print(f"{len(rows)} molecules: {best_of(3, lambda: model(graphs).sum().backward()):.2f} s")  # noqa: B023


if __name__ == "__main__":
    for part in sys.argv[1:] or ["featurize", "structure", "memory", "epoch", "help"]:
        globals()[part]()
