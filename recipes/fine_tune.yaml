# How `zoo fit --init` trains. The saved model and your file replace the model and data.
extends: fit.yaml
train: {batch_size: 32, optimizer: adamw, lr: 2e-4, weight_decay: 0.01}
