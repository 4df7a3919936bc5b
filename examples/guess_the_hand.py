"""An auxiliary loss: a head on the policy's trunk guesses which cards the next player holds.

zwijn train --algo examples.guess_the_hand:GuessTheHand --players 2 --out runs/guess
"""

from torch import Tensor, nn

from zwijn_agents.training import PPO, Batch, Setup
from zwijn_env import CARDS, layout


class GuessTheHand(PPO):
    def __init__(self, setup: Setup, weight: float = 0.1) -> None:
        super().__init__(setup)
        self.weight = weight
        # The algorithm owns the head, so the run plays without this file.
        self.head = nn.Linear(self.settings.situation_layers[-1], len(CARDS))

    def loss(self, batch: Batch) -> Tensor:
        hands = batch.state[:, layout.SLICES["hands"]].unflatten(1, (-1, len(CARDS)))
        holds = (hands[:, 1] > 0).float()  # the mover's own hand comes first
        guess = self.head(batch.outputs["hidden"])
        error = nn.functional.binary_cross_entropy_with_logits(guess, holds)
        self.log("guess_loss", error)
        return super().loss(batch) + self.weight * error
