"""How much a perfect opponent wins from an agent, in a game that is small enough to solve."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.move_probabilities import check_knowable, move_probabilities
from zwijn_agents._studies.game_tree import GameTree, check_solvable
from zwijn_agents._text import printable
from zwijn_env import MINI_GAME, GameConfig
from zwijn_env._internal import make_config

_latest_tree = functools.lru_cache(1)(GameTree)  # a curve asks about one game again and again


@dataclass(frozen=True)
class ExactExploit:
    """An agent's distance from an equilibrium, in the game's reward."""

    name: str
    config: GameConfig
    exploitability: float
    """Half of NashConv: what a best response earns in a match, as the mean over both seats."""
    information_states: int

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON data."""
        return {
            "agent": self.name,
            "config": self.config.to_dict(),
            "exploitability": self.exploitability,
            "nash_conv": 2 * self.exploitability,
            "information_states": self.information_states,
        }

    def __str__(self) -> str:
        text = (
            f"{printable(self.name)} has an exploitability of {self.exploitability:.4f} (half of "
            f"NashConv), over {self.information_states:,} information states. An equilibrium has 0."
        )
        if self.config.reward == "win":
            text += f"\nA best response wins {(1 + self.exploitability) / 2:.1%} of the matches."
        return text


def exact_exploit(
    agent: AgentLike,
    config: GameConfig = MINI_GAME,
    *,
    sample: bool = False,
    progress: bool = False,
) -> ExactExploit:
    """The exploitability of an agent's moves as it really plays them. This needs OpenSpiel.

    So a network counts as playing its likeliest move, unless it is to `sample`.
    """
    config = make_config(config, {})
    check_solvable(config)
    player = load_player(agent, 0, config, sample)
    check_knowable(player)
    tree = _latest_tree(config, progress)
    probs = move_probabilities(player, tree.observations, tree.masks, np.array(tree.previous))
    return ExactExploit(player.name, config, tree.exploitability(probs), len(probs))
