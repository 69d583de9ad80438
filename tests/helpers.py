"""What several test files share."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import dgl
import numpy as np
import pandas as pd
import psutil
import torch
from safetensors.torch import load_file, save_file

import zoo
from benchmarks.check_import import random_weights
from benchmarks.data import pcqm_rows, write_pcqm
from zoo.registry import lookup

REPOSITORY = Path(__file__).parents[1]
RECORDED = json.loads((REPOSITORY / "tests/fixtures/transformers_outputs.json").read_text())
MOLECULES = [
    "CCO",
    "C",
    "[Na+].[Cl-]",
    "CC(=O)Oc1ccccc1C(=O)O",
    "C[C@H](N)C(=O)O",
    "C/C=C/C=C\\CC#N",
    "c1ccc2c(c1)C1CCC2N1",
    "CC(=O)[O-].[NH4+]",
]
# A run of a second or so
TINY = ["data.limit=400", "model.layers=2", "model.width=32", "train.batch_size=32"]


def batch_of(smiles):
    return dgl.batch([zoo.from_smiles(text) for text in smiles])


def small(name, **options):
    """The registered model, narrow and shallow."""
    entry = lookup("model", name)
    is_towers = isinstance(entry, dict) and entry["encoder"] == "pna"
    return zoo.build(name, **{"layers": 3, "width": 20 if is_towers else 32} | options)


def randomised(model, scale=0.3):
    """Fresh weights are too small and too regular to show a mistake."""
    with torch.no_grad():
        for weight in model.parameters():
            weight += scale * torch.randn_like(weight) / (weight.shape[-1] ** 0.25)
    return model.eval()


def result_of(folder):
    return json.loads(Path(folder, "result.json").read_text())


def log_of(folder):
    lines = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in line.items() if key != "seconds"} for line in lines]


def same_weights(first, second):
    a, b = (load_file(Path(folder, "model/model.safetensors")) for folder in (first, second))
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def small_pcqm(root, version, count=240, bad_row=None):
    """Real rows in OGB's layout, with NaN test labels."""
    rows = pcqm_rows()
    rows = rows.iloc[:: len(rows) // count].iloc[:count].reset_index(drop=True)
    train, valid, test = np.split(np.arange(count), [count * 8 // 10, count * 9 // 10])
    rows.loc[test, "homolumogap"] = np.nan
    for row in np.atleast_1d(bad_row or []):
        rows.loc[row, "smiles"] = "C[Si](C)(C)(C)(C)(C)(C)C"
    tests = (
        {"test": test} if version == 1 else {"test-dev": test[::2], "test-challenge": test[1::2]}
    )
    folder = root / ("pcqm4m_kddcup2021" if version == 1 else "pcqm4m-v2")
    return write_pcqm(folder, rows, {"train": train, "valid": valid, **tests})


def write_ogb(folder, smiles, labels):
    """The raw files of an ogbg-mol* set."""
    from ogb.utils import smiles2graph

    graphs, rows = [smiles2graph(text) for text in smiles], np.arange(len(smiles))
    tables = {
        "raw/num-node-list": [graph["num_nodes"] for graph in graphs],
        "raw/num-edge-list": [len(graph["edge_feat"]) // 2 for graph in graphs],
        "raw/node-feat": np.concatenate([graph["node_feat"] for graph in graphs]),
        "raw/edge": np.concatenate([graph["edge_index"].T[::2] for graph in graphs]),
        "raw/edge-feat": np.concatenate([graph["edge_feat"][::2] for graph in graphs]),
        "raw/graph-label": labels,
        "split/scaffold/train": rows[rows % 5 > 1],
        "split/scaffold/valid": rows[0::5],
        "split/scaffold/test": rows[1::5],
    }
    for name, values in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(values).to_csv(folder / f"{name}.csv.gz", header=False, index=False)
    return folder


def write_hugging_face(folder, form, safetensors=False):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(RECORDED[form]["settings"]))
    weights = random_weights(RECORDED[form]["shapes"])
    save_file(weights, folder / "model.safetensors") if safetensors else torch.save(
        weights, folder / "pytorch_model.bin"
    )


def start_and_stop(arguments, wait_for, stop=signal.SIGTERM, delay=0.0):
    """Run a command until a file has content, signal it, and check that no worker is left."""
    process = psutil.Popen(
        [sys.executable, "-m", "zoo", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    while process.poll() is None and not any(
        p.is_file() and p.stat().st_size for p in Path().glob(wait_for)
    ):
        time.sleep(0.01)
    assert process.poll() is None, process.communicate()
    time.sleep(delay)
    workers = process.children(recursive=True)
    process.send_signal(stop)
    out, err = process.communicate(timeout=60)
    _, alive = psutil.wait_procs(workers, timeout=3)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)
