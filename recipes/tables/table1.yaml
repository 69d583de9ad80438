# Table 1: Graphormer and the baselines on PCQM4M.
title: "Table 1: PCQM4M"
paper: {data: pcqm4m, graphs: 3_803_453, split: valid}
rows:
  GCN: {extends: ../gcn_pcqm4m.yaml, published: "0.1691"}
  GIN: {extends: ../gin_pcqm4m.yaml, published: "0.1537"}
  GCN-VN: {extends: ../gcn_vn_pcqm4m.yaml, published: "0.1485"}
  GIN-VN: {extends: ../gin_vn_pcqm4m.yaml, published: "0.1395"}
  GINE-VN: {extends: ../gine_vn_pcqm4m.yaml, published: "0.1430"}
  DeeperGCN-VN: {extends: ../deepergcn_vn_pcqm4m.yaml, published: "0.1398"}
  GT: {extends: ../gt_pcqm4m.yaml, published: "0.1400"}
  GT-Wide: {extends: ../gt_wide_pcqm4m.yaml, published: "0.1408"}
  Graphormer-Small: {extends: ../graphormer_small_pcqm4m.yaml, published: "0.1264"}
  Graphormer: {extends: ../graphormer_pcqm4m.yaml, published: "0.1234"}
