"""Real graphs for the benchmarks and tests, from the folder that ZOO_DATA names."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import dgl
import numpy as np
import pandas as pd
import torch

import zoo
from zoo.registry import lookup

DATA = Path(os.environ.get("ZOO_DATA") or Path(__file__).parents[2] / "shared" / "data")


def pcqm_rows():
    files = "train_first1999.csv", "valid_sample2988.csv"
    return pd.concat([pd.read_csv(DATA / "pcqm4mv2" / file) for file in files], ignore_index=True)


def write_pcqm(folder, rows, splits):
    """A folder in OGB's layout."""
    (folder / "raw").mkdir(parents=True)
    (folder / "RELEASE_v1.txt").write_text("")
    compression = {"method": "gzip", "compresslevel": 1}
    rows.assign(idx=range(len(rows))).to_csv(
        folder / "raw/data.csv.gz", index=False, compression=compression
    )
    torch.save(splits, folder / "split_dict.pt")
    return folder


def write_zinc(folder, limit=None):
    """The official graphs, as the files that DGL publishes."""
    folder.mkdir(parents=True, exist_ok=True)
    for part, name in [("train", "train"), ("valid", "val"), ("test", "test")]:
        with gzip.open(DATA / f"zinc12k/graphs/{name}.jsonl.gz") as file:
            records = [json.loads(line) for line in file][:limit]
        graphs = []
        for record in records:
            i, j, kind = torch.tensor(record["bonds"]).T
            graph = dgl.graph(
                (torch.cat([i, j]), torch.cat([j, i])), num_nodes=len(record["atom_type"])
            )
            graph.ndata["feat"], graph.edata["feat"] = (
                torch.tensor(record["atom_type"]),
                kind.repeat(2),
            )
            graphs.append(graph)
        labels = {"g_label": torch.tensor([record["y"] for record in records])}
        dgl.save_graphs(str(folder / f"ZincDGL_{part}.bin"), graphs, labels)
    return folder


@cache
def dataset(name):
    if name == "pcqm":
        rows = pcqm_rows()
        return zoo.Dataset.from_smiles(rows["smiles"], rows["homolumogap"])
    if name == "molhiv":
        return lookup("dataset", "ogbg-molhiv")(DATA / "ogb")
    if name == "zinc":
        folder = Path("runs/benchmarks/zinc")
        return lookup("dataset", "zinc")(write_zinc(folder, limit=2000))
    if name == "qm9":
        return lookup("dataset", "qm9_gap")(limit=10_000)
    if name == "large":  # MolHIV's molecules of 60 to 200 atoms
        store = dataset("molhiv").store
        rows = np.flatnonzero((store.sizes >= 60) & (store.sizes <= 200))
        return zoo.Dataset.from_graphs(
            [store[row] for row in rows], store.sizes[rows], features=zoo.graph.OGB_FEATURES
        )
    if name == "thousand":  # peptides of about 1,000 atoms
        peptides = [
            "NC(Cc1ccccc1)C(=O)NCC(=O)" * 66 + "NCC(=O)" * 2 + "C" * n + "O" for n in range(10)
        ]
        return zoo.Dataset.from_smiles(peptides, range(10))
    raise KeyError(name)
