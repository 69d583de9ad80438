"""RDKit's view of graphs that have OGB's features.

The molecules are rebuilt from the graphs, so a model that uses descriptors still takes plain
DGLGraphs. Isotopes and stereochemistry are lost, and no descriptor here depends on them.
"""

from collections import OrderedDict
from collections.abc import Iterator
from hashlib import blake2b

import numpy as np
from numpy import ndarray
from rdkit import Chem, rdBase
from rdkit.Chem import rdMolDescriptors as describe
from rdkit.Chem import rdPartialCharges

from zoo.graph.arrays import Arrays
from zoo.graph.structure import edges_by_graph

BOND_TYPES = [Chem.BondType.names[n] for n in ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC", "DATIVE")]
RING_SIZES = range(3, 9)
ATOM_DESCRIPTORS = 6 + len(RING_SIZES)
REMEMBERED = 100_000  # molecules, so that an epoch after the first computes nothing

_remembered: OrderedDict[bytes, ndarray] = OrderedDict()

Graph = tuple[ndarray, ndarray]  # atoms [n, 9]; bonds [m, 3] as source, target and type


def graphs_of(arrays: Arrays) -> Iterator[Graph]:
    counts, edges, edge_feat = edges_by_graph(arrays)
    bonds = np.split(np.column_stack([edges, edge_feat[:, 0]]), counts.cumsum()[:-1])
    return zip(np.split(arrays.node_feat, arrays.starts[1:-1]), bonds, strict=True)


def to_molecule(atoms: ndarray, bonds: ndarray) -> Chem.Mol:
    molecule = Chem.RWMol()
    for element, _, _, charge, hydrogens, radicals, _, aromatic, _ in atoms.tolist():
        atom = Chem.Atom((element + 1) % 119)
        atom.SetFormalCharge(charge - 5 if charge < 11 else 0)
        atom.SetNumExplicitHs(hydrogens)
        atom.SetNoImplicit(True)
        atom.SetNumRadicalElectrons(radicals)
        atom.SetIsAromatic(bool(aromatic))
        molecule.AddAtom(atom)
    for i, j, kind in bonds.tolist():
        if i != j and not molecule.GetBondBetweenAtoms(i, j):
            molecule.AddBond(i, j, BOND_TYPES[kind])
    if Chem.SanitizeMol(molecule, catchErrors=True):  # some of OGB's own graphs break valence rules
        molecule.UpdatePropertyCache(strict=False)
        Chem.GetSymmSSSR(molecule)
    return molecule


def atom_descriptors(arrays: Arrays) -> ndarray:
    """[nodes, ATOM_DESCRIPTORS], each of order 1.

    Each atom's share of logP, molar refractivity, polar and total surface; its Gasteiger charge
    and its hydrogens'; and whether it is in a ring of each size.
    """
    found = []
    with rdBase.BlockLogs():
        for atoms, bonds in graphs_of(arrays):
            key = blake2b(atoms.tobytes() + bonds.tobytes(), digest_size=16).digest()
            if (values := _remembered.get(key)) is None:
                values = _remembered[key] = _describe(atoms, bonds)
                if len(_remembered) > REMEMBERED:
                    _remembered.popitem(last=False)
            found.append(values)
    return np.concatenate(found)


def _describe(atoms: ndarray, bonds: ndarray) -> ndarray:
    try:
        return _describe_atoms(to_molecule(atoms, bonds))
    except (RuntimeError, ValueError):  # valid features need not make a molecule
        return np.zeros((len(atoms), ATOM_DESCRIPTORS), np.float32)


def _describe_atoms(molecule: Chem.Mol) -> ndarray:
    count = molecule.GetNumAtoms()
    out = np.zeros((count, ATOM_DESCRIPTORS), np.float32)
    whole = Chem.AddHs(molecule)
    shares = np.array(describe._CalcCrippenContribs(whole))
    parents = [
        whole.GetAtomWithIdx(h).GetNeighbors()[0].GetIdx() for h in range(count, len(shares))
    ]
    np.add.at(shares, np.array(parents, int), shares[count:])
    out[:, :2] = shares[:count] * (2.5, 0.25)
    out[:, 2] = np.array(describe._CalcTPSAContribs(molecule)) / 10
    out[:, 3] = np.array(list(describe._CalcLabuteASAContribs(molecule)[0])) / 6
    rdPartialCharges.ComputeGasteigerCharges(molecule)
    for row in range(count):
        read = molecule.GetAtomWithIdx(row).GetDoubleProp
        out[row, 4:6] = 5 * read("_GasteigerCharge"), 8 * read("_GasteigerHCharge")
    for ring in molecule.GetRingInfo().AtomRings():
        out[ring, 6 + min(len(ring), RING_SIZES[-1]) - RING_SIZES[0]] = 1
    return np.nan_to_num(out, nan=0, posinf=0, neginf=0).clip(-8, 8)
