# MolHIV on a laptop: OGB's baselines, and a small Graphormer with FLAG, with and without pre-training.
title: MolHIV at laptop scale
note: >-
  The published figures are from OGB's leaderboard, after 100 epochs. The Graphormer is far smaller
  than the paper's, and is pre-trained on the QM9 gap.
paper: {data: ogbg-molhiv, graphs: 41_127, split: test, seeds: 10}
seeds: [0, 1, 2]
base: {extends: ../gin_vn_molhiv.yaml, train: {epochs: 20, schedule: linear, warmup: 0.06}}
rows:
  GCN: {model.name: gcn_mol, published: 0.7606 ± 0.0097}
  GIN-VN: {published: 0.7707 ± 0.0149}
  Graphormer-FLAG:
    model: &model {name: graphormer_tiny, dropout: 0.1, attention_dropout: 0.1}
    train: &train {epochs: 8, batch_size: 128, clip: 5, flag: {passes: 2, step_size: 0.01}}
  pretrained:
    label: Graphormer-FLAG (pre-trained)
    pretrain: {extends: ../quickstart.yaml}
    model: *model
    train: *train
