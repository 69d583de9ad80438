"""What each atom adds to a prediction, and where attention goes."""

from collections.abc import Iterator

import dgl
import numpy as np
import torch
from torch import Tensor

from zoo.graph import Batch
from zoo.infer.predictor import Network
from zoo.kernels import attention_weights
from zoo.models.encoders.transformer import Attention, Scope, Transformer

ATOM_PASSES = 60_000  # atoms put through the model for one explanation, if orders allow
FEWEST_ORDERS, MOST_ORDERS = 2, 64


@torch.no_grad()
def shapley_scores(network: Network, graph: dgl.DGLGraph) -> tuple[np.ndarray, np.ndarray]:
    """Each atom's score, [atoms, ...], and the baseline: the prediction with every atom blank.

    A blank atom has a zero embedding, and keeps its bonds. Atoms are revealed one at a time in
    random orders, and each gets the mean change that it causes. The changes of any one order
    add up to the prediction less the baseline, so the scores do too.
    """
    model, n = network.model.eval(), graph.num_nodes()
    count = int(np.clip(ATOM_PASSES // n**2, FEWEST_ORDERS, MOST_ORDERS))
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(n), (count // 2, 1)), axis=1)
    turns = np.concatenate([turns, n - 1 - turns])  # [orders, atoms]; each also runs backwards
    shown = torch.from_numpy(turns[:, None] < np.arange(n + 1)[:, None]).flatten(0, 1)
    nodes, outputs, batches = model.embed_nodes(model.prepare(graph)), [], {}
    for masks in shown.to(model.device).split(max(4000 // n, 1)):
        if len(masks) not in batches:
            batches[len(masks)] = model.prepare(dgl.batch([graph] * len(masks)))
        masked = (masks[..., None] * nodes).flatten(0, 1)
        outputs.append(model.head(model.encode(masked, batches[len(masks)])))
    values = network.task.decode(torch.cat(outputs))
    values = values.reshape(len(turns), n + 1, *values.shape[1:])
    changes = np.diff(values, axis=1)[np.arange(len(turns))[:, None], turns]
    return changes.mean(axis=0), values[:, 0].mean(axis=0)


@torch.no_grad()
def attention_maps(network: Network, graph: dgl.DGLGraph) -> np.ndarray | None:
    """[layers, heads, query, key], with the token first; None for other models."""
    encoder, rows, maps = getattr(network.model, "encoder", None), graph.num_nodes() + 1, []
    if not isinstance(encoder, Transformer):
        return None

    def record(attention: Attention, inputs: tuple[Tensor, Batch, Scope]) -> None:
        x, _, scope = inputs
        keys = attention.key_value(x).chunk(2, dim=1)[0]
        weights = attention_weights(attention.query(x), keys, scope.bias, scope.segments)
        maps.append(weights.T.reshape(-1, rows, rows).cpu().numpy())

    hooks = [module.register_forward_pre_hook(record) for module in _attentions(encoder)]
    shortcut, encoder.graph_vector_only = encoder.graph_vector_only, False
    try:
        network.model.eval()(graph)
    finally:
        encoder.graph_vector_only = shortcut
        for hook in hooks:
            hook.remove()
    return np.stack(maps)


def _attentions(encoder: Transformer) -> Iterator[Attention]:
    return (module for module in encoder.modules() if isinstance(module, Attention))
