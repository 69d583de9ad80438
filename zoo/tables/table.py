"""A table recipe, and the run recipes of its cells."""

import re
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt

from zoo.errors import ZooError, unknown
from zoo.recipe import FREE_KEYS, Job, Recipe, Section, TreeRecipe, parse_run
from zoo.recipe_files import Tree, flatten, merge

RUN_KEYS = ("data", "model", "train", "init", "pretrain", "trees")


class Row(Section):
    """Its other keys are changes to the table's base recipe."""

    model_config = ConfigDict(extra="allow")
    label: str | None = None
    published: str | None = None
    published_parameters: PositiveInt | None = None
    quoted: bool = False


class Paper(Section):
    """Where the published figures come from."""

    data: str
    graphs: PositiveInt
    split: Literal["valid", "test"]
    seeds: PositiveInt | None = None


class Table(Job):
    title: str = "Results"
    note: str | None = None
    paper: Paper | None = None
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]
    seed_is_fold: bool = False
    base: Tree = {}
    rows: Annotated[dict[str, Row], Field(min_length=1)]
    only: list[str] | None = None
    # Derived by `of`:
    every_row: Tree = {}  # the run keys at the top level, such as train.steps on the command line
    edits: Tree = {}  # the overrides of `base` and `rows`

    @classmethod
    def of(cls, tree: Tree, overrides: Tree) -> "Table":
        known = {*cls.model_fields, *RUN_KEYS} - {"every_row", "edits"}
        for key in tree.keys() - known:
            raise unknown("key of a table:", key, known)
        every_row = {key: tree.pop(key) for key in RUN_KEYS if key in tree}
        edits = {key: overrides[key] for key in ("base", "rows") if key in overrides}
        table = cls.parse(tree | {"every_row": every_row, "edits": edits})
        for name in set(table.only or ()) - table.rows.keys():
            raise unknown("row", name, table.rows)
        if len(set(table.seeds)) < len(table.seeds):
            raise ZooError(f"seeds={table.seeds} names a seed twice.")
        if len({_folder_name(name) for name in table.rows}) < len(table.rows):
            raise ZooError("Two rows' names differ only in case or punctuation. Rename one.")
        if len({repr(seeds[0].data) for seeds in table.cells().values()}) > 1:
            raise ZooError("A table's rows must share their data. Set it in base.")
        return table

    def changes(self) -> Tree:
        """The settings in which the rows differ from their own recipes."""
        return {
            key: value
            for key, value in flatten(self.every_row | self.edits).items()
            if not any(f".{key}".endswith(f".{free}") for free in FREE_KEYS - {"init"})
        }

    def shown_rows(self) -> dict[str, Row]:
        return {name: row for name, row in self.rows.items() if name in (self.only or self.rows)}

    def cells(self) -> dict[str, list[Recipe | TreeRecipe]]:
        """For each row that is run, a recipe for each seed."""
        rows = {name: row for name, row in self.shown_rows().items() if not row.quoted}
        return {name: [self._cell(name, seed) for seed in self.seeds] for name in rows}

    def _cell(self, name: str, seed: int) -> Recipe | TreeRecipe:
        row = self.rows[name].model_extra or {}
        # A row that is a whole recipe, as one with `extends` is, takes nothing from the base.
        tree = row if row.keys() >= {"data", "model", "train"} else merge(self.base, row)
        every_row, folder = dict(self.every_row), self.out / _folder_name(name)
        if not tree.get("pretrain"):  # these two concern only the rows that are fine-tuned
            every_row.pop("pretrain", None)
            if any(getattr(other, "pretrain", None) for other in self.rows.values()):
                every_row.pop("init", None)
        edits = {k: v for k, v in self.edits.get("rows", {}).get(name, {}).items() if k in RUN_KEYS}
        tree = merge(merge(tree, every_row), edits)
        if self.seed_is_fold:
            tree = merge(tree, {"data": {"fold": seed}})
        for key in ("model", "train") if "trees" in row else ("trees",):
            tree.pop(key, None)
        if isinstance(tree.get("pretrain"), dict):  # once for all seeds
            tree["pretrain"] = {"out": folder / "pretrain", **tree["pretrain"]}
        own: dict[str, Any] = {"out": folder / f"seed{seed}", "seed": seed}
        own["plugins"] = [*self.plugins, *tree.get("plugins", [])]
        try:
            return parse_run(tree | own)
        except ZooError as error:
            raise ZooError(f"Row {name}: {error}") from None


def _folder_name(row: str) -> str:
    return re.sub(r"\W+", "_", row.lower())
