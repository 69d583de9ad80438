"""Seeded random graphs (directed, disconnected, looped, with repeated edges) against networkx."""

from itertools import product

import dgl
import networkx as nx
import numpy as np
import pytest
import torch

import zoo
from zoo.graph import Arrays, Features
from zoo.graph.paths import shortest_paths
from zoo.graph.rings import rings
from zoo.graph.spectral import laplacian_vectors
from zoo.graph.structure import degrees, distances, edge_types, pair_nodes
from zoo.graph.walks import return_probabilities


def random_arrays(seed, floats=False):
    random, graphs = np.random.default_rng(seed), []
    for n in random.integers(1, 14, 5):
        src, dst = random.integers(n, size=(2, random.integers(0, 3 * n)))
        graph = dgl.graph((src, dst), num_nodes=n)
        graph.edata["feat"] = torch.tensor(random.integers(2, size=(len(src), 2))) * (
            0.5 if floats else 1
        )
        graphs.append(dgl.add_reverse_edges(graph, copy_edata=True) if seed % 2 else graph)
    arrays = Arrays(dgl.batch(graphs), Features((), 2 if floats else (2, 2)))
    reference = nx.DiGraph()
    reference.add_nodes_from(range(arrays.nodes))
    for i, j, row in zip(arrays.src, arrays.dst, map(tuple, arrays.edge_feat), strict=True):
        reference.add_edge(i, j, row=min(row, reference.get_edge_data(i, j, {"row": row})["row"]))
    return arrays, reference


@pytest.mark.parametrize("seed", range(20))
def test_distances_and_degrees(seed):
    arrays, reference = random_arrays(seed)
    lengths = dict(nx.all_pairs_shortest_path_length(reference))
    assert distances(arrays).tolist() == [lengths[i].get(j, -1) for i, j in pair_nodes(arrays).T]
    expected = [[d for _, d in side] for side in (reference.in_degree, reference.out_degree)]
    assert degrees(arrays).tolist() == expected


@pytest.mark.parametrize("hops", [1, 2, 20])
@pytest.mark.parametrize("seed", range(20))
def test_each_pair_gets_its_least_shortest_path(seed, hops):
    arrays, reference = random_arrays(seed, floats=seed % 3 == 0)
    paths, rows = shortest_paths(arrays, hops), edge_types(arrays).rows
    for (i, j), pattern in zip(pair_nodes(arrays).T, paths.pattern_of_pair, strict=True):
        tied = nx.all_shortest_paths(reference, i, j) if nx.has_path(reference, i, j) else [[]]
        least = min([reference.edges[edge]["row"] for edge in nx.utils.pairwise(p)] for p in tied)
        steps = np.sort(paths.steps[paths.pattern_of_step == pattern])
        assert [tuple(rows[step % len(rows)]) for step in steps] == least[:hops]
        assert (steps // len(rows)).tolist() == list(range(paths.lengths[pattern]))


@pytest.mark.parametrize("seed", range(20))
def test_rings_are_the_shortest_cycles_through_each_edge(seed):
    arrays, directed = random_arrays(seed)
    reference = directed.to_undirected()
    links = sorted((i, j) for i in reference for j in reference[i] if i != j)
    sizes, shared = [], {}
    for i, j in links:
        rest = nx.restricted_view(reference, [], [(i, j)])
        cycles = list(nx.all_shortest_paths(rest, i, j)) if nx.has_path(rest, i, j) else [[]]
        sizes.append(len(cycles[0]))
        for pair in product(set().union(*cycles), repeat=2):
            shared[pair] = min(shared.get(pair, np.inf), sizes[-1])
    found = rings(arrays)
    assert found.node_of_link.tolist() == [i for i, _ in links]
    assert found.of_link.tolist() == sizes
    assert found.of_pair.tolist() == [shared.get((i, j), 0) for i, j in pair_nodes(arrays).T]


@pytest.mark.parametrize("seed", range(20))
def test_return_probabilities(seed):
    arrays, _ = random_arrays(seed)
    counts = np.zeros((arrays.nodes, arrays.nodes))
    np.add.at(counts, (arrays.src, arrays.dst), 1)
    step = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    expected = [np.linalg.matrix_power(step, steps).diagonal() for steps in range(1, 8)]
    np.testing.assert_allclose(return_probabilities(arrays, 7).T, expected, atol=1e-6)


@pytest.mark.parametrize("smiles", ["c1ccccc1", "CC(=O)Oc1ccccc1C(=O)O", "CCO"])
def test_laplacian_vectors(smiles):
    graph = zoo.from_smiles(smiles)
    vectors = laplacian_vectors(Arrays(graph, Features()), 4)
    laplacian = nx.normalized_laplacian_matrix(nx.Graph(graph.to_networkx())).toarray()
    values = np.linalg.eigvalsh(laplacian)[1:5]
    real = vectors[:, : len(values)]
    np.testing.assert_allclose(laplacian @ real, real * values, atol=1e-4)
    np.testing.assert_allclose(real.T @ real, np.eye(len(values)), atol=1e-5)
    assert not vectors[:, len(values) :].any()
