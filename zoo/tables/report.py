"""A table's report.html."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from zoo import pages
from zoo.models import saving
from zoo.tables.formats import METRIC_NAMES, grid
from zoo.tables.summary import Cell, Summary
from zoo.tables.table import Table
from zoo.train.folder import RunFolder

SPATIAL_TABLE = "biases.spatial.weight"
DISTANCES_SHOWN = 12

Runs = dict[str, list[RunFolder]]  # by the row's label


def write_report(table: Table, summary: Summary, cells: dict[str, list[Cell]]) -> None:
    runs = {
        table.rows[name].label or name: folders
        for name, seeds in cells.items()
        if (folders := [RunFolder(cell.recipe.out) for cell in seeds if cell.result])
    }
    blocks = [pages.table(grid(summary)), *map(pages.paragraph, summary["notes"])]
    with pages.plot_style():
        blocks += [*curves(runs, summary["metric"]), *_spatial_biases(runs)]
    pages.write_page(table.out / "report.html", table.title, blocks)


def curves(runs: Runs, metric: str) -> Iterator[str]:
    """One colour for each row, and one line for each of its seeds."""
    logs = {label: [run.read_log() for run in folders] for label, folders in runs.items()}
    logs = {label: seeds for label, seeds in logs.items() if any(seeds)}  # trees have none
    if not logs:
        return
    valid = f"valid_{metric}", f"validation {METRIC_NAMES.get(metric, metric)}"
    figure = Figure((11, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw(left, logs, ("step", "step"), ("loss", "training loss"))
    _draw(right, logs, ("step", "step"), valid, legend=True)
    yield pages.heading("Learning curves") + pages.plot(figure, "Loss and score by step")
    figure = Figure((8, 3.8), layout="constrained")
    _draw(figure.subplots(), logs, ("seconds", "training time (s)"), valid, legend=True)
    yield pages.heading("Error against training time") + pages.plot(figure, "Score by time")


def _draw(
    axes: Any, logs: dict[str, Any], x: tuple[str, str], y: tuple[str, str], legend: bool = False
) -> None:
    palette = colormaps["tab10" if len(logs) <= 10 else "tab20"]
    handles, values = [], []
    for number, seeds in enumerate(logs.values()):
        for log in seeds:
            points = np.array([(line[x[0]], line[y[0]]) for line in log if y[0] in line])
            marker = "o" if len(points) < 12 else None
            (line,) = axes.plot(*points.T, color=palette(number % 20), lw=1.2, marker=marker, ms=3)
            values += list(points[len(points) // 8 :, 1])
        handles.append(line)
    # The first few points would flatten the rest.
    margin = 0.05 * (np.ptp(values) or 1)
    axes.set(xlabel=x[1], ylabel=y[1], ylim=(min(values) - margin, max(values) + margin))
    if legend and len(logs) > 1:
        axes.legend(handles, list(logs), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _spatial_biases(runs: Runs) -> Iterator[str]:
    tables = {
        label: weights[SPATIAL_TABLE].numpy()
        for label, folders in runs.items()
        if SPATIAL_TABLE in (weights := saving.read_weights(folders[0].model))
    }
    if tables:
        yield pages.heading("Learned spatial bias")
        yield pages.paragraph(
            "What each head adds to attention at each distance, in the first seed; red attends "
            "more. ∞ is between fragments. A distance that the data lacks keeps its initial value."
        )
    for label, table in tables.items():
        near = table[1 : DISTANCES_SHOWN + 2]
        shown, figure = np.concatenate([near, table[:1]]).T, Figure((5, 3.4), layout="constrained")
        axes, limit = figure.subplots(), np.abs(shown).max()
        image = axes.imshow(shown, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        axes.set_xticks(range(len(near) + 1), [*map(str, range(len(near))), "∞"])
        axes.set(title=label, xlabel="distance", ylabel="head")
        axes.locator_params("y", integer=True)
        figure.colorbar(image)
        yield pages.plot(figure, f"Spatial bias of {label}")
