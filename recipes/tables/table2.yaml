# Table 2: MolPCBA. The fine-tuned rows pre-train on PCQM4M first.
title: "Table 2: MolPCBA"
paper: {data: ogbg-molpcba, graphs: 437_929, split: test, seeds: 10}
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
base: {extends: ../gin_vn_molhiv.yaml, data.name: ogbg-molpcba}
rows:
  DeeperGCN-VN+FLAG:
    model.name: deepergcn_vn_pcba
    train: {epochs: 300, lr: 0.01, flag: {passes: 3, step_size: 0.008}}
    published: 0.2842 ± 0.0043
  DGN: {quoted: true, published_parameters: 6_732_696, published: 0.2885 ± 0.0030}
  GINE-VN: {model.name: gine_vn_pcba, train.batch_size: 100, published: 0.2917 ± 0.0015}
  PHC-GNN: {quoted: true, published_parameters: 1_690_328, published: 0.2947 ± 0.0026}
  GINE-APPNP: {quoted: true, published_parameters: 6_147_029, published: 0.2979 ± 0.0030}
  GIN-VN:
    label: GIN-VN (fine-tuned)
    pretrain: {extends: ../gin_vn_pcqm4m.yaml, model: {name: gin_vn_mol, dropout: 0}}
    train.lr: 1e-4
    published: 0.2902 ± 0.0017
  Graphormer-FLAG: {extends: ../graphormer_molpcba.yaml, published: 0.3139 ± 0.0032}
