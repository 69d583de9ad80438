"""The hot operations. Each has a plain torch form that defines it and runs on any device."""

from zoo.kernels.attention import attention, attention_weights, weighted_values
from zoo.kernels.batch_norm import BatchNorm
from zoo.kernels.dropout import DropoutLayer
from zoo.kernels.gather import add_up, gather_add, take
from zoo.kernels.linear import Linear, linear
from zoo.kernels.neighbour_attention import neighbour_attention
from zoo.kernels.norm import add_norm
from zoo.kernels.relu_messages import Links, relu_messages
from zoo.kernels.segments import Segments

__all__ = [
    "BatchNorm",
    "DropoutLayer",
    "Linear",
    "Links",
    "Segments",
    "add_norm",
    "add_up",
    "attention",
    "attention_weights",
    "gather_add",
    "linear",
    "neighbour_attention",
    "relu_messages",
    "take",
    "weighted_values",
]
