"""Loops over the registry, so a new model is covered at once."""

import dgl
import pytest
import torch
from helpers import MOLECULES, batch_of, randomised, small
from rdkit import Chem

import zoo

every_model = pytest.mark.parametrize("name", zoo.list_models())
ZINC = {"features": {"nodes": [28], "edges": [4]}}
PUBLISHED_COUNTS = {
    "graphormer": (47_085_377, {}),
    "graphormer_small": (12_550_721, {}),
    "graphormer_slim": (489_481, ZINC),
    "graphormer_pcba": (119_529_664, {"outputs": 128}),
    "gcn": (1_955_401, {}),
    "gin": (3_761_406, {}),
    "gcn_vn": (4_850_401, {}),
    "gin_vn": (6_656_406, {}),
    "gine_vn": (13_162_801, {}),
    "deepergcn_vn": (25_503_001, {}),
    "gt": (598_529, {}),
    "gt_wide": (83_214_337, {}),
    "gin_vn_mol": (3_374_533, {"outputs": 128}),
    "gine_vn_pcba": (5_946_128, {"outputs": 128}),
    "deepergcn_vn_pcba": (5_550_208, {"outputs": 128}),
    "deepergcn_hiv": (531_976, {}),
    "pna_hiv": (326_081, {}),
    "gin_zinc": (509_549, ZINC),
    "sage_zinc": (505_341, ZINC),
    "gat_zinc": (531_345, ZINC),
    "gcn_zinc": (505_079, ZINC),
    "gatedgcn_zinc": (505_011, ZINC),
    "gt_zinc": (588_929, ZINC),
}


@pytest.mark.parametrize("name", PUBLISHED_COUNTS)
def test_parameter_count(name):
    count, options = PUBLISHED_COUNTS[name]
    model = zoo.build(name, **options)
    assert sum(p.numel() for p in model.parameters()) == pytest.approx(count, rel=1e-3)


def test_graphormer_plus_is_within_zincs_budget():
    assert sum(p.numel() for p in zoo.build("graphormer_plus", **ZINC).parameters()) <= 500_000


@every_model
def test_every_parameter_gets_a_gradient(name):
    model = randomised(small(name, outputs=3))
    perturbation = torch.zeros(batch_of(MOLECULES).num_nodes(), model.width, requires_grad=True)
    model(batch_of(MOLECULES), perturbation).square().sum().backward()
    unused = [n for n, p in model.named_parameters() if p.grad is None or not p.grad.any()]
    # Nothing reads the last layer's edges; the published counts include their weights.
    idle = ["encoder.layers.2.edge_update"]
    if not model.spec.get("encoder", {}).get("final_norm", True):
        idle.append("encoder.layers.2.output_norm")
    assert [name for name in unused if not name.startswith(tuple(idle))] == []
    assert perturbation.grad.any()


@every_model
def test_overfits_a_small_set(name):
    model, targets = (
        small(name, layers=2, width=160),
        torch.linspace(-1, 1, len(MOLECULES))[:, None],
    )
    batch, optimizer = (
        model.prepare(batch_of(MOLECULES)),
        torch.optim.Adam(model.parameters(), 1e-3),
    )
    for module in model.modules():  # no dropout, but batch norm learns
        module.training = isinstance(module, torch.nn.BatchNorm1d)
    for _ in range(500):
        optimizer.zero_grad()
        loss = (model(batch) - targets).square().mean()
        if loss < 0.005:
            return
        loss.backward()
        optimizer.step()
    pytest.fail(f"the loss stayed at {loss}")


@every_model
def test_a_molecule_has_one_answer(name):
    model = randomised(small(name, outputs=2))
    together = model(batch_of(MOLECULES))
    assert together.shape == (len(MOLECULES), 2)
    alone = torch.cat([model(zoo.from_smiles(text)) for text in MOLECULES])
    spellings = [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(s), 1, 7)[0] for s in MOLECULES]
    respelled = model(batch_of(spellings[::-1])).flip(0)
    for other in (alone, respelled):
        torch.testing.assert_close(other, together, atol=1e-4, rtol=1e-4)


@every_model
@pytest.mark.parametrize("smiles", [["C"], ["[Na+].[Cl-]"], ["C", "O", "[Na+].[Cl-]"], ["CCO"]])
def test_trains_on_degenerate_batches(name, smiles):
    model = small(name)
    model(batch_of(smiles)).sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    assert model.eval()(batch_of(smiles)).isfinite().all()


@every_model
def test_ignores_the_numbering_of_nodes_and_edges(name):
    model = randomised(small(name))
    if "laplacian" in getattr(model, "embeddings", ()):
        model = randomised(small(name, embeddings=["node_features"]))
    graph = zoo.from_smiles("C1=CC2CC=C(N)C2OC1C1=CCCNC1")  # tied paths whose bonds differ
    order = {
        "nodes_perm": torch.randperm(graph.num_nodes()),
        "edges_perm": torch.randperm(graph.num_edges()),
    }
    shuffled = dgl.reorder_graph(graph, "custom", "custom", permute_config=order)
    torch.testing.assert_close(model(shuffled), model(graph), atol=1e-4, rtol=1e-4)


@every_model
@pytest.mark.parametrize("features", [{"nodes": 5, "edges": 2}, {}])
def test_accepts_float_or_no_features_on_directed_multigraphs(name, features):
    graph = dgl.batch([dgl.rand_graph(9, 20), dgl.graph(([0, 0, 1], [1, 1, 1]), num_nodes=3)])
    graph.ndata["feat"], graph.edata["feat"] = torch.randn(12, 5), torch.randn(23, 2)
    outputs = small(name, features=features)(graph)
    assert outputs.shape == (2, 1)
    assert outputs.isfinite().all()


@every_model
def test_bfloat16_is_close_and_its_output_is_float32(name):
    model, graphs = randomised(small(name), 0.1), batch_of(MOLECULES)
    with torch.autocast("cpu", torch.bfloat16, enabled=not model.native_dgl):
        outputs = model(graphs)
    outputs.sum().backward()
    exact = model(graphs)
    torch.testing.assert_close(outputs, exact, atol=0.1 * exact.abs().max().item() + 0.01, rtol=0)


@every_model
def test_kernels_agree_with_the_plain_forms(name):
    """In float64 every operation takes its plain form, as it does on a GPU."""
    model, graphs = randomised(small(name)), batch_of(MOLECULES)
    fast = model(graphs)
    torch.testing.assert_close(fast, model.double()(graphs).float(), atol=1e-4, rtol=1e-4)
