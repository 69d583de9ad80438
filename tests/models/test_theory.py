"""The paper's expressiveness results (section 3.3 and appendix A), with constructed weights.

These use the model's own attention, spatial bias and centrality, with the norms left out and
the token masked.
"""

import dgl
import pytest
import torch
from helpers import randomised, small
from torch.nn.functional import relu

import zoo

WIDTH, MAX_DEGREE, BLOCKED = 4, 4, -1e9
GRAPH = dgl.to_bidirected(dgl.graph(([0, 0, 0, 0, 1, 4, 5], [1, 2, 3, 4, 2, 5, 6])))
ADJACENT = GRAPH.adj_external().to_dense()
DEGREE = ADJACENT.sum(1, keepdim=True)


def attend(x, distances, sharpness=0.0):
    """One head a channel, values = x, and attention on the nodes at these distances alone."""
    model = zoo.build("graphormer", features={}, layers=1, width=WIDTH, heads=WIDTH).eval()
    attention, batch = model.encoder.layers[0].attention, model.prepare(GRAPH)
    with torch.no_grad():
        model.encoder.token_bias.fill_(BLOCKED)
        model.biases["spatial"].weight.fill_(BLOCKED)[[d + 1 for d in distances]] = 0
        attention.query.weight.zero_()
        attention.query.bias.fill_(sharpness)
        attention.key_value.weight.copy_(torch.eye(WIDTH).repeat(2, 1))
        attention.output.weight.copy_(torch.eye(WIDTH))
        scope = model.encoder._scope(batch, model.biases["spatial"](batch))
        return attention(torch.cat([torch.full((1, WIDTH), 99.0), x]), batch, scope)[1:]


def times_degree(x, factor=lambda degree: degree):
    """A feed-forward block, given the centrality encoding: one gated ReLU pair for each degree."""
    model = zoo.build(
        "graphormer", features={}, layers=1, width=MAX_DEGREE + 1, heads=1, directed=False
    )
    centrality = model.embeddings["centrality"]
    centrality.incoming.data[: MAX_DEGREE + 1] = torch.eye(MAX_DEGREE + 1)
    closed = 100 * (centrality(model.prepare(GRAPH)).detach() - 1)
    gates = [(factor(d), closed[:, d, None]) for d in range(1, MAX_DEGREE + 1)]
    return sum(scale * (relu(x + gate) - relu(gate - x)) for scale, gate in gates)


@pytest.fixture
def x():
    return torch.stack([torch.randperm(7) for _ in range(WIDTH)], 1) / 3 - 1


def test_mean_aggregation(x):
    torch.testing.assert_close(attend(x, [1]), ADJACENT @ x / DEGREE)


def test_sum_is_degree_times_mean(x):
    torch.testing.assert_close(times_degree(attend(x, [1])), ADJACENT @ x)


def test_max_is_approached_with_a_head_for_each_channel(x):
    most = (x + ADJACENT.log()[..., None]).amax(1)
    errors = [(attend(x, [1], sharpness) - most).abs().max() for sharpness in (1, 10, 100)]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-5


def test_gcn_gin_and_graphsage_layers(x):
    """A head at distance 0 keeps the node's own state, for COMBINE."""
    own = attend(x, [0])
    gcn = dgl.nn.GraphConv(WIDTH, WIDTH, bias=False)
    mean = attend(times_degree(x, lambda d: d**-0.5), [1])
    torch.testing.assert_close(times_degree(mean, lambda d: d**0.5) @ gcn.weight, gcn(GRAPH, x))

    gin = dgl.nn.GINConv(torch.nn.Linear(WIDTH, WIDTH), "sum", init_eps=0.3)
    torch.testing.assert_close(
        gin.apply_func(1.3 * own + times_degree(attend(x, [1]))), gin(GRAPH, x)
    )

    sage = dgl.nn.SAGEConv(WIDTH, WIDTH, "pool")
    pooled = attend(relu(sage.fc_pool(x)), [1], sharpness=1e4)
    torch.testing.assert_close(
        sage.fc_self(own) + sage.fc_neigh(pooled), sage(GRAPH, x), atol=1e-3, rtol=0
    )


def test_attention_alone_is_a_mean_readout(x):
    torch.testing.assert_close(attend(x, range(7)), x.mean(0).expand_as(x))


def test_spatial_encoding_separates_what_wl_cannot():
    """Two fused six-rings, and two five-rings joined by a bond."""
    import networkx as nx

    graphs = [zoo.from_smiles(text) for text in ("C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1")]
    hashes = {
        nx.weisfeiler_lehman_graph_hash(nx.Graph(g.to_networkx()), iterations=10) for g in graphs
    }
    assert len(hashes) == 1

    def gap(name, **options):
        model = randomised(small(name, features={}, **options), 1).double()
        first, second = model(dgl.batch(graphs))
        return ((first - second) / first).abs().item()

    assert gap("gin") < 1e-12
    assert gap("graphormer", biases=[]) < 1e-12
    assert gap("graphormer", biases=["spatial"]) > 1e-4
