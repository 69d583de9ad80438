"""FLAG (Kong et al. 2020): train against a perturbation of the nodes' embeddings."""

from collections.abc import Iterator

import torch
from torch import Tensor

from zoo.graph import Batch
from zoo.recipe import Flag


def perturbations(flag: Flag, batch: Batch, width: int) -> Iterator[Tensor]:
    """One for each pass. Each climbs the gradient that the caller left on the one before."""
    bound = flag.radius / width**0.5 if flag.radius else flag.step_size
    delta = torch.empty(batch.nodes, width, device=batch.device).uniform_(-bound, bound)
    yield delta.requires_grad_()
    for _ in range(flag.passes - 1):
        assert delta.grad is not None
        delta = delta.detach() + flag.step_size * delta.grad.nan_to_num().sign()
        if flag.radius:
            delta = delta.renorm(2, 0, flag.radius)
        yield delta.requires_grad_()
