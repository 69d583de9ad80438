"""The tree baseline's input: Morgan counts and RDKit's descriptors of whole molecules."""

from contextlib import suppress

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator

from zoo.data.flat import Flat
from zoo.errors import ZooError
from zoo.graph.chemistry import to_molecule

BITS = 2048
DESCRIPTORS = [name for name, _ in Descriptors.descList]


def describe(graphs: Flat, descriptors: list[str]) -> np.ndarray:
    """[graphs, descriptors + BITS]. A descriptor that RDKit cannot compute is 0."""
    known = dict(Descriptors.descList)
    for name in set(descriptors) - known.keys():
        raise ZooError(f"This model needs RDKit's descriptor {name}. Upgrade RDKit.")
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=BITS)
    atoms = np.split(graphs.node_feat, graphs.node_counts.cumsum()[:-1])
    bonds = np.split(
        np.column_stack([graphs.edges, graphs.edge_feat[:, 0]]), graphs.edge_counts.cumsum()[:-1]
    )
    table = np.zeros((len(atoms), len(descriptors) + BITS))
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        for row, graph in zip(table, zip(atoms, bonds, strict=True), strict=True):
            molecule = Chem.Mol(to_molecule(*graph))
            row[-BITS:] = morgan.GetCountFingerprintAsNumPy(molecule)
            for column, name in enumerate(descriptors):
                with suppress(RuntimeError, ValueError, OverflowError, ZeroDivisionError):
                    row[column] = known[name](molecule)
    return np.nan_to_num(table).clip(-1e30, 1e30).astype(np.float32)
