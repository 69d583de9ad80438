# `make demo`: a Graphormer and two baselines on the bundled data, in about 3 minutes.
title: HOMO-LUMO gap of QM9, in eV
base: {extends: ../quickstart.yaml}
rows:
  Graphormer: {}
  GIN-VN: {model: {name: gin_vn, layers: 4, width: 96}}
  GCN: {model: {name: gcn, layers: 4, width: 160}}
