"""Embeddings: from a batch to [nodes, width]. A model sums its embeddings."""

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from zoo.graph import OGB_FEATURES, Batch, Features
from zoo.graph.chemistry import ATOM_DESCRIPTORS, atom_descriptors
from zoo.graph.rings import rings
from zoo.graph.spectral import laplacian_vectors
from zoo.graph.structure import degrees
from zoo.graph.walks import return_probabilities
from zoo.kernels import gather_add, take
from zoo.models.layers import ColumnEmbedding, EdgeEmbedding, table
from zoo.registry import register


@register("embedding", "node_features")
class NodeFeatures(nn.Module):
    """The nodes' own features."""

    def __init__(
        self,
        features: Features,
        width: PositiveInt,
        node_rows: NonNegativeInt = 0,
        table_std: PositiveFloat | None = None,
    ) -> None:
        super().__init__()
        self.columns = ColumnEmbedding(features.nodes, width, node_rows, table_std)

    def forward(self, batch: Batch) -> Tensor:
        return self.columns(batch.node_feat)


@register("embedding", "centrality")
class Centrality(nn.Module):
    """A learned vector for each in-degree and each out-degree; one table if not `directed`."""

    def __init__(
        self, width: PositiveInt, degree_rows: PositiveInt = 512, directed: bool = True
    ) -> None:
        super().__init__()
        self.incoming = table(degree_rows, width)
        self.outgoing = table(degree_rows, width) if directed else None

    def forward(self, batch: Batch) -> Tensor:
        in_degree, out_degree = batch.structure(degrees).clamp(max=len(self.incoming) - 1)
        nodes = take(self.incoming, in_degree)
        return nodes if self.outgoing is None else nodes + take(self.outgoing, out_degree)


@register("embedding", "laplacian")
class Laplacian(nn.Module):
    """Laplacian eigenvectors, with each one's sign flipped at random in training."""

    def __init__(self, width: PositiveInt, eigenvectors: PositiveInt = 4) -> None:
        super().__init__()
        self.project = nn.Linear(eigenvectors, width)

    def forward(self, batch: Batch) -> Tensor:
        vectors = batch.structure(laplacian_vectors, self.project.in_features)
        if self.training:
            vectors = vectors * (torch.randint_like(vectors[0], 2) * 2 - 1)
        return self.project(vectors.to(self.project.weight.dtype))


@register("embedding", "random_walks")
class RandomWalks(nn.Module):
    """The chances that a random walk returns after 1, 2... steps (Dwivedi et al. 2022)."""

    def __init__(self, width: PositiveInt, walk_steps: PositiveInt = 16) -> None:
        super().__init__()
        self.weight = table(walk_steps, width, 0.1)

    def forward(self, batch: Batch) -> Tensor:
        chances = batch.structure(return_probabilities, len(self.weight))
        # The root brings out the small chances, which are what tells rings apart.
        return chances.to(self.weight.dtype).sqrt() @ self.weight


@register("embedding", "rings")
class RingSizes(nn.Module):
    """For each of a node's edges, a learned vector for the size of the smallest ring through it."""

    def __init__(self, width: PositiveInt, ring_rows: PositiveInt = 16) -> None:
        super().__init__()
        self.weight = table(ring_rows, width)

    def forward(self, batch: Batch) -> Tensor:
        found = batch.structure(rings)
        rows = found.of_link.clamp(max=len(self.weight) - 1)
        return gather_add(self.weight, rows, found.node_of_link, batch.nodes)


@register("embedding", "incident_edges")
class IncidentEdges(nn.Module):
    """The sum of the features of the edges that arrive: Table 5's edges via node."""

    def __init__(
        self, features: Features, width: PositiveInt, table_std: PositiveFloat | None = None
    ) -> None:
        super().__init__()
        self.edges = EdgeEmbedding(features.edges, width, std=table_std)

    def forward(self, batch: Batch) -> Tensor:
        return gather_add(*self.edges.by_type(batch), batch.dst, batch.nodes)


@register("embedding", "atom_descriptors")
class AtomDescriptors(nn.Module):
    """Each atom's share of logP, refractivity and surface, its charge and its rings, by RDKit."""

    def __init__(
        self, features: Features, width: PositiveInt, table_std: PositiveFloat | None = None
    ):
        super().__init__()
        self.of_molecules = features == OGB_FEATURES
        self.columns = ColumnEmbedding(ATOM_DESCRIPTORS, width, std=table_std)

    def forward(self, batch: Batch) -> Tensor:
        if not self.of_molecules:  # other graphs have none
            return self.columns.weight.new_zeros(batch.nodes, self.columns.weight.shape[1])
        return self.columns(batch.structure(atom_descriptors))
