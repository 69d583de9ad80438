"""OGB's features, read from RDKit's binary form of a molecule.

Asking RDKit from Python costs a call for each feature of each atom, three times the cost of
parsing; `ToBinary` is one call. Anything unfamiliar, such as another major version of the
format, is left unread, and the caller falls back on OGB's functions.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy import ndarray
from rdkit import Chem

MAJOR_VERSION = 16
BEGIN_ATOMS, BEGIN_BONDS, SYMMETRIC_RINGS = 1, 11, 66

# From RDKit's enumerations to OGB's categories
HYBRIDIZATION = np.array([5, 5, 0, 1, 2, 5, 3, 4, 5])
BOND_TYPE = np.array([4, 0, 1, 2, *[4] * 8, 3, 4])
BOND_STEREO = np.array([0, 5, 1, 2, 3, 4])


def read(molecules: Sequence[Chem.Mol]) -> tuple[ndarray, ndarray, ndarray, ndarray, ndarray]:
    """Atom and bond counts, atoms [n, 9], bonds [m, 2 ends + 3 features] and the unread rows."""
    atom_counts = np.array([m.GetNumAtoms() for m in molecules], np.int64)
    bond_counts = np.array([m.GetNumBonds() for m in molecules], np.int64)
    binaries = [m.ToBinary(0) for m in molecules]
    atoms = np.zeros((atom_counts.sum(), 9), np.uint8)
    bonds = np.zeros((bond_counts.sum(), 5), np.uint16)
    data, lengths = (
        np.frombuffer(b"".join(binaries), np.uint8),
        np.array([*map(len, binaries)], int),
    )
    done = _read_all(data, lengths, atom_counts, bond_counts, atoms, bonds)
    return atom_counts, bond_counts, atoms, bonds, np.flatnonzero(~done)


@njit(cache=True)
def _read_all(
    data: ndarray, lengths: ndarray, atom_counts: ndarray, bond_counts: ndarray,
    atoms: ndarray, bonds: ndarray,
) -> ndarray:  # fmt: skip
    done = np.zeros(len(lengths), np.bool_)
    for row, length in enumerate(lengths):
        n, m = atom_counts[row], bond_counts[row]
        done[row] = n == 0 or _read_one(data[:length], atoms[:n], bonds[:m])
        data, atoms, bonds = data[length:], atoms[n:], bonds[m:]
    return done


@njit(cache=True, boundscheck=True)
def _read_one(data: ndarray, atoms: ndarray, bonds: ndarray) -> bool:
    if data[8] != MAJOR_VERSION or len(atoms) > 255 or data[29] != BEGIN_ATOMS:
        return False
    at, field = 30, np.zeros(8, np.int64)
    for atom in atoms:
        element, flags, present, has_isotope = data[at], data[at + 1], data[at + 2], data[at + 3]
        if flags & 0b11111 or element == 0 or present & 1 or has_isotope > 1:
            return False  # a query, a label or a map follows
        at += 6
        for bit in range(1, 8):  # one byte for each field that is not at its default
            field[bit] = data[at] if present >> bit & 1 else 4 * (bit == 3)
            at += present >> bit & 1
        at += 4 * has_isotope
        charge, hydrogens = np.int8(field[1]), field[4] + field[6]
        atom[0], atom[1] = min(element - 1, 118), min(field[2], 4)
        atom[2], atom[3] = hydrogens, charge + 5 if abs(charge) <= 5 else 11
        atom[4], atom[5] = min(hydrogens, 9), min(field[7], 5)
        atom[6], atom[7] = HYBRIDIZATION[min(field[3], 8)], flags >> 6 & 1
    if data[at] != BEGIN_BONDS:
        return False
    at += 1
    for bond in bonds:
        bond[0], bond[1], flags = data[at], data[at + 1], data[at + 2]
        if flags & 0b10010001:
            return False
        at += 3
        bond[2] = BOND_TYPE[min(data[at], 13)] if flags & 8 else 0
        bond[4] = flags >> 5 & 1
        at += (flags >> 3 & 1) + (flags >> 2 & 1)  # the type and the direction
        if flags & 2:
            bond[3] = BOND_STEREO[data[at]]
            at += 2 + data[at + 1]  # the atoms that define it
        atoms[bond[0], 2] += 1
        atoms[bond[1], 2] += 1
    for atom in atoms:
        atom[2] = min(atom[2], 11)
    if data[at] != SYMMETRIC_RINGS or data[at + 2]:
        return False
    rings = data[at + 1]
    at += 5
    for _ in range(rings):
        for member in data[at + 1 : at + 1 + data[at]]:
            atoms[member, 8] = 1
        at += 1 + data[at]
    return True
