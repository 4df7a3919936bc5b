"""The expert, the champion and search."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from zwijn_agents import TrainSettings, evaluate, load_agent, train
from zwijn_agents._players.runner import Runner
from zwijn_agents._players.search import log_plausibility
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._weights import CHAMPIONS
from zwijn_env import BatchEnv, GameConfig, actions, zwijn_v0

RECIPES = Path(__file__).parents[3] / "recipes"


def observed(position, **options):
    env = zwijn_v0.raw_env(num_players=len(position["hands"]), **options)
    env.reset(seed=0, options={"position": position})
    return env.last()[0]


def choice(name, position, **options):
    return actions.to_words(load_agent(name, seed=0).act(observed(position, **options)))


@pytest.mark.parametrize(
    ("hands", "top", "expected"),
    [
        ([[4, "boar"], [1, 2, 3, 4]], 9, "boar with 4"),
        ([[2, 2, 9, 10, "boar"], [1, 1, 3, 5, 6]], 4, "pair 2 under 2"),
        ([[2, 2, 9, 10, "boar"], [1, 1]], 4, "boar with 10"),
        ([[1, 1, 1, 9, "lucky"], [1, 1, 3, 5, 6]], 4, "draw"),
        ([[1, 1, 1, 9, "boar"], [1, 1, 3, 5, 6]], 4, "boar with 9"),
        ([[1, 1, 1, 9, "farmer"], [1, 1, 3, 5, 6]], 4, "farmer"),
        ([[1, 3, 9, "dung"], [1, 5, 6]], 7, "dung to seat +1"),
        ([[1, 3, 9, "dung", "dung", "dung"], [1, 5, 6]], 7, "draw"),
    ],
)
def test_the_expert_follows_its_rules(hands, top, expected):
    assert choice("expert", {"hands": hands, "top": top}) == expected


def test_expert_v0_never_changes():
    """Among its ties this takes the lowest id, so that no generator is involved."""
    agent, digest = load_agent("expert-v0"), hashlib.sha256()
    for players in (2, 4, 6):
        games = BatchEnv(16, seed=0, num_players=players)
        step = games.reset()
        for _ in range(150):
            favoured = agent.probabilities(step.observation, step.action_mask) > 0
            digest.update(favoured.tobytes())
            step = games.step(favoured.argmax(axis=1))
    assert digest.hexdigest()[:16] == "81e24c7db17ef5cc"


@pytest.mark.slow
@pytest.mark.parametrize(("players", "least"), [(2, 0.68), (4, 0.38)])
def test_the_expert_beats_greedy(players, least):
    result = evaluate(["expert", "greedy"], GameConfig(num_players=players), matches=2000)
    assert result.agents[0].win_rate > least


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("champion-v0", "31d13958e0e4bbec"),
        ("champion-v1", "f32104da0295d9fd"),
        ("champion-v2", "11aaa354d406f596"),
    ],
)
def test_a_champion_never_changes_and_is_small(name, digest):
    data = CHAMPIONS[name].read_bytes()
    assert hashlib.sha256(data).hexdigest()[:16] == digest
    assert len(data) < 5_000_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("champion-v0", ["champion-start", "champion"]),
        (
            "champion-v1",
            [f"champion-v1-{n}" for n in ("first", "second", "third", "fourth", "fifth")],
        ),
        ("champion-v2", ["champion-v2"]),
    ],
)
def test_the_recipe_makes_a_network_like_the_champion_from_self_play_alone(
    name, stages, tmp_path, monkeypatch
):
    """All stages, with few steps. The shipped file has the recipe's full number."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Runner, "choose", lambda *_: pytest.fail("another agent took part"))
    folder = None
    for stage in stages:
        recipe = RECIPES / f"{stage}.toml"
        small = {"out": f"runs/{stage}", "games": 256, "steps": 1, "check_matches": 0}
        if folder:  # the recipe may name a checkpoint that so short a run does not reach
            assert (
                Path(TrainSettings.from_toml(recipe).init)
                .resolve()
                .is_relative_to(folder.resolve())
            )
            small["init"] = folder
        folder = train(TrainSettings.from_toml(recipe, **small))
    made, shipped = read_checkpoint(folder), read_checkpoint(CHAMPIONS[name])
    assert made._replace(weights=None, steps=0) == shipped._replace(weights=None, steps=0)
    assert made.weights.keys() == shipped.weights.keys()
    assert 0 <= shipped.steps - TrainSettings.from_toml(recipe).steps < 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 3, 4, 5, 6])
def test_the_champion_beats_the_expert(players):
    result = evaluate(["champion", "expert"], GameConfig(num_players=players), matches=600)
    assert result.agents[0].win_rate_ci[0] > 1 / players


@pytest.mark.slow
def test_the_champion_reads_the_rules():
    result = evaluate(["champion", "champion-v1"], GameConfig(2, boar_pig="match"), matches=600)
    assert result.agents[0].win_rate > 0.62


@pytest.mark.parametrize("name", ["expert", "champion", "search:4"])
@pytest.mark.parametrize(("hand", "expected"), [([5], "grunt once"), ([5, 6], "grunt twice")])
def test_it_grunts_correctly(name, hand, expected):
    position = {"hands": [hand, [1, 2, 3]], "top": 4, "grunt_due": True}
    assert choice(name, position, grunt="manual") == expected


@pytest.mark.parametrize("name", ["champion", "search:2"])
@pytest.mark.filterwarnings("error")
def test_under_house_rules_it_plays_legally(name):
    config = GameConfig(num_players=3, rounds=1, max_turns=12, grunt="manual", deck={"lucky": 12})
    assert evaluate([name, "random"], config, matches=6).matches == 6


def test_search_leaves_a_bad_first_choice_and_keeps_a_good_one():
    position = {"hands": [[3, 5], [1, 2]], "top": 8, "round": 3, "scores": [50, 50]}
    game, search = BatchEnv(1, seed=0, num_players=2), load_agent("search:32", seed=0)
    game.reset(positions=[position])
    going_out = actions.from_words("pair 3 under 5")
    for moves in ([actions.DRAW, going_out], [going_out, actions.DRAW]):
        for probs in ([0.6, 0.4], [1.0, 0.0]):
            assert search._search(game, np.array(moves), np.array(probs)) == going_out


def test_search_finds_a_good_move_that_the_champion_rules_out():
    """It is behind in the last round, so the other must draw many cards before it goes out."""
    position = {"hands": [[2, 7, 9, "farmer", "boar", "boar"], [3, 7, "farmer"]], "top": 5}
    position |= {"round": 3, "turn": 7, "scores": [100, 69]}
    seen = observed(position)
    found = load_agent("search", seed=0).act(seen)
    assert actions.to_words(found).startswith("boar")
    probs = load_agent("champion").probabilities([seen["observation"]], [seen["action_mask"]])
    assert probs[0, found] < 0.001


def test_a_pig_on_which_its_holder_drew_is_implausible():
    drew_on = [[0] * 10, [0, 0, 0, 8, 0, 0, 0, 0, 0, 0]]
    observation = observed({"hands": [[1, 2], [9]], "top": 4, "drew_on": drew_on})["observation"]
    hands = np.zeros((2, 6, 14))
    hands[0, 1, 3] = hands[1, 1, 4] = 1
    holding_a_four, holding_a_five = log_plausibility(observation, hands)
    assert np.exp(holding_a_four - holding_a_five) == pytest.approx(0.22)


@pytest.mark.parametrize(
    "name", ["search:0", "search:-3", "search:1.5", "search:abc", "search:99999999"]
)
def test_a_bad_effort_is_refused(name):
    with pytest.raises(ValueError, match="search:N must be an integer from 2"):
        load_agent(name)
