"""What a graph's `ndata["feat"]` and `edata["feat"]` hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.errors import ZooError

# The number of categories in each integer column, or the number of float columns, or () for none.
Columns = tuple[int, ...] | int


@dataclass(frozen=True)
class Features:
    nodes: Columns = ()
    edges: Columns = ()

    @classmethod
    def of(cls, value: "Features | Mapping[str, Any]") -> "Features":
        if isinstance(value, Features):
            return value
        from pydantic import PositiveInt, TypeAdapter

        sides = dict[str, tuple[PositiveInt, ...] | PositiveInt]
        try:
            return cls(**TypeAdapter(sides).validate_python(value))
        except (ValueError, TypeError):
            raise ZooError(
                f"features={value!r} should look like {{'nodes': [28], 'edges': 3}}: a list of "
                "category counts, or a number of float columns."
            ) from None


OGB_FEATURES = Features(nodes=(119, 5, 12, 12, 10, 6, 6, 2, 2), edges=(5, 6, 2))


def checked_columns(
    values: np.ndarray | None, rows: int, columns: Columns, where: str
) -> np.ndarray:
    """The values as [rows, columns] of int64 or float32. No features is one constant category."""
    if not columns:
        return np.zeros((rows, 1), np.int64)
    count, dtype = (columns, "float32") if isinstance(columns, int) else (len(columns), "int64")
    if rows == 0:
        return np.zeros((0, count), dtype)
    if values is None:
        raise ZooError(f"The graph has no {where}; the model expects {count} columns there.")
    if values.size != rows * count:
        raise ZooError(f"{where} has shape {values.shape}; the model expects {(rows, count)}.")
    values = values.reshape(rows, count)
    if isinstance(columns, int):
        if not np.isfinite(values).all():
            raise ZooError(f"{where} holds a NaN or an infinity.")
    elif values.dtype.kind == "f":
        raise ZooError(
            f"{where} holds floats; the model expects integer categories. See features=."
        )
    elif (outside := (values < 0) | (values >= np.array(columns))).any():
        row, column = np.argwhere(outside)[0]
        raise ZooError(
            f"{where} has {values[row, column]} in column {column}; "
            f"the model knows 0 to {columns[column] - 1} there."
        )
    return values.astype(dtype, copy=False)
