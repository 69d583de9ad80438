"""Pictures of molecules."""

from typing import Any

import numpy as np
from rdkit import Chem, rdBase

MOST_ATOMS = 300  # past this, laying a molecule out is slow and the picture is a blur


def draw(smiles: str, scores: np.ndarray | None = None, png: bool = False) -> Any:
    """SVG text, or PNG bytes. With `scores`, atoms are numbered, and red where positive."""
    from rdkit.Chem.Draw import rdMolDraw2D

    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
    size = (250, 180) if scores is None else (720, 460)
    canvas = (rdMolDraw2D.MolDraw2DCairo if png else rdMolDraw2D.MolDraw2DSVG)(*size)
    colours = {}
    if scores is not None:
        canvas.drawOptions().useBWAtomPalette()
        for atom, strength in enumerate((scores / (np.abs(scores).max() or 1)).tolist()):
            pale = 1 - 0.7 * abs(strength)
            colours[atom] = (1, pale, pale) if strength > 0 else (pale, pale, 1)
            molecule.GetAtomWithIdx(atom).SetProp("atomNote", str(atom))
    if molecule.GetNumAtoms() <= MOST_ATOMS:
        canvas.DrawMolecule(molecule, list(colours), [], colours)
    canvas.FinishDrawing()
    return canvas.GetDrawingText()
