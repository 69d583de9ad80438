# ExpC on PCQM4M, with the settings of the KDD Cup entry.
extends: gcn_pcqm4m.yaml
model: {name: expc}
train: {epochs: 201, lr: 1e-4, decay_every: 0.0995, decay_factor: 0.75}
