# Table 4 at full size, in minutes: at most an hour for a Graphormer, and 20 minutes for the rest.
title: ZINC in an hour or less
note: The runs are far shorter than the published ones, and their learning rates fall linearly.
paper: {data: zinc, graphs: 12_000, split: test, seeds: 4}
base: {extends: ../gcn_zinc.yaml, train: {schedule: linear, warmup: 0.03}}
rows:
  GIN: {model.name: gin_zinc, train.epochs: 60, published: 0.526 ± 0.051}
  GCN: {train.epochs: 72, published: 0.367 ± 0.011}
  GatedGCN-PE: {model.name: gatedgcn_zinc, train.epochs: 36, published: 0.214 ± 0.006}
  GT: {model.name: gt_zinc, train.epochs: 46, published: 0.226 ± 0.014}
  Graphormer-Slim:
    extends: ../graphormer_slim_zinc.yaml
    train: {epochs: 175, batch_size: 64, lr: 1e-3}
    published: 0.122 ± 0.006
  Graphormer-Plus: {extends: ../graphormer_plus_zinc.yaml}
