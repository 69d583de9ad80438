"""Draw the README's plot from the ZINC table in docs/results.md. Run it in the repository's root."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

OURS, PUBLISHED = "#1f6feb", "#57606a"


def zinc_rows():
    section = Path("docs/results.md").read_text(encoding="utf-8").partition("## ZINC")[2]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].replace("*", "").splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def draw(rows):
    figure = Figure((7.5, 3), layout="constrained")
    axes = figure.subplots()
    errors = [float(row["Test MAE"].split()[0]) for row in rows]
    names = [f"{row['Model']}, {row['Minutes']} min" for row in rows]
    axes.barh(names, errors, 0.62, color=OURS, label="zoo, on one CPU core")
    for y, error in enumerate(errors):
        axes.text(0.006, y, f"{error:.3f}", color="white", va="center")
    quoted = [(float(r["Published"].split()[0]), y) for y, r in enumerate(rows) if r["Published"]]
    style = {"marker": "D", "color": PUBLISHED, "edgecolor": "white", "s": 45, "zorder": 2}
    axes.scatter(*zip(*quoted, strict=True), label="published, at full length", **style)
    axes.set_xlabel("test MAE on ZINC-12k (lower is better)")
    axes.invert_yaxis()
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right", reverse=True)
    return figure


if __name__ == "__main__":
    with rc_context({"svg.hashsalt": "zoo"}):  # the same file each time
        draw(zinc_rows()).savefig("docs/zinc.svg", metadata={"Date": None, "Creator": None})
