# GIN-VN on MolHIV from scratch, with OGB's settings.
data: {name: ogbg-molhiv}
model: {name: gin_vn_mol}
train: {epochs: 100, batch_size: 32, optimizer: adam, lr: 1e-3, schedule: constant, warmup: 0}
