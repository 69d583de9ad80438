"""The optimisers that a recipe can name."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from zoo.models import Model
from zoo.recipe import Train


def make_optimizers(model: Model, train: Train, precision: str) -> list[Optimizer]:
    """Muon takes the encoder's matrices, and leaves tables, norms and the head to AdamW."""
    inner = getattr(model, "encoder", model).modules() if train.optimizer == "muon" else ()
    matrices = {m.weight: None for m in inner if isinstance(m, nn.Linear)}
    rest = [weight for weight in model.parameters() if weight not in matrices]
    adam = torch.optim.Adam if train.optimizer == "adam" else torch.optim.AdamW
    optimizers: list[Optimizer] = [
        adam(rest, train.lr, train.betas, train.eps, train.weight_decay, fused=True)
    ]
    if matrices:
        optimizers.append(Muon(list(matrices), train.lr, train.weight_decay, precision == "bf16"))
    return optimizers


class Muon(Optimizer):
    """Nesterov momentum, orthogonalised (Jordan et al. 2024), at the size of AdamW's updates.

    Unlike torch's, it treats all matrices of one shape at once, which small models need.
    """

    def __init__(self, matrices: list[Any], lr: float, weight_decay: float, bf16: bool) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,), by_shape = self.param_groups, defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for shape, weights in by_shape.items():
            gradients = torch.stack([weight.grad for weight in weights])
            state = self.state[weights[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            ahead = gradients.lerp_(state["momentum"].lerp_(gradients, 0.05), 0.95)
            updates = _orthogonalised(ahead.to(self.dtype)).float()
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(
                weights, updates.unbind(), alpha=-0.2 * group["lr"] * max(shape) ** 0.5
            )


def _orthogonalised(x: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if x.shape[1] > x.shape[2]:
        return _orthogonalised(x.mT.contiguous()).mT
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
