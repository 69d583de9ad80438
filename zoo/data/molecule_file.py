"""Users' files of molecules, as a header and a stream of rows whose cells are text."""

import gzip
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from zoo.data.columns import HEADER_WITHIN, named_columns, structure_columns
from zoo.data.formats import Line, read_lines
from zoo.errors import ZooError, unknown


class Row(NamedTuple):
    number: int
    cells: list[str]  # as many as the header has
    error: str


class MoleculeFile:
    """The header is the first row that names a structure column."""

    def __init__(
        self, path: str | Path, smiles_column: str | None = None, delimiter: str | None = None
    ):
        self.path, self.smiles_column = Path(path).expanduser(), smiles_column
        self.delimiter = "\t" if delimiter == r"\t" else delimiter
        if not self.path.is_file():
            raise ZooError(f"There is no file {self.path}.")
        if self.delimiter and len(self.delimiter) != 1:
            raise ZooError(f"The delimiter {self.delimiter!r} should be one character.")
        top = list(islice(self._lines(), HEADER_WITHIN))
        if not top:
            raise ZooError(f"{self.path} is empty.")
        headers = [line for line in top if structure_columns(line[1], smiles_column)]
        if not headers:
            widest = max((cells for _, cells, _ in top[:5]), key=len)
            raise ZooError(
                f"{self.path} has no column called {smiles_column or 'smiles'!r}; near its top is "
                f"{widest[:12]}. Name the column with --smiles-column, or set --delimiter."
            )
        is_title = len(headers) > 1 and _is_title(headers[0][1], headers[1][1])
        self.header_line, self.columns, _ = headers[is_title]
        found = structure_columns(self.columns, smiles_column)
        if len(found) > 1:
            raise ZooError(
                f"Row {self.header_line} of {self.path} has {len(found)} structure columns: "
                f"{', '.join(self.columns[c] for c in found)}. Choose one with --smiles-column."
            )
        self.structure = found[0]

    def column(self, name: str) -> int:
        found = named_columns(self.columns, name)
        if len(found) > 1:
            raise ZooError(
                f"Row {self.header_line} of {self.path} names {name!r} twice. Rename one."
            )
        if not found:
            raise unknown(f"column of {self.path}:", name, filter(None, self.columns))
        return found[0]

    def __iter__(self) -> Iterator[Row]:
        width = len(self.columns)
        for number, cells, error in self._lines():
            if number > self.header_line:
                if any(cells[width:]):
                    error = f"it has cells beyond the header's {width}: {cells[width:]}"
                yield Row(number, (cells + [""] * width)[:width], error)

    def smiles(self, row: Row) -> str:
        return "" if row.error else row.cells[self.structure]

    def _lines(self) -> Iterator[Line]:
        try:
            for number, cells, error in read_lines(self.path, self.delimiter, self.smiles_column):
                cells = [cell.strip() for cell in cells]
                if any(cells) or error:
                    yield number, cells, error
        except UnicodeDecodeError:
            raise ZooError(
                f"{self.path} is not UTF-8 text. Save it as CSV UTF-8, or as xlsx."
            ) from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ZooError(f"{self.path} is damaged: {error}") from None


def _is_title(cells: list[str], next_candidate: list[str]) -> bool:
    """A title may mention SMILES too, but it is a lone phrase, above a wider row."""
    filled = [cell for cell in cells if cell]
    return len(filled) == 1 < sum(map(bool, next_candidate)) and " " in filled[0]
