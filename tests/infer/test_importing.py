import os
import shutil
import threading
from argparse import Namespace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import dgl
import numpy as np
import pytest
import torch
from helpers import RECORDED, write_hugging_face

import zoo
from benchmarks.check_import import SMILES, random_weights


def assert_matches(folder, form):
    np.testing.assert_allclose(
        zoo.load(folder).predict(SMILES), RECORDED[form]["outputs"], atol=1e-4
    )


@pytest.mark.parametrize("form", RECORDED)
def test_a_hugging_face_folder_gives_transformers_outputs(cli, form):
    write_hugging_face(Path("source"), form, safetensors=form == "pre_norm")
    cli("import", "source", "--out", "ours")
    assert_matches("ours", form)
    assert "already holds" in cli("import", "source", "--out", "ours", fails=True)


def test_by_name_from_a_loopback_hub(monkeypatch, tmp_path):
    write_hugging_face(Path("owner/pcqm/resolve/main"), "post_norm")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    try:
        assert_matches(zoo.import_weights("owner/pcqm", "ours"), "post_norm")
        with pytest.raises(zoo.ZooError, match="Could not download"):
            zoo.import_weights("owner/absent", "other")
    finally:
        server.shutdown()
        server.server_close()


class CopiesAFile:
    def __reduce__(self):
        return shutil.copy, ("checkpoint.pt", "made")


def test_a_fairseq_checkpoint_is_read_and_not_run():
    weights = random_weights(RECORDED["pre_norm"]["shapes"])
    weights["encoder.embed_out.weight"] = weights.pop("classifier.classifier.weight")
    weights["encoder.lm_output_learned_bias"] = weights.pop("classifier.lm_output_learned_bias")
    weights["encoder.masked_lm_pooler.bias"] = torch.zeros(32)
    settings = {"model": Namespace(multi_hop_max_dist=3, pre_layernorm=True)}
    extra = {"best": np.float64(0.1), "meter": CopiesAFile()}
    torch.save({"model": weights, "cfg": settings, "extra_state": extra}, "checkpoint.pt")
    assert_matches(zoo.import_weights("checkpoint.pt", "ours"), "pre_norm")
    assert not Path("made").exists()
    torch.save({"model": {}}, "empty.pt")
    with pytest.raises(zoo.ZooError, match="not a whole Graphormer"):
        zoo.import_weights("empty.pt", "other")


def test_imported_weights_can_be_fine_tuned(data):
    write_hugging_face(Path("source"), "post_norm")
    zoo.import_weights("source", "ours")
    file = data / "moleculenet/SAMPL.csv"
    result = zoo.fit(
        file, "expt", "run", ["train.epochs=6", "train.lr=3e-3"], init="ours", split="random"
    )
    assert result["metrics"]["test"]["mae"] < result["trivial"]["test"]["mae"]


@pytest.mark.skipif("ZOO_PCQM4MV2_WEIGHTS" not in os.environ, reason="needs the published weights")
def test_the_published_weights_give_the_published_outputs():
    """transformers' integration test, which has one atom column and one bond column."""
    folder = zoo.import_weights(os.environ["ZOO_PCQM4MV2_WEIGHTS"], "ours")
    model = zoo.load(folder, "cpu").model
    atoms, bonds = model.embeddings["node_features"].columns, model.biases["path_edges"].edges
    atoms.offsets, bonds.offsets, model.features = (
        atoms.offsets[:1],
        bonds.offsets[:1],
        zoo.Features((2,), (2,)),
    )
    for edges, expected in [
        (
            "0-1 0-5 1-2 2-3 3-4 3-9 4-5 4-6 6-7 7-8 8-9 8-13 9-10 10-11 11-12 12-13 12-14 14-15 14-16",
            7.6060,
        ),
        ("0-1 0-9 1-2 2-3 2-7 3-4 4-5 5-6 6-7 7-8 8-9 8-10 10-11 10-12", 7.4126),
    ]:
        ends = torch.tensor([[int(n) for n in edge.split("-")] for edge in edges.split()])
        graph = dgl.add_reverse_edges(dgl.graph(tuple(ends.T)))
        graph.ndata["feat"] = torch.ones(graph.num_nodes(), dtype=torch.long)  # the official row 3
        graph.edata["feat"] = torch.ones(graph.num_edges(), dtype=torch.long)  # and row 4
        assert model(graph).item() == pytest.approx(expected, abs=1e-4)
