"""The optimisers that a recipe can name."""

import torch
from torch.optim import Optimizer

from zoo.models import Model
from zoo.recipe import Train


def make_optimizer(model: Model, train: Train) -> Optimizer:
    adam = torch.optim.Adam if train.optimizer == "adam" else torch.optim.AdamW
    settings = train.lr, train.betas, train.eps, train.weight_decay
    return adam(model.parameters(), *settings, fused=True)
