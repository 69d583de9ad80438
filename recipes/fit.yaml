# What `zoo fit` trains. It replaces the data with your file.
data: {name: qm9_gap, limit: 5000}
model: {name: graphormer_fit}
train:
  epochs: 20
  min_steps: 300
  batch_size: 64
  optimizer: muon
  lr: 2e-3
  weight_decay: 0.05
  clip: 1
  loss: mse
  average: 0.1
  eval_from: 0.25
