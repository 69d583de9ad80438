"""PCQM4M and PCQM4Mv2, from the files that OGB publishes."""

import pickle
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.data.cache import Chunk, digest
from zoo.data.dataset import Dataset
from zoo.data.download import Archive
from zoo.data.store import Store, cached_molecules, molecule_chunks
from zoo.errors import ZooError
from zoo.registry import register

HOST = "https://dgl-data.s3-accelerate.amazonaws.com/dataset/OGB-LSC"
FILES = ("raw/data.csv.gz", "split_dict.pt")
V1 = Archive(
    f"{HOST}/pcqm4m_kddcup2021.zip", "pcqm4m_kddcup2021", FILES, "5144ebaa7c67d24da1a2acbe41f57f6a"
)
V2 = Archive(f"{HOST}/pcqm4m-v2.zip", "pcqm4m-v2", FILES, "65b742bafca5670be4497499db7d361b")


@register("dataset", "pcqm4m")
def pcqm4m(root: str | None = None, url: str | None = None) -> Dataset:
    """The paper's HOMO-LUMO gap set: 3.8 million molecules."""
    return _read(V1.locate(root, url), {"test": "y_pred_pcqm4m.npz"})


@register("dataset", "pcqm4mv2")
def pcqm4mv2(root: str | None = None, url: str | None = None) -> Dataset:
    """Its successor, with corrected SMILES and another split."""
    files = {part: f"y_pred_pcqm4m-v2_{part}.npz" for part in ("test-dev", "test-challenge")}
    return _read(V2.locate(root, url), files)


def _read(folder: Path, submissions: dict[str, str]) -> Dataset:
    table, split_file = (folder / name for name in FILES)
    splits = _read_splits(split_file)

    def chunks() -> Iterator[Chunk]:
        import pandas as pd

        try:
            columns: Any = {"smiles": object, "homolumogap": float}
            rows = pd.read_csv(table, usecols=list(columns), dtype=columns, skip_blank_lines=False)
        except (ValueError, EOFError, OSError, zlib.error) as error:
            raise ZooError(f"{table} is damaged or is not OGB's file: {error}") from error
        yield {"labels": rows["homolumogap"].to_numpy()}
        yield from molecule_chunks(rows["smiles"], len(rows))

    source = digest(table)
    arrays = cached_molecules(source, chunks)
    return Dataset(
        Store.from_cache(arrays),
        arrays["labels"],
        splits,
        source,
        targets=["homolumogap"],
        submissions={part: name for part, name in submissions.items() if part in splits},
    )


def _read_splits(path: Path) -> dict[str, np.ndarray]:
    """The file is a pickle of NumPy arrays. Allow those, under NumPy 1's name too, and no more."""
    rebuild: Any = np.zeros(0).__reduce__()[0]
    allowed: Any = [np.ndarray, np.dtype, np.dtypes.Int64DType, np.dtypes.Int32DType, rebuild]
    try:
        with torch.serialization.safe_globals(
            [*allowed, (rebuild, "numpy.core.multiarray._reconstruct")]
        ):
            parts = torch.load(path, weights_only=True)
            return {name: np.asarray(rows, np.int64) for name, rows in parts.items()}
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, AttributeError) as error:
        raise ZooError(f"{path} is damaged, or holds more than arrays of row numbers.") from error
