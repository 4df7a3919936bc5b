"""A pull towards a moving average of the policy, as in magnetic mirror descent.

zwijn train --algo examples.moving_average:Pulled --mini --out runs/pulled
"""

import copy

import torch
from torch import Tensor

from zwijn_agents.training import PPO, Batch, Setup


class Pulled(PPO):
    def __init__(self, setup: Setup, weight: float = 0.5, rate: float = 0.02) -> None:
        super().__init__(setup)
        self.weight, self.rate = weight, rate
        self.slow = copy.deepcopy(self.policy).requires_grad_(False)  # saved, and not trained

    def loss(self, batch: Batch) -> Tensor:
        own, slow = batch.move_log_probs, self.move_log_probs(self.slow, batch)
        divergence = (own.exp() * (own - slow)).sum() / max(batch.choices, 1)
        self.log("kl_to_average", divergence)
        return super().loss(batch) + self.weight * divergence

    @torch.no_grad()
    def after_update(self) -> None:
        super().after_update()
        for slow, own in zip(self.slow.parameters(), self.policy.parameters(), strict=True):
            slow.lerp_(own, self.rate)
