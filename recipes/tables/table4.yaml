# Table 4: ZINC-12k, about 500,000 parameters a model.
title: "Table 4: ZINC"
paper: {data: zinc, graphs: 12_000, split: test}
seeds: [0, 1, 2, 3]
base: {extends: ../gcn_zinc.yaml}
rows:
  GIN: {model.name: gin_zinc, published: 0.526 ± 0.051}
  GraphSAGE: {model.name: sage_zinc, published: 0.398 ± 0.002}
  GAT: {model.name: gat_zinc, published: 0.384 ± 0.007}
  GCN: {published: 0.367 ± 0.011}
  GatedGCN-PE: {model.name: gatedgcn_zinc, published: 0.214 ± 0.006}
  MPNN:
    label: MPNN (sum)
    model.name: mpnn_zinc
    train: {weight_decay: 3e-6, patience: 20}
    published: 0.145 ± 0.007
  PNA: {model.name: pna_zinc, train: {weight_decay: 3e-6, patience: 20}, published: 0.142 ± 0.010}
  GT: {model.name: gt_zinc, train: {lr: 7e-4, patience: 15, min_lr: 1e-6}, published: 0.226 ± 0.014}
  SAN: {quoted: true, published_parameters: 508_577, published: 0.139 ± 0.006}
  Graphormer-Slim: {extends: ../graphormer_slim_zinc.yaml, published: 0.122 ± 0.006}
