"""What a model's parts see."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from dgl import DGLGraph

from zoo.graph.arrays import Arrays
from zoo.graph.features import Features


class Batch:
    """A batched DGLGraph as plain tensors on a device. DGL itself stays on the CPU."""

    def __init__(self, graph: DGLGraph, features: Features, device: torch.device) -> None:
        self.graph, self.device = graph, device
        self.arrays = arrays = Arrays(graph, features)
        self.graphs, self.nodes, self.pairs = len(arrays.sizes), arrays.nodes, arrays.pairs
        self.edges = len(arrays.src)
        self.sizes = self.put(arrays.sizes)  # [graphs]
        self.graph_of_node = self.put(arrays.graph_of_node)  # [nodes]
        self.node_feat, self.edge_feat = self.put(arrays.node_feat), self.put(arrays.edge_feat)
        self.src, self.dst = self.put(arrays.src), self.put(arrays.dst)  # [edges]
        self.computed: dict[tuple[Any, ...], Any] = {}

    def structure(self, function: Callable[..., Any], *args: Any) -> Any:
        """`function(arrays, *args)`, computed once on the host, with its arrays as tensors."""
        request = (function, *args)
        if request not in self.computed:
            self.computed[request] = self.put(self.arrays.derive(function, *args))
        return self.computed[request]

    def put(self, value: Any) -> Any:
        if isinstance(value, tuple):
            items = map(self.put, value)
            return value._make(items) if hasattr(value, "_make") else tuple(items)
        if not isinstance(value, np.ndarray):
            return value
        tensor = torch.from_numpy(value)
        if self.device.type == "cuda":  # pinned, so that the copy does not make the host wait
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)
