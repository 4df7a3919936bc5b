"""No route from a game to an agent lets a hidden card through.

Each test hands whole positions to the code that runs agents, and changes only what is hidden.
"""

import gymnasium
import numpy as np
import pytest

from zwijn_agents import evaluate, hint, load_agent
from zwijn_env import GameConfig, layout

THREE = GameConfig(num_players=3)
AGENTS = ["random", "greedy", "expert", "champion", "search:4"]


@pytest.fixture
def twins(positions, redeal):
    """Positions in which seat 1 moves, each beside one that it cannot tell from it."""
    generator = np.random.default_rng(0)
    real = [position for position in positions(THREE) if position["player"] == 1][:24]
    found = [(position, redeal(position, generator)) for position in real]
    assert sum(first["hands"] != second["hands"] for first, second in found) > 20
    return found


@pytest.mark.parametrize("name", AGENTS)
def test_a_hint_does_not_depend_on_hidden_cards(name, twins):
    agent = load_agent(name)

    def ranking(position):
        agent.reseed(0)
        return hint(position, agent, THREE).moves

    real, redealt = (list(map(ranking, side)) for side in zip(*twins, strict=True))
    assert real == redealt
    assert len(set(real)) > 10


@pytest.mark.parametrize("name", AGENTS)
def test_an_opponents_move_does_not_depend_on_hidden_cards(name, twins):
    env = gymnasium.make("zwijn_agents:Zwijn-v0", opponent=[name, "random"], config=THREE)

    def move(position):
        seen, _ = env.reset(seed=0, options={"position": position})
        return (
            layout.read(seen, "latest_moves").reshape(6, -1)[1, layout.MOVE_SLICES["action"]].item()
        )

    real, redealt = (list(map(move, side)) for side in zip(*twins, strict=True))
    assert real == redealt
    assert len(set(real)) > 3


def test_an_agent_gets_arrays_of_its_own_and_no_view_of_other_games():
    class Prying:
        def act_batch(self, observations, action_masks):
            assert (observations.base, action_masks.base) == (None, None)
            assert layout.read(observations, "to_move")[:, 0].all()
            return np.zeros(len(observations), int)

    assert evaluate([Prying(), "greedy"], GameConfig(3, rounds=1), matches=9).matches == 9
