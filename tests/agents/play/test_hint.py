"""Asking an agent about a position."""

import json
from pathlib import Path

import pytest

from zwijn_agents import AgentError, evaluate, hint, load_agent, load_position
from zwijn_agents._play.hint import lay_out_cards
from zwijn_env import MINI_GAME, GameConfig, InputError, redeal, zwijn_v0

SEEN = ["--hand", "3,5,9,boar", "--top", "8", "--others", "4,2"]
POSITION = {"hands": [[3, 5, 9, "boar"], [1, 2, 4, 6], [7, "farmer"]], "top": 8}


def ranking(zwijn, *arguments):
    status, out, err = zwijn("hint", "--json", *arguments)
    assert status == 0, err
    return {entry["words"]: entry["probability"] for entry in json.loads(out)["moves"]}


def test_every_legal_move_is_ranked_by_the_agents_probability():
    env = zwijn_v0.env(num_players=3)
    env.reset(options={"position": POSITION})
    seen = env.last()[0]
    chances = load_agent("champion").probabilities([seen["observation"]], [seen["action_mask"]])[0]
    moves = hint(POSITION, "champion").moves
    assert sorted(m.move.action for m in moves) == seen["action_mask"].nonzero()[0].tolist()
    assert [m.probability for m in moves] == [chances[m.move.action] for m in moves]
    assert [m.probability for m in moves] == sorted(chances[chances > 0], reverse=True)


def test_flags_and_a_file_give_one_answer(zwijn):
    Path("p.json").write_text(json.dumps(POSITION))
    assert ranking(zwijn, *SEEN) == ranking(zwijn, "p.json")
    assert "3 under 5 (3 + 5 = 8)" in zwijn("hint", *SEEN).out
    spoken = ["--hand", "3", "5", "9", "Everzwijn", "--top", "acht", "--others", "4", "2"]
    assert ranking(zwijn, *spoken) == ranking(zwijn, *SEEN)


def test_a_list_flag_adds_up_and_of_another_the_last_counts(zwijn):
    twice = "--hand 3,5 --hand 9 boar --others 4 --others 2 --top 2 --top 8 --round 9 --round 2"
    twice += " --laid 1 --laid 1,2 --scores 0 --scores 50,9"
    once = zwijn("hint", *SEEN, "--round=2", "--laid=1,1,2", "--scores=0,50,9")
    assert zwijn("hint", *twice.split()) == once
    assert once.status == 0


def test_all_that_a_seat_sees_reaches_the_agent(zwijn):
    more = {"pending": "boar", "round": 3, "scores": [-30, 5, 40], "specials": ["boar"]}
    Path("p.json").write_text(json.dumps(POSITION | more | {"discard": [2, "lucky"]}))
    flags = "--top", "lucky as 8", "--pending=Boar", "--round=4", "--scores", "-30,5,40"
    found = ranking(zwijn, *SEEN, *flags, "--laid=2")
    assert found == ranking(zwijn, "p.json")
    assert set(found) == {"draw 8 cards", "answer with a boar"}


@pytest.mark.parametrize("agent", ["champion", "search:20"])
def test_hidden_cards_change_nothing(agent):
    assert hint(redeal(POSITION, 0, seed=1), agent).moves == hint(POSITION, agent).moves


def test_an_agent_without_probabilities_shows_its_choice():
    class Drawer:
        def act(self, observation):
            return 0

    moves = hint(POSITION, Drawer(), GameConfig(num_players=3)).moves
    assert [(m.words, m.probability) for m in moves if m.probability] == [("draw", 1.0)]


def test_a_hint_follows_the_house_rules():
    config = GameConfig(num_players=2, farmer_passes=True, lucky_alone="any")
    position = {"hands": [["farmer", "lucky"], [4]], "top": 8}
    assert "lucky as 3" in [move.words for move in hint(position, "greedy", config).moves]
    assert str(hint(position | {"pending": "farmer"}, "greedy", config)).splitlines()[2:4] == [
        "House rules: a lucky pig alone takes any value; a farmer may answer a farmer.",
        "A farmer is waiting: lay one 8 or a farmer, or draw.",
    ]


@pytest.fixture
def strict():
    """A position of a game in which a boar's pig must match the top. None of this hand does."""
    env = zwijn_v0.raw_env(num_players=3, boar_pig="match")
    env.reset(seed=0, options={"position": POSITION})
    return env.get_position()


def has_boar(moves):
    return any("boar" in words for words in moves)


def test_a_position_brings_its_rules(strict, zwijn):
    Path("p.json").write_text(json.dumps(strict))
    assert has_boar(ranking(zwijn, *SEEN))
    assert not has_boar(ranking(zwijn, "p.json"))
    assert ranking(zwijn, "p.json") == ranking(zwijn, "p.json", "--boar-pig=match")
    assert not has_boar(move.words for move in hint(load_position("p.json")).moves)


def test_other_rules_than_a_positions_own_are_refused(strict, zwijn):
    Path("p.json").write_text(json.dumps(strict))
    status, out, err = zwijn("hint", "p.json", "--boar-pig=any")
    assert (status, out, "made with boar_pig='match'" in err) == (2, "", True)
    with pytest.raises(InputError, match="made with boar_pig='match'"):
        hint(strict, config=GameConfig(3))


def test_a_run_brings_its_game_where_the_position_has_none(house_run, zwijn):
    Path("p.json").write_text(json.dumps(POSITION))
    for where in SEEN, ["p.json"]:
        assert not has_boar(ranking(zwijn, *where, "--agent", house_run))
        assert has_boar(ranking(zwijn, *where, "--agent", house_run, "--boar-pig=any"))
    due = {"hands": [[3], [4]], "top": 8, "grunt_due": True}
    assert hint(due, house_run).config == GameConfig(
        2, grunt="manual", hand_size=5, boar_pig="match"
    )
    assert hint(POSITION | {"game_options": {}}, house_run).config == GameConfig(3)


def test_the_position_of_an_agents_error_brings_its_rules():
    class Broken:
        def act(self, observation):
            raise KeyError

    with pytest.raises(AgentError) as caught:
        evaluate([Broken(), "random"], MINI_GAME, matches=2)
    assert hint(caught.value.position, "random").config == MINI_GAME


def test_what_a_seat_sees_is_laid_out_for_any_options(positions):
    for config in MINI_GAME, GameConfig(num_players=4, hand_size=12):
        for position in positions(config)[::15]:
            view = hint(position, "random", config).view
            laid = position["discard"][:-1] + position["specials"]
            seen = view.hand, view.top, view.top_is_lucky, view.opponent_hand_sizes, laid
            sketch = hint(lay_out_cards(config, *seen), "random", config).view
            assert (sketch.hand_sizes, sketch.draw_pile) == (view.hand_sizes, view.draw_pile)


def test_the_turn_reaches_the_agent(zwijn):
    Path("spy.py").write_text(
        "from zwijn_env import notation\n"
        "class Spy:\n"
        " def __init__(self, **_): pass\n"
        " def act(self, seen): print(notation.describe(seen)); return 0\n"
    )
    err = zwijn("hint", *SEEN, "--agent=spy:Spy", "--turn=5").err
    assert "begun by seat +2. Turns taken: 4 of" in err


def test_a_grunt_that_is_due_is_ranked(zwijn):
    Path("p.json").write_text(json.dumps({"hands": [[3], [4]], "top": 8, "grunt_due": True}))
    assert ranking(zwijn, "p.json")["grunt once"] == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (SEEN[:4], "give --others"),
        ([*SEEN, "--hand=3,11"], "--hand: pigs go from 1 to 10"),
        ([*SEEN, "--hand=3,5,pig"], "'pig' is not a card"),
        ([*SEEN, "--pending=boar", "--deck=boar=1"], "the deck has 1"),
        ([*SEEN[2:], "--hand=dung"], "not a dung heap"),
        ([*SEEN, "--hand=lucky,lucky,lucky,lucky"], "the deck has 3"),
        ([*SEEN, "--top=boar"], "--top must be"),
        ([*SEEN, "--others=0"], "each of --others"),
        ([*SEEN, "--others=1,1,1,1,1,1"], "number of --others"),
        ([*SEEN[:4], "--others=40,40"], "the others hold 80"),
        ([*SEEN, "--round=5"], "--round must be an integer from 1 to 4"),
        ([*SEEN, "--scores=0,0,1.000"], "write it as 1000"),
        ([*SEEN, "--turn=5", "--max-turns=4"], "--turn must be an integer from 1 to 4"),
        ([*SEEN, "--scores=1,2"], "scores"),
        ([*SEEN, "--pending=7"], "farmer or boar"),
        (["p.json", "--top=8"], "not both"),
        (["missing.json"], "cannot read missing.json"),
    ],
)
def test_a_mistake_is_named(flags, cause, zwijn):
    status, out, err = zwijn("hint", *flags)
    assert (status, out) == (2, "")
    assert cause in err


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n" + text).replace("\n", "\r\n\r\n").encode(),
        lambda text: text.upper().encode(),
        lambda text: text.title().encode(),
    ],
)
def test_a_position_reads_the_same_however_it_was_saved(save, tmp_path):
    env = zwijn_v0.raw_env(num_players=3, farmer_passes=True, deck={"boar": 2})
    env.reset(seed=2**63 + 11, options={"position": POSITION | {"pending": "farmer"}})
    env.step(0)
    (tmp_path / "p.json").write_bytes(save(json.dumps(env.get_position(), indent=1)))
    assert load_position(tmp_path / "p.json") == env.get_position()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('{"hands":\n[[3], [4]\n', "line 3"),
        ("[" * 100_000, "recursion|not JSON|[Ss]tack"),
        (" " * 2**21, "limit of 1 MiB"),
        ('{"top": 8, "Top": 7}', "given twice"),
        ('{"top":\N{NO-BREAK SPACE}8}', "line 1: .*NO-BREAK SPACE, at column 8"),
        ('{"top": "\udce9\udce9n"}', "not in UTF-8"),
        ('{"top": ' + "1" * 5000 + "}", "5000 digits"),
        ("[1]", "must hold a JSON object"),
        ('{"actions": [0]}\n{"actions": [0]}\n', "holds records"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "p.json").write_text(text, "utf-8", "surrogateescape")
    with pytest.raises(InputError, match=cause):
        load_position(tmp_path / "p.json")
