"""The bundled dataset. Its credits are in qm9_gap.md."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import PositiveInt

from zoo.data.cache import Chunk, digest
from zoo.data.dataset import Dataset
from zoo.data.splits import PARTS
from zoo.data.store import Store, cached_molecules, molecule_chunks
from zoo.registry import register

TABLE = Path(__file__).with_name("qm9_gap.csv.xz")


@register("dataset", "qm9_gap")
def qm9_gap(limit: PositiveInt | None = None) -> Dataset:
    """QM9's HOMO-LUMO gap in eV: 130,831 molecules, bundled. `limit` takes an even sample."""

    def chunks() -> Iterator[Chunk]:
        import pandas as pd

        table = pd.read_csv(TABLE)
        if limit and limit < len(table):
            table = table.iloc[np.linspace(0, len(table) - 1, limit).astype(int)]
        yield {part: np.flatnonzero(table["split"] == part) for part in PARTS}
        yield {"labels": table["gap"].to_numpy()}
        yield from molecule_chunks(table["smiles"].tolist(), len(table))

    source = digest(TABLE, str(limit))
    arrays = cached_molecules(source, chunks)
    splits = {part: arrays[part] for part in PARTS}
    return Dataset(Store.from_cache(arrays), arrays["labels"], splits, source, targets=["gap"])
