"""Heads: from [graphs, inputs] to [graphs, outputs]."""

from pydantic import PositiveFloat, PositiveInt
from torch import nn

from zoo.models.layers import mlp
from zoo.registry import register


@register("head", "linear")
def linear_head(inputs: int, outputs: int, head_std: PositiveFloat | None = None) -> nn.Module:
    """One linear map."""
    head = nn.Linear(inputs, outputs)
    if head_std:
        nn.init.normal_(head.weight, std=head_std)
        nn.init.zeros_(head.bias)
    return head


@register("head", "mlp")
def mlp_head(
    inputs: int, outputs: int, head_divisors: tuple[PositiveInt, ...] = (2, 4)
) -> nn.Module:
    """ReLU layers, whose widths are the input's divided by each of `head_divisors`."""
    hidden = [max(inputs // divisor, 1) for divisor in head_divisors]
    return mlp(inputs, *hidden, outputs, norm=False)
