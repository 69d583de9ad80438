# DeeperGCN-VN on PCQM4M, with OGB's settings.
extends: gcn_pcqm4m.yaml
model: {name: deepergcn_vn}
