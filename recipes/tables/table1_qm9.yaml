# Table 1, scaled to a laptop: smaller models on the bundled data, all with one budget.
# The transformers and DeeperGCN have half the paper's depth, and the Graphormers an eighth of its width.
title: Table 1 at laptop scale, on the QM9 gap
note: The models are smaller than the paper's, and all train for as many steps. Graphormer-Plus is not in the paper, and uses Muon.
paper: {data: pcqm4m, graphs: 3_803_453, split: valid}
seeds: [0, 1, 2]
base: {extends: ../quickstart.yaml, model.width: 96, train.epochs: 8}
rows:
  GCN: {model.name: gcn, published: "0.1691"}
  GIN: {model.name: gin, published: "0.1537"}
  GCN-VN: {model.name: gcn_vn, published: "0.1485"}
  GIN-VN: {model.name: gin_vn, published: "0.1395"}
  GINE-VN: {model.name: gine_vn, published: "0.1430"}
  DeeperGCN-VN: {model: {name: deepergcn_vn, layers: 6}, published: "0.1398"}
  GT: {model: {name: gt, layers: 5, width: 32}, published: "0.1400"}
  GT-Wide: {model: {name: gt_wide, layers: 5}, train.lr: 5e-4, published: "0.1408"}
  Graphormer-Small: {model: {layers: 3, width: 64}, published: "0.1264"}
  Graphormer: {model.layers: 6, published: "0.1234"}
  Graphormer-Plus:
    model.name: graphormer_plus
    train: {optimizer: muon, lr: 3e-3, weight_decay: 0.1}
