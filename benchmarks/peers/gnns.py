"""GCN, GIN-VN and GT at Table 1's sizes, on DGL's and on PyG's message passing."""

import dgl
import dgl.function as fn
import torch
from ogb.graphproppred.mol_encoder import AtomEncoder, BondEncoder
from torch import nn
from torch.nn.functional import relu


def dgl_input(graphs, positions):
    graph = dgl.batch(graphs)
    if positions:
        graph.ndata["pe"] = torch.randn(
            graph.num_nodes(), 4
        )  # computed beforehand: the values do not matter
    return graph


class Dgl:
    """DGL has no bf16 readout and cannot mix types, so these cast where they must."""

    def __init__(self, graph):
        self.graph, self.src, self.dst = graph, *graph.edges()
        self.atoms, self.bonds, self.pe = (
            graph.ndata["feat"],
            graph.edata["feat"],
            graph.ndata.get("pe"),
        )
        self.graphs = graph.batch_size
        self.owner = torch.repeat_interleave(graph.batch_num_nodes())
        self.degree = graph.in_degrees().float()[:, None] + 1

    def pool(self, x):
        return dgl.ops.segment_reduce(self.graph.batch_num_nodes(), x.float(), "sum")

    def sum_edges(self, messages):
        return dgl.ops.copy_e_sum(self.graph, messages)

    def gin(self, layer, x, edges):
        return layer(self.graph, x.float(), edges)

    def at_source_plus(self, x, edges):
        return dgl.ops.u_add_e(self.graph, x.float(), edges)

    def source_times_target(self, u, v):
        return dgl.ops.u_mul_v(self.graph, u, v)

    def weighted_sum(self, values, weights):
        with self.graph.local_scope():
            self.graph.ndata["v"], self.graph.edata["w"] = values.float(), weights.float()
            self.graph.update_all(fn.u_mul_e("v", "w", "m"), fn.sum("m", "out"))
            return self.graph.ndata["out"]

    @staticmethod
    def gin_layer(update):
        return dgl.nn.GINEConv(update, learn_eps=True)


class Pyg(Dgl):
    """What PyG's MessagePassing runs: index_select, the message, then its scatter."""

    def __init__(self, graph):
        from torch_geometric.utils import scatter

        super().__init__(graph)
        self.scatter, self.edge_index = scatter, torch.stack([self.src, self.dst])

    def pool(self, x):
        return self.scatter(x, self.owner, 0, self.graphs)

    def sum_edges(self, messages):
        return self.scatter(messages, self.dst, 0, len(self.atoms))

    def gin(self, layer, x, edges):
        return layer(x, self.edge_index, edges)

    def at_source_plus(self, x, edges):
        return x.index_select(0, self.src) + edges

    def source_times_target(self, u, v):
        return u.index_select(0, self.src) * v.index_select(0, self.dst)

    def weighted_sum(self, values, weights):
        return self.sum_edges(values.index_select(0, self.src) * weights)

    @staticmethod
    def gin_layer(update):
        from torch_geometric.nn import GINEConv

        return GINEConv(update, train_eps=True)


def _block(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())


def _each(count, make):
    return nn.ModuleList(make() for _ in range(count))


class GinVn(nn.Module):
    def __init__(self, library, d=600, layers=5):
        super().__init__()
        self.atoms, self.bonds = AtomEncoder(d), _each(layers, lambda: BondEncoder(d))
        self.layers = _each(layers, lambda: library.gin_layer(_block(d, d).append(nn.Linear(d, d))))
        self.norms = _each(layers, lambda: nn.BatchNorm1d(d))
        self.virtual = _each(layers - 1, lambda: _block(d, d) + _block(d, d))
        self.start, self.head = nn.Parameter(torch.zeros(1, d)), nn.Linear(d, 1)

    def forward(self, g):
        x, v = self.atoms(g.atoms), self.start.expand(g.graphs, -1)
        for depth, layer in enumerate(self.layers):
            h = x + v.index_select(0, g.owner)
            x = self.norms[depth](g.gin(layer, h, self.bonds[depth](g.bonds)))
            if depth < len(self.virtual):
                x, v = relu(x), self.virtual[depth](g.pool(h) + v)
        return self.head(g.pool(x))


class Gcn(nn.Module):
    def __init__(self, library, d=600, layers=5):
        super().__init__()
        self.atoms, self.bonds = AtomEncoder(d), _each(layers, lambda: BondEncoder(d))
        self.layers = _each(layers, lambda: nn.Linear(d, d))
        self.norms = _each(layers, lambda: nn.BatchNorm1d(d))
        self.roots, self.head = nn.Parameter(torch.randn(layers, d)), nn.Linear(d, 1)

    def forward(self, g):
        x, weight = self.atoms(g.atoms), (g.degree[g.src] * g.degree[g.dst]).rsqrt()
        for depth, layer in enumerate(self.layers):
            z = layer(relu(x) if depth else x)
            summed = g.sum_edges(weight * relu(g.at_source_plus(z, self.bonds[depth](g.bonds))))
            x = self.norms[depth](summed + relu(z + self.roots[depth]) / g.degree)
        return self.head(g.pool(x))


class GtStream(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.output, self.norms = nn.Linear(d, d), _each(2, lambda: nn.BatchNorm1d(d))
        self.ffn = nn.Sequential(nn.Linear(d, 2 * d), nn.ReLU(), nn.Linear(2 * d, d))

    def forward(self, x, message):
        x = self.norms[0](x + self.output(message.flatten(1)))
        return self.norms[1](x + self.ffn(x))


class Gt(nn.Module):
    def __init__(self, library, d=64, layers=10):
        super().__init__()
        self.atoms, self.bonds, self.pe = AtomEncoder(d), BondEncoder(d), nn.Linear(4, d)
        self.maps = _each(layers, lambda: _each(4, lambda: nn.Linear(d, d, bias=False)))
        self.streams = _each(layers, lambda: _each(2, lambda: GtStream(d)))
        self.head = nn.Sequential(
            nn.Linear(d, d // 2),
            nn.ReLU(),
            nn.Linear(d // 2, d // 4),
            nn.ReLU(),
            nn.Linear(d // 4, 1),
        )

    def forward(self, g):
        x, e = self.atoms(g.atoms) + self.pe(g.pe), self.bonds(g.bonds)
        for maps, (nodes, edges) in zip(self.maps, self.streams, strict=True):
            q, k, v, p = (
                f(y).unflatten(1, (8, -1)) for f, y in zip(maps, (x, x, x, e), strict=True)
            )
            scores = g.source_times_target(k, q) * p * q.shape[2] ** -0.5
            weights = scores.sum(2, keepdim=True).clamp(-5, 5).exp()
            x = nodes(x, g.weighted_sum(v, weights) / (g.sum_edges(weights) + 1e-6))
            e = e if maps is self.maps[-1] else edges(e, scores)
        return self.head(g.pool(x) / torch.bincount(g.owner)[:, None])


MODELS = {"gin_vn": GinVn, "gcn": Gcn, "gt": Gt}
