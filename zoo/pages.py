"""Self-contained HTML pages. Every function here escapes the text that it is given."""

import io
from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from html import escape
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from zoo.files import write_text

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff }
h2 { margin-top: 2.2rem }
table { font-size: 14px; border-collapse: collapse; font-variant-numeric: tabular-nums;
        display: block; overflow-x: auto }
th, td { padding: .3rem .55rem; text-align: right; border-bottom: 1px solid #ddd;
         white-space: nowrap }
th { border-bottom: 2px solid #222; white-space: normal }
th:first-child, td:first-child { text-align: left }
p { color: #555; overflow-wrap: anywhere }
img { max-width: 100% }
figure { display: inline-block; vertical-align: top; margin: .4rem; max-width: 15.5rem }
figcaption { font-size: 13px; overflow-wrap: anywhere }
"""


def plot_style() -> AbstractContextManager[None]:
    """Around code that draws. A $ in a user's label is then a dollar sign."""
    return rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    )


def write_page(path: Path, title: str, blocks: Iterable[str]) -> None:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    head += '<meta name="viewport" content="width=device-width, initial-scale=1">'
    body = "\n".join([f"<h1>{escape(title)}</h1>", *blocks])
    page = f'<html lang="en">\n<head>{head}</head>\n<body>\n{body}\n</body>\n</html>'
    write_text(path, f"<!doctype html>\n{page}\n")


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(lines: Sequence[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(
        ["<table>", row(lines[0], "th"), *(row(line, "td") for line in lines[1:]), "</table>"]
    )


def picture(svg: str, description: str) -> str:
    source = "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
    return f'<img src="{source}" alt="{escape(description)}">'


def captioned(image: str, caption: str) -> str:
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def plot(figure: Figure, description: str) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return picture(svg.getvalue(), description)
