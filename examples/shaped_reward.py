"""A shaped reward: a seat is paid at once for each card that it gets rid of.

zwijn train --algo examples.shaped_reward:FewerCards --players 2 --out runs/shaped
"""

import numpy as np
from numpy.typing import NDArray

from zwijn_agents.training import PPO, Setup, Step
from zwijn_env import layout


class FewerCards(PPO):
    def __init__(self, setup: Setup, per_card: float = 0.01) -> None:
        super().__init__(setup)
        self.per_card = per_card

    def rewards(self, step: Step) -> NDArray[np.float64]:
        rewards = super().rewards(step)
        # The round's end takes it all back, so the best play stays the same.
        after = hand_sizes(step.state) * ~step.round_done[:, None]
        shed = hand_sizes(step.state_before) - after
        return rewards + self.per_card * shed[:, : rewards.shape[1]]


def hand_sizes(states: NDArray[np.float32]) -> NDArray[np.int64]:
    """By seat number. A state lists the seats from the mover on."""
    movers = layout.read(states, "player").argmax(axis=1)[:, None]
    seated = layout.read(states, "seated")
    places = (np.arange(seated.shape[1]) - movers) % seated.sum(axis=1, keepdims=True)
    return np.take_along_axis(layout.read(states, "hand_sizes"), places, axis=1) * seated
