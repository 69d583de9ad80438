# A small Graphormer on the bundled QM9 gap: about a minute on a laptop.
data: {name: qm9_gap}
model: {name: graphormer_tiny}
train:
  epochs: 4
  batch_size: 128
  lr: 2e-3
  clip: 5
