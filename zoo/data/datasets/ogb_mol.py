"""The ogbg-mol* sets, from OGB's raw graph files: some of their SMILES no longer parse."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.cache import Chunk, cached, digest
from zoo.data.dataset import Dataset
from zoo.data.download import Archive
from zoo.data.flat import Flat, both_directions
from zoo.data.splits import PARTS
from zoo.data.store import Store
from zoo.errors import ZooError
from zoo.registry import register

HOST = "http://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download"
METRICS = {
    **dict.fromkeys(["hiv", "bace", "bbbp", "clintox", "tox21", "sider", "toxcast"], "rocauc"),
    **{"chembl": "rocauc", "pcba": "ap", "muv": "ap"},
    **dict.fromkeys(["esol", "freesolv", "lipo"], "rmse"),
}
RAW = ("num-node-list", "num-edge-list", "node-feat", "edge", "edge-feat", "graph-label")
FILES = (
    *(f"raw/{name}.csv.gz" for name in RAW),
    *(f"split/scaffold/{part}.csv.gz" for part in PARTS),
)


def _register(name: str, metric: str) -> None:
    stem = "lipophilicity" if name == "lipo" else name
    archive = Archive(f"{HOST}/{stem}.zip", f"ogbg_mol{name}", FILES)

    def dataset(root: str | None = None, url: str | None = None) -> Dataset:
        folder = archive.locate(root, url)
        source = digest(*(folder / file for file in FILES))
        arrays = cached(source, lambda: _chunks(folder))
        return Dataset(
            Store.from_cache(arrays),
            arrays["labels"],
            {part: arrays[part] for part in PARTS},
            source,
            kind="regression" if metric == "rmse" else "binary",
            targets=_target_names(folder, arrays["labels"].shape[1]),
            metric=metric,
        )

    dataset.__doc__ = f"OGB's graphs and scaffold split, scored by {metric}."
    register("dataset", f"ogbg-mol{name}")(dataset)


def _table(path: Path, **options: Any) -> Any:
    import pandas as pd

    try:
        # A blank line is a missing label, and skipping it would shift the rest.
        return pd.read_csv(path, skip_blank_lines=False, **options)
    except (ValueError, EOFError, OSError, zlib.error) as error:
        raise ZooError(f"{path} is damaged or is not OGB's file: {error}") from error


def _chunks(folder: Path) -> Iterator[Chunk]:
    node_counts, bond_counts, atoms, bonds, bond_feat, labels, *parts = (
        _table(folder / file, header=None, dtype=float if "label" in file else np.int32).to_numpy()
        for file in FILES
    )
    node_counts, bond_counts = node_counts[:, 0].astype(int), bond_counts[:, 0].astype(int)
    counted = node_counts.sum(), bond_counts.sum(), bond_counts.sum(), len(node_counts)
    if counted != (len(atoms), len(bonds), len(bond_feat), len(bond_counts)) or (
        bonds.min() < 0 or (bonds.max(axis=1) >= np.repeat(node_counts, bond_counts)).any()
    ):
        raise ZooError(f"The files in {folder / 'raw'} disagree about the nodes and edges.")
    edges = both_directions(bonds, bond_feat)
    yield Flat(node_counts, 2 * bond_counts, atoms.astype(np.uint8), *edges)._asdict()
    yield {"labels": labels} | {part: rows[:, 0] for part, rows in zip(PARTS, parts, strict=True)}


def _target_names(folder: Path, count: int) -> list[str]:
    mapping = folder / "mapping/mol.csv.gz"
    return list(_table(mapping, nrows=0).columns[:count]) if mapping.exists() else []


for entry in METRICS.items():
    _register(*entry)
