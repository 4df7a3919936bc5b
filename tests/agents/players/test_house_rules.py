"""The players, the arena, records and the single-seat environments under house rules."""

import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from zwijn_agents import Record, evaluate, load_agent, read_records, tournament
from zwijn_env import MINI_GAME, GameConfig, InputError, actions, zwijn_v0

HOUSE = GameConfig(
    3, 2, hand_size=5, lucky_alone="any", farmer_passes=True, boar_pig="match", three_dung_score=15
)
ONE_CARD = GameConfig(6, 1, hand_size=1, deck={"dung": 0})  # most seats get no turn
FARMER, LUCKY_AS_4, LUCKY_AS_9 = 241, 14, 19


def observed(position, config):
    env = zwijn_v0.raw_env(config=config)
    env.reset(seed=0, options={"position": position})
    return env.last()[0]


@pytest.mark.parametrize("name", ["greedy", "expert", "champion", "search:8"])
def test_a_player_goes_out_with_a_farmer_that_may_be_passed_on(name):
    config = GameConfig(2, farmer_passes=True)
    position = {"hands": [["farmer"], [9, 10]], "top": 4, "pending": "farmer"}
    assert load_agent(name, 0, config).act(observed(position, config)) == FARMER


def test_the_expert_names_a_top_that_the_next_player_lacks():
    config = GameConfig(2, lucky_alone="any")
    drew_on = [[0] * 10, [0] * 8 + [8, 0]]
    position = {"hands": [["lucky"], [1, 2]], "top": 4, "drew_on": drew_on}
    assert load_agent("expert", 0).act(observed(position, config)) == LUCKY_AS_9
    assert load_agent("expert", 0).act(observed(position, GameConfig(2))) == LUCKY_AS_4


@pytest.mark.parametrize(("score", "move"), [(-30, "match 4"), (45, "dung to seat +1")])
def test_search_scores_three_heaps_as_it_was_told(score, move):
    """The last turn of a match. A match keeps three heaps, and the other move gives one away."""
    config = GameConfig(2, rounds=1, max_turns=1, three_dung_score=score)
    hands = [[4, 3, "dung", "dung", "dung"], [5, 6, 7]]
    observation = observed({"hands": hands, "top": 4}, config)["observation"]
    moves = [actions.from_words(words) for words in ("match 4", "dung to seat +1")]
    for candidates in (moves, moves[::-1]):
        search = load_agent("search:200", 0, config)
        game = search._lookahead.rebuild(observation, np.array(candidates))
        found = search._search(game, np.array(candidates), np.array([0.5, 0.5]))
        assert found == actions.from_words(move)


@pytest.mark.parametrize(
    ("config", "position", "cause"),
    [
        (MINI_GAME, {"hands": [[1, 2], [1, 2, 3]], "top": 3}, "deck has 8 numbered pigs"),
        (
            GameConfig(2, lucky_alone="any"),
            {"hands": [["lucky"], [1, 2]], "top": 4},
            "the mask allows a move",
        ),
    ],
)
def test_search_asks_for_the_options_of_a_game_that_it_cannot_rebuild(config, position, cause):
    observation = observed(position, config)
    with pytest.raises(InputError, match=cause) as caught:
        load_agent("search:8", 0).act(observation)
    assert str(caught.value).count("give the game's options as config") == 1
    assert observation["action_mask"][load_agent("search:8", 0, config).act(observation)]


def test_an_evaluation_gives_a_live_search_the_rules_of_its_game():
    assert evaluate([load_agent("search:4", 0), "random"], MINI_GAME, matches=8).matches == 8


@pytest.mark.filterwarnings("ignore:.* are duplicates")
@pytest.mark.parametrize(
    ("config", "totals"),
    [(HOUSE, [205, 60, 76, 125]), (MINI_GAME, [21, 27, 23, 28, 21, 0]), (ONE_CARD, [50, 45])],
    ids=["house", "mini", "one card"],
)
def test_matches_are_played_and_recorded_under_their_rules(config, totals, tmp_path):
    file = tmp_path / "matches.jsonl"
    result = evaluate(["expert", "random"], config, matches=12, record=file)
    assert (result.deal_scores[:, 0] * config.num_players).round().tolist() == totals
    records = list(read_records(file))
    assert {record.config for record in records} == {config}
    for record in records:
        *_, env = record.replay()
        assert tuple(info["score"] for info in env.infos.values()) == record.scores


def test_a_record_names_its_house_rules_and_does_not_replay_without_them(tmp_path):
    evaluate(["random", "random"], HOUSE, matches=3, record=tmp_path / "r.jsonl")
    line = json.loads((tmp_path / "r.jsonl").read_text().splitlines()[0])
    assert list(line["game_options"].items())[6:] == [
        ("hand_size", 5),
        ("lucky_alone", "any"),
        ("farmer_passes", True),
        ("boar_pig", "match"),
        ("three_dung_score", 15),
    ]
    record = Record.from_dict(line)
    assert list(record.replay())
    with pytest.raises(InputError, match="is illegal"):
        list(replace(record, config=GameConfig(3, 2)).replay())


@pytest.mark.slow
@pytest.mark.parametrize("config", [HOUSE, MINI_GAME, ONE_CARD], ids=["house", "mini", "one card"])
def test_every_built_in_player_finishes_a_tournament(config):
    short = replace(config, rounds=1, max_turns=min(config.max_turns, 20))
    result = tournament(["greedy", "expert", "champion", "search:2"], short, matches=12)
    assert [sum(style.kinds.values()) for style in result.styles] == pytest.approx([1] * 4)
    assert ("three heaps" in str(result)) == (config is HOUSE)


def answer_a_farmer(route, **options):
    """The mask of a position with a farmer to answer, and the reward of passing it on."""
    position = {"hands": [["farmer"], [2, "dung", "dung", "dung"]], "top": 4, "pending": "farmer"}
    options |= {"num_players": 2, "reward": "points"}
    if route == "sb3":
        from zwijn_agents.sb3 import ZwijnVecEnv

        env = ZwijnVecEnv(1, **options)
        env.set_options({"position": position})
        env.reset()
    else:
        env = gymnasium.make_vec("zwijn_agents:Zwijn-v0", 1, vectorization_mode=route, **options)
        env.reset(seed=0, options={"position": position})
    masks = env.action_masks() if route == "sb3" else env.call("action_masks")
    return np.flatnonzero(masks[0]).tolist(), float(env.step(np.array([FARMER]))[1][0])


@pytest.mark.parametrize("route", ["sync", "vector_entry_point", "sb3"])
def test_the_single_seat_environments_play_and_pay_by_the_house_rules(route):
    mask, reward = answer_a_farmer(route, farmer_passes=True, three_dung_score=15)
    assert (mask, reward) == ([0, FARMER], pytest.approx(0.17))


def test_a_learner_that_gets_no_turn_is_paid_and_its_opponent_knows_the_rules():
    env = gymnasium.make("zwijn_agents:Zwijn-v0", opponent="search:8", config=MINI_GAME)
    position = {"hands": [[3, 3, "boar"], [1, 2]], "top": 1, "player": 1}
    _, info = env.reset(seed=0, options={"position": position})
    assert np.flatnonzero(info["action_mask"]).tolist() == [0]
    _, reward, over, _, info = env.step(0)
    assert (reward, over, info["score"]) == (-1, True, 16)
    with pytest.raises(InputError, match="hand_size cannot change"):
        env.hand_size = 4
