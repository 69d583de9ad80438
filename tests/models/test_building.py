import dgl
import pytest
import torch
from helpers import MOLECULES, batch_of, randomised, small

import zoo
from zoo.limits import MAX_NODES
from zoo.run import read_job


def test_listing():
    assert {"graphormer", "graphormer_slim", "graphormer_small"} <= set(
        zoo.list_models("graphormer*")
    )
    assert "gcn" not in zoo.list_models("graphormer*")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("grafformer", {}, "Did you mean 'graphormer'"),
        ("gcn", {"layer": 2}, "Did you mean 'layers'"),
        ("gcn", {"heads": 2}, "Unknown option"),
        ("gcn", {"biases": ["spatial"], "heads": 4}, "no attention"),
        ("gcn", {"biases": ["spatial"]}, "no attention"),
        ("gcn", {"readout": "token"}, "cannot feed"),
        ("gcn", {"layers": 0}, "greater than 0"),
        ("gcn", {"features": [3]}, "should look like"),
        ("graphormer_tiny", {"width": 50}, "not a multiple"),
        ("graphormer_tiny", {"dropout": 1.5}, "less than 1"),
        ("graphormer_tiny", {"biases": ["spatial", "spatial"]}, "twice"),
        ("graphormer_tiny", {"biases": [{"name": "spatial", "hops": 2}]}, "Unknown option"),
        ("graphormer_tiny", {"embeddings": []}, "at least one"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(name, **options)


def test_a_name_is_registered_once():
    with pytest.raises(zoo.ZooError, match="already registered"):
        zoo.register("bias", "spatial")(torch.nn.Identity)


def test_centrality_tells_in_from_out_unless_undirected():
    graph = dgl.graph(([0, 0, 0], [1, 2, 2]))  # the repeated edge counts once
    model = small("graphormer", features={})
    part = model.embeddings["centrality"]
    expected = part.incoming[[0, 1, 1]] + part.outgoing[[2, 0, 0]]
    torch.testing.assert_close(part(model.prepare(graph)), expected)
    part = small("graphormer", features={}, directed=False).embeddings["centrality"]
    torch.testing.assert_close(part(model.prepare(graph)), part.incoming[[0, 1, 1]])


def test_far_pairs_share_the_last_row_and_unreachable_ones_have_their_own():
    model = small("graphormer", distance_rows=4)
    part = model.biases["spatial"]
    chain = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 4]), num_nodes=6)
    first_row = part(small("graphormer", features={}).prepare(chain))[:6]
    torch.testing.assert_close(first_row, part.weight[[1, 2, 3, 3, 3, 0]])


def test_the_last_layers_shortcut_changes_nothing():
    model, graphs = randomised(small("graphormer")), batch_of(MOLECULES)
    short = model(graphs)
    model.encoder.graph_vector_only = False
    torch.testing.assert_close(model(graphs), short)


def test_attention_every_counts_back_from_the_last_layer():
    layers = small("graphormer_plus", layers=5, attention_every=3).encoder.layers
    assert [layer.attention is not None for layer in layers] == [False, True, False, False, True]
    with pytest.raises(zoo.ZooError, match="need local_messages"):
        small("graphormer", attention_every=2)


@pytest.mark.parametrize(
    "part",
    [
        {"embeddings": ["node_features", "rings"]},
        {"embeddings": ["node_features", "random_walks"]},
        {"embeddings": ["node_features", "centrality"], "biases": ["shared_ring"]},
    ],
)
def test_a_ring_part_separates_graphs_that_messages_cannot(part):
    twins = batch_of(["C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1"])

    def difference(**parts):
        options = {"embeddings": ["node_features", "centrality"], "biases": []} | parts
        model = randomised(small("graphormer_plus", features={}, **options), scale=1)
        return (model(twins).diff(dim=0) / model(twins)[0]).abs().item()

    assert difference() < 1e-5 < 1e-3 < difference(**part)


def test_each_ablation_switch_changes_the_output_and_the_count():
    cells = read_job("table5", ["model.layers=2", "model.width=32"]).cells()
    models = {
        row: zoo.build(seeds[0].model.name, **seeds[0].model.options)
        for row, seeds in cells.items()
    }
    parents = {"laplacian": "none", "spatial": "none", "centrality": "spatial"}
    parents |= dict.fromkeys(["via_node", "via_aggregation", "via_bias"], "centrality")
    assert len(models) == 7
    for row, parent in parents.items():
        model, base = randomised(models[row]), models[parent].eval()
        added = base.load_state_dict(model.state_dict(), strict=False)
        assert added.unexpected_keys
        assert not added.missing_keys
        assert (model(batch_of(MOLECULES)) - base(batch_of(MOLECULES))).abs().max() > 1e-3, row


def changed(**feat):
    graph = zoo.from_smiles("CCO")
    for side, change in feat.items():
        getattr(graph, side)["feat"] = change(getattr(graph, side)["feat"])
    return graph


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda: changed(ndata=lambda x: x + 200), "knows 0 to 118"),
        (lambda: changed(edata=lambda x: x - 1), "has -1 in column 0"),
        (lambda: changed(ndata=lambda x: x[:, :4]), r"expects \(3, 9\)"),
        (lambda: changed(ndata=lambda x: x.float()), "holds floats"),
        (lambda: dgl.graph(([0], [1])), r"no ndata\['feat'\]"),
        (lambda: dgl.graph(([], [])), "no nodes"),
        (lambda: dgl.graph(([], []), num_nodes=MAX_NODES + 1), "the limit is 4,096"),
        (lambda: [zoo.from_smiles("C")], "dgl.batch"),
    ],
)
def test_bad_graphs_are_refused(graph, message):
    with pytest.raises(zoo.ZooError, match=message):
        small("graphormer")(graph())
