import os
import pickle
import zipfile

import dgl
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import MOLECULES, result_of, small_pcqm

import zoo
from benchmarks.data import write_zinc
from zoo.data.datasets.qm9 import TABLE
from zoo.registry import lookup


def load(name, **options):
    return lookup("dataset", name)(**options)


def test_the_bundled_data_is_all_of_qm9(data):
    ours, source = pd.read_csv(TABLE), pd.read_csv(data / "qm9/qm9.csv.gz")
    assert ours["smiles"].equals(source["smiles"])
    np.testing.assert_allclose(ours["gap"], source["gap"] * 27.211386, atol=6e-5)
    assert ours["split"].value_counts().to_dict() == {
        "train": 110_831,
        "valid": 10_000,
        "test": 10_000,
    }


def test_a_store_is_a_dgl_dataset():
    store = zoo.Dataset.from_smiles(MOLECULES * 2, range(16), {"train": [0], "valid": [1]}).store
    assert isinstance(store, dgl.data.DGLDataset)
    assert len(list(store)) == 16
    assert torch.equal(store[3].ndata["feat"], zoo.from_smiles(MOLECULES[3]).ndata["feat"])
    assert store.batch(np.array([1, 0])).batch_num_nodes().tolist() == [1, 3]


@pytest.mark.parametrize(("version", "name"), [(1, "pcqm4m"), (2, "pcqm4mv2")])
def test_the_papers_recipe_runs_on_ogbs_layout(data, cli, tmp_path, version, name):
    folder = small_pcqm(tmp_path, version, bad_row=[5, 218])
    changes = f"data.name={name} train.steps=2 train.batch_size=16 model.layers=2 model.width=64"
    printed = cli("run", "graphormer_pcqm4m", f"data.root={tmp_path}", "out=run", *changes.split())
    assert "2 of 240 rows could not be read (row 5: Explicit valence" in printed
    unreadable = pd.read_csv("run/unreadable.csv")
    test = "test" if version == 1 else "test-dev"
    assert unreadable[["row", "split"]].values.tolist() == [[5, "train"], [218, test]]

    rows, splits = pd.read_csv(folder / "raw/data.csv.gz"), load(name, root=folder).splits
    with pytest.warns(UserWarning, match="row 5"):
        predicted = zoo.load("run").predict(rows["smiles"])[:, 0]
    error = np.abs(predicted - rows["homolumogap"])[splits["valid"]].mean()
    assert result_of("run")["metrics"].keys() == {"train", "valid"}
    assert result_of("run")["metrics"]["valid"]["mae"] == pytest.approx(error, abs=1e-5)

    file = "y_pred_pcqm4m.npz" if version == 1 else "y_pred_pcqm4m-v2_test-dev.npz"
    submitted = np.load(f"run/{file}")["y_pred"]
    predicted[218] = rows["homolumogap"][splits["train"]].drop(5).mean()
    assert submitted.dtype == np.float32
    np.testing.assert_allclose(submitted, predicted[splits[test]], atol=1e-5)


def test_splits_saved_by_numpy_1_load(data, tmp_path):
    file = small_pcqm(tmp_path, 2) / "split_dict.pt"
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(b"numpy._core" in content for content in members.values())
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"numpy._core", b"numpy.core"))
    assert len(load("pcqm4mv2", root=tmp_path).splits["train"]) == 192


def test_splits_cannot_run_code(data, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    torch.save({"train": MakesAFolder()}, small_pcqm(tmp_path, 2) / "split_dict.pt", pickle)
    with pytest.raises(zoo.ZooError, match="more than arrays"):
        load("pcqm4mv2", root=tmp_path)
    assert not (tmp_path / "made").exists()


def test_molhiv_is_whole(data):
    hiv = load("ogbg-molhiv", root=data / "ogb")
    assert [len(hiv.rows(part)) for part in ("train", "valid", "test")] == [32_901, 4_113, 4_113]
    assert (hiv.labels.sum(), hiv.store.sizes.max(), hiv.targets) == (1443, 222, ["HIV_active"])


def test_ogbs_graphs_and_scores(data):
    from ogb.graphproppred import Evaluator
    from ogb.utils import smiles2graph

    root = data / "ogb/ogbg_molbace"
    bace, smiles = (
        load("ogbg-molbace", root=root),
        pd.read_csv(root / "mapping/mol.csv.gz")["smiles"],
    )
    ours, theirs = bace.store[77], smiles2graph(smiles[77])
    assert ours.ndata["feat"].tolist() == theirs["node_feat"].tolist()
    assert ours.edata["feat"].tolist() == theirs["edge_feat"].tolist()
    assert torch.stack(ours.edges()).tolist() == theirs["edge_index"].tolist()

    changes = {"data": {"name": "ogbg-molbace", "root": str(root)}, "train.steps": 3}
    result, test = zoo.run_recipe("quickstart", changes, out="run"), bace.splits["test"]
    predicted = zoo.load("run").predict([bace.store[row] for row in test])
    expected = Evaluator("ogbg-molbace").eval({"y_true": bace.labels[test], "y_pred": predicted})
    assert result["metrics"]["test"]["rocauc"] == pytest.approx(expected["rocauc"], abs=1e-3)


def test_zinc_has_the_official_graphs(data, tmp_path):
    zinc = load("zinc", root=write_zinc(tmp_path / "zinc"))
    assert [len(rows) for rows in zinc.splits.values()] == [10_000, 1_000, 1_000]
    assert zinc.store.sizes.mean() == pytest.approx(23.16, abs=0.01)
    expected = pd.read_csv(data / "zinc12k/test.csv")["logP_SA_cycle_normalized"]
    np.testing.assert_allclose(zinc.labels[zinc.splits["test"], 0], expected, atol=1e-5)


def test_enzymes_trains(data):
    source = {"name": "tu", "dataset": "ENZYMES", "root": str(data / "tu")}
    result = zoo.run_recipe("quickstart", {"data": source, "train.steps": 2}, out="run")
    saved = zoo.load("run")
    assert (result["graphs"], result["metric"], len(saved.task.classes)) == (600, "accuracy", 6)
    assert saved.features == zoo.Features(nodes=18 + 3)
    with pytest.raises(zoo.ZooError, match="not trained on SMILES"):
        saved.predict(["CCO"])


def test_any_dgl_dataset_trains():
    arguments = {"num_graphs": 160, "min_num_v": 10, "max_num_v": 20}
    source = {"name": "dgl", "dataset": "MiniGCDataset", "arguments": arguments}
    result = zoo.run_recipe(
        "quickstart", {"data": source, "train.epochs": 60, "train.eval_every": 20}
    )
    assert result["metrics"]["train"]["accuracy"] > 0.6  # of 8 shapes, with no features at all


def test_duplicates_do_not_straddle_a_random_split():
    chains = ["C" * n + "O" for n in range(1, 41)]
    dataset = zoo.Dataset.from_smiles(chains + [text[::-1] for text in chains], range(80))
    for rows in dataset.splits.values():
        assert len(rows) >= 8
        assert set(rows[rows < 40] + 40) == set(rows[rows >= 40])


def test_overlapping_splits_are_refused():
    with pytest.raises(zoo.ZooError, match="both train and valid"):
        zoo.Dataset.from_smiles(MOLECULES, range(8), {"train": [0, 1], "valid": [1, 2]})
