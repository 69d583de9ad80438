"""GT's attention over bonded neighbours. As in `attention`, heads are the fastest axis.

nodes  [nodes, 3 * width]: queries, keys and values
edges  [edges, width]
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from zoo.kernels.gather import check_links, plain_gather_add
from zoo.kernels.launch import kernel, runs_compiled, share
from zoo.kernels.simd import (
    LANES,
    accumulate,
    exp,
    helper,
    load,
    maximum,
    splat,
    store,
    where_positive,
)

LIMIT, EPSILON = 5.0, 1e-6


def neighbour_attention(
    nodes: Tensor, edges: Tensor, source: Tensor, target: Tensor, heads: int
) -> tuple[Tensor, Tensor]:
    """Σ_j w v_j / Σ_j w, and s = q_i k_j e_ji / √channels, where w = exp(clamp(Σ_channels s))."""
    if nodes.shape[1] != 3 * edges.shape[1] or edges.shape[1] % heads or len(edges) != len(source):
        raise ValueError("neighbour_attention's inputs differ in shape")
    if runs_compiled(nodes, edges):
        check_links((source, len(nodes)), (target, len(nodes)))
        return _NeighbourAttention.apply(nodes, edges, source, target, heads)
    return plain_neighbour_attention(nodes, edges, source, target, heads)


def plain_neighbour_attention(
    nodes: Tensor, edges: Tensor, source: Tensor, target: Tensor, heads: int
) -> tuple[Tensor, Tensor]:
    def summed(x: Tensor) -> Tensor:
        links = torch.arange(len(x), device=x.device)
        return plain_gather_add(x.flatten(1), links, target, len(nodes)).unflatten(1, (-1, heads))

    q, k, v = nodes.unflatten(1, (3, -1, heads)).unbind(1)
    scores = q.index_select(0, target) * k.index_select(0, source) * q.shape[1] ** -0.5
    scores = scores * edges.unflatten(1, (-1, heads))
    weights = scores.sum(1, keepdim=True).clamp(-LIMIT, LIMIT).exp()
    mixed = summed(weights * v.index_select(0, source)) / (summed(weights) + EPSILON)
    return mixed.flatten(1), scores.flatten(1)


class _NeighbourAttention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, nodes: Tensor, edges: Tensor, source: Tensor, target: Tensor, heads: int
    ) -> tuple[Tensor, Tensor]:
        mixed = nodes.new_zeros(len(nodes), edges.shape[1], dtype=torch.float32)
        scores, logits = edges.new_empty(edges.shape), mixed.new_empty(len(edges), heads)
        totals = mixed.new_full((len(nodes), heads), EPSILON)
        wide = (x.reshape(-1, heads) for x in (nodes, edges, mixed, scores))
        _forward(*wide, source, target, logits, totals)
        ctx.save_for_backward(nodes, edges, mixed, source, target, logits, totals)
        return mixed, scores

    @staticmethod
    def backward(ctx: Any, d_mixed: Tensor, d_scores: Tensor) -> Any:
        nodes, edges, mixed, *links, logits, totals = ctx.saved_tensors
        d_nodes, d_edges = mixed.new_zeros(nodes.shape), edges.new_empty(edges.shape)
        wide = nodes, edges, mixed, d_mixed, d_scores, d_nodes, d_edges
        _backward(*(x.reshape(-1, logits.shape[1]) for x in wide), *links, logits, totals)
        return d_nodes, d_edges, None, None, None


@helper
def _weight(logit: Any) -> Any:
    return exp(0.0 - maximum(LIMIT - maximum(logit, -LIMIT), 0.0)) * np.exp(LIMIT)


@kernel
def _forward(
    parts: int, nodes: ndarray, edges: ndarray, mixed: ndarray, scores: ndarray,
    source: ndarray, target: ndarray, logits: ndarray, totals: ndarray,
) -> None:  # fmt: skip
    n = len(mixed) // len(totals)  # channels
    for part in prange(parts):
        mine, scale = share(len(totals), np.int64(part), parts), n**-0.5
        for h in range(0, totals.shape[1], LANES):
            for e in range(len(source)):
                i, j = target[e], source[e]
                if mine.start <= i < mine.stop:
                    q, k, v, logit = 3 * i * n, (3 * j + 1) * n, (3 * j + 2) * n, splat(0.0)
                    for c in range(n):
                        score = load(nodes, q + c, h) * load(nodes, k + c, h) * scale
                        score = score * load(edges, e * n + c, h)
                        store(scores, e * n + c, h, score)
                        logit = logit + score
                    weight = _weight(logit)
                    store(logits, e, h, logit)
                    accumulate(totals, i, h, weight)
                    for c in range(n):
                        accumulate(mixed, i * n + c, h, weight * load(nodes, v + c, h))
            for i in mine:
                norm = 1.0 / load(totals, i, h)
                for c in range(n):
                    store(mixed, i * n + c, h, load(mixed, i * n + c, h) * norm)


@kernel
def _backward(
    parts: int, nodes: ndarray, edges: ndarray, mixed: ndarray, d_mixed: ndarray, d_scores: ndarray,
    d_nodes: ndarray, d_edges: ndarray,
    source: ndarray, target: ndarray, logits: ndarray, totals: ndarray,
) -> None:  # fmt: skip
    """An edge between two threads' nodes is worked out by both; each writes its own end."""
    n = len(mixed) // len(totals)
    for part in prange(parts):
        mine, scale = share(len(totals), np.int64(part), parts), n**-0.5
        for h in range(0, totals.shape[1], LANES):
            for e in range(len(source)):
                i, j = target[e], source[e]
                owns_i, owns_j = mine.start <= i < mine.stop, mine.start <= j < mine.stop
                if not (owns_i or owns_j):
                    continue
                q, k, v, along = 3 * i * n, (3 * j + 1) * n, (3 * j + 2) * n, splat(0.0)
                for c in range(n):
                    gap = load(nodes, v + c, h) - load(mixed, i * n + c, h)
                    along = along + gap * load(d_mixed, i * n + c, h)
                logit = load(logits, e, h)
                probability = _weight(logit) / load(totals, i, h)
                d_logit = where_positive(LIMIT * LIMIT - logit * logit, probability * along)
                for c in range(n):
                    d = (load(d_scores, e * n + c, h) + d_logit) * scale
                    query, key = load(nodes, q + c, h), load(nodes, k + c, h)
                    d_product = d * load(edges, e * n + c, h)
                    if owns_i:
                        store(d_edges, e * n + c, h, d * query * key)
                        accumulate(d_nodes, q + c, h, d_product * key)
                    if owns_j:
                        accumulate(d_nodes, k + c, h, d_product * query)
                        accumulate(d_nodes, v + c, h, probability * load(d_mixed, i * n + c, h))
