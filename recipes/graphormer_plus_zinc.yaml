# Graphormer with rings, random walks and message passing on ZINC-12k, in under an hour.
data: {name: zinc}
model: {name: graphormer_plus}
train:
  epochs: 180
  batch_size: 128
  optimizer: muon
  lr: 3e-3
  weight_decay: 0.1
  clip: 5
  warmup: 0.03
  eval_from: 0.9  # one validation molecule swings the score enough to pick an unfinished model
