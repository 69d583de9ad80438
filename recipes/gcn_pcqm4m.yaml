# GCN on PCQM4M, with OGB's settings.
data: {name: pcqm4m}
model: {name: gcn}
train:
  epochs: 100
  batch_size: 256
  optimizer: adam
  lr: 1e-3
  schedule: step
  warmup: 0
  decay_every: 0.3
  decay_factor: 0.25
  scale_targets: false
