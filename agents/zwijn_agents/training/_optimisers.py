"""The optimisers: Adam, and SOAP.

SOAP (Vyas and others, 2024) is Adam in the eigenbases of each weight matrix's gradients. It is
written out here because its state is part of a run's folder, which every later release must read,
and a library is free to change its own.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

_AXES = "row", "column"
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99
_STEPS_PER_BASIS = 20
_EARLY_BASES = (1, 5, 10)  # steps at which to find them too, while the gradients are still few
_LONGEST_AXIS = 600  # a longer one gets no basis, whose cost grows with the cube of its length
_WARM_UP_STEPS = 50
_EPSILON = 1e-8


class Soap(torch.optim.Optimizer):
    """A weight of any shape counts as a matrix with its first axis as the rows.

    The step size is each group's "lr".
    """

    def __init__(self, weights: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                gradient = weight.grad.reshape(len(weight) if weight.dim() else 1, -1)
                state = self.state[weight]
                if not state:
                    state.update(_first_state(gradient))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(_direction(gradient, state).view_as(weight), alpha=group["lr"])


def _first_state(gradient: Tensor) -> dict[str, Tensor]:
    state = {
        "step": torch.zeros(()),
        "mean": torch.zeros_like(gradient),
        "squares": torch.zeros_like(gradient),  # in the bases, unlike the mean
    }
    for axis, length in zip(_AXES, gradient.shape, strict=True):
        if 1 < length <= _LONGEST_AXIS:
            state[f"{axis}_moments"] = gradient.new_zeros(length, length)
            state[f"{axis}_basis"] = torch.eye(length, device=gradient.device)
    return state


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    step = int(state["step"].add_(1))
    bases = {axis: state[f"{axis}_basis"] for axis in _AXES if f"{axis}_basis" in state}
    for axis in bases:
        along = gradient if axis == "row" else gradient.T
        state[f"{axis}_moments"].addmm_(along, along.T, beta=_SQUARE_DECAY, alpha=1 - _SQUARE_DECAY)
    state["mean"].lerp_(gradient, 1 - _MEAN_DECAY)
    state["squares"].lerp_(_turned(gradient, bases).square(), 1 - _SQUARE_DECAY)

    spread = (state["squares"] / (1 - _SQUARE_DECAY**step)).sqrt() + _EPSILON
    back = {axis: basis.T for axis, basis in bases.items()}
    direction = _turned(_turned(state["mean"], bases) / spread, back)
    if step % _STEPS_PER_BASIS == 0 or step in _EARLY_BASES:
        for axis, old in bases.items():
            state[f"{axis}_basis"] = new = _basis(state[f"{axis}_moments"])
            # Each new direction takes over the squares of the old ones that it overlaps.
            state["squares"] = _turned(state["squares"], {axis: (old.T @ new).square()})
    return direction * (min(1, step / _WARM_UP_STEPS) / (1 - _MEAN_DECAY**step))


def _turned(matrix: Tensor, bases: dict[str, Tensor]) -> Tensor:
    for axis, basis in bases.items():
        matrix = basis.T @ matrix if axis == "row" else matrix @ basis
    return matrix


def _basis(moments: Tensor) -> Tensor:
    # Dead units make these singular, which single precision does not always survive. A value that
    # is not finite is left for the training loop to report.
    vectors: Tensor = torch.linalg.eigh(moments.nan_to_num(0, 0, 0).double()).eigenvectors
    return vectors.float().contiguous()


OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.AdamW, betas=(0.9, 0.99), eps=1e-6, weight_decay=0, fused=True),
    "soap": Soap,
}


def dense_gradients(weights: Iterable[Tensor]) -> list[Tensor]:
    """Give every weight one, used or not, so that all ranks average the same list."""
    gradients = []
    for weight in weights:
        weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad.to_dense()
        gradients.append(weight.grad)
    return gradients


def weights_of(optimiser: torch.optim.Optimizer) -> list[Tensor]:
    return [weight for group in optimiser.param_groups for weight in group["params"]]
