"""Encoders: from the nodes' embeddings, the batch and the summed biases to a `State`."""

from zoo.models.encoders import convolutions, deepergcn, edge_streams, expc, gine, transformer  # noqa: F401
