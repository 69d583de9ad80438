# Table 3: MolHIV. The fine-tuned rows pre-train on PCQM4M first.
title: "Table 3: MolHIV"
paper: {data: ogbg-molhiv, graphs: 41_127, split: test, seeds: 10}
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
base: {extends: ../gin_vn_molhiv.yaml}
rows:
  GCN-GraphNorm: {quoted: true, published_parameters: 526_201, published: 0.7883 ± 0.0100}
  PNA: {model.name: pna_hiv, train: {epochs: 200, lr: 0.01}, published: 0.7905 ± 0.0132}
  PHC-GNN: {quoted: true, published_parameters: 110_909, published: 0.7934 ± 0.0116}
  DeeperGCN-FLAG:
    model.name: deepergcn_hiv
    train: {epochs: 300, lr: 0.01, flag: {passes: 3, step_size: 0.01}}
    published: 0.7942 ± 0.0120
  DGN: {quoted: true, published_parameters: 114_065, published: 0.7970 ± 0.0097}
  GIN-VN:
    label: GIN-VN (fine-tuned)
    pretrain: {extends: ../gin_vn_pcqm4m.yaml, model: {name: gin_vn_mol, dropout: 0}}
    train.lr: 1e-4
    published: 0.7780 ± 0.0182
  Graphormer-FLAG: {extends: ../graphormer_molhiv.yaml, published: 0.8051 ± 0.0053}
