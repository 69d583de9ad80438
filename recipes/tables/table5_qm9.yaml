# Table 5, scaled to a laptop: the same rows, with the Graphormer and the budget of table1_qm9.
extends: table5.yaml
title: Table 5 at laptop scale, on the QM9 gap
seeds: [0, 1, 2]
data: {name: qm9_gap}
model: {name: graphormer_tiny, layers: 6, width: 96}
train: {epochs: 8, batch_size: 128, lr: 2e-3, scale_targets: true}
