"""The five small datasets, each written as a CSV with its scaffold split for every tool to share."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from zoo.data.molecules import featurize
from zoo.data.splits import scaffold_split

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


def write_set(name, data, folder):
    file, targets = SETS[name]
    table = pd.read_csv(data / file).rename(columns={"SMILES": "smiles"})[["smiles", *targets]]
    table["smiles"] = table["smiles"].str.strip()
    table = table.drop(index=list(featurize(table["smiles"].tolist())[1])).reset_index(drop=True)
    for part, rows in scaffold_split(table["smiles"].tolist(), table.index).items():
        table.loc[rows, "split"] = "val" if part == "valid" else part
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{name}.csv", index=False)
    return folder / f"{name}.csv"


def run_chemprop(name, file, seed, out):
    """Default Chemprop. Returns its predictions for the test rows, and its wall time."""
    command = [Path(sys.executable).with_name("chemprop"), "train", "-i", file, "-o", out]
    command += ["--smiles-columns", "smiles", "--target-columns", *SETS[name][1]]
    command += ["--splits-column", "split", "--pytorch-seed", str(seed)]
    command += ["--task-type", "classification" if name in BINARY else "regression"]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    predictions = pd.read_csv(out / "model_0" / "test_predictions.csv")[SETS[name][1]]
    return np.asarray(predictions), seconds
