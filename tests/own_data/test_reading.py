"""Files as people save them."""

import gzip
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

import zoo
from zoo.data.labels import Column, read_labels
from zoo.data.molecule_file import MoleculeFile
from zoo.data.molecules import featurize
from zoo.registry import lookup

ROWS = [["007", "C/C=C\\C#N", "1.5"], ["8", "CC |$;R$|", "-2.25"], ["9", "CCO", ""]]
CLEAN = "id,smiles,y\n" + "".join(",".join(row) + "\n" for row in ROWS)
TEXTS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": 'id;SMILES;y\n007;C/C=C\\C#N;1,5\n8;"CC |$;R$|";-2,25\n9;CCO;NA\n',
    "spaces": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "SMILES of batch 7\n\n" + CLEAN,
    "padded title": "Batch 7,,\n" + CLEAN,
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "short last row": CLEAN.removesuffix(",\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "other name": CLEAN.replace("smiles", "Canonical_SMILES"),
}


def labels_of(cells, kind=None):
    return read_labels([Column("y", cells, range(2, 2 + len(cells)))], kind)


def assert_reads_as_clean(path):
    source = MoleculeFile(path)
    rows = list(source)
    assert [[row.cells[0], source.smiles(row)] for row in rows] == [row[:2] for row in ROWS]
    labels = labels_of([row.cells[source.column("y")] for row in rows])[0]
    np.testing.assert_array_equal(labels[:, 0], [1.5, -2.25, np.nan])


@pytest.mark.parametrize("name", TEXTS)
def test_text_files(name):
    Path("a[1].csv").write_bytes(TEXTS[name].encode())
    Path("a.csv.gz").write_bytes(gzip.compress(TEXTS[name].encode()))
    assert_reads_as_clean("a[1].csv")
    assert_reads_as_clean("a.csv.gz")


def test_xlsx_and_parquet():
    table = pd.DataFrame(ROWS, columns=["id", "smiles", "y"]).assign(y=[1.5, -2.25, None])
    with pd.ExcelWriter("a.xlsx") as book:
        table[["id"]].to_excel(book, sheet_name="cover")
        table.to_excel(book, sheet_name="data", index=False, startrow=2)
    assert_reads_as_clean("a.xlsx")
    duckdb.from_df(table.astype({"id": object, "smiles": object})).write_parquet("a.parquet")
    assert_reads_as_clean("a.parquet")


def test_a_bad_cell_is_no_header_and_a_huge_one_stops_nothing():
    smiles = ["CC", "not_a_smiles", "C" * 200_000, "O"]
    pd.DataFrame({"smiles": smiles}).to_csv("a.csv")
    source = MoleculeFile("a.csv")
    assert [source.smiles(row) for row in source] == smiles


def test_smi():
    Path("a.smi").write_text("CC O\r\n\nCC |$;R$| two words\nCCO\n")
    assert [row.cells for row in MoleculeFile("a.smi")] == [
        ["CC", "O"],
        ["CC |$;R$|", "two words"],
        ["CCO", ""],
    ]


def test_an_sdf_gives_the_graph_that_its_smiles_gives():
    smiles = ["C[C@H](N)C(=O)O", "C/C=C/Cl", "[Na+].[O-]C(C)=O", "[13CH3]O", "c1ccc2[nH]ccc2c1"]
    blocks = [Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles(text))) for text in smiles]
    blocks.insert(1, Chem.MolToMolBlock(Chem.MolFromSmiles("C[Si](C)(C)C")).replace("Si", "F "))
    records = (
        f"{block}>  <y>  (1)\n{n}\n\n> <SMILES>\nC\n\n$$$$\n" for n, block in enumerate(blocks)
    )
    Path("a.sdf").write_text("".join(records), newline="\r\n")
    source = MoleculeFile("a.sdf")
    rows = list(source)
    assert [row.cells[source.column("y")] for row in rows] == list("012345")
    assert [bool(row.error) for row in rows] == [False, True, False, False, False, False]
    ours = featurize([source.smiles(row) for row in rows if not row.error])[0]
    for got, want in zip(ours, featurize(smiles)[0], strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("file", "rows", "unreadable"),
    [
        ("sdf/solubility.train.sdf.gz", 1025, 0),
        ("smi/nci_first_5K.smi", 4999, 8),
        ("moleculenet/BBBP.csv", 2050, 11),
        ("pcqm4mv2/train_first1999_cxsmiles_3d.csv.gz", 1999, 0),
        ("moleculenet/bace.csv.gz", 1513, 0),
    ],
)
def test_real_files(data, file, rows, unreadable):
    source = MoleculeFile(data / file)
    flat, failures = featurize([source.smiles(row) for row in source])
    assert (len(flat.node_counts), len(failures)) == (rows, unreadable)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"name,y\nCC,1\n", r"no column called 'smiles'.*\['name', 'y'\]"),
        (b"SMILES,parent smiles\nC,C\n", "Row 1 .* 2 structure columns: SMILES, parent smiles"),
        (b'smiles,y\nC,1\n"CC,2\nCCC,3\n', "Row 3 .* stray quote"),
        ("smiles,µM\nC,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_ambiguous_files_are_named(content, message):
    Path("a.csv").write_bytes(content)
    with pytest.raises(zoo.ZooError, match=message):
        list(MoleculeFile("a.csv"))


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["0", "1.0", "n/a"], "binary", [0, 1, np.nan]),
        (["TRUE", "false"], "binary", [1, 0]),
        (["0", "1", "2"], "regression", [0, 1, 2]),
        (["1,234", "0,5", "−1e-2"], "regression", [1.234, 0.5, -0.01]),
        (["low", "High", "high", ""], "multiclass", [1, 0, 0, np.nan]),
    ],
)
def test_the_task_is_inferred(cells, kind, values):
    labels, found, _ = labels_of(cells)
    assert found == kind
    np.testing.assert_array_equal(labels[:, 0], values)


@pytest.mark.parametrize(
    "cell", [">10", "1,234", "5 nM", "inf", "1e999", "1_000", "inactive", "2024-01-02"]
)
@pytest.mark.parametrize("other", ["7", "7.5"])
def test_an_ambiguous_label_is_named(cell, other):
    with pytest.raises(zoo.ZooError, match=f"Row 3, column 'y': '{cell}'"):
        labels_of([other, cell])


def test_the_scaffold_split_is_ogbs(data):
    root = data / "ogb/ogbg_molbace"
    ours = lookup("dataset", "file")(root / "mapping/mol.csv.gz", ["Class"]).splits
    for part, rows in lookup("dataset", "ogbg-molbace")(root).splits.items():
        assert ours[part].tolist() == sorted(rows)


def test_folds_test_each_row_once_and_keep_duplicates_together():
    chains = ["C" * n + "O" for n in range(1, 21)]
    pd.DataFrame({"smiles": chains + [s[::-1] for s in chains], "y": range(40)}).to_csv("a.csv")
    folds = [
        lookup("dataset", "file")("a.csv", ["y"], split="kfold", fold=n).splits for n in range(5)
    ]
    assert sorted(np.concatenate([fold["test"] for fold in folds])) == list(range(40))
    assert all(set(rows % 20) == set(rows[rows < 20]) for fold in folds for rows in fold.values())
    with pytest.raises(zoo.ZooError, match=r"leaves no train rows\. Use --split random"):
        lookup("dataset", "file")("a.csv", ["y"])
