# Table 5: the ablation of Graphormer's encodings on PCQM4M.
title: "Table 5: ablation on PCQM4M"
paper: {data: pcqm4m, graphs: 3_803_453, split: valid}
base: {extends: ../graphormer_pcqm4m.yaml, train.steps: 100_000, model.biases: [spatial]}
rows:
  none:
    label: No encoding
    model: {embeddings: [node_features], biases: []}
    published: "0.2276"
  laplacian:
    label: Laplacian PE
    model: {embeddings: [node_features, laplacian], biases: []}
    published: "0.1483"
  spatial:
    label: Spatial
    model: {embeddings: [node_features]}
    published: "0.1427"
  centrality:
    label: Spatial + centrality
    published: "0.1396"
  via_node:
    label: Both + edges via node
    model: {embeddings: [node_features, centrality, incident_edges]}
    published: "0.1328"
  via_aggregation:
    label: Both + edges via aggregation
    model: {edge_values: true}
    published: "0.1327"
  via_bias:
    label: Both + edges via attention bias
    model: {biases: [spatial, path_edges]}
    published: "0.1304"
