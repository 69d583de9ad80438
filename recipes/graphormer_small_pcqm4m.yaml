# Graphormer-Small on PCQM4M.
extends: graphormer_pcqm4m.yaml
model: {name: graphormer_small}
train: {lr: 3e-4}
