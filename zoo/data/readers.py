"""Users' files of molecules, as a header and a stream of rows whose cells are text."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from rdkit import Chem, rdBase

from zoo.errors import ZooError, unknown

STRUCTURE_NAMES = re.compile(
    r"(.*[ _.-])?(canonical|isomeric|cx)?smiles([ _.-][^(]*| \(.*\))?|smi|mol|molecule|structure"
)
HEADER_WITHIN = 50  # rows

Line = tuple[int, list[str], str]  # its number in the file, its cells, and what is wrong with it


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
        headers = [line for line in top if _structure_columns(line[1], smiles_column)]
        if not headers:
            widest = max((cells for _, cells, _ in top[:5]), key=len)
            raise ZooError(
                f"{self.path} has no column called {smiles_column or 'smiles'!r}; near its top is "
                f"{widest[:12]}. Name the column with --smiles-column, or set --delimiter."
            )
        is_title = len(headers) > 1 and _is_title(headers[0][1], headers[1][1])
        self.header_line, self.columns, _ = headers[is_title]
        found = _structure_columns(self.columns, smiles_column)
        if len(found) > 1:
            raise ZooError(
                f"Row {self.header_line} of {self.path} has {len(found)} structure columns: "
                f"{', '.join(self.columns[c] for c in found)}. Choose one with --smiles-column."
            )
        self.structure = found[0]

    def column(self, name: str) -> int:
        found = _named(self.columns, name)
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

    def _reader(self) -> Iterator[Line]:
        match Path(self.path.name.lower().removesuffix(".gz")).suffix:
            case ".parquet" | ".pq":
                return _parquet(self.path)
            case ".xlsx" | ".xlsm" | ".xls" | ".ods":
                return _workbook(self.path, self.smiles_column)
            case ".sdf" | ".sd" | ".mol":
                return _sdf(self.path)
            case ".smi" | ".smiles":
                return _smi(self.path)
        return _delimited(self.path, self.delimiter)

    def _lines(self) -> Iterator[Line]:
        try:
            for number, cells, error in self._reader():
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


def _named(columns: list[str], name: str) -> list[int]:
    exact = [c for c, column in enumerate(columns) if column == name.strip()]
    folded = name.strip().lower()
    return exact or [c for c, column in enumerate(columns) if column.lower() == folded]


def _structure_columns(cells: list[str], name: str | None) -> list[int]:
    if name:
        return _named(cells, name)
    found = [c for c, cell in enumerate(cells) if STRUCTURE_NAMES.fullmatch(cell.lower())]
    return [c for c in found if "smiles" in cells[c].lower()] or found


def _text(path: Path) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


def _delimited(path: Path, delimiter: str | None) -> Iterator[Line]:
    """DuckDB finds the delimiter. Its reader drops ragged rows and line numbers; csv's does not."""
    import duckdb

    if delimiter is None:
        delimiter = ","
        options = """header=false, all_varchar=true, quote='"', escape='"', comment=''"""
        with suppress(duckdb.Error):  # reading it will then say what is wrong
            query = f"select Delimiter from sniff_csv(?, {options}, ignore_errors=true)"
            delimiter = duckdb.connect().execute(query, [_literal(path)]).fetchall()[0][0]
    csv.field_size_limit(2**31 - 1)  # an overlong SMILES is then its own row's error
    with _text(path) as file:
        number = widest = 0
        try:
            for number, cells in enumerate(
                csv.reader(file, delimiter=str(delimiter), skipinitialspace=True, strict=True), 1
            ):
                # In a table of one column, "" is an empty cell where a bare line is a blank row.
                yield number, cells, "there is no SMILES" if cells == [""] and widest == 1 else ""
                widest = max(widest, len(cells) if any(cells) else 0)
        except csv.Error as error:
            raise ZooError(f"Row {number + 1} of {path} has a stray quote: {error}.") from None


def _literal(path: Path) -> str:
    return re.sub(r"([*?\[])", r"[\1]", str(path.resolve()))  # DuckDB expands wildcards


def _parquet(path: Path) -> Iterator[Line]:
    import duckdb

    try:
        query = "select columns(*)::varchar from read_parquet(?, hive_partitioning=false)"
        result = duckdb.connect().execute(query, [_literal(path)])
        yield 0, [column[0] for column in result.description], ""
        rows = (row for chunk in iter(lambda: result.fetchmany(4096), []) for row in chunk)
        for number, row in enumerate(rows, 1):
            yield number, [cell or "" for cell in row], "" if any(row) else "there is no SMILES"
    except duckdb.Error as error:
        raise ZooError(f"{path} is damaged or is not Parquet: {error}") from None


def _workbook(path: Path, smiles_column: str | None) -> Iterator[Line]:
    """Its first sheet that has a header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = [
            book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in book.sheet_names
        ]
    except CalamineError as error:
        raise ZooError(f"{path} is damaged or is not a workbook: {error}") from None

    def has_header(sheet: list[list[Any]]) -> bool:
        top = ([str(cell).strip() for cell in row] for row in sheet[:HEADER_WITHIN])
        return any(_structure_columns(cells, smiles_column) for cells in top)

    rows = next(filter(has_header, sheets), sheets[0])
    for number, row in enumerate(rows, 1):
        yield number, [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in row], ""


def _smi(path: Path) -> Iterator[Line]:
    """A SMILES and a name on each line, or the columns that a first line `smiles ...` names."""
    line_form, columns = re.compile(r"\s*(\S*(?: \|[^|]*\|)?)\s*(.*?)\s*", re.DOTALL), 0
    with _text(path) as file:
        for number, line in enumerate(file, 1):
            smiles, rest = line_form.fullmatch(line).groups()  # type: ignore[union-attr]
            if not smiles or smiles.startswith("#"):
                continue
            separator = "\t" if "\t" in line else None
            if not columns:
                is_header = "smiles" in smiles.lower()
                header = line.strip().split(separator) if is_header else ["smiles", "name"]
                columns = len(header)
                yield 0, header, ""
                if is_header:
                    continue
            yield number, [smiles, *rest.split(separator, max(columns - 2, 0))], ""


def _sdf(path: Path) -> Iterator[Line]:
    """The structures as SMILES, then each record's title and fields."""
    names: dict[str, None] = {}
    for record in _records(path):
        names |= dict.fromkeys(_fields(record))
    # A field that holds SMILES must not compete with the structure itself.
    shown = [
        f"{name}(field)" if STRUCTURE_NAMES.fullmatch(name.lower()) else name for name in names
    ]
    yield 0, ["smiles", "sdf_title", *shown], ""
    for number, record in enumerate(_records(path), 1):
        with rdBase.BlockLogs():
            molecule = Chem.MolFromMolBlock(record)
            smiles = Chem.MolToSmiles(molecule) if molecule else ""
        fields = _fields(record)
        cells = [smiles, record.partition("\n")[0], *(fields.get(name, "") for name in names)]
        yield number, cells, "" if smiles else "RDKit cannot read this record's structure"


def _records(path: Path) -> Iterator[str]:
    lines: list[str] = []
    with _text(path) as file:
        for line in file:
            if line.startswith("$$$$"):
                yield "".join(lines)
                lines = []
            else:
                lines.append(line.rstrip("\r\n") + "\n")
    if "".join(lines).strip():
        yield "".join(lines)


def _fields(record: str) -> dict[str, str]:
    """Not through RDKit, which gives no fields for a structure that it rejects."""
    return dict(re.findall(r"^>[^<\n]*<(.*)>.*\n((?:(?!>\s+<).*\S.*\n)*)", record, re.MULTILINE))
