import numpy as np
import pandas as pd
import pytest
import torch
from ogb.utils import smiles2graph
from rdkit import Chem

import zoo
from zoo.data import molecules
from zoo.data.flat import Flat
from zoo.data.molecules import featurize, featurize_stream

UNUSUAL = [
    "[Na+].[Cl-]",
    "[He]",
    "[H][H]",
    "[2H]C([2H])([2H])O",
    "[13CH4]",
    "*c1ccccc1",
    "[CH2]C",
    "N->[Pt](<-N)(Cl)Cl",
    "Cl[Pt@SP1](N)(N)Cl",
    "[Fe+6]",
    "C$C",
    "[H]/N=C(/C)CC",
    "Cc1cccc(Cl)c1-c1c(C)cccc1Br |wU:7.6|",
    "N[C@@H](C)C(=O)" * 80 + "O",
]


def assert_is_ogbs(smiles):
    flat, failures = featurize(smiles)
    canonical = [Chem.CanonSmiles(s) for row, s in enumerate(smiles) if row not in failures]
    theirs = [smiles2graph(text) for text in canonical]
    assert len(failures) <= len(smiles) // 200
    np.testing.assert_array_equal(flat.node_feat, np.concatenate([g["node_feat"] for g in theirs]))
    np.testing.assert_array_equal(flat.edge_feat, np.concatenate([g["edge_feat"] for g in theirs]))
    np.testing.assert_array_equal(flat.edges, np.concatenate([g["edge_index"].T for g in theirs]))


def test_unusual_molecules_have_ogbs_features():
    assert_is_ogbs(UNUSUAL)


@pytest.mark.parametrize(
    ("file", "stride"),
    [
        ("pcqm4mv2/valid_sample2988.csv", 1),
        ("moleculenet/HIV.csv.gz", 20),
        ("moleculenet/tox21.csv.gz", 3),
    ],
)
def test_real_molecules_have_ogbs_features(data, file, stride):
    assert_is_ogbs(pd.read_csv(data / file)["smiles"].tolist()[::stride])


@pytest.mark.parametrize(
    "spellings",
    [
        ["C[C@H](N)O", "O[C@@H](N)C |$;;;$|", " [H][C@@](C)(N)O\n"],
        ["CC(C)O", "[CH3:1][C@H:2]([CH3:3])[OH:4]", "[H]OC(C)C"],
        ["c1ccccc1", "C1=CC=CC=C1"],
        ["[Na+].CC(=O)[O-]", "[O-]C(C)=O.[Na+]"],
    ],
)
def test_spellings_give_one_graph(spellings):
    first, *others = map(zoo.from_smiles, spellings)
    for other in others:
        assert torch.equal(other.ndata["feat"], first.ndata["feat"])
        assert torch.equal(other.edata["feat"], first.edata["feat"])
        assert torch.equal(torch.stack(other.edges()), torch.stack(first.edges()))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no SMILES"),
        (None, "no SMILES"),
        (float("nan"), "no SMILES"),
        ("CC O", "space"),
        ("CC\nO", "space"),
        ("CCé", "character"),
        ("C1CC", "not valid"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("C" * 4097, "4,097 atoms"),
        ("C" * 10**6, "characters"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_unreadable_rows_keep_their_place(text, reason, capfd):
    flat, failures = featurize(["CC", text, "CCO"])
    assert flat.node_counts.tolist() == [2, 0, 3]
    assert reason in failures[1]
    with pytest.raises(zoo.ZooError, match=reason):
        zoo.from_smiles(text)
    assert capfd.readouterr() == ("", "")


def test_workers_give_the_same_graphs_in_order(monkeypatch):
    monkeypatch.setattr(molecules, "CHUNK", 3)
    monkeypatch.setattr(molecules, "PARALLEL_FROM", 6)
    joined = Flat.join(flat for flat, _ in featurize_stream(UNUSUAL))
    for got, want in zip(joined, featurize(UNUSUAL)[0], strict=True):
        np.testing.assert_array_equal(got, want)
