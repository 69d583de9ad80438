import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import MOLECULES, REPOSITORY, write_hugging_face
from rdkit import Chem

from zoo import registry
from zoo.recipe import Recipe, Train
from zoo.run import read_job
from zoo.tables.table import Table

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# These install, time things, or need a cluster.
NOT_RUN = ("make ", "export ", ".venv-bench/", "python -m benchmarks.gpu", "torchrun ", "srun ")
SHORTENED = {
    "run": ["train={steps: 2, batch_size: 8, devices: 1}", "model={layers: 2, width: 32}"],
    "fit": ["train.steps=2"],
    "compare": ["train.steps=2", "trees.rounds=2"],
}


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in pages for block in pattern.findall(page.read_text())]


def test_python_snippets_run():
    """In a process of their own, since they register parts."""
    subprocess.run([sys.executable, "-c", "\n".join(blocks("python"))], check=True)


@pytest.fixture
def files_of_a_reader(data):
    """What the pages' commands take for granted."""
    assay = pd.read_csv(data / "moleculenet/bace.csv.gz", nrows=80)[["smiles", "pIC50"]]
    assay.to_csv("assay.csv", index=False)
    assay[["smiles"]].to_csv("library.csv", index=False)
    with Chem.SDWriter("library.sdf") as library:
        for smiles in MOLECULES:
            library.write(Chem.MolFromSmiles(smiles))
    Path("mine.py").write_text(blocks("python", [REPOSITORY / "docs/extending.md"])[0])
    write_hugging_face(Path("clefourrier/graphormer-base-pcqm4mv2"), "post_norm")
    shutil.copytree(REPOSITORY / "recipes", "recipes")


def little_data(job, root):
    runs = [job]
    if isinstance(job, Table):
        runs = [seeds[0] for seeds in job.cells().values()]
        yield "seeds=[0]"
    yield "data.limit=200" if runs[0].data.name == "qm9_gap" else f"data.root={root}"
    if any(run.pretrain for run in runs):
        yield "pretrain={data.limit: 200, train.steps: 1, model: {layers: 2, width: 32}}"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks("sh", [p])], ids=lambda p: p.name)
def test_commands_run(page, cli, root, files_of_a_reader):
    """In the page's order, with little data and two steps of training."""
    for line in "".join(blocks("sh", [page])).splitlines():
        if line.startswith(NOT_RUN):
            continue
        program, *words = shlex.split(line.replace("python -m zoo.run", "zoo run"), comments=True)
        assert program == "zoo"
        words += SHORTENED.get(words[0], [])
        if words[0] == "run":
            words += little_data(read_job(words[1]), root)
        cli(*words)
        assert "--out" not in words or Path(words[words.index("--out") + 1]).exists()


def test_recipes_are_valid():
    for text in blocks("yaml"):
        Path("example.yaml").write_text(text)
        assert read_job("example.yaml").out.name == "example"


def test_every_key_preset_and_part_is_described():
    text = "".join(page.read_text() for page in PAGES)
    names = [*(f"train.{key}" for key in Train.model_fields), *Recipe.model_fields]
    for kind in ("model", *registry.PART_KINDS):
        for name, entry in registry.entries(kind).items():
            if kind == "model" or entry.__module__.startswith("zoo."):
                names += [name, *(registry.parameters(entry) if kind != "model" else ())]
    assert {name for name in names if f"`{name}" not in text} <= {"graph_vector_only"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
