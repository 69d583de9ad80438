"""The stack that turns one convolution into an encoder."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from zoo.graph import Batch
from zoo.kernels import BatchNorm, DropoutLayer, add_up, take
from zoo.models.layers import Rate, mlp
from zoo.models.model import State
from zoo.registry import parameters, register

Convolution = TypeVar("Convolution", bound=type[nn.Module])

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "none": nn.Identity}


class Stack(nn.Module):
    """Layers of convolution, batch norm, activation and dropout."""

    keeps_layers = True

    def __init__(
        self,
        make_convolution: Callable[[bool], nn.Module],
        width: PositiveInt,
        layers: PositiveInt,
        dropout: Rate = 0.0,
        norm: bool = True,
        activation: Literal["relu", "elu", "none"] = "relu",
        activate_last: bool = False,
        residual: bool = False,
        virtual_node: bool = False,
        expansion: PositiveInt = 1,
    ) -> None:
        super().__init__()
        is_last = [depth == layers - 1 for depth in range(layers)]
        self.convolutions = nn.ModuleList(map(make_convolution, is_last))
        self.finishes = nn.ModuleList(
            finish(width, dropout, activation if activate_last or not last else "none", norm)
            for last in is_last
        )
        self.residual = residual
        self.virtual = VirtualNode(width, layers - 1, expansion, dropout) if virtual_node else None

    def forward(self, x: Tensor, batch: Batch, bias: None) -> State:
        history = [x]
        state = self.virtual.start(batch) if self.virtual else None
        for depth, convolution in enumerate(self.convolutions):
            if self.virtual:
                x = self.virtual.broadcast(state, x, batch)
                state = self.virtual.update(depth, state, x, batch)
            update = self.finishes[depth](convolution(x, batch))
            x = x + update if self.residual else update
            history.append(x)
        return State(x, layers=history)


def finish(width: int, dropout: float, activation: str, norm: bool = True) -> nn.Module:
    fused = norm and activation == "relu"
    normalise = BatchNorm(width, relu=fused) if norm else nn.Identity()
    return nn.Sequential(
        normalise, ACTIVATIONS["none" if fused else activation](), DropoutLayer(dropout)
    )


class VirtualNode(nn.Module):
    """One vector a graph, which is added to its nodes and updated from their sum."""

    def __init__(self, width: int, updates: int, expansion: int, dropout: float) -> None:
        super().__init__()
        self.initial = nn.Parameter(torch.zeros(1, width))
        self.updates = nn.ModuleList(
            mlp(width, expansion * width, width, activate_last=True) for _ in range(updates)
        )
        self.dropout = DropoutLayer(dropout)

    def start(self, batch: Batch) -> Tensor:
        return self.initial.expand(batch.graphs, -1)

    def broadcast(self, state: Any, x: Tensor, batch: Batch) -> Tensor:
        return x + take(state.to(x.dtype), batch.graph_of_node)

    def update(self, depth: int, state: Any, x: Tensor, batch: Batch) -> Tensor:
        if depth == len(self.updates):  # no layer is left to read it
            return state
        summed = add_up(x, batch.graph_of_node, batch.graphs)
        return self.dropout(self.updates[depth](state + summed))


def convolution(name: str) -> Callable[[Convolution], Convolution]:
    """Register a module with `forward(x, batch)` as an encoder: a `Stack` of it.

    The encoder takes the options of both. A convolution that asks for `last` is told
    whether it is the last layer.
    """

    def add(module: Convolution) -> Convolution:
        own, shared = parameters(module), parameters(Stack)
        del shared["make_convolution"]

        @wraps(module, updated=())
        def encoder(**options: Any) -> Stack:
            def make(last: bool) -> nn.Module:
                return module(**{key: {**options, "last": last}[key] for key in own})

            return Stack(make, **{key: options[key] for key in shared})

        options = [p.replace(kind=p.KEYWORD_ONLY) for n, p in (own | shared).items() if n != "last"]
        encoder.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
        register("encoder", name)(encoder)
        return module

    return add
