"""The official Graphormers' tensors, renamed and rearranged for ours."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from zoo.graph import Columns
from zoo.models.model import Model

OFFSET = 512  # between the columns' rows in their atom and bond tables
UNREACHABLE_ROW = 511


class LayerNames(NamedTuple):
    """What an official version calls a layer's modules."""

    query: str
    key: str
    value: str
    output: str
    ffn_in: str
    ffn_out: str


def convert(
    source: Mapping[str, Tensor], names: LayerNames, norms: list[str], model: Model
) -> dict[str, Tensor]:
    """Everything but the head. `norms` are the layer norms' names in the order that they apply."""
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    heads = shapes["encoder.token_bias"][1]
    spatial = source["spatial_pos_encoder.weight"]
    tables = {
        "embeddings.node_features.columns.weight": _columns(
            source["atom_encoder.weight"][2:], model.features.nodes
        ),
        "embeddings.centrality.incoming": source["in_degree_encoder.weight"][1:],
        "embeddings.centrality.outgoing": source["out_degree_encoder.weight"][1:],
        "biases.spatial.weight": torch.cat([spatial[UNREACHABLE_ROW:][:1], spatial[1:-1]]),
        "biases.path_edges.edges.weight": _columns(
            source["edge_encoder.weight"][3:], model.features.edges
        ),
        "biases.path_edges.hop_matrices": source["edge_dis_encoder.weight"].view(-1, heads, heads),
    }
    out = {name: _with_rows(table, shapes[name][0]) for name, table in tables.items()}
    out["encoder.token"] = source["graph_token.weight"]
    out["encoder.token_bias"] = source["graph_token_virtual_distance.weight"]
    # Theirs has each head's channels together; ours has each channel's heads together.
    order = torch.arange(model.width).view(heads, -1).T.flatten()
    for kind in ("weight", "bias"):
        out[f"encoder.input_norm.{kind}"] = source[f"{norms[0]}.{kind}"]
        for n in range(len(norms) // 2):
            q, k, v, o, ffn_in, ffn_out = (source[f"layers.{n}.{name}.{kind}"] for name in names)
            layer = {
                "attention.query": q[order],
                "attention.key_value": torch.cat([k[order], v[order]]),
                "attention.output": o[:, order] if kind == "weight" else o,
                "ffn_norm": source[f"{norms[2 * n + 1]}.{kind}"],
                "ffn.0": ffn_in,
                "ffn.2": ffn_out,
                "output_norm": source[f"{norms[2 * n + 2]}.{kind}"],
            }
            out |= {f"encoder.layers.{n}.{name}.{kind}": value for name, value in layer.items()}
    return out


def _columns(table: Tensor, sizes: Columns) -> Tensor:
    assert isinstance(sizes, tuple)
    return torch.cat([table[OFFSET * column :][:size] for column, size in enumerate(sizes)])


def _with_rows(table: Tensor, rows: int) -> Tensor:
    """Cut the table, or repeat its last row."""
    return table[torch.arange(rows).clamp(max=len(table) - 1)]
