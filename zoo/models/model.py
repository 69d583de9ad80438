"""What every model is, and the one that is assembled from parts."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import torch
from dgl import DGLGraph
from torch import Tensor, nn

from zoo.graph import Batch, Features


class State(NamedTuple):
    """What an encoder gives to the readout."""

    nodes: Tensor  # [nodes, width]
    graphs: Tensor | None = None  # [graphs, width], from encoders with `has_graph_vector`
    layers: Sequence[Tensor] = ()  # the nodes at each depth, from encoders with `keeps_layers`


class Model(nn.Module):
    """Maps a batched DGLGraph to [graphs, outputs].

    Subclasses define `width`, `embed_nodes`, `encode` and `head`.
    """

    width: int  # of the nodes' embeddings
    head: nn.Module
    features: Features  # this and `spec` are set by `build`
    spec: dict[str, Any]
    native_dgl = False  # if it computes with DGL's operators, which need the CPU and float32

    def forward(self, graphs: DGLGraph | Batch, perturbation: Tensor | None = None) -> Tensor:
        batch = self.prepare(graphs)
        vectors = self.embed(batch, perturbation)
        with _full_precision(batch):
            return self.head(vectors.to(next(self.parameters()).dtype))

    def embed(self, batch: Batch, perturbation: Tensor | None = None) -> Tensor:
        """A vector for each graph. `perturbation`, [nodes, width], is added to the embeddings."""
        nodes = self.embed_nodes(batch)
        return self.encode(nodes if perturbation is None else nodes + perturbation, batch)

    def embed_nodes(self, batch: Batch) -> Tensor:
        """[nodes, width]"""
        raise NotImplementedError

    def encode(self, nodes: Tensor, batch: Batch) -> Tensor:
        """From the nodes' embeddings to a vector for each graph."""
        raise NotImplementedError

    def prepare(self, graphs: DGLGraph | Batch) -> Batch:
        if isinstance(graphs, Batch):
            return graphs
        return Batch(graphs, self.features, self.device)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def attends_to_all_pairs(self) -> bool:
        return False


class Assembly(Model):
    def __init__(
        self,
        width: int,
        embeddings: dict[str, nn.Module],
        biases: dict[str, nn.Module],
        encoder: nn.Module,
        readout: nn.Module,
        head: nn.Module,
    ) -> None:
        super().__init__()
        self.width = width
        self.embeddings, self.biases = nn.ModuleDict(embeddings), nn.ModuleDict(biases)
        self.encoder, self.readout, self.head = encoder, readout, head

    def embed_nodes(self, batch: Batch) -> Tensor:
        with _full_precision(batch):
            return _summed(self.embeddings.values(), batch)

    def encode(self, nodes: Tensor, batch: Batch) -> Tensor:
        with _full_precision(batch):
            bias = _summed(self.biases.values(), batch) if self.biases else None
        state = self.encoder(nodes, batch, bias)
        with _full_precision(batch):
            return self.readout(state, batch)

    @property
    def attends_to_all_pairs(self) -> bool:
        return getattr(self.encoder, "takes_bias", False)


def _full_precision(batch: Batch) -> torch.autocast:
    """Only the encoder gains from mixed precision, and one step of bfloat16 is 0.03 at 5.7 eV."""
    return torch.autocast(batch.device.type, enabled=False)


def _summed(parts: Iterable[nn.Module], batch: Batch) -> Tensor:
    return reduce(add, (part(batch) for part in parts))
