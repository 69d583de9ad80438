import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from helpers import REPOSITORY

from zoo import registry
from zoo.cli import app
from zoo.recipe import Recipe, Train
from zoo.run import read_job

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(language):
    return [
        b
        for page in PAGES
        for b in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


def test_python_snippets_run():
    """In a process of their own, since they register parts."""
    subprocess.run([sys.executable, "-c", "\n".join(blocks("python"))], check=True)


def test_commands_and_recipes_are_valid():
    commands = typer.main.get_command(app).commands
    lines = [
        shlex.split(line, comments=True) for block in blocks("sh") for line in block.splitlines()
    ]
    for _, name, *arguments in (words for words in lines if words[:1] == ["zoo"]):
        given = commands[name].make_context(name, arguments).params
        if name == "run":
            read_job(given["recipe"], given["overrides"] or ())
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
