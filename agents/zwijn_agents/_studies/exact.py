"""How much a perfect opponent wins from an agent, in a game that is small enough to solve."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from zwijn_agents._console import ProgressBar
from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.move_probabilities import check_knowable, move_probabilities
from zwijn_agents._text import printable
from zwijn_env import MINI_GAME, GameConfig, InputError
from zwijn_env._internal import make_config

if TYPE_CHECKING:
    from zwijn_env.openspiel import GameTree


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
    player = load_player(agent, 0, config, sample)
    check_knowable(player)
    tree = _latest_tree(config, progress)
    probs = move_probabilities(player, tree.observations, tree.masks, tree.previous)
    return ExactExploit(player.name, config, tree.exploitability(probs), len(probs))


@functools.lru_cache(1)  # a curve asks about one game again and again
def _latest_tree(config: GameConfig, progress: bool) -> "GameTree":
    try:
        from zwijn_env.openspiel import GameTree
    except ModuleNotFoundError as error:
        if error.name != "pyspiel":
            raise
        raise InputError(str(error)) from None
    with ProgressBar("the game's tree", 1, progress) as bar:
        return GameTree(config, bar.add)
