"""The engine against the naive rules, move by move."""

import random
from collections import Counter

import numpy as np
import pytest

import naive_rules
from zwijn_env import zwijn_v0

PLAYERS = [2, 3, 4, 5, 6]


def small_deck(num_players, **specials):
    """The fewest pigs allowed, so that the draw pile holds no more than the special cards."""
    pigs = Counter(1 + index % 10 for index in range(7 * num_players + 1))
    return {**dict.fromkeys(naive_rules.STANDARD_DECK, 0), **pigs, **specials}


def chooser(rng, draw_chance):
    """Choose a kind of move first, so that the many pairs do not crowd out the rare moves."""

    def choose(legal):
        if legal[0] == 0 and (len(legal) == 1 or rng.random() < draw_chance):
            return 0
        by_kind = {}
        for action in legal:
            if action != 0:
                by_kind.setdefault(naive_rules.MOVES[action].kind, []).append(action)
        return rng.choice(rng.choice(list(by_kind.values())))

    return choose


def compare(seeds, draw_chance=0.1, **options):
    """Play one match per seed in both implementations, and return what happened in them."""
    rules = naive_rules.Rules(**options)
    env = zwijn_v0.raw_env(**options)
    agents = env.possible_agents
    events = set()
    for seed in seeds:
        choose = chooser(random.Random(seed), draw_chance)
        env.reset(seed=seed)
        engine = env.get_position()
        rules.check_deal(engine, round=0, starter=engine["starter"], scores=[0] * rules.n)
        position, over = naive_rules.plain(engine), False
        while not over:
            assert naive_rules.plain(engine) == position, f"seed {seed}"
            assert env.agent_selection == agents[position["player"]]
            legal = rules.legal_actions(position)
            mask = env.observe(env.agent_selection)["action_mask"]
            assert np.flatnonzero(mask).tolist() == legal, f"seed {seed}: {position}"

            action = choose(legal)
            env.step(action)
            engine = env.get_position()
            outcome = rules.apply(position, action, engine)
            where = (seed, action, position)
            position, over = outcome.position, outcome.over
            events |= outcome.events

            for seat, agent in enumerate(agents):
                assert abs(env.rewards[agent] - outcome.rewards[seat]) < 1e-6, where
                assert env.infos[agent]["score"] == position["scores"][seat], where
                assert env.terminations[agent] == over, where
                assert not env.truncations[agent], where
            assert bool(engine.get("over")) == over, where
        assert naive_rules.plain(engine)["hands"] == position["hands"]
        assert engine["scores"] == position["scores"]
    return events


@pytest.mark.parametrize("num_players", PLAYERS)
def test_the_standard_game(num_players):
    events = compare(range(3), num_players=num_players)
    assert events >= {"draw", "match", "pair", "farmer", "boar", "dung", "out"}
    assert "grunt" not in events


@pytest.mark.parametrize("num_players", PLAYERS)
def test_manual_grunts_and_the_points_reward(num_players):
    events = compare(
        range(10, 13), num_players=num_players, grunt="manual", reward="points", rounds=2
    )
    assert events >= {"grunt", "wrong_grunt"}


@pytest.mark.slow
@pytest.mark.parametrize("num_players", PLAYERS)
@pytest.mark.parametrize(("grunt", "reward"), [("auto", "points"), ("manual", "win")])
def test_a_small_deck_runs_out(num_players, grunt, reward):
    events = compare(
        range(20, 23),
        draw_chance=0.7,
        num_players=num_players,
        deck=small_deck(num_players, farmer=1, boar=3, lucky=1, dung=3),
        grunt=grunt,
        reward=reward,
        rounds=3,
        max_turns=60,
    )
    assert events >= {"reshuffle", "short_draw", "pass", "all_passed"}


@pytest.mark.parametrize("num_players", PLAYERS)
def test_max_turns_ends_a_round_in_the_middle_of_a_reshuffle(num_players):
    events = compare(
        range(30, 34),
        draw_chance=0.4,
        num_players=num_players,
        deck=small_deck(num_players, boar=2),
        reward="points",
        rounds=8,
        max_turns=6,
    )
    assert events >= {"max_turns", "hidden_reshuffle"}


@pytest.mark.parametrize("rounds", [1, 100])
def test_rounds_of_one_turn(rounds):
    events = compare(range(100 // rounds), num_players=3, rounds=rounds, max_turns=1)
    assert "max_turns" in events
    assert rounds > 1 or "tie" in events


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "reached"),
    [
        pytest.param(
            {"num_players": 3, "deck": {"farmer": 12, "boar": 12, "lucky": 12}},
            {"boar_back", "lucky_dung", "farmer"},
            id="many specials",
        ),
        pytest.param(
            {"num_players": 4, "deck": {"farmer": 0, "boar": 0, "lucky": 0, "dung": 0}},
            {"out"},
            id="pigs only",
        ),
        pytest.param(
            {"num_players": 2, "deck": {**dict.fromkeys(range(2, 10), 0), 1: 12, 10: 3}},
            {"only_dung", "bonus"},
            id="ones and tens",
        ),
        pytest.param(
            {
                "num_players": 6,
                "grunt": "manual",
                "deck": {**dict.fromkeys(naive_rules.STANDARD_DECK, 12), "dung": 3},
            },
            {"boar_back", "grunt"},
            id="the largest deck",
        ),
        pytest.param(
            {"num_players": 2, "grunt": "manual", "deck": small_deck(2, lucky=12, dung=2)},
            {"lucky_dung", "wrong_grunt", "reshuffle"},
            id="mostly jokers",
        ),
    ],
)
def test_odd_decks(options, reached):
    assert compare(range(40, 44), rounds=3, max_turns=80, **options) >= reached


@pytest.mark.slow
@pytest.mark.parametrize("num_players", PLAYERS)
@pytest.mark.parametrize(
    ("options", "reached"),
    [
        ({"hand_size": 1, "deck": {"dung": 0}, "grunt": "manual"}, {"out", "grunt"}),
        ({"hand_size": 12, "deck": dict.fromkeys(naive_rules.VALUES, 8)}, {"pair"}),
        ({"lucky_alone": "any", "deck": {"lucky": 12}}, {"lucky_names_top"}),
        ({"farmer_passes": True, "deck": {"farmer": 12}}, {"farmer_passed"}),
        ({"boar_pig": "match", "deck": {"boar": 12}}, {"boar", "boar_back"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_each_house_rule_alone(num_players, options, reached):
    assert compare(range(50, 53), num_players=num_players, max_turns=40, **options) >= reached


@pytest.mark.slow
@pytest.mark.parametrize("num_players", PLAYERS)
@pytest.mark.parametrize("score", [0, 15, 45])
def test_another_score_for_three_heaps(num_players, score):
    options = {"rounds": 100, "max_turns": 1, "hand_size": 4, "three_dung_score": score}
    pigs = Counter(1 + index % 10 for index in range(4 * num_players + 1))
    deck = {**dict.fromkeys(naive_rules.STANDARD_DECK, 0), **pigs, "dung": 3}
    assert "bonus" in compare(range(3), num_players=num_players, deck=deck, **options)


@pytest.mark.slow
@pytest.mark.parametrize("num_players", PLAYERS)
@pytest.mark.parametrize("seed", range(8))
def test_house_rules_in_random_combinations(num_players, seed):
    rng = random.Random(10 * seed + num_players)
    hand_size = rng.randint(1, 12)
    pigs = rng.randint(hand_size * num_players + 1, hand_size * num_players + 20)
    deck = dict.fromkeys(naive_rules.VALUES, 0) | Counter(1 + index % 10 for index in range(pigs))
    deck |= {card: rng.randint(0, 8) for card in ("farmer", "boar", "lucky")}
    events = compare(
        [seed],
        draw_chance=rng.choice([0.1, 0.5]),
        num_players=num_players,
        rounds=3,
        max_turns=50,
        grunt=rng.choice(["auto", "manual"]),
        reward=rng.choice(["win", "points"]),
        deck=deck | {"dung": min(hand_size - 1, 3)},
        hand_size=hand_size,
        lucky_alone=rng.choice(["match", "any"]),
        farmer_passes=rng.choice([False, True]),
        boar_pig=rng.choice(["any", "match"]),
        three_dung_score=rng.randint(-30, 45),
    )
    assert events & {"out", "only_dung", "max_turns", "all_passed"}
