"""The keys of a recipe. docs/recipes.md describes each one."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from zoo.errors import ZooError, unknown
from zoo.recipe_files import Tree

Fraction = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
AbsolutePath = Annotated[
    Path,
    BeforeValidator(lambda path: str(path) if isinstance(path, int) else path),
    AfterValidator(lambda path: path.expanduser().resolve()),
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Metric = Literal["mae", "rmse", "rocauc", "ap", "accuracy"]

# These may change between one start of a run and the next. Data is compared by content.
FREE_KEYS = frozenset(
    {"out", "plugins", "init", "data.root", "data.url", "data.file"}
    | {"train.accelerator", "train.devices", "train.workers"}
    | {"train.log_every", "train.tensorboard", "train.checkpoint_every"}
)


class Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and cls.model_config.get("extra") != "allow":
            for key in values.keys() - cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return values

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_a_number(cls, value: Any, field: ValidationInfo) -> Any:
        if (
            isinstance(value, bool)
            and cls.model_fields[str(field.field_name)].annotation is not bool
        ):
            raise ZooError(f"{str(value).lower()} is not a value that it takes.")
        return value

    @classmethod
    def parse(cls, tree: Tree) -> Self:
        try:
            return cls.model_validate(tree)
        except ValidationError as error:
            raise ZooError("\n".join(map(_describe, error.errors()))) from None

    def tree(self) -> Tree:
        return self.model_dump(mode="json")


def _describe(problem: Any) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"The recipe needs {where}."
    if problem["type"] == "value_error":
        return f"{f'In {where}: ' if where else ''}{problem['ctx']['error']}"
    if problem["type"] == "model_type":
        return f"{where} should hold keys and values, not {problem['input']!r}."
    return f"{where}={problem['input']!r}: {problem['msg']}."


class Named(Section):
    """A registered model or dataset. Its other keys are that entry's options."""

    model_config = ConfigDict(extra="allow")
    name: str

    @model_validator(mode="before")
    @classmethod
    def _allow_a_bare_name(cls, values: Any) -> Any:
        return {"name": values} if isinstance(values, str) else values

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Flag(Section):
    passes: PositiveInt = 3
    step_size: PositiveFloat = 1e-3
    radius: NonNegativeFloat = 0.0


class Train(Section):
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    min_steps: PositiveInt = 1
    batch_size: PositiveInt = 256
    accumulate: PositiveInt = 1
    max_pairs: PositiveInt | None = None

    optimizer: Literal["adamw", "adam", "muon"] = "adamw"
    lr: PositiveFloat = 1e-3
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    eps: PositiveFloat = 1e-8
    weight_decay: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = None
    flag: Flag | None = None
    average: Fraction = 0.0

    schedule: Literal["linear", "step", "plateau", "constant"] = "linear"
    warmup: Fraction = 0.06
    decay_every: Annotated[float, Field(gt=0, le=1)] = 0.3
    decay_factor: Annotated[float, Field(gt=0, lt=1)] = 0.5
    patience: NonNegativeInt = 10
    min_lr: NonNegativeFloat = 0.0
    early_stop: PositiveInt | None = None

    loss: Literal["l1", "mse"] = "l1"
    metric: Metric | None = None
    scale_targets: bool = True
    eval_every: PositiveInt | None = None
    eval_from: Fraction = 0.0

    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    devices: PositiveInt = 1
    workers: NonNegativeInt | None = None
    log_every: PositiveInt = 50
    checkpoint_every: PositiveInt | None = None
    tensorboard: bool = False

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ZooError("set either steps or epochs.")
        return self


class Job(Section):
    """What every kind of recipe has."""

    out: AbsolutePath
    plugins: list[AbsolutePath] = []


class Recipe(Job):
    """One training run."""

    seed: Seed = 0
    data: Named
    model: Named
    train: Train
    init: AbsolutePath | None = None
    pretrain: "Recipe | None" = None

    @model_validator(mode="before")
    @classmethod
    def _complete_pretraining(cls, values: Any) -> Any:
        """It runs inside this run's folder, on the same devices and with the same data root."""
        if not isinstance(values, dict) or not isinstance(first := values.get("pretrain"), dict):
            return values
        if values.get("init"):
            raise ZooError("Set either init or pretrain.")
        first = {"out": f"{values.get('out')}/pretrain", **first}
        for section, key in [("data", "root"), ("train", "accelerator"), ("train", "devices")]:
            ours, theirs = values.get(section), first.get(section)
            if isinstance(ours, dict) and isinstance(theirs, dict) and key in ours:
                first[section] = {key: ours[key], **theirs}
        return values | {"pretrain": first}


class Trees(Section):
    rounds: PositiveInt = 1000
    lr: PositiveFloat = 0.05
    leaf_size: PositiveInt = 10
    metric: Metric | None = None


class TreeRecipe(Job):
    """The gradient-boosted baseline."""

    seed: Seed = 0
    data: Named
    trees: Trees


def parse_run(tree: Tree) -> Recipe | TreeRecipe:
    return TreeRecipe.parse(tree) if "trees" in tree else Recipe.parse(tree)


class Member(Section):
    """A saved model, or the recipe that makes it."""

    model: AbsolutePath | None = None
    recipe: Annotated[Recipe | TreeRecipe | None, BeforeValidator(lambda r: r and parse_run(r))] = (
        None
    )
    weight: PositiveFloat = 1.0

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.model is None) == (self.recipe is None):
            raise ZooError("set either model or recipe.")
        return self


class EnsembleRecipe(Job):
    """A weighted mean of saved models, scored on a dataset."""

    data: Named
    ensemble: Annotated[list[Member], Field(min_length=1)]
