# Graphormer-Slim on ZINC-12k.
extends: graphormer_pcqm4m.yaml
data: {name: zinc}
model: {name: graphormer_slim}
train: {steps: 400_000, batch_size: 256, warmup: 0.1, weight_decay: 0.01}
