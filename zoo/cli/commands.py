"""The commands. Each imports what it needs when it runs, so that --help is quick."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Graphormer and its baselines. Add --debug to any command to see tracebacks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes, such as train.steps=100.")
]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", help="A Python file that registers your own parts.")
]


@app.command()
def run(
    recipe: Annotated[str, Argument(help="A YAML file, or a bundled recipe's name.")],
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the runs and estimate their time.")
    ] = False,
) -> None:
    """Run a recipe: one model, an ensemble or a whole table. The same command resumes."""
    from zoo.cli import display
    from zoo.run import read_job, run_job

    job = read_job(recipe, overrides or ())
    if dry_run:
        return display.plan(job)
    display.result(run_job(job), job.out)


@app.command("list")
def list_entries(
    kind: Annotated[str | None, Argument(help="Only these, such as model or recipe.")] = None,
    plugins: Plugins = None,
) -> None:
    """List the models, parts, datasets and recipes."""
    from zoo.cli import display

    load_plugins(plugins)
    display.entries(kind)


def load_plugins(plugins: list[Path] | None) -> None:
    from zoo.registry import load_plugin

    for plugin in plugins or ():
        load_plugin(plugin)
