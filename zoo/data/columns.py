"""Finding columns in a header."""

import re

STRUCTURE_NAMES = re.compile(
    r"(.*[ _.-])?(canonical|isomeric|cx)?smiles([ _.-][^(]*| \(.*\))?|smi|mol|molecule|structure"
)
HEADER_WITHIN = 50  # rows


def named_columns(columns: list[str], name: str) -> list[int]:
    exact = [c for c, column in enumerate(columns) if column == name.strip()]
    folded = name.strip().lower()
    return exact or [c for c, column in enumerate(columns) if column.lower() == folded]


def structure_columns(cells: list[str], name: str | None) -> list[int]:
    if name:
        return named_columns(cells, name)
    found = [c for c, cell in enumerate(cells) if STRUCTURE_NAMES.fullmatch(cell.lower())]
    return [c for c in found if "smiles" in cells[c].lower()] or found
