# MolHIV on a laptop: OGB's baselines, and a small Graphormer with FLAG, with and without pre-training.
title: MolHIV at laptop scale
note: >-
  The published figures are from OGB's leaderboard, after 100 epochs. The Graphormer is far smaller
  than the paper's, uses Muon, and is pre-trained on the QM9 gap.
paper: {data: ogbg-molhiv, graphs: 41_127, split: test, seeds: 10}
seeds: [0, 1]
base: {extends: ../gin_vn_molhiv.yaml, train: {epochs: 10, schedule: linear, warmup: 0.06}}
rows:
  GCN: {model.name: gcn_mol, train.epochs: 25, published: 0.7606 ± 0.0097}
  GIN-VN: {published: 0.7707 ± 0.0149}
  Graphormer-FLAG:
    model.name: graphormer_tiny
    train: &train
      batch_size: 128
      optimizer: muon
      lr: 3e-3
      clip: 5
      flag: {passes: 2, step_size: 0.001}  # 0.01 drowns fresh embeddings, whose spread is 0.02
  pretrained:
    label: Graphormer-FLAG (pre-trained)
    pretrain: {extends: ../quickstart.yaml}
    model.name: graphormer_tiny
    train: *train
