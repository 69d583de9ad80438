import subprocess
import sys
from pathlib import Path

import pytest

import zoo
from zoo import recipe_files
from zoo.recipe import Recipe
from zoo.run import read_job


@pytest.mark.parametrize("name", recipe_files.bundled_recipes())
def test_every_bundled_recipe_is_valid(name):
    assert read_job(name).out == Path("runs", name).resolve()


def test_the_papers_settings():
    train = read_job("recipes/graphormer_pcqm4m.yaml").train
    assert (train.steps, train.batch_size, train.lr, train.clip) == (10**6, 1024, 2e-4, 5)
    assert (train.warmup * train.steps, train.betas, train.weight_decay) == (
        60_000,
        (0.9, 0.999),
        0,
    )


def test_extends_and_overrides():
    Path("mine").mkdir()
    Path("mine/base.yaml").write_text("extends: quickstart\ntrain: {lr: 1e-4}\nplugins: [a.py]")
    Path("mine/top.yaml").write_bytes(b"\xef\xbb\xbfextends: base.yaml\r\nmodel.layers: 2\r\n")
    recipe = read_job("mine/top.yaml", ["train.steps=1e3", "train.betas=[.8, 0.9]", "out=007"])
    assert (recipe.train.lr, recipe.train.steps, recipe.train.epochs) == (1e-4, 1000, None)
    assert (recipe.train.betas, recipe.model.options) == ((0.8, 0.9), {"layers": 2})
    assert (recipe.out.name, recipe.plugins) == ("007", [Path("mine/a.py").resolve()])


def test_a_resolved_recipe_reads_back_the_same():
    recipe = read_job("graphormer_molhiv", ["data.root=somewhere", "data.note='1e3'"])
    assert recipe.pretrain.data.options == {"root": "somewhere"}
    Path("resolved.yaml").write_text(recipe_files.dump(recipe.tree()))
    assert read_job("resolved.yaml") == recipe
    assert isinstance(recipe, Recipe)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.learning=1", "In train: Unknown key 'learning'"),
        ("train.epoch=1", "Did you mean 'epochs'"),
        ("sead=1", "Did you mean 'seed'"),
        ("train.lr=fast", "train.lr='fast'"),
        ("train.lr=-1", "greater than 0"),
        ("train.steps=true", "In train.steps: true is not"),
        ("train.precision=half", "'bf16'"),
        ("train=3", "train should hold keys"),
        ("train.lr", "key=value"),
        ("train.betas=[1", "not valid YAML"),
        ("model.name=gcm", "Did you mean 'gcn'"),
        ("model.layer=3", "Did you mean 'layers'"),
        ("model.outputs=3", "comes from the dataset"),
        ("data.name=qm9", "Did you mean 'qm9_gap'"),
        ("data.limt=3", "Did you mean 'limit'"),
        ("train.accelerator=cuda train.devices=99", "torch finds"),
        ("plugins=[absent.py]", "not a Python file"),
        ("init=absent", "no saved model"),
    ],
)
def test_mistakes_are_named_before_any_work(cli, override, message):
    assert message in cli("run", "quickstart", *override.split(), fails=True)
    assert not Path("runs").exists()


LAUGHS = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: recipe.yaml", "circle"),
        ("seed: 1\nseed: 2", "set twice"),
        ("- a list", "should hold keys"),
        ("", "should hold keys"),
        ("seed: !!python/object/apply:os.mkdir [made]", "not valid YAML"),
        ("seed: !!int many", "not valid YAML"),
        ("seed: " + "[" * 5000 + "]" * 5000, "limit"),
        ("a: &a [*a]", "limit"),
        (LAUGHS, "limit"),
        (MERGES, "limit"),
        ("#" * 300_000, "limit"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_files_are_refused(text, message):
    Path("recipe.yaml").write_text(text)
    with pytest.raises(zoo.ZooError, match=message):
        read_job("recipe.yaml")


def test_help_and_recipe_errors_do_not_import_torch():
    code = """
import sys
from zoo.cli import main
for arguments in (["--help"], ["run", "table1", "train.lr=x"]):
    try:
        main(arguments)
    except SystemExit:
        assert not {"torch", "numpy", "dgl"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
