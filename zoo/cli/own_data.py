"""The commands for a chemist's own files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from zoo.cli.commands import Overrides, Plugins, app, load_plugins

File = Annotated[Path, Argument(help="CSV, TSV (or their gzip), Parquet, xlsx, SDF or .smi.")]
Saved = Annotated[Path, Argument(help="A run's folder, or its model/.")]
Targets = Annotated[
    list[str], Option("--target", help="The column to learn. Repeat it for several.")
]
OutFolder = Annotated[Path, Option(help="The folder to write.")]
OutTable = Annotated[Path, Option(help="The .csv or .tsv to write; add .gz to compress it.")]
SmilesColumn = Annotated[
    str | None, Option(help="The structure column, if it is not called smiles.")
]
Delimiter = Annotated[str | None, Option(help="The character between cells, if it is misjudged.")]
Strict = Annotated[bool, Option("--strict", help="Fail at a row that cannot be read.")]
Task = Annotated[str | None, Option(help="regression, binary or multiclass. By default, inferred.")]
Split = Annotated[str | None, Option(help="scaffold (the default) or random.")]
SplitColumn = Annotated[str | None, Option(help="A column of train, valid and test.")]
Folds = Annotated[int | None, Option(help="Cross-validate with this many folds.")]


@app.command()
def fit(
    context: Context, file: File, target: Targets, out: OutFolder, overrides: Overrides = None,
    model: Annotated[str | None, Option(help="A model's name, or trees.")] = None,
    init: Annotated[Path | None, Option(help="A saved or imported model to fine-tune.")] = None,
    ensemble: Annotated[int, Option(help="Train this many, for an uncertainty column.")] = 1,
    task: Task = None, split: Split = None, split_column: SplitColumn = None, folds: Folds = None,
    smiles_column: SmilesColumn = None, delimiter: Delimiter = None, strict: Strict = False,
    plugins: Plugins = None,
) -> None:  # fmt: skip
    """Train a model on your file, and write a report."""
    from zoo.cli import display
    from zoo.own_data import fitting

    display.result(fitting.fit(**_given(context)), out)


@app.command()
def compare(
    context: Context, file: File, target: Targets, out: OutFolder, overrides: Overrides = None,
    models: Annotated[list[str] | None, Option("--model", help="Repeat it to choose the rows.")] = None,
    seeds: Annotated[int, Option(help="Runs of each model.")] = 1,
    task: Task = None, split: Split = None, split_column: SplitColumn = None, folds: Folds = None,
    smiles_column: SmilesColumn = None, delimiter: Delimiter = None, strict: Strict = False,
    plugins: Plugins = None,
) -> None:  # fmt: skip
    """Train several models and a tree baseline on one split, and print one table."""
    from zoo.cli import display
    from zoo.own_data import fitting

    display.result(fitting.compare(**_given(context)), out)


def _given(context: Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if value not in (None, (), [])}


@app.command()
def predict(
    model: Saved, file: File, out: OutTable, smiles_column: SmilesColumn = None,
    delimiter: Delimiter = None, strict: Strict = False, plugins: Plugins = None,
) -> None:  # fmt: skip
    """Add predictions to every row of a file."""
    from zoo.infer import streaming

    load_plugins(plugins)
    streaming.predict(
        model, file, out, smiles_column=smiles_column, delimiter=delimiter, strict=strict
    )


@app.command()
def embed(
    model: Saved, file: File, out: OutTable, smiles_column: SmilesColumn = None,
    delimiter: Delimiter = None, strict: Strict = False, plugins: Plugins = None,
) -> None:  # fmt: skip
    """Add the model's vector for each molecule to every row of a file."""
    from zoo.infer import streaming

    load_plugins(plugins)
    streaming.embed(
        model, file, out, smiles_column=smiles_column, delimiter=delimiter, strict=strict
    )


@app.command()
def explain(
    model: Saved,
    smiles: str,
    out: Annotated[Path | None, Option(help="A .html, .svg, .png, .csv or .json to write.")] = None,
    plugins: Plugins = None,
) -> None:
    """Score each atom's share of a prediction."""
    from zoo.cli import display
    from zoo.infer import explanation

    load_plugins(plugins)
    display.table(explanation.explain(model, smiles, out).grid())


@app.command("import")
def import_weights(
    source: Annotated[str, Argument(help="A Hugging Face name or folder, or a fairseq .pt file.")],
    out: OutFolder,
) -> None:
    """Convert published Graphormer weights to a saved model."""
    from zoo.infer import importing

    print(f"Saved in {importing.import_weights(source, out)}")
