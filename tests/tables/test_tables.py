import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import result_of

import zoo
from zoo.run import read_job
from zoo.train.experiment import check

SMALL = ["train.steps=2", "train.batch_size=8", "seeds=[0]", "model.layers=2"]
TABLE = """
title: <b>Mine</b> & 50%
base: {extends: quickstart, data.limit: 300, train.steps: 4, model: {layers: 2, width: 32}}
seeds: [0, 1]
rows:
  one: {label: "=1+1 | <script>$x$", published: 0.5 ± 0.1}
  gcn: {model.name: gcn}
  cited: {quoted: true, published: "0.25", published_parameters: 1000}
"""


@pytest.mark.parametrize(
    ("name", "rows", "extra"),
    [
        ("table1", 10, "model.width=32"),
        ("table2", 7, "model.width=32 pretrain={train.steps:_1,model:_{layers:_2,width:_32}}"),
        ("table3", 7, "model.width=32 pretrain={train.steps:_1,model:_{layers:_2,width:_32}}"),
        ("table4", 10, ""),
        ("table5", 7, "model.width=32"),
        ("table_pcqm4mv2", 6, "model.width=32"),
        ("table3_short", 4, "pretrain={data.limit:_200,train.steps:_1,model.layers:_2}"),
        ("table4_short", 6, ""),
        ("table1_qm9", 11, "data.limit=200"),
        ("table5_qm9", 7, "data.limit=200"),
        ("demo", 3, "data.limit=200"),
    ],
)
def test_every_row_of_every_table_runs(cli, root, name, rows, extra):
    extra = [word.replace(":_", ": ") for word in extra.split()]
    printed = cli("run", name, *SMALL, *extra, f"data.root={root}", "out=table")
    table = pd.read_csv("table/table.csv")
    assert len(table) == rows
    assert table["valid_mean"].notna().tolist() == (table["status"] == "run").tolist()
    if name != "demo":
        assert "The data differs" in printed
        assert "train.steps=2" in Path("table/table.md").read_text()


def test_the_ablations_full_model_is_the_comparisons_graphormer():
    """docs/results.md gives the same three runs for both."""
    runs = [
        read_job("table5_qm9").cells()["via_bias"],
        read_job("table1_qm9").cells()["Graphormer"],
    ]
    for ablated, compared in zip(*runs, strict=True):
        assert ablated.model_dump(exclude={"out", "model"}) == compared.model_dump(
            exclude={"out", "model"}
        )
        assert check(ablated).spec == check(compared).spec


def test_figures_formats_and_reruns(cli):
    Path("mine.yaml").write_text(TABLE)
    cli("run", "mine.yaml", "out=t")
    scores = [result_of(f"t/gcn/seed{seed}")["metrics"]["test"]["mae"] for seed in (0, 1)]
    shown = f"{np.mean(scores):.4f} ± {np.std(scores, ddof=1):.4f}"
    markdown, tex, page = (
        Path("t", f).read_text() for f in ("table.md", "table.tex", "report.html")
    )
    assert shown in markdown
    assert shown in page
    assert shown.replace("±", r"$\pm$") in tex
    assert "| cited (quoted) | 1,000 |" in markdown

    assert r"=1+1 \| \<script>" in markdown
    assert r"\& 50\%" in tex
    assert pd.read_csv("t/table.csv")["model"][0].startswith("'=1+1")
    assert "<script>" not in page
    assert len(re.findall('src="data:', page)) == len(re.findall("src=|href=", page)) == 3

    written = Path("t/gcn/seed0/checkpoint.pt").stat().st_mtime_ns
    assert cli("run", "mine.yaml", "out=t", "seeds=[0,1,2]").count("already finished") == 4
    assert Path("t/gcn/seed0/checkpoint.pt").stat().st_mtime_ns == written

    before = Path("t/table.md").read_text()
    assert "train.lr was 0.002" in cli("run", "mine.yaml", "out=t", "train.lr=1", fails=True)
    assert Path("t/table.md").read_text() == before


def test_a_failed_cell_shows_its_cause_and_the_rest_go_on(cli):
    Path("mine.yaml").write_text(TABLE)
    cli("run", "mine.yaml", "out=t", "rows.one.model.width=50", "seeds=[0]", fails=True)
    assert pd.read_csv("t/table.csv")["status"].tolist() == ["failed", "run", "quoted"]
    assert "not a multiple of heads" in Path("t/table.md").read_text()
    assert json.loads(Path("t/table.json").read_text())["failed"] == 1
    assert zoo.run_recipe("mine.yaml", out="t", seeds=[0])["failed"] == 0


def test_an_override_of_one_row_beats_the_tables_own_budget():
    cells = read_job("table1_qm9", ["rows.GCN.train.steps=7"]).cells()
    assert (cells["GCN"][0].train.steps, cells["GIN"][0].train.steps) == (7, None)


def test_a_dry_run_lists_the_cells_and_writes_nothing(cli):
    Path("mine.yaml").write_text(TABLE)
    printed = cli("run", "mine.yaml", "train.steps=100000", "--dry-run")
    times = re.findall(r"(?:one|gcn) +[01] +100,000 +(\d+:\d\d:\d\d)", printed)
    assert len(times) == 4
    assert min(times) > "0:00:10"
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed=1", "Did you mean 'seeds'"),
        ("only=[gnc]", "Did you mean 'gcn'"),
        ("rows.gcn.train.lrr=1", "Row gcn: In train: Unknown key 'lrr'"),
        ("rows.gnc.train.lr=1", "Did you mean 'gcn'"),
        ("rows.gcn.data.limit=100", "share their data"),
    ],
)
def test_mistakes_are_named(cli, override, message):
    Path("mine.yaml").write_text(TABLE)
    assert message in cli("run", "mine.yaml", override, fails=True)
