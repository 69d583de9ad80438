# Graphormer and OGB's baselines on PCQM4Mv2.
title: PCQM4Mv2
note: >-
  The published figures are OGB's leaderboard's and, for Graphormer, those of the official v2,
  a post-LN model with 48.3M parameters.
paper: {data: pcqm4mv2, graphs: 3_746_620, split: valid}
rows:
  GCN: {extends: ../gcn_pcqm4m.yaml, data.name: pcqm4mv2, published: "0.1379"}
  GIN: {extends: ../gin_pcqm4m.yaml, data.name: pcqm4mv2, published: "0.1195"}
  GCN-VN: {extends: ../gcn_vn_pcqm4m.yaml, data.name: pcqm4mv2, published: "0.1153"}
  GIN-VN: {extends: ../gin_vn_pcqm4m.yaml, data.name: pcqm4mv2, published: "0.1083"}
  Graphormer-Small: {extends: ../graphormer_small_pcqm4m.yaml, data.name: pcqm4mv2}
  Graphormer: {extends: ../graphormer_pcqm4m.yaml, data.name: pcqm4mv2, published: "0.0865"}
