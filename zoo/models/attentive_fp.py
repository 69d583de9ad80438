"""dgllife's AttentiveFP: how a module that computes with DGL joins the zoo."""

from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch, Features
from zoo.models.layers import ColumnEmbedding, Rate
from zoo.models.model import Model
from zoo.registry import register


@register("model", "attentive_fp")
class AttentiveFP(Model):
    """AttentiveFP (Xiong et al. 2020), from dgllife."""

    native_dgl = True

    def __init__(
        self,
        features: Features,
        outputs: int,
        width: PositiveInt = 200,
        layers: PositiveInt = 2,
        readout_steps: PositiveInt = 2,
        dropout: Rate = 0.0,
    ) -> None:
        from dgllife.model import AttentiveFPGNN, AttentiveFPReadout  # takes seconds to import

        super().__init__()
        self.width = width
        self.nodes = ColumnEmbedding(features.nodes, width)
        self.edges = ColumnEmbedding(features.edges, width)
        self.encoder = AttentiveFPGNN(width, width, layers, width, dropout)
        self.readout = AttentiveFPReadout(width, readout_steps, dropout)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, outputs))

    def embed_nodes(self, batch: Batch) -> Tensor:
        return self.nodes(batch.node_feat)

    def encode(self, nodes: Tensor, batch: Batch) -> Tensor:
        nodes = self.encoder(batch.graph, nodes, self.edges(batch.edge_feat))
        return self.readout(batch.graph, nodes)
