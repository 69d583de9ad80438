# GCN on ZINC-12k, with the settings of Benchmarking GNNs.
data: {name: zinc}
model: {name: gcn_zinc}
train:
  epochs: 1000  # at most: it stops when the rate falls below min_lr
  batch_size: 128
  optimizer: adam
  lr: 1e-3
  schedule: plateau
  warmup: 0
  patience: 10
  min_lr: 1e-5
  scale_targets: false
