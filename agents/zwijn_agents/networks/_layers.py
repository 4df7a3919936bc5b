"""Parts of the built-in networks."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn


def mlp(sizes: Sequence[int], last_gain: float = 1.0) -> nn.Sequential:
    """Linear layers of these sizes, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, last_gain if index == len(sizes) else 1.0)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def in_float32(values: Tensor) -> AbstractContextManager[object]:
    kind = values.device.type
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()


def with_float32_output(layers: nn.Sequential, values: Tensor) -> Tensor:
    """Under autocast too: bfloat16 rounds a logit of 80 by more than PPO's clipping range."""
    *hidden, last = layers
    for layer in hidden:
        values = layer(values)
    with in_float32(values):
        output: Tensor = last(values.float())
    return output
