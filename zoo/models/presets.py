"""The paper's models. Bare names are Table 1's forms; the other tables' forms take a suffix."""

from typing import Any

from zoo.registry import register


def _graphormer(layers: int, width: int, heads: int, **options: Any) -> dict[str, Any]:
    return {
        "embeddings": ["node_features", "centrality"],
        "biases": ["spatial", "path_edges"],
        "encoder": "transformer",
        "readout": "token",
        **dict(layers=layers, width=width, heads=heads),
        **dict(table_std=0.02, head_std=0.02 / layers**0.5),
        # The official tables' sizes, mostly unused, which make the parameter counts agree.
        **dict(node_rows=4609, edge_rows=1537, hop_rows=128),
        **options,
    }


def _gnn(encoder: str, layers: int, width: int, readout: str, **options: Any) -> dict[str, Any]:
    parts = dict(embeddings=["node_features"], encoder=encoder, readout=readout)
    return parts | dict(layers=layers, width=width) | options


def _zinc(encoder: str, width: int, **options: Any) -> dict[str, Any]:
    """The shape that Benchmarking GNNs (Dwivedi et al. 2020) gives every model."""
    shape = dict(residual=True, activate_last=True, table_std=1.0, head="mlp")
    return _gnn(encoder, 16, width, "mean", **shape) | options


_POSITIONS = ["node_features", "laplacian"]
_ZINC_TABLES = dict(node_rows=64, edge_rows=64, hop_rows=40, degree_rows=64, distance_rows=40)
_FITTED_TABLES = dict(node_rows=0, edge_rows=0, hop_rows=0, degree_rows=16, distance_rows=32)
_TOWERS = dict(readout="sum", norm=False, activation="none")

PRESETS = {
    # Table 1: PCQM4M
    "graphormer": _graphormer(12, 768, 32),
    "graphormer_small": _graphormer(6, 512, 32),
    "gcn": _gnn("gcn", 5, 600, "sum"),
    "gin": _gnn("gin", 5, 600, "sum"),
    "gcn_vn": _gnn("gcn", 5, 600, "sum", virtual_node=True),
    "gin_vn": _gnn("gin", 5, 600, "sum", virtual_node=True),
    "gine_vn": _gnn("gine", 5, 600, "mean"),
    "deepergcn_vn": _gnn("deepergcn", 12, 600, "mean", virtual_node=True),
    "gt": _gnn("gt", 10, 64, "mean", embeddings=_POSITIONS, head="mlp"),
    "gt_wide": _gnn("gt", 10, 768, "mean", embeddings=_POSITIONS, head="mlp"),
    "expc": _gnn("expc", 5, 600, "token", head="mlp", head_divisors=[1]),
    # Tables 2 and 3: MolPCBA and MolHIV
    "graphormer_pcba": _graphormer(18, 1024, 32, attention_dropout=0.3),
    "gcn_mol": _gnn("gcn", 5, 300, "mean", dropout=0.5),
    "gin_vn_mol": _gnn("gin", 5, 300, "mean", dropout=0.5, virtual_node=True, expansion=2),
    "gine_vn_pcba": _gnn("gine", 5, 400, "mean", dropout=0.5),
    "deepergcn_vn_pcba": _gnn("deepergcn", 14, 256, "mean", dropout=0.5, virtual_node=True),
    "deepergcn_hiv": _gnn(
        "deepergcn", 7, 256, "mean", dropout=0.2, expansion=0, temperature=1, learn_temperature=True
    ),
    "pna_hiv": _zinc("pna_simple", 80, layers=4, dropout=0.3, table_std=None),
    # Table 4: ZINC
    "graphormer_slim": _graphormer(12, 80, 8, hops=20, **_ZINC_TABLES),
    "gcn_zinc": _zinc("kipf_gcn", 172),
    "gin_zinc": _zinc("gin", 124, use_edges=False, readout="layer_sums", head="linear"),
    "sage_zinc": _zinc("sage", 101, activation="none"),
    "gat_zinc": _zinc("gat", 176, activation="elu"),
    "gatedgcn_zinc": _zinc("gatedgcn", 78, embeddings=_POSITIONS, eigenvectors=8),
    "mpnn_zinc": _zinc("pna", 110, aggregators=["sum"], scalers=["identity"], **_TOWERS),
    "pna_zinc": _zinc("pna", 70, **_TOWERS),
    "gt_zinc": _zinc("gt", 64, layers=10, embeddings=_POSITIONS, eigenvectors=8),
    # Not in the paper
    "graphormer_tiny": _graphormer(4, 64, 16, dropout=0, attention_dropout=0, **_FITTED_TABLES),
    "graphormer_fit": _graphormer(
        4,
        96,
        16,
        embeddings=["node_features", "centrality", "atom_descriptors"],
        local_messages=True,
        dropout=0,
        attention_dropout=0,
        readout="pooled",
        **_FITTED_TABLES,
    ),
    "graphormer_plus": _graphormer(
        6,
        96,
        8,
        embeddings=["node_features", "centrality", "incident_edges", "rings", "random_walks"],
        biases=["spatial", "path_edges", "shared_ring"],
        local_messages=True,
        gated_messages=True,
        attention_every=2,
        final_norm=False,
        dropout=0,
        attention_dropout=0.2,
        readout="pooled",
        **_FITTED_TABLES,
    ),
    "gcn_fit": _gnn("gcn", 4, 128, "mean", dropout=0.1),
    "gin_vn_fit": _gnn("gin", 4, 128, "mean", dropout=0.1, virtual_node=True),
}

for name, preset in PRESETS.items():
    register("model", name)(preset)
