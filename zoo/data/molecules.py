"""From SMILES to graphs with OGB's features.

OGB's features depend on the spelling (the chirality tag does, for one), so ours are OGB's
features of the canonical SMILES, with atom maps removed.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from ogb.utils.features import atom_to_feature_vector, bond_to_feature_vector
from rdkit import Chem, rdBase

from zoo.data import rdkit_binary
from zoo.data.flat import Flat, both_directions
from zoo.errors import ZooError
from zoo.limits import MAX_NODES, MAX_SMILES_LENGTH
from zoo.processes import map_on_every_core

if TYPE_CHECKING:
    from dgl import DGLGraph

# Part of every cache's key. Raise the number with any change to the features.
FEATURIZER = f"ogb-canonical-1 rdkit-{rdBase.rdkitVersion}"
CHUNK = 2000
PARALLEL_FROM = 12_000  # molecules; fewer take less time than starting the workers

# RDKit silently stops at a space, a line break or a non-ASCII character.
_WHOLE_SMILES = re.compile(r"[!-~]+(?: +\|[ -~]*\|)?")
_STEREO_OR_HYDROGEN = re.compile(r"[@/\\|]|\[\d*(?:H(?![a-z])|#)")
_ALL = Chem.SanitizeFlags.SANITIZE_ALL
_ATOM_MAP = re.compile(r":\d+\]")

Failures = dict[int, str]  # row -> why it could not be read


def from_smiles(smiles: str) -> "DGLGraph":
    """A DGLGraph with OGB's `ndata["feat"]` and `edata["feat"]`, atoms in canonical order."""
    flat, failures = featurize([smiles])
    if failures:
        raise ZooError(f"Cannot read {repr(smiles)[:80]}: {failures[0]}.")
    return flat.to_dgl()


def featurize(smiles: Sequence[Any]) -> tuple[Flat, Failures]:
    """A graph for each row. One that cannot be read gets an empty graph, and a reason."""
    molecules, failures = [], {}
    with rdBase.BlockLogs():
        for row, text in enumerate(smiles):
            try:
                molecules.append(canonical_molecule(text))
            except ZooError as error:
                molecules.append(Chem.Mol())
                failures[row] = str(error)
    node_counts, bond_counts, atoms, bonds, unread = rdkit_binary.read(molecules)
    for row in unread:
        first_atom, first_bond = node_counts[:row].sum(), bond_counts[:row].sum()
        _describe(molecules[row], atoms[first_atom:], bonds[first_bond:])
    edges, edge_feat = both_directions(bonds[:, :2], bonds[:, 2:])
    return Flat(node_counts, 2 * bond_counts, atoms, edges, edge_feat), failures


def featurize_stream(smiles: Iterable[Any]) -> Iterator[tuple[Flat, Failures]]:
    """`featurize`, chunk by chunk and in order, on every core if there is enough to do."""
    rows = iter(smiles)
    chunks: Iterator[list[Any]] = iter(lambda: list(islice(rows, CHUNK)), [])
    first = list(islice(chunks, PARALLEL_FROM // CHUNK))
    if len(first) < PARALLEL_FROM // CHUNK:
        yield from map(featurize, first)
    else:
        yield from map_on_every_core(featurize, chain(first, chunks))


def canonical_molecule(text: Any) -> Chem.Mol:
    if not isinstance(text, str) or not (text := text.strip()):
        raise ZooError("there is no SMILES")
    if len(text) > MAX_SMILES_LENGTH:
        raise ZooError(f"it has {len(text):,} characters; the limit is {MAX_SMILES_LENGTH:,}")
    if not _WHOLE_SMILES.fullmatch(text):
        raise ZooError("it has a space or a character that no SMILES has")
    molecule = _parse(text)
    canonical = Chem.MolToSmiles(molecule)
    if _ATOM_MAP.search(canonical):
        return canonical_molecule(_ATOM_MAP.sub("]", canonical))
    return molecule if canonical == text else _parse(canonical)


def atoms_as_written(text: str) -> tuple[Chem.Mol, np.ndarray]:
    """The molecule with its atoms in the text's order, and each atom's node in `from_smiles`."""
    with rdBase.BlockLogs():
        molecule = written = _parse(text.strip())
        for atom in written.GetAtoms():
            atom.SetAtomMapNum(0)
        atom_of_node = np.arange(written.GetNumAtoms())
        for _ in range(2):  # the first reading drops stereocentres that only the maps made
            canonical = Chem.MolToSmiles(molecule)
            atom_of_node = atom_of_node[
                json.loads(molecule.GetProp("_smilesAtomOutputOrder").replace(",]", "]"))
            ]
            molecule = _parse(canonical)
    return written, np.argsort(atom_of_node)


def _parse(text: str) -> Chem.Mol:
    if len(text) > MAX_NODES:  # counted before ring perception, which can be slow
        atoms = len(re.findall(r"\[(?!H\])[^]]*\]|Cl|Br|[BCNOPSFIbcnops*]", text.split()[0]))
        if atoms > MAX_NODES:
            raise ZooError(f"it has {atoms:,} atoms; the limit is {MAX_NODES:,}")
    # With no hydrogen atoms to remove and no stereo to assign, sanitizing is all that is needed.
    is_plain = not _STEREO_OR_HYDROGEN.search(text)
    molecule = Chem.MolFromSmiles(text, not is_plain)
    if (
        not molecule
        or not molecule.GetNumAtoms()
        or (is_plain and Chem.SanitizeMol(molecule, _ALL, True))
    ):
        unchecked = Chem.MolFromSmiles(text, sanitize=False)
        problems = Chem.DetectChemistryProblems(unchecked) if unchecked else ()
        raise ZooError(problems[0].Message().strip() if problems else "it is not valid SMILES")
    return molecule


def _describe(molecule: Chem.Mol, atoms: np.ndarray, bonds: np.ndarray) -> None:
    """The plain form of `rdkit_binary.read`: OGB's own functions."""
    for row, atom in enumerate(molecule.GetAtoms()):
        atoms[row] = atom_to_feature_vector(atom)
    for row, bond in enumerate(molecule.GetBonds()):
        bonds[row] = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), *bond_to_feature_vector(bond)
