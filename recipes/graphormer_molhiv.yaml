# Pre-train Graphormer on PCQM4M, then fine-tune it on MolHIV with FLAG.
extends: graphormer_pcqm4m.yaml
pretrain: {extends: graphormer_pcqm4m.yaml}
data: {name: ogbg-molhiv}
train:
  epochs: 8
  batch_size: 128
  flag: {passes: 2, step_size: 0.2, radius: 0}
