"""Each format of a user's file, as numbered lines of text cells."""

import csv
import gzip
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from rdkit import Chem, rdBase

from zoo.data.columns import HEADER_WITHIN, STRUCTURE_NAMES, structure_columns
from zoo.errors import ZooError

Line = tuple[int, list[str], str]  # its number in the file, its cells, and what is wrong with it


def read_lines(path: Path, delimiter: str | None, smiles_column: str | None) -> Iterator[Line]:
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".parquet" | ".pq":
            return _parquet(path)
        case ".xlsx" | ".xlsm" | ".xls" | ".ods":
            return _workbook(path, smiles_column)
        case ".sdf" | ".sd" | ".mol":
            return _sdf(path)
        case ".smi" | ".smiles":
            return _smi(path)
    return _delimited(path, delimiter)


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
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except CalamineError as error:
        raise ZooError(f"{path} is damaged or is not a workbook: {error}") from None

    def has_header(sheet: list[list[Any]]) -> bool:
        top = ([str(cell).strip() for cell in row] for row in sheet[:HEADER_WITHIN])
        return any(structure_columns(cells, smiles_column) for cells in top)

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
