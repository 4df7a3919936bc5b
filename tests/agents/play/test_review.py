"""A review keeps skill apart from luck, and noise apart from mistakes."""

import functools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from zwijn_agents import (
    Record,
    append_records,
    evaluate,
    hint,
    judge_move,
    load_agent,
    load_position,
    read_records,
    review,
)
from zwijn_agents._common.odds import win_shares
from zwijn_agents._players.search import Lookahead
from zwijn_env import (
    BatchEnv,
    GameConfig,
    IllegalActionError,
    InputError,
    actions,
    redeal,
    zwijn_v0,
)

TWO = GameConfig(num_players=2)
# The last round, with the scores level. The mover can go out with 3 and 5, and so win.
CAN_WIN = {"hands": [[3, 5], [2, 9, 9, 10]], "top": 8, "round": 3}


def seen(position, config=TWO):
    env = zwijn_v0.env(config=config)
    env.reset(seed=0, options={"position": position})
    return env.last()[0]


def recorded(folder, agents, matches=2, **options):
    file = folder / "matches.jsonl"
    evaluate(agents, replace(TWO, **options), matches=matches, record=file)
    return list(read_records(file))


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    return review(recorded(tmp_path_factory.mktemp("review"), ["greedy", "champion"])[0])


def test_not_taking_a_sure_win_is_a_mistake_and_taking_it_is_none():
    missed = judge_move(seen(CAN_WIN), actions.DRAW)
    assert set(actions.decode(missed.best).cards) == {3, 5}
    assert missed.loss > 0.1
    assert missed.is_mistake
    assert judge_move(seen(CAN_WIN), missed.best) == (missed.best, 0, 0)


def test_of_two_equal_moves_neither_loses():
    for words in ("pair 3 under 5", "pair 5 under 3"):
        assert judge_move(seen(CAN_WIN), actions.from_words(words)).loss == 0


def test_a_forgotten_grunt_costs():
    config = replace(TWO, grunt="manual")
    due = seen({"hands": [["farmer"], [2, 9, 9, 10]], "top": 8, "grunt_due": True}, config)
    judged = judge_move(due, actions.from_words("stay silent"))
    assert judged.best == actions.from_words("grunt once")
    assert judged.loss > 0


def test_what_cannot_be_judged_is_refused():
    observation = seen(CAN_WIN)
    for action in (actions.from_words("farmer"), 0.0, 999):
        with pytest.raises(IllegalActionError, match="is illegal"):
            judge_move(observation, action)
    with pytest.raises(InputError, match="before any wrapper"):
        judge_move(observation | {"observation": observation["observation"] * 0.3}, 0)
    with pytest.raises(InputError, match="one Record"):
        review("matches.jsonl")
    with pytest.raises(InputError, match="does not replay: move 1"):
        review(Record(TWO, ("a", "b"), 0, (275,), (0, 0), False))
    with pytest.raises(InputError, match="takes 20,000"):
        review(Record(TWO, ("a", "b"), 0, (0,) * 20_001, (0, 0), False))


@pytest.mark.slow
def test_a_move_is_judged_without_hindsight(reviewed):
    """Its seat would get the same verdict with other hidden cards, and other cards to come."""
    judged = [move for move in reviewed.moves if move.loss][:5]
    assert len(judged) == 5
    for move in judged:
        position = reviewed.position(move.number)
        other = redeal(position, move.seat, seed=move.number)
        assert other["draw"] != position["draw"]
        assert judge_move(seen(other), move.action) == (move.best, move.loss, move.error)


@pytest.mark.slow
def test_the_totals_add_up(reviewed):
    record, moves = reviewed.record, reviewed.moves
    assert [move.action for move in moves] == list(record.actions)
    assert np.sum([move.win_chances for move in moves], axis=1) == pytest.approx(1)
    assert reviewed.final_chances[int(np.argmin(record.scores))] == 1
    assert sum(player.luck for player in reviewed.players) == pytest.approx(0, abs=1e-5)
    for seat, player in enumerate(reviewed.players):
        assert player.loss == pytest.approx(sum(m.loss for m in moves if m.seat == seat))
    assert [move.round for move in moves if move.luck_from == "deal"] == [1, 2, 3]
    assert all(
        (m.luck_from == "draw") == (m.action == actions.DRAW)
        for m in moves
        if m.luck_from != "deal"
    )
    assert all(not any(move.luck) for move in moves if move.luck_from is None)
    assert reviewed.key_moves[0].loss == max(move.loss for move in moves if move.is_mistake)


@pytest.mark.slow
def test_a_draw_s_luck_is_what_its_card_gave_beyond_the_mean(reviewed):
    pairs = zip(reviewed.moves, reviewed.moves[1:], strict=False)
    draws = [(move, after) for move, after in pairs if move.luck_from == "draw"]
    games = BatchEnv(2000, autoreset=False, config=TWO)
    for move, after in sorted(draws, key=lambda pair: -abs(pair[0].luck[0]))[:3]:
        games.reset(positions=[reviewed.position(move.number)] * 2000)
        games.reshuffle(np.arange(2000))
        step = games.step([move.action] * 2000)
        chances = Lookahead("", TWO).win_chances(games, step)[:, 0]
        error = chances.std() / 200**0.5  # of the review's own mean
        assert abs(after.win_chances[0] - chances.mean() - move.luck[0]) < 4 * error
        assert abs(move.luck[0]) > 8 * error


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 4])
@pytest.mark.parametrize("moves", [0, 30])
def test_the_chances_come_true(players, moves):
    config = GameConfig(num_players=players)
    judge, games = Lookahead("", config), BatchEnv(600, 0, autoreset=False, config=config)
    step, made = games.reset(), 0
    while (playing := ~step.done).any():
        if made == moves:
            chances = judge.win_chances(games, step)
        actions = np.zeros(600, int)
        actions[playing] = judge.player.act_batch(
            step.observation[playing], step.action_mask[playing]
        )
        step, made = games.step(actions, playing), made + 1
    won = win_shares(step.scores)
    for half in (chances > 1 / players, chances < 1 / players):
        assert won[half].mean() == pytest.approx(chances[half].mean(), abs=0.06)
    assert won[chances > 1 / players].mean() > won[chances < 1 / players].mean() + 0.05


@pytest.mark.slow
def test_weaker_players_lose_more_in_the_same_positions():
    games, champion = BatchEnv(24, seed=0, config=TWO), load_agent("champion")
    step = games.reset()
    for _ in range(45):
        step = games.step(champion.act_batch(step.observation, step.action_mask))
    turns = [
        {"observation": o, "action_mask": m}
        for o, m in zip(step.observation, step.action_mask, strict=True)
    ]
    agents = [load_agent(name, seed=0) for name in ("random", "greedy", "expert", "champion")]
    loss = functools.cache(lambda row, action: judge_move(turns[row], action).loss)
    *weak, expert, own = (sum(loss(i, a.act(t)) for i, t in enumerate(turns)) for a in agents)
    assert min(weak) > expert > own


def test_reshuffling_keeps_the_hands_and_changes_what_is_to_come():
    games = BatchEnv(2, config=TWO)
    games.reset(seeds=[5, 5])
    before = games.get_position(0)
    games.reshuffle([1, 2])
    first, second = games.get_position(0), games.get_position(1)
    assert first["hands"] == second["hands"] == before["hands"]
    assert sorted(first["draw"], key=str) == sorted(before["draw"], key=str)
    assert before["draw"] != first["draw"] != second["draw"]


@pytest.mark.slow
def test_the_command_prints_text_json_and_positions(zwijn):
    played = recorded(Path(), ["greedy", "random"], rounds=1, hand_size=4)[0]
    append_records("named.jsonl", [replace(played, players=("\x1b[2Jann", "bob"))])
    text = zwijn("review", "named.jsonl").out
    assert "total loss" in text
    assert "\x1b" not in text
    found = json.loads(zwijn("review", "named.jsonl", "--json").out)
    assert [move["action"] for move in found["moves"]] == list(played.actions)
    assert {"seat", "win_chances", "best", "loss"} <= found["moves"][0].keys()

    position = zwijn("review", "named.jsonl", "--position=2")
    Path("p.json").write_text(position.out)
    ranked = json.loads(zwijn("hint", "p.json", "--json").out)["moves"]
    assert (position.err, hint(load_position("p.json")).config) == ("", played.config)
    assert played.actions[1] in [move["action"] for move in ranked]
    assert zwijn("review", "named.jsonl", "--position=9999").status == 2


def test_a_move_that_the_champion_is_sure_of_can_be_a_mistake():
    behind = {"hands": [[3, 7, 10, "farmer", "boar", "boar"], [3, 7, "farmer"]], "top": 5}
    observation = seen(behind | {"round": 3, "turn": 7, "scores": [100, 60]})
    assert judge_move(observation, load_agent("champion").act(observation)).is_mistake


def test_blank_names_are_reviewed_and_a_match_without_moves_has_no_position():
    result = review(Record(TWO, (" ", ""), 0, (0,), (0, 0), False))
    assert [player.name for player in result.players] == [" ", ""]
    with pytest.raises(InputError, match="has no moves"):
        review(replace(result.record, actions=())).position(1)


def test_the_greatest_luck_may_be_the_first_deal_and_is_never_slight():
    result = review(Record(TWO, ("a", "b"), 0, (0,), (0, 0), False))
    result = replace(result, moves=(replace(result.moves[0], luck=(0.001, -0.001)),))
    assert "greatest luck" not in str(replace(result, first_deal_luck=(0.01, -0.01)))
    told = str(replace(result, first_deal_luck=(0.07, -0.07)))
    assert told.endswith("The greatest luck:\n  the deal of round 1: a +7.0, b -7.0")


def test_a_match_that_was_left_ends_with_the_chances():
    result = review(Record(TWO, ("a", "b"), 0, (0, 0), (0, 0), False))
    assert 0.1 < result.final_chances[0] < 0.9
    assert "left before its end" in str(result)


def test_the_list_says_who_won_each_match_under_the_number_that_picks_it(zwijn):
    played = recorded(Path(), ["greedy", "random"], rounds=1, hand_size=4)[0]
    named = replace(played, players=("\x1b[2Jann", "bob"))
    Path("some.jsonl").write_text("damaged\n")
    with open("some.jsonl", "a") as file:
        for record in (named, replace(named, actions=(), scores=(0, 0), over=False)):
            print(json.dumps(record.to_dict()), file=file)
    first, second = zwijn("review", "some.jsonl", "--list").out.splitlines()
    winner = "bob" if played.scores[1] < played.scores[0] else "ann"
    assert first.startswith("match 2: ")
    assert f"{winner} won" in first
    assert first.endswith(f"ann {played.scores[0]}, bob {played.scores[1]})")
    assert "\x1b" not in first
    assert second.startswith("match 3: not finished")
    assert zwijn("review", "some.jsonl", "--match=2", "--position=1").status == 0
    assert zwijn("review", "some.jsonl", "--list", "--json").status == 2
