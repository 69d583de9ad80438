"""`zoo fit` against default Chemprop and the trees, on five small datasets with one split each.

    python -m benchmarks.small_sets [--seeds 0 1 2] [--tools zoo chemprop trees] [--sets esol ...]

Finished runs in runs/benchmarks/small_sets are kept, and the table covers all of them.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.data import DATA
from zoo.data.molecules import featurize
from zoo.data.splits import scaffold_split
from zoo.train.metrics import METRICS, scores

TOX21 = ["NR-AR", "NR-AR-LBD", "NR-AhR", "NR-Aromatase", "NR-ER", "NR-ER-LBD", "NR-PPAR-gamma"]
TOX21 += ["SR-ARE", "SR-ATAD5", "SR-HSE", "SR-MMP", "SR-p53"]
SETS = {
    "esol": ("moleculenet/delaney-processed.csv", ["measured log solubility in mols per litre"]),
    "bace": ("moleculenet/bace.csv.gz", ["Class"]),
    "lipophilicity": ("moleculenet/Lipophilicity.csv", ["exp"]),
    "tox21": ("moleculenet/tox21.csv.gz", TOX21),
    "iqspr_gap": ("iqspr_gap/qspr_data.csv.gz", ["HOMO-LUMO gap"]),
}
BINARY = ("bace", "tox21")
FINISHED = {
    "zoo": "result.json",
    "chemprop": "model_0/test_predictions.csv",
    "trees": "result.json",
}
FOLDER = Path("runs/benchmarks/small_sets")


def write_set(name):
    file, targets = SETS[name]
    table = pd.read_csv(DATA / file).rename(columns={"SMILES": "smiles"})[["smiles", *targets]]
    table["smiles"] = table["smiles"].str.strip()
    table = table.drop(index=list(featurize(table["smiles"].tolist())[1])).reset_index(drop=True)
    for part, rows in scaffold_split(table["smiles"].tolist(), table.index).items():
        table.loc[rows, "split"] = "val" if part == "valid" else part
    FOLDER.mkdir(parents=True, exist_ok=True)
    table.to_csv(FOLDER / f"{name}.csv", index=False)


def command(tool, name, seed, out):
    file, targets, programs = FOLDER / f"{name}.csv", SETS[name][1], Path(sys.executable).parent
    if tool == "chemprop":
        words = [programs / "chemprop", "train", "-i", file, "-o", out, "--pytorch-seed", str(seed)]
        words += [
            "--smiles-columns",
            "smiles",
            "--target-columns",
            *targets,
            "--splits-column",
            "split",
        ]
        return [*words, "--task-type", "classification" if name in BINARY else "regression"]
    words = [programs / "zoo", "fit", file, "--out", out, "--split-column", "split", f"seed={seed}"]
    return [
        *words,
        *(f"--target={target}" for target in targets),
        *["--model=trees"] * (tool == "trees"),
    ]


def run(tool, name, seed):
    """Times the whole command, from an empty cache of graphs.

    With OMP_NUM_THREADS=1, two runs can share the machine, so that records processor time.
    """
    out, one_thread = FOLDER / f"{tool}-{name}-{seed}", os.environ.get("OMP_NUM_THREADS") == "1"
    clock = (lambda: sum(os.times()[2:4])) if one_thread else time.perf_counter
    with TemporaryDirectory() as cache:
        env, began = os.environ | {"ZOO_CACHE": cache}, clock()
        subprocess.run(command(tool, name, seed, out), env=env, check=True, capture_output=True)
    figure = "processor seconds, one thread" if one_thread else "wall seconds"
    (out / "time.json").write_text(json.dumps({figure: clock() - began}))


def errors_on_test(tool, name, out):
    if tool == "chemprop":
        labels = pd.read_csv(FOLDER / f"{name}.csv").query("split == 'test'")[SETS[name][1]]
        predicted = pd.read_csv(out / FINISHED[tool])[SETS[name][1]]
        found = scores(
            labels.to_numpy(float),
            predicted.to_numpy(),
            METRICS["binary" if name in BINARY else "regression"],
        )
    else:
        found = json.loads((out / FINISHED[tool]).read_text())["metrics"]["test"]
    return (
        {"1 - AUC": 1 - found["rocauc"]}
        if name in BINARY
        else {"RMSE": found["rmse"], "MAE": found["mae"]}
    )


def report():
    records = []
    for name, tool in product(SETS, FINISHED):
        for out in FOLDER.glob(f"{tool}-{name}-*"):
            if (out / FINISHED[tool]).exists():
                timed = out / "time.json"
                times = json.loads(timed.read_text()) if timed.exists() else {}
                records += [
                    (name, *item, tool)
                    for item in (errors_on_test(tool, name, out) | times).items()
                ]
    table = pd.DataFrame(records, columns=["set", "figure", "value", "tool"])
    print(
        table.pivot_table("value", ["set", "figure"], "tool", ["mean", "std", "count"])
        .round(3)
        .to_string()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--tools", nargs="*", default=FINISHED)
    parser.add_argument("--sets", nargs="*", default=SETS)
    arguments = parser.parse_args()
    for seed, name, tool in product(arguments.seeds, arguments.sets, arguments.tools):
        if not (FOLDER / f"{name}.csv").exists():
            write_set(name)
        if not (FOLDER / f"{tool}-{name}-{seed}" / FINISHED[tool]).exists():
            run(tool, name, seed)
    report()
