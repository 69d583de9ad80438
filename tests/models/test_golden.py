"""Against the outputs and gradients of the paper's own code."""

import json

import numpy as np
import pytest
import torch
from helpers import batch_of

import zoo
from zoo.models.official import LayerNames, convert

ATTENTION = [f"self_attention.{n}" for n in ("linear_q", "linear_k", "linear_v", "output_layer")]
NAMES = LayerNames(*ATTENTION, "ffn.layer1", "ffn.layer2")
NORMS = [f"layers.{n}.{norm}" for n in (0, 1) for norm in ("self_attention_norm", "ffn_norm")]


@pytest.fixture(scope="module")
def golden(data):
    return json.loads((data.parent / "reference/graphormer_v1_golden.json").read_text())


def official_weights(shapes):
    random, weights = np.random.RandomState(0), {}
    for name, shape in shapes.items():
        values = random.standard_normal(shape) * (
            0.8 if name.startswith(("edge_", "spatial_")) else 0.2
        )
        weights[name] = torch.tensor(values + name.endswith(("norm.weight", "ln.weight"))).float()
    weights["edge_encoder.weight"][0] = 0
    return {name: weight.requires_grad_() for name, weight in weights.items()}


@pytest.mark.parametrize("threads", [1, 2])
def test_outputs_and_gradient_norms(golden, threads):
    model = zoo.build("graphormer", layers=2, heads=4, width=32, dropout=0, attention_dropout=0)
    source = official_weights(golden["shapes"])
    converted = convert(source, NAMES, [*NORMS, "final_ln"], model)
    converted |= {f"head.{kind}": source[f"out_proj.{kind}"] for kind in ("weight", "bias")}
    model.load_state_dict(converted)
    torch.set_num_threads(threads)
    try:
        outputs = model.train()(batch_of(golden["outputs"]))[:, 0]
        outputs.square().mean().backward()
    finally:
        torch.set_num_threads(1)
    assert outputs.tolist() == pytest.approx(list(golden["outputs"].values()), abs=1e-4)

    # Back through the conversion, to the official tensors
    gradients = [model.get_parameter(name).grad for name in converted]
    torch.autograd.backward(list(converted.values()), gradients)
    norms = {name: weight.grad.norm().item() for name, weight in source.items()}
    assert norms == pytest.approx(golden["gradient_norms"], rel=1e-3, abs=1e-6)
