# GT on PCQM4M: its authors' settings, with the paper's learning rate.
data: {name: pcqm4m}
model: {name: gt}
train:
  epochs: 100  # the paper gives no length; this is the other baselines'
  batch_size: 128
  optimizer: adam
  lr: 1e-4
  schedule: plateau
  warmup: 0
  patience: 15
  min_lr: 1e-6
  scale_targets: false
