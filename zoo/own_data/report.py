"""The page that ends a fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from zoo import pages
from zoo.data.dataset import Dataset
from zoo.files import write_csv
from zoo.infer.drawing import draw
from zoo.infer.predictor import load
from zoo.tables.formats import score_grid, score_notes
from zoo.tables.report import curves
from zoo.train.folder import RunFolder
from zoo.train.inputs import load_dataset
from zoo.train.metrics import scorable

TARGETS_PLOTTED, WORST_SHOWN = 12, 12


def write_report(job: Any, result: dict[str, Any]) -> None:
    data, predictor = load_dataset(job.data), load(job.out)
    split = "test" if "test" in result["metrics"] else "valid"
    rows = data.rows(split)
    labels, predicted = data.labels[rows], predictor.values(data.store, rows)
    runs = [RunFolder(path) for path in (job.out, *sorted(job.out.glob("members/*")))]
    sizes = ", ".join(f"{len(data.rows(part)):,} {part}" for part in data.splits)
    blocks = [
        pages.paragraph(f"A {data.kind} task. Rows: {sizes}, {result['unreadable']:,} unreadable."),
        pages.table(score_grid(result)),
        *map(pages.paragraph, score_notes(result)),
    ]
    with pages.plot_style():
        blocks += curves({"model": [run for run in runs if run.read_log()]}, result["metric"])
        blocks += [
            pages.heading(f"Predictions for the {split} rows"),
            _plot(data, labels, predicted),
        ]
    blocks += [pages.heading("The worst errors"), *_worst(data, rows, predicted)]
    pages.write_page(job.out / "report.html", ", ".join(data.targets[:TARGETS_PLOTTED]), blocks)
    parts = sorted((*data.origin(row), part) for part, each in data.splits.items() for row in each)
    write_csv(job.out / "split.csv", [("row", "smiles", "split"), *parts])


def _plot(data: Dataset, labels: np.ndarray, predicted: np.ndarray) -> str:
    from sklearn.metrics import roc_curve

    if data.kind == "regression":
        return _parity(data, labels, predicted)
    names = list(data.targets)
    if data.kind == "multiclass":  # each class against the rest
        names = [f"{target}: {name}" for target in names for name in data.classes]
        each = labels[..., None] == np.arange(len(data.classes))
        labels = np.where(np.isnan(labels)[..., None], np.nan, each).reshape(len(labels), -1)
        predicted = predicted.reshape(len(labels), -1)
    figure = Figure((6.5, 4), layout="constrained")
    axes, lines = figure.subplots(), {}
    for t in np.flatnonzero(scorable(labels, "rocauc"))[:TARGETS_PLOTTED]:
        known = ~np.isnan(labels[:, t])
        (lines[names[t]],) = axes.plot(
            *roc_curve(labels[known, t], predicted[known, t])[:2], lw=1.2
        )
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    axes.legend(lines.values(), lines, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return pages.plot(figure, "ROC curves")


def _parity(data: Dataset, labels: np.ndarray, predicted: np.ndarray) -> str:
    count = min(len(data.targets), TARGETS_PLOTTED)
    columns, rows = min(count, 3), -(-count // 3)
    figure = Figure((3.7 * columns, 3.7 * rows), layout="constrained")
    for t in range(count):
        axes = figure.add_subplot(rows, columns, t + 1)
        axes.scatter(
            labels[:, t], predicted[:, t], s=9, alpha=0.6, lw=0, rasterized=len(labels) > 2000
        )
        axes.axline((predicted[0, t],) * 2, slope=1, color="grey", ls=":")
        axes.set(xlabel="measured", ylabel="predicted")
        axes.set_title(data.targets[t], fontsize=10)
    return pages.plot(figure, "Predicted against measured")


def _worst(data: Dataset, rows: np.ndarray, predicted: np.ndarray) -> Iterator[str]:
    labels = data.labels[rows]
    if data.kind == "multiclass":
        truth = np.nan_to_num(labels).astype(int)[..., None]
        errors = 1 - np.take_along_axis(predicted, truth, 2)[..., 0] + 0 * labels
    else:  # relative to each target's spread
        spread = (
            np.nanstd(data.labels[data.rows("train")], axis=0) if data.kind == "regression" else 1
        )
        errors = np.abs(predicted - labels) / spread
    errors = np.nan_to_num(errors, nan=-1)
    for index in np.argsort(-errors.max(axis=1))[:WORST_SHOWN]:
        t, (number, smiles) = errors[index].argmax(), data.origin(rows[index])
        if data.kind == "multiclass":
            shown = data.classes[int(labels[index, t])], data.classes[predicted[index, t].argmax()]
        else:
            shown = f"{labels[index, t]:.4g}", f"{predicted[index, t]:.4g}"
        caption = f"Row {number}, {data.targets[t]}: measured {shown[0]}, predicted {shown[1]}"
        yield pages.captioned(pages.picture(draw(smiles), smiles), caption)
