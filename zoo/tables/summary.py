"""A table's figures and notes, as data."""

from statistics import mean, stdev
from typing import Any, NamedTuple

from zoo.recipe import Recipe, TreeRecipe
from zoo.tables.table import Row, Table

SPLITS = ("train", "valid", "test")

Summary = dict[str, Any]


class Cell(NamedTuple):
    recipe: Recipe | TreeRecipe
    result: dict[str, Any] = {}
    error: str | None = None


def summarise(table: Table, cells: dict[str, list[Cell]]) -> Summary:
    done = [cell for seeds in cells.values() for cell in seeds if cell.result]
    metric = done[0].result["metric"] if done else ""
    rows = [
        _row(name, row, cells.get(name, []), metric) for name, row in table.shown_rows().items()
    ]
    trivial: dict[str, list[float]] = {}  # it varies only between folds
    for cell in done:
        for split, scores in cell.result["trivial"].items():
            trivial.setdefault(split, []).append(scores[metric])
    notes = [table.note] if table.note else []
    notes += ["Each seed is one fold of a cross-validation."] * table.seed_is_fold
    notes += _differences(table, done[0]) if table.paper and done else []
    notes += [f"{row['label']}: {error}" for row in rows for error in row["errors"]]
    notes += left_out_notes(done[0].result) if done else []
    return {
        "title": table.title,
        "metric": metric,
        "published_split": table.paper.split if table.paper else None,
        "rows": rows,
        "trivial": {split: mean(values) for split, values in trivial.items()},
        "notes": notes,
        "failed": sum(len(row["errors"]) for row in rows),
    }


def left_out_notes(result: dict[str, Any]) -> list[str]:
    return [
        f"Left out of the {split} mean, having one class or no labels there: {', '.join(targets)}."
        for split, targets in result["left_out"].items()
    ]


def _row(name: str, row: Row, cells: list[Cell], metric: str) -> dict[str, Any]:
    results = [cell.result for cell in cells if cell.result]
    scores = {}
    for split in SPLITS:
        if values := [r["metrics"][split][metric] for r in results if split in r["metrics"]]:
            scores[split] = {"mean": mean(values), "sd": stdev(values) if values[1:] else None}
    return {
        "name": name,
        "label": row.label or name,
        "quoted": row.quoted,
        "parameters": results[0]["parameters"] if results else row.published_parameters,
        "scores": scores,
        "seeds": len(results),
        "seconds": mean(result["seconds"] for result in results) if results else None,
        "published": row.published,
        "errors": [f"seed {cell.recipe.seed} failed: {cell.error}" for cell in cells if cell.error],
    }


def _differences(table: Table, cell: Cell) -> list[str]:
    assert table.paper
    paper, notes = table.paper, []
    data, graphs = cell.recipe.data.name, cell.result["graphs"]
    if (data, graphs) != (paper.data, paper.graphs):
        notes.append(
            f"The data differs: ours is {data} ({graphs:,} graphs), and the published figures are "
            f"for {paper.data} ({paper.graphs:,}), so they are not comparable."
        )
    if changes := table.changes():
        settings = ", ".join(f"{key}={value}" for key, value in changes.items())
        notes.append(f"The budget or settings differ from the published runs: {settings}.")
    if paper.seeds and paper.seeds != len(table.seeds):
        notes.append(f"The published figures are over {paper.seeds} seeds.")
    return notes
