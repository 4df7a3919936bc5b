"""Exact exploitability. The mini game's figures come from an independent enumeration."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from zwijn_agents import exact_exploit, load_agent, train
from zwijn_agents._studies import exploit as exact
from zwijn_env import MINI_GAME, GameConfig, InputError

pyspiel = pytest.importorskip("pyspiel")
pytestmark = pytest.mark.filterwarnings("ignore:.*never trained with")

TINY = replace(MINI_GAME, hand_size=2, max_turns=3, deck=MINI_GAME.deck | {1: 2, 2: 2, 3: 1})


@pytest.mark.slow
def test_the_mini_game_has_the_known_figures(zwijn):
    status, out, _ = zwijn("exploit", "random", "--exact", "--mini", "--json")
    found = json.loads(out)
    assert (status, found["information_states"]) == (0, 11_620)
    assert found["exploitability"] == pytest.approx(0.6082, abs=5e-5)

    game = exact._latest_tree(MINI_GAME, True).game
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(60):
        solver.evaluate_and_update_policy()
    seat_0_starts = game.new_initial_state().child(0)
    value = pyspiel.expected_returns(seat_0_starts, solver.average_policy(), -1, True)[0]
    assert value == pytest.approx(-0.022, abs=1e-3)


def by_openspiel_alone(policy):
    """On the game itself, one state at a time. `policy` gets all that the mover has observed."""
    from zwijn_env.openspiel import ZwijnGame

    game, table = ZwijnGame.of(TINY, "explicit"), {}

    def visit(state, seen):
        if (player := state.current_player()) >= 0:
            seen = seen | {player: [*seen[player], state.observe(player)]}
            if (key := state.information_state_string()) not in table:
                probs = policy(seen[player]).astype(float)
                table[key] = [(a, probs[a] / probs.sum()) for a in state.legal_actions()]
        for action in state.legal_actions():
            visit(state.child(action), seen)

    visit(game.new_initial_state(), {0: [], 1: []})
    return pytest.approx(pyspiel.exploitability(game, table), abs=1e-5)


def batch(observation):
    return observation["observation"][None], observation["action_mask"][None]


@pytest.mark.slow
def test_a_network_counts_as_playing_its_likeliest_move_unless_it_samples(checkpoint):
    agent = load_agent(checkpoint)
    likeliest = by_openspiel_alone(lambda seen: np.eye(276)[agent.act(seen[-1])])
    softmax = by_openspiel_alone(lambda seen: agent.probabilities(*batch(seen[-1]))[0])
    assert exact_exploit(checkpoint, TINY).exploitability == likeliest
    assert exact_exploit(checkpoint, TINY, sample=True).exploitability == softmax
    assert exact_exploit(checkpoint, TINY).exploitability != softmax


@pytest.mark.slow
def test_a_recurrent_network_plays_with_what_it_remembers(tiny, tmp_path):
    agent = load_agent(
        train(tiny(policy="recurrent", learning_rate=0.02, out=tmp_path)), sample=True
    )

    def remembering(seen):
        memory = agent.new_memory()
        for observation in seen[:-1]:
            memory = agent.act_with_memory(observation, memory)[1]
        return agent.probabilities(*batch(seen[-1]), [memory])[0]

    found = exact_exploit(agent, TINY).exploitability
    assert found == by_openspiel_alone(remembering)
    assert found != by_openspiel_alone(lambda seen: remembering(seen[-1:]))


class Mine:
    """Says one agent's probabilities, and plays another's moves."""

    def __init__(self, says, plays):
        self.probabilities, self.act_batch = says.probabilities, plays.act_batch


@pytest.mark.parametrize("sample", [False, True])
def test_a_user_s_agent_counts_as_it_really_plays(checkpoint, sample):
    network = load_agent(checkpoint, seed=0, sample=sample)
    found = exact_exploit(Mine(network, network), TINY).exploitability
    assert found == pytest.approx(exact_exploit(checkpoint, TINY, sample=sample).exploitability)


class WithoutProbabilities:
    def act(self, observation):
        return 0


class Remembering:
    probabilities = None

    def new_memory(self):
        return 0

    def act_with_memory(self, observation, memory):
        return 0, memory


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: "search", "the deals that it happens to sample"),
        (WithoutProbabilities, "no method probabilities"),
        (Remembering, "a memory of its own"),
        (lambda: Mine(load_agent("random"), load_agent("greedy", 0)), "neither draws its moves"),
        (lambda: Mine(load_agent("greedy"), load_agent("random", 0)), "neither draws its moves"),
    ],
)
def test_an_agent_whose_probabilities_cannot_be_known_is_refused(make, reason):
    with pytest.raises(InputError, match=f"cannot be known: .*{reason}"):
        exact_exploit(make(), TINY)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (GameConfig(2), "too large to solve"),
        (replace(MINI_GAME, max_turns=12), "too large to solve"),
        (replace(MINI_GAME, rounds=2), "too large to solve"),
        (GameConfig(3), "for 2 players, not 3"),
    ],
)
def test_a_game_that_cannot_be_solved_is_refused_before_its_tree_is_built(
    config, message, monkeypatch
):
    monkeypatch.setattr("zwijn_env.openspiel._gambit._Writer", None)
    with pytest.raises(InputError, match=message):
        exact_exploit("greedy", config)


def test_the_command_takes_other_options_and_no_budget(zwijn):
    flags = "exploit", "random", "--exact", "--mini", "--max-turns=1"
    status, out, _ = zwijn(*flags)
    expected = exact_exploit("random", replace(MINI_GAME, max_turns=1)).exploitability
    assert status == 0
    assert f"random has an exploitability of {expected:.4f}" in out
    assert "--exact trains nothing, so it takes no --minutes" in zwijn(*flags, "--minutes=1").err
    assert "so it takes no --matches" in zwijn(*flags, "--matches=10").err


def test_without_openspiel_the_command_says_how_to_install_it(zwijn, monkeypatch):
    exact._latest_tree.cache_clear()
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    monkeypatch.delitem(sys.modules, "zwijn_env.openspiel", raising=False)
    status, _, err = zwijn("exploit", "random", "--exact", "--mini")
    assert status == 2
    assert "pip install open-spiel" in err
