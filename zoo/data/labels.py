"""From columns of text to labels, and the kind of task that they imply."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.data.dataset import Kind
from zoo.errors import ZooError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "-"}
TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}
MOST_CLASSES = 100

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?")
_NUMBER_LIKE = re.compile(r"[<>≤≥~≈=(\s$€£]*[-+]?([.,]?[0-9]|inf(inity)?$)")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    rows: Sequence[int]  # each cell's row in the file

    def words(self) -> list[str]:
        """Lower case, and empty where the label is missing."""
        words = (cell.lower().replace("−", "-") for cell in self.cells)
        return ["" if word in MISSING else word for word in words]

    def error(self, index: int, cause: str) -> ZooError:
        return ZooError(
            f"Row {self.rows[index]}, column {self.name!r}: {self.cells[index]!r} {cause}"
        )


def read_labels(columns: Sequence[Column], kind: Kind | None) -> tuple[np.ndarray, Kind, list[str]]:
    """Labels [rows, targets] with NaN where missing, the kind of task, and its class names."""
    for column in columns:
        if not any(column.words()):
            raise ZooError(f"The column {column.name!r} has no labels.")
    if kind is None:
        kinds = {column.name: _kind_of(column) for column in columns}
        if len(set(kinds.values())) > 1:
            listed = ", ".join(f"{name} is {each}" for name, each in kinds.items())
            raise ZooError(f"The targets differ in kind: {listed}. Fit them apart, or set --task.")
        kind = kinds[columns[0].name]
    if kind == "multiclass":
        labels, classes = _classes(columns)
        return labels, kind, classes
    return np.stack([_numbers(column, kind) for column in columns], axis=1), kind, []


def _kind_of(column: Column) -> Kind:
    words = [word for word in column.words() if word]
    if all(word in TRUTH or re.fullmatch(r"[01]([.,]0*)?", word) for word in words):
        return "binary"
    return "regression" if any(map(_NUMBER_LIKE.match, words)) else "multiclass"


def _numbers(column: Column, kind: Kind) -> np.ndarray:
    """Commas are decimal if the column has no points, and one of them cannot mark thousands."""
    words = [str(TRUTH.get(word, word)) if kind == "binary" else word for word in column.words()]
    for index, word in enumerate(words):
        if word and not _NUMBER.fullmatch(word):
            raise column.error(
                index,
                "is not a plain number. Fix it, or for classes set --task multiclass.",
            )
    commas = [index for index, word in enumerate(words) if "," in word]
    if commas and any("." in word for word in words):
        raise column.error(
            commas[0], "has a comma where other rows have points. Use one or the other."
        )
    if commas and all(_THOUSANDS.fullmatch(words[index]) for index in commas):
        raise column.error(
            commas[0], "may have a decimal or a thousands comma. Use a point, or neither."
        )
    values = np.array([float(word.replace(",", ".") or "nan") for word in words])
    wrong = (
        np.isinf(values) if kind == "regression" else ~np.isin(values, (0, 1)) & ~np.isnan(values)
    )
    for index in np.flatnonzero(wrong)[:1]:
        raise column.error(index, "is infinite." if kind == "regression" else "is neither 0 nor 1.")
    return values


def _classes(columns: Sequence[Column]) -> tuple[np.ndarray, list[str]]:
    """Names that differ only in case are one class, shown as first spelled."""
    spelling: dict[str, str] = {}
    for column in columns:
        for index, word in enumerate(column.words()):
            if (
                word
                and spelling.setdefault(word, column.cells[index])
                and len(spelling) > MOST_CLASSES
            ):
                raise column.error(
                    index, f"is class name number {len(spelling)}. Is this the target?"
                )
    number = {word: float(n) for n, word in enumerate(sorted(spelling))}
    labels = [[number.get(word, np.nan) for word in column.words()] for column in columns]
    return np.array(labels).T, [spelling[word] for word in number]
