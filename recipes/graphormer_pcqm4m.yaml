# Graphormer on PCQM4M, with the settings of the paper's appendix.
data: {name: pcqm4m}
model: {name: graphormer}
train:
  steps: 1_000_000
  batch_size: 1024
  optimizer: adamw
  lr: 2e-4
  betas: [0.9, 0.999]
  eps: 1e-8
  weight_decay: 0
  clip: 5
  schedule: linear
  warmup: 0.06
  scale_targets: false
