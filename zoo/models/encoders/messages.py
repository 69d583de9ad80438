"""Message passing: the ways to combine what arrives at a node."""

from typing import Literal

import torch
from torch import Tensor

from zoo.graph import Batch
from zoo.graph.structure import incoming
from zoo.kernels import Links, add_up, gather_add, relu_messages, take
from zoo.models.layers import EdgeEmbedding

Reduction = Literal["sum", "mean", "max", "min", "std"]


def aggregate(messages: Tensor, batch: Batch, how: Reduction = "sum") -> Tensor:
    """From [edges, ...] to [nodes, ...]. A node with no edges gets zeros."""
    flat = messages.flatten(1)
    if how in ("max", "min"):
        index = batch.dst[:, None].expand_as(flat)
        out = flat.new_zeros(batch.nodes, flat.shape[1])
        out = out.scatter_reduce(0, index, flat, f"a{how}", include_self=False)
    elif how == "std":
        deviations = flat - take(aggregate(flat, batch, "mean"), batch.dst)
        out = (aggregate(deviations**2, batch, "mean") + 1e-5).sqrt()
    else:
        out = add_up(flat, batch.dst, batch.nodes)
        if how == "mean":
            out = out / batch.structure(incoming).clamp(min=1)
    return out.unflatten(1, messages.shape[1:])


def edge_softmax(scores: Tensor, batch: Batch) -> Tensor:
    """Normalise [edges, columns] over the edges that arrive at each node."""
    weights = (scores - take(aggregate(scores.detach(), batch, "max"), batch.dst)).exp()
    return weights / take(aggregate(weights, batch), batch.dst)


def sum_neighbours(x: Tensor, batch: Batch) -> Tensor:
    return gather_add(x, batch.src, batch.dst, batch.nodes)


def sum_relu_messages(x: Tensor, own: Tensor, edges: EdgeEmbedding, batch: Batch) -> Tensor:
    """own ⊙ x_i + Σ_j ReLU(x_j + e_ji)."""
    table, types = edges.by_type(batch)
    links = Links(batch.src, batch.dst, types, torch.ones(batch.edges, device=x.device))
    return relu_messages(x, own, table, links)
