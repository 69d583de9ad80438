import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import result_of
from rdkit import Chem
from toy_datasets import SMILES

import zoo
from zoo.data.dataset import molecule_store
from zoo.train import trees

QUICK = ["train.epochs=2", "model.layers=2", "model.width=32"]
ODD = ["[Na+].[Cl-]", "[He]", "N->[Pt@SP1](<-N)(Cl)Cl", "*CC", "[2H]O[2H]", "[CH3:1][OH:2]"]


def table():
    count = lambda atom: np.array([text.upper().count(atom) for text in SMILES])  # noqa: E731
    rows = pd.DataFrame({"SMILES": SMILES, "<y>": 1000 + 50 * count("O"), "polar": count("N") > 0})
    rows["kind"] = np.array(["none", "one", "=many"])[count("O").clip(max=2)]
    rows["set"] = np.resize(["train", "Train", "train", "val", "test"], len(rows))
    return rows


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """An ensemble of two, on a file with two rows that cannot be read."""
    folder, rows = tmp_path_factory.mktemp("fitted"), table()
    rows.loc[[3, 10], "SMILES"] = "CC O", ""
    rows.to_csv(folder / "a.csv", index=False)
    changes = [*QUICK, "train.epochs=15", "train.batch_size=32"]
    zoo.fit(folder / "a.csv", "<y>", folder / "run", changes, ensemble=2, split_column="set")
    return folder / "run"


def test_a_fit_reports_in_the_targets_units(fitted):
    result, rows = result_of(fitted), table().query("set == 'test'")
    errors = np.abs(zoo.load(fitted).predict(rows["SMILES"])[:, 0] - rows["<y>"])
    assert result["metrics"]["test"]["mae"] == pytest.approx(errors.mean(), rel=1e-4)
    assert errors.mean() < result["trivial"]["test"]["mae"] / 2
    (half_width,) = result["interval"]["half_widths"]
    assert result["interval"]["test_coverage"] == (errors <= half_width).mean() > 0.7
    assert pd.read_csv(fitted / "unreadable.csv")["row"].tolist() == [5, 12]
    page = (fitted / "report.html").read_text()
    assert "<y>" not in page
    assert page.count("<figure>") == 12


def test_predict_keeps_every_row_and_cell(cli, fitted):
    lines = [["id", "smiles", "error"], ["007", "CCO", "=1+1"], ["-2", "CC O", ""], ["c", "", "x"]]
    lines += [["d", "C", "x", "extra"], *(["e", text, ""] for text in [*ODD, "OCC"])]
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    assert "3 could not be read" in cli("predict", fitted, "in.csv", "--out", "out.csv")
    out = pd.read_csv("out.csv", dtype={"id": str})
    added = ["pred_<y>", "lower_<y>", "upper_<y>", "uncertainty_<y>", "error"]
    assert list(out) == ["id", "smiles", "input_error", *added]
    assert out["id"].tolist() == [line[0] for line in lines[1:]]
    assert out["input_error"][0] == "'=1+1"
    assert (
        out["error"].notna().tolist() == out["pred_<y>"].isna().tolist() == [0, 1, 1, 1] + [0] * 7
    )
    members = [zoo.load(fitted / f"members/{n}").predict(["CCO"]).item() for n in (0, 1)]
    assert out["pred_<y>"].iloc[[0, -1]].tolist() == pytest.approx([np.mean(members)] * 2)
    assert out["uncertainty_<y>"][0] == pytest.approx(np.std(members), abs=1e-3)

    before = Path("out.csv").read_bytes()
    assert "Row 3" in cli("predict", fitted, "in.csv", "--out", "out.csv", "--strict", fails=True)
    assert Path("out.csv").read_bytes() == before
    Path("link.csv").symlink_to("in.csv")
    assert "also the input" in cli("predict", fitted, "in.csv", "--out", "link.csv", fails=True)


def test_embed(cli, fitted):
    Path("in.smi").write_text("CCO a\nxx b\n")
    cli("embed", fitted / "members/0", "in.smi", "--out", "out.tsv.gz")
    vectors = pd.read_csv("out.tsv.gz", sep="\t").filter(like="embedding_").to_numpy()
    np.testing.assert_allclose(
        vectors[:1], zoo.load(fitted / "members/0").embed(["OCC"]), atol=1e-5
    )
    assert np.isnan(vectors[1]).all()


@pytest.mark.parametrize(
    "smiles", ["OCC(C)(C)C#N", "[CH3:4][C@H:1]([CH3:2])[OH:3]", "[Na+].[O-]C", "C"]
)
def test_scores_add_up_and_follow_the_users_order(fitted, smiles):
    found = zoo.explain(fitted, smiles)
    assert found.scores.sum() == pytest.approx((found.prediction - found.baseline).item(), abs=1e-2)
    assert found.prediction == pytest.approx(zoo.load(fitted).predict([smiles])[0])
    np.testing.assert_allclose(found.attention.sum(axis=3), 1, atol=1e-5)
    molecule = Chem.MolFromSmiles(smiles)
    backwards = list(range(molecule.GetNumAtoms()))[::-1]
    respelled = Chem.RenumberAtoms(molecule, backwards)
    text = Chem.MolToSmiles(respelled, canonical=False)
    order = np.array(backwards)[json.loads(respelled.GetProp("_smilesAtomOutputOrder"))]
    np.testing.assert_allclose(zoo.explain(fitted, text).scores, found.scores[order], atol=1e-3)
    if "O" in found.atoms and "+" not in smiles:
        assert found.atoms[found.scores.argmax()] == "O"  # the target counts oxygens


@pytest.mark.parametrize("suffix", ["html", "svg", "png", "csv", "json"])
def test_explain_writes_each_form(cli, fitted, suffix):
    assert "2 O" in cli("explain", fitted / "members/0", "CCO", "--out", f"why.{suffix}")
    marker = {
        "html": b"Attention",
        "svg": b"<svg",
        "png": b"PNG",
        "csv": b"baseline",
        "json": b"attention",
    }
    assert marker[suffix] in Path(f"why.{suffix}").read_bytes()


def test_fine_tuning_keeps_the_architecture_and_the_new_units(cli, fitted):
    table().assign(z=lambda rows: rows["<y>"] / -1e4).to_csv("b.csv")
    arguments = ["b.csv", "--target", "z", "--split", "random", "--out", "run", "train.lr=2e-3"]
    cli("fit", *arguments, "model.dropout=0.05", "--init", fitted / "members/0")
    assert zoo.load("run").model.width == 32
    assert zoo.load("run").model.spec["encoder"]["dropout"] == 0.05
    assert zoo.load("run").predict(["OCCO"]).item() == pytest.approx(-0.11, abs=0.005)


@pytest.mark.parametrize(("target", "kind"), [("polar", "binary"), ("kind", "multiclass")])
@pytest.mark.parametrize("model", ["trees", "graphormer_fit"])
def test_classification(cli, target, kind, model):
    table().to_csv("a.csv")
    changes = ["trees.rounds=30"] if model == "trees" else [*QUICK, "train.epochs=15"]
    options = f"a.csv --target {target} --split random --model {model} --out run"
    assert f"Task: {kind}" in cli("fit", *options.split(), *changes)
    assert min(result_of("run")["metrics"]["test"].values()) > 0.85
    Path("in.smi").write_text("OCCO\n")
    zoo.predict("run", "in.smi", "out.csv")
    predicted = pd.read_csv("out.csv")[f"pred_{target}"].item()
    assert predicted == "'=many" if kind == "multiclass" else predicted < 0.5


def test_saved_trees_predict_as_sklearn_does(monkeypatch):
    from sklearn.ensemble import HistGradientBoostingRegressor as Regressor

    fits, fit = [], Regressor.fit
    monkeypatch.setattr(
        Regressor, "fit", lambda self, *a, **k: fits.append((self, k)) or fit(self, *a, **k)
    )
    table().assign(y=lambda rows: rows["SMILES"].str.len()).to_csv("a.csv")
    result = zoo.fit("a.csv", "y", "run", ["trees.rounds=20"], model="trees", split="random")
    ((model, valid),) = fits
    error = np.abs(model.predict(valid["X_val"]) - valid["y_val"]).mean()
    assert result["metrics"]["valid"]["mae"] == pytest.approx(error)
    assert {path.name for path in Path("run/model").iterdir()} == {
        "config.json",
        "model.safetensors",
    }


def test_the_trees_inputs_are_the_same_from_workers(monkeypatch):
    store, _ = molecule_store(table()["SMILES"].tolist())
    inputs = store, np.arange(len(store))[::-1], ["MolWt"]
    alone = trees.table_of(*inputs)
    monkeypatch.setattr(trees, "PARALLEL_FROM", 1)
    np.testing.assert_array_equal(trees.table_of(*inputs), alone)


def test_compare_and_folds(cli):
    table()[:120].to_csv("a.csv")
    cli(
        "compare",
        *["a.csv", "--target", "polar", "--split", "random", "--out", "all", "trees.rounds=5"],
        *QUICK,
    )
    assert pd.read_csv("all/table.csv")["model"].tolist()[::4] == ["trees", "graphormer_fit"]
    summary = zoo.fit("a.csv", "<y>", "folds", QUICK, folds=3)
    assert summary["rows"][0]["seeds"] == 3
    assert (
        len({result_of(run)["trivial"]["test"]["mae"] for run in Path("folds").glob("*/seed*")})
        == 3
    )


def test_a_target_with_one_class_in_a_split_is_named(cli):
    table().assign(rare=lambda rows: rows.index < 2).to_csv("a.csv")
    printed = cli(
        "fit",
        *[
            "a.csv",
            "--target",
            "polar",
            "--target",
            "rare",
            "--split-column",
            "set",
            "--out",
            "run",
        ],
        *QUICK,
    )
    assert "Left out of the test mean, having one class or no labels there: rare" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target polr", "Did you mean 'polar'"),
        ("--target polar --target kind", "differ in kind"),
        ("--target polar --split-column kind", "Row 2, column 'kind'"),
        ("--target polar --strict", "The first is row 4"),
        ("--target polar --split best", "'scaffold', 'random' or 'kfold'"),
        ("--target polar --split random --folds 3", "only one of"),
        ("--target kind --task regression", "Row 2, column 'kind'"),
    ],
)
def test_mistakes_are_named(cli, options, message):
    table().replace(SMILES[2], "C1").to_csv("a.csv")
    assert message in cli("fit", "a.csv", "--out", "run", *options.split(), fails=True)
    assert not Path("run").exists()
