"""A plugin: small molecules with two easy targets, a fifth of whose labels are missing."""

import numpy as np
import pandas as pd

import zoo
from zoo.data.datasets.qm9 import TABLE

SMILES = pd.read_csv(TABLE, nrows=3000)["smiles"].tolist()[::10]


@zoo.register("dataset", "toy")
def toy(kind: str = "regression", damage: str = ""):
    counts = np.array([[text.upper().count(atom) for atom in "NO"] for text in SMILES], float)
    labels = {
        "regression": counts * 2 + 100,
        "binary": counts > 0,
        "multiclass": counts.clip(max=2),
    }
    labels = labels[kind].astype(float)
    labels[np.random.default_rng(0).random(labels.shape) < 0.2] = np.nan
    rows = np.arange(len(labels))
    splits = {"train": rows[rows % 5 > 1], "valid": rows[::5], "test": rows[1::5]}
    where, value = {
        "": (rows[:0], 0),
        "test": (splits["test"], 7),
        "infinite": ((3, 1), np.inf),
        "constant": ((rows, 1), 4),
        "empty": ((rows, 1), np.nan),
    }[damage]
    labels[where] = value
    return zoo.Dataset.from_smiles(
        SMILES, labels, splits, kind=kind, targets=["nitrogen", "oxygen"]
    )
