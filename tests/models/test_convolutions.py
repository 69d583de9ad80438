"""Each convolution against DGL's layer, or against its formula written with dense matrices."""

import dgl
import dgl.nn
import pytest
import torch
from helpers import batch_of, randomised
from torch.nn.functional import gelu, leaky_relu, normalize, relu

from zoo.graph import OGB_FEATURES, Batch
from zoo.models.encoders import convolutions, deepergcn, edge_streams, expc, gine
from zoo.models.encoders.stack import Stack
from zoo.models.encoders.transformer import Transformer

WIDTH = 20


@pytest.fixture
def batch():
    graph = batch_of(["CC(=O)Oc1ccccc1C#N", "NC1CC1C=O"])
    return Batch(graph, OGB_FEATURES, torch.device("cpu"))


@pytest.fixture
def x(batch):
    return torch.randn(batch.nodes, WIDTH)


def dense(batch, per_edge=None):
    """[i, j, ...]: the value on the edge from j to i; by default 1."""
    per_edge = torch.ones(batch.edges, 1) if per_edge is None else per_edge
    out = torch.zeros(batch.nodes, batch.nodes, *per_edge.shape[1:])
    return out.index_put((batch.dst, batch.src), per_edge)


def bonds(embedding, batch):
    return embedding.weight[batch.edge_feat + torch.tensor([0, 5, 11])].sum(1)


def close(got, want):
    torch.testing.assert_close(got, want, atol=1e-4, rtol=1e-4)


def test_gin(batch, x):
    ours = randomised(convolutions.GIN(OGB_FEATURES, WIDTH, 2))
    theirs = dgl.nn.GINEConv(ours.mlp, ours.epsilon.item())
    close(ours(x, batch), theirs(batch.graph, x, bonds(ours.edges, batch)))
    ours.edges = None
    close(ours(x, batch), dgl.nn.GINConv(ours.mlp, "sum", ours.epsilon.item())(batch.graph, x))


def test_gcn(batch, x):
    ours = randomised(convolutions.GCN(OGB_FEATURES, WIDTH))
    z, n = ours.linear(x), dense(batch).sum(1) + 1
    messages = (
        dense(batch) * relu(z + dense(batch, bonds(ours.edges, batch))) / (n[:, None] * n).sqrt()
    )
    close(ours(x, batch), messages.sum(1) + relu(z + ours.root) / n)


def test_kipf_gcn(batch, x):
    ours, theirs = randomised(convolutions.KipfGCN(WIDTH)), dgl.nn.GraphConv(WIDTH, WIDTH)
    theirs.load_state_dict({"weight": ours.linear.weight.T, "bias": ours.linear.bias})
    close(ours(x, batch), theirs(batch.graph, x))


def test_sage(batch, x):
    ours, theirs = randomised(convolutions.GraphSAGE(WIDTH)), dgl.nn.SAGEConv(WIDTH, WIDTH, "pool")
    theirs.fc_pool, theirs.fc_self.bias = ours.pool, ours.combine.bias
    theirs.fc_self.weight.data, theirs.fc_neigh.weight.data = ours.combine.weight.chunk(2, 1)
    close(ours(x, batch), relu(normalize(theirs(batch.graph, x))))


def test_gat(batch, x):
    ours = randomised(convolutions.GAT(WIDTH, last=False, heads=4))
    theirs = dgl.nn.GATConv(WIDTH, WIDTH // 4, 4, bias=False)
    theirs.fc, theirs.attn_l, theirs.attn_r = ours.linear, ours.source, ours.target
    close(ours(x, batch), theirs(batch.graph, x).flatten(1))


def scaled_aggregates(batch, messages, mean_log_degree):
    adjacent = dense(batch)
    degree = adjacent.sum(1)
    mean = (adjacent * messages).sum(1) / degree
    std = ((adjacent * (messages - mean[:, None]) ** 2).sum(1) / degree + 1e-5).sqrt()
    most, least = (messages + adjacent.log()).amax(1), (messages - adjacent.log()).amin(1)
    every, ratio = torch.cat([mean, most, least, std], 1), (degree + 1).log() / mean_log_degree
    return torch.cat([every, every * ratio, every / ratio], 1)


def test_simple_pna(batch, x):
    ours = randomised(convolutions.SimplePNA(WIDTH, 0.9))
    close(ours(x, batch), ours.linear(scaled_aggregates(batch, x[None], 0.9)))


def test_pna(batch, x):
    ours = randomised(convolutions.PNA(OGB_FEATURES, WIDTH, towers=2, mean_log_degree=0.9))
    edges, towers = dense(batch, bonds(ours.edges, batch)), []
    for t, h in enumerate(x.chunk(2, 1)):
        j = h.expand(batch.nodes, -1, -1)
        messages = (
            torch.cat([j, j.transpose(0, 1), edges], 2) @ ours.message.weight[t]
            + ours.message.bias[t]
        )
        joined = torch.cat([h, scaled_aggregates(batch, messages, 0.9)], 1)
        towers.append(joined @ ours.combine.weight[t] + ours.combine.bias[t])
    sizes = batch.sizes.repeat_interleave(batch.sizes)[:, None]
    close(ours(x, batch), leaky_relu(ours.mix(ours.norm(torch.cat(towers, 1) / sizes.sqrt()))))


def test_gine_plus(batch):
    ours = randomised(gine.MultiHop(OGB_FEATURES, WIDTH, 3))
    history, distance = list(torch.randn(3, batch.nodes, WIDTH)), dgl.shortest_dist(batch.graph)
    summed = (1 + ours.epsilon[0]) * history[2]
    for k in (1, 2, 3):
        messages = relu(history[-k] + (k == 1) * dense(batch, bonds(ours.edges, batch)))
        summed = summed + (1 + ours.epsilon[k]) * ((distance == k)[..., None] * messages).sum(1)
    close(ours(history, batch), ours.mlp(summed))


def test_deepergcn(batch, x):
    ours = randomised(deepergcn.SoftmaxConvolution(OGB_FEATURES, WIDTH, 2, 0.7, False))
    messages = relu(x + dense(batch, bonds(ours.edges, batch))) + 1e-7
    weights = (0.7 * messages + dense(batch).log()).softmax(1)
    close(ours(x, batch), ours.mlp(x + (weights * messages).sum(1)))


def test_expc(batch, x):
    ours = randomised(expc.Expanding(OGB_FEATURES, WIDTH))
    f = gelu(ours.expand_node[0](x))
    p = dense(batch, gelu(ours.expand_edge[0](bonds(ours.edges, batch))))
    close(ours(x, batch), ours.update(f + (p * f).sum(1)))


def test_gatedgcn(batch, x):
    ours, e = randomised(edge_streams.GatedLayer(WIDTH, 0)), torch.randn(batch.edges, WIDTH)
    scores = ours.edge(dense(batch, e)) + ours.source(x) + ours.target(x)[:, None]
    gates = dense(batch) * scores.sigmoid()
    update = ours.own(x) + (gates * ours.value(x)).sum(1) / (gates.sum(1) + 1e-6)
    want = x + ours.node_update(update), e + ours.edge_update(scores[batch.dst, batch.src])
    close(ours(x, e, batch, last=False), want)


def test_gt(batch, x):
    ours, e = randomised(edge_streams.GTLayer(WIDTH, 4, 0), 1), torch.randn(batch.edges, WIDTH)
    q, k, v = ours.query_key_value(x).chunk(3, 1)
    scores = k * q[:, None] * ours.edge(dense(batch, e)) / 5**0.5
    weights = dense(batch) * scores.unflatten(2, (5, 4)).sum(2).clamp(-5, 5).exp()
    weights = weights.repeat(1, 1, 5)
    mixed = (weights * v).sum(1) / (weights.sum(1) + 1e-6)
    want = ours.node_update(x, mixed), ours.edge_update(e, scores[batch.dst, batch.src])
    close(ours(x, e, batch, last=False), want)


def test_virtual_node(batch, x):
    ours = randomised(Stack(lambda _: convolutions.KipfGCN(WIDTH), WIDTH, 2, virtual_node=True))
    member = torch.eye(batch.graphs)[batch.graph_of_node]
    first = x + ours.virtual.initial
    virtual = ours.virtual.updates[0](ours.virtual.initial + member.T @ first)
    second = ours.finishes[0](ours.convolutions[0](first, batch)) + member @ virtual
    assert ours.finishes[0](x).min() == 0 > ours.finishes[1](x).min()  # no ReLU at the end
    close(ours(x, batch, None).nodes, ours.finishes[1](ours.convolutions[1](second, batch)))


def test_edges_via_aggregation():
    batch = Batch(batch_of(["CC(=O)C#N"]), OGB_FEATURES, torch.device("cpu"))
    encoder = randomised(Transformer(OGB_FEATURES, False, WIDTH, 1, 4, edge_values=True))
    ours, x = encoder.layers[0].attention, torch.randn(batch.nodes + 1, WIDTH)
    scope = encoder._scope(batch, torch.randn(batch.pairs, 4))
    k, v = ours.key_value(x).chunk(2, 1)
    scores = (ours.query(x)[:, None] * k).unflatten(2, (5, 4)).sum(2) / 5**0.5
    weights = (scores + scope.bias.view_as(scores)).softmax(1).repeat(1, 1, 5)
    edges = torch.nn.functional.pad(dense(batch, bonds(ours.edges, batch)), (0, 0, 1, 0, 1, 0))
    close(ours(x, batch, scope), ours.output((weights * (v + edges)).sum(1)))
