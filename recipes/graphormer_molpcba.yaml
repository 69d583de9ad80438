# Pre-train an 18-layer Graphormer on PCQM4M, then fine-tune it on MolPCBA with FLAG.
extends: graphormer_pcqm4m.yaml
pretrain: {extends: graphormer_pcqm4m.yaml, model.name: graphormer_pcba, train.lr: 1e-4}
data: {name: ogbg-molpcba}
model: {name: graphormer_pcba}
train:
  epochs: 10
  batch_size: 256
  lr: 3e-4
  flag: {passes: 4, step_size: 0.001, radius: 0.001}
