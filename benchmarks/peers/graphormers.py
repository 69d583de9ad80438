"""Graphormer from DGL's modules and from transformers, each with its own padded input."""

import dgl
import torch
from dgl.nn import DegreeEncoder, GraphormerLayer, PathEncoder, SpatialEncoder
from torch import nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence


def collate(graphs, hops):
    """As in DGL's example: shortest paths graph by graph, then padding. 0 marks padding."""
    n, columns = max(graph.num_nodes() for graph in graphs), graphs[0].edata["feat"].shape[1]
    distances = torch.full((len(graphs), n, n), -1)
    paths = torch.zeros(len(graphs), n, n, hops, columns, dtype=torch.long)
    for row, graph in enumerate(graphs):
        size = graph.num_nodes()
        distances[row, :size, :size], edges = dgl.shortest_dist(graph, return_paths=True)
        edges = edges[:, :, :hops]
        features = pad(graph.edata["feat"] + 1, (0, 0, 0, 1))
        paths[row, :size, :size, : edges.shape[2]] = features[edges]
    return {
        "atoms": pad_sequence([graph.ndata["feat"] + 1 for graph in graphs], batch_first=True),
        "degrees": pad_sequence([graph.in_degrees() + 1 for graph in graphs], batch_first=True),
        "distances": distances,
        "paths": paths,
    }


def official_rows(values):
    return (values + 512 * torch.arange(values.shape[-1], device=values.device)) * (values > 0)


class DglGraphormer(nn.Module):
    """As in DGL's example, the path encoder reads bond features as numbers. That is cheaper than
    the paper's bond embedding, and so is the dropout left out here; both favour the peer."""

    def __init__(self, layers, width, heads, hops, node_rows, edge_columns):
        super().__init__()
        self.atoms = nn.Embedding(node_rows, width, padding_idx=0)
        self.degrees, self.spatial = DegreeEncoder(511, width), SpatialEncoder(510, heads)
        self.paths = PathEncoder(hops, edge_columns, heads)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.token_bias = nn.Parameter(torch.randn(heads))
        self.layers = nn.ModuleList(
            GraphormerLayer(width, width, heads, norm_first=True, activation=nn.GELU())
            for _ in range(layers)
        )
        for layer in self.layers:
            layer.ffn[2] = nn.Identity()
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, 1)

    def forward(self, batch):
        graphs, n = batch["degrees"].shape
        x = self.atoms(official_rows(batch["atoms"])).sum(2)
        x = x + self.degrees(batch["degrees"].expand(2, -1, -1))
        x = torch.cat([self.token.expand(graphs, -1, -1), x], 1)
        bias = self.token_bias.repeat(graphs, n + 1, n + 1, 1)
        paths = self.paths(batch["distances"], batch["paths"].float())
        bias[:, 1:, 1:] = self.spatial(batch["distances"]) + paths
        mask = pad(batch["degrees"] == 0, (1, 0))[:, None].expand(-1, n + 1, -1)
        for layer in self.layers:
            x = layer(x, bias, mask)
        return self.head(self.norm(x[:, 0]))


class HuggingFaceGraphormer(nn.Module):
    """Its encoder alone, with the paper's head, and without its dropout on the embeddings."""

    def __init__(self, layers, width, heads, hops, node_rows, edge_columns):
        from transformers import GraphormerConfig
        from transformers.models.graphormer.modeling_graphormer import GraphormerGraphEncoder

        super().__init__()
        config = GraphormerConfig(
            num_hidden_layers=layers,
            embedding_dim=width,
            ffn_embedding_dim=width,
            num_attention_heads=heads,
            multi_hop_max_dist=hops,
            num_atoms=node_rows - 1,
            pre_layernorm=True,
            activation_dropout=0.0,
        )
        self.encoder = GraphormerGraphEncoder(config)
        self.encoder.dropout_module = nn.Identity()
        self.head = nn.Linear(width, 1)

    def forward(self, batch):
        atoms, degrees = official_rows(batch["atoms"]), batch["degrees"]
        bias = torch.zeros(len(atoms), atoms.shape[1] + 1, atoms.shape[1] + 1, device=atoms.device)
        paths, distances = official_rows(batch["paths"]), (batch["distances"] + 1).clamp(max=511)
        _, token = self.encoder(atoms, paths, bias, degrees, degrees, distances, None, None, True)
        return self.head(self.encoder.final_layer_norm(token))
