"""Small modules that several parts share."""

from itertools import pairwise
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.graph import Batch, Columns
from zoo.graph.structure import edge_types
from zoo.kernels import BatchNorm, Linear, gather_add, take

Rate = Annotated[float, Field(ge=0, lt=1)]


def table(rows: int, width: int, std: float = 0.02) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, width) * std)


def channels_per_head(width: int, heads: int) -> int:
    if width % heads:
        raise ZooError(f"width={width} is not a multiple of heads={heads}.")
    return width // heads


class ColumnEmbedding(nn.Module):
    """The sum of one learned row for each categorical column, or a linear map of float columns.

    `rows` is a least size: the paper's tables are far larger than its features need.
    Without `std`, each column's rows are Xavier-uniform, as in OGB.
    """

    offsets: Tensor

    def __init__(self, columns: Columns, width: int, rows: int = 0, std: float | None = None):
        super().__init__()
        self.categorical = not isinstance(columns, int)
        sizes = torch.tensor([columns] if isinstance(columns, int) else columns or [1])
        self.register_buffer("offsets", sizes.cumsum(0) - sizes, persistent=False)
        used = int(sizes.sum())
        self.weight = table(max(rows, used) if self.categorical else used, width, std or 0)
        if std is None:
            for block in self.weight.data[:used].split(sizes.tolist()):
                nn.init.xavier_uniform_(block)

    def forward(self, feat: Tensor) -> Tensor:
        if self.categorical:
            owner = torch.arange(len(feat), device=feat.device)[:, None].expand_as(feat).flatten()
            return gather_add(self.weight, (feat + self.offsets).flatten(), owner, len(feat))
        return feat.to(self.weight.dtype) @ self.weight


class EdgeEmbedding(ColumnEmbedding):
    """Embeds each distinct row of edge features once."""

    def by_type(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """A table of [types, width], and each edge's row in it."""
        types = batch.structure(edge_types)
        return self(types.rows), types.of_edge

    def by_edge(self, batch: Batch) -> Tensor:
        return take(*self.by_type(batch))


def mlp(*widths: int, norm: bool = True, activate_last: bool = False) -> nn.Sequential:
    """Linear maps through these widths, with batch norm and ReLU between them."""
    layers: list[Any] = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        layers.append(Linear(inputs, outputs))
        if activate_last or depth < len(widths):
            layers.append(BatchNorm(outputs, relu=True) if norm else nn.ReLU(inplace=True))
    return nn.Sequential(*layers)
