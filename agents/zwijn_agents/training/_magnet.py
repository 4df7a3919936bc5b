"""A pull towards the policy's moving average, after magnetic mirror descent (Sokota and others).

Where the equilibrium mixes its moves, self-play circles round it. The pull makes that a spiral, and
unlike an entropy bonus it is zero once the policy has arrived.
"""

from torch import Tensor

from zwijn_agents.training._batches import Batch
from zwijn_agents.training._ppo import PPO


class MagneticPPO(PPO, findable=False):
    def loss(self, batch: Batch) -> Tensor:
        own, slow = batch.move_log_probs, self.move_log_probs(self.setup.average, batch)
        divergence = own.exp() @ (own - slow) / max(batch.choices, 1)
        return super().loss(batch) + self.settings.magnet * divergence
