# Table 5, scaled to a laptop: the same rows with a small Graphormer on the bundled data.
extends: table5.yaml
title: Table 5 at laptop scale, on the QM9 gap
seeds: [0, 1, 2]
data: {name: qm9_gap}
model: {name: graphormer_tiny, layers: 6, width: 128}
train: {epochs: 6, batch_size: 128, lr: 1e-3, scale_targets: true}
