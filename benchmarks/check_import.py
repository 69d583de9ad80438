"""Record what transformers' Graphormer outputs with seeded random weights, for the import's tests.

python -m benchmarks.check_import > tests/fixtures/transformers_outputs.json
"""

import json

import numpy as np
import torch

import zoo

# No molecule here has tied shortest paths that differ in their bonds.
SMILES = [
    "CCO",
    "C=CC#N",
    "c1ccccc1",
    "CC(=O)[O-].[Na+]",
    "C[C@H](N)C(=O)OCCCCC/C=C/C",
    "Cc1ccncc1",
]
SIZES = {
    "num_hidden_layers": 2,
    "embedding_dim": 32,
    "ffn_embedding_dim": 48,
    "num_attention_heads": 4,
}
FORMS = {
    "post_norm": {"encoder_normalize_before": True, "multi_hop_max_dist": 5, "num_classes": 1},
    "pre_norm": {
        "encoder_normalize_before": True,
        "pre_layernorm": True,
        "multi_hop_max_dist": 3,
        "num_classes": 2,
    },
    "no_input_norm": {"num_classes": 1},
}


def random_weights(shapes):
    random, weights = np.random.RandomState(0), {}
    for name, shape in shapes.items():
        values = 0.3 * random.standard_normal(shape) + name.endswith("norm.weight")
        weights[name] = torch.tensor(values, dtype=torch.float32)
    weights["encoder.graph_encoder.graph_attn_bias.edge_encoder.weight"][0] = 0  # the padding row
    return weights


def transformers_outputs(settings):
    from transformers import GraphormerConfig, GraphormerForGraphClassification
    from transformers.models.graphormer import collating_graphormer as collating

    model = GraphormerForGraphClassification(GraphormerConfig(**settings)).eval()
    shapes = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    model.load_state_dict(random_weights(shapes))
    items = [
        # Its preprocessing adds 3 to atoms where the official code adds 2.
        {"node_feat": g.ndata["feat"] - 1, "edge_attr": g.edata["feat"], "y": [0.0]}
        | {"edge_index": np.stack(g.edges()), "num_nodes": g.num_nodes()}
        for g in map(zoo.from_smiles, SMILES)
    ]
    batch = collating.GraphormerDataCollator(1024, on_the_fly_processing=True)(items)
    outputs = model(**{name: value for name, value in batch.items() if name != "labels"}).logits
    return {"settings": settings, "shapes": shapes, "outputs": outputs.tolist()}


if __name__ == "__main__":
    print(json.dumps({name: transformers_outputs(SIZES | form) for name, form in FORMS.items()}))
