"""The hot operations. Each has a plain torch form that defines it and runs on any device."""

from zoo.kernels.attention import attention, attention_weights, weighted_values
from zoo.kernels.gather import gather_add, relu_messages
from zoo.kernels.linear import Linear, linear
from zoo.kernels.norm import add_norm
from zoo.kernels.segments import Segments

__all__ = [
    "Linear",
    "Segments",
    "add_norm",
    "attention",
    "attention_weights",
    "gather_add",
    "linear",
    "relu_messages",
    "weighted_values",
]
