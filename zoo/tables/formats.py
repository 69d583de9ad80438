"""A table's summary as cells of text, Markdown, CSV and LaTeX."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any

from zoo.files import write_csv, write_text
from zoo.tables.summary import SPLITS, Summary, left_out_notes

METRIC_NAMES = {"mae": "MAE", "rmse": "RMSE", "rocauc": "ROC-AUC", "ap": "AP"}
_TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX |= {"±": r"$\pm$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}"}


def grid(summary: Summary) -> list[list[str]]:
    """The header, then the rows."""
    metric = METRIC_NAMES.get(summary["metric"], summary["metric"])
    splits = [split for split in SPLITS if split in summary["trivial"]]
    header = ["Model", "Parameters", *(f"{s.title()} {metric}" for s in splits), "Seeds", "Time"]
    lines = [[*header, f"Published {summary['published_split'] or ''}".strip()]]
    for row in summary["rows"]:
        status = " (quoted)" if row["quoted"] else " (failed)" if row["errors"] else ""
        lines.append(
            [
                row["label"] + status,
                f"{row['parameters']:,}" if row["parameters"] else "",
                *(_mean_and_sd(row["scores"].get(split)) for split in splits),
                "" if row["quoted"] else str(row["seeds"]),
                "" if row["seconds"] is None else str(timedelta(seconds=round(row["seconds"]))),
                row["published"] or "",
            ]
        )
    if splits:
        label = "Mean predictor" if summary["metric"] in ("mae", "rmse") else "Constant predictor"
        lines.append([label, "", *(_figure(summary["trivial"][s]) for s in splits), "", "", ""])
    return lines if any(line[-1] for line in lines[1:]) else [line[:-1] for line in lines]


def score_grid(result: dict[str, Any]) -> list[list[str]]:
    """One run's scores, beside those of a predictor that ignores the molecule."""
    metrics = list(result["metrics"]["valid"])
    names = [METRIC_NAMES.get(metric, metric) for metric in metrics]
    lines = [["Split", *names, *(f"Trivial {name}" for name in names)]]
    for split, scores in result["metrics"].items():
        values = [each.get(m) for each in (scores, result["trivial"][split]) for m in metrics]
        lines.append([split, *("" if value is None else _figure(value) for value in values)])
    return lines


def score_notes(result: dict[str, Any]) -> list[str]:
    notes = left_out_notes(result)
    if "test_coverage" in (interval := result.get("interval", {})):
        notes.append(
            f"The {interval['level']:.0%} prediction intervals, calibrated on the validation rows, "
            f"cover {interval['test_coverage']:.1%} of the test labels."
        )
    return notes


def _figure(value: float) -> str:
    return f"{value:.4f}" if value >= 0.01 or not value else f"{value:.3g}"


def _mean_and_sd(score: dict[str, Any] | None) -> str:
    if score is None:
        return ""
    mean, sd = score["mean"], score["sd"]
    if sd is None:
        return _figure(mean)
    return f"{_figure(mean)} ± {_figure(sd)}" if mean < 0.01 else f"{mean:.4f} ± {sd:.4f}"


def write_formats(folder: Path, summary: Summary) -> None:
    write_text(folder / "table.md", markdown(summary))
    write_text(folder / "table.tex", latex(summary))
    write_csv(folder / "table.csv", _records(summary))


def markdown(summary: Summary) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*|<\[&]|\b_)", r"\\\1", " ".join(text.split()))

    header, *rows = [[*map(escape, line)] for line in grid(summary)]
    lines = [
        f"| {' | '.join(line)} |" for line in [header, [":--", *["--:"] * len(header[1:])], *rows]
    ]
    notes = [f"- {escape(note)}" for note in summary["notes"]]
    return "\n".join([f"# {escape(summary['title'])}", "", *lines, "", *notes]).rstrip() + "\n"


def latex(summary: Summary) -> str:
    def escape(text: str) -> str:
        return re.sub(
            r"[\\~^±<>|\[&%$#_{}]", lambda m: _TEX.get(m[0], "\\" + m[0]), " ".join(text.split())
        )

    header, *rows = [" & ".join(map(escape, line)) + r" \\" for line in grid(summary)]
    caption = escape(" ".join([summary["title"] + ".", *summary["notes"]]))
    columns = "l" + "r" * (len(grid(summary)[0]) - 1)
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


def _records(summary: Summary) -> list[list[Any]]:
    scores = [(split, statistic) for split in SPLITS for statistic in ("mean", "sd")]
    plain = ["parameters", "seeds", "seconds", "published"]
    records = [["model", "status", "metric", *(f"{a}_{b}" for a, b in scores), *plain, "notes"]]
    for row in summary["rows"]:
        status = "quoted" if row["quoted"] else "failed" if row["errors"] else "run"
        values = [row["scores"].get(split, {}).get(statistic) for split, statistic in scores]
        values += [row[key] for key in plain]
        records.append(
            [row["label"], status, summary["metric"], *values, " ".join(summary["notes"])]
        )
    return records
