"""What holds in every game, whatever the options and the moves."""

import copy
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import naive_rules
from zwijn_env import IllegalActionError, zwijn_v0

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
seeds = st.integers(0, 2**32 - 1)
choices = st.lists(st.integers(0, 275), min_size=5, max_size=30)


@st.composite
def options(draw):
    num_players = draw(st.integers(2, 6))
    deck = {
        card: draw(st.integers(0, 3 if card == "dung" else 12))
        for card in naive_rules.STANDARD_DECK
    }
    while sum(deck[value] for value in naive_rules.VALUES) <= 7 * num_players:
        deck[min(naive_rules.VALUES, key=deck.get)] += 1
    return {
        "num_players": num_players,
        "rounds": draw(st.integers(1, 3)),
        "grunt": draw(st.sampled_from(["auto", "manual"])),
        "reward": draw(st.sampled_from(["win", "points"])),
        "max_turns": draw(st.integers(1, 40)),
        "deck": deck,
    }


@st.composite
def positions(draw):
    """Options and a position that play need not be able to reach."""
    chosen = draw(options())
    n = chosen["num_players"]
    cards = list(Counter(chosen["deck"]).elements())
    draw(st.randoms(use_true_random=True)).shuffle(cards)

    def take(wanted):
        return cards.pop(next(index for index, card in enumerate(cards) if wanted(card)))

    top = take(lambda card: card in naive_rules.VALUES)
    hands = [[take(lambda card: card != "dung")] for _ in range(n)]
    for hand in hands:
        hand += [cards.pop() for _ in range(min(draw(st.integers(0, 11)), len(cards)))]
    cut = draw(st.sampled_from([0, 1, 3, len(cards)]))
    pile, rest = cards[:cut], cards[cut:]
    pending = draw(st.sampled_from([None, None, "farmer", "boar"]))
    player = draw(st.integers(0, n - 1))
    may_grunt = chosen["grunt"] == "manual" and len(hands[player]) <= 2
    return chosen, {
        "hands": hands,
        "top": top,
        "discard": [*filter(naive_rules.is_pig, rest), top],
        "specials": [card for card in rest if card in ("farmer", "boar")],
        "draw": pile,
        "player": player,
        "pending": pending,
        "grunt_due": may_grunt and draw(st.booleans()),
        "round": draw(st.integers(0, chosen["rounds"] - 1)),
        "turn": draw(st.integers(0, chosen["max_turns"] - 1)),
        "passes": draw(st.integers(0, n - 1)),
    }


def legal(env):
    return np.flatnonzero(env.observe(env.agent_selection)["action_mask"]).tolist()


def play(chosen, seed, picks):
    """Yield the environment after each move of a whole match."""
    env = zwijn_v0.raw_env(**chosen)
    env.reset(seed=seed)
    # At worst, every turn is followed by a grunt.
    for step in range(2 * chosen["rounds"] * chosen["max_turns"]):
        actions = legal(env)
        env.step(actions[picks[step % len(picks)] % len(actions)])
        yield env
        if all(env.terminations.values()):
            return
    pytest.fail("the match outlasted max_turns")


@pytest.mark.slow
@quick
@given(options(), seeds, choices)
def test_no_card_is_made_or_lost(chosen, seed, picks):
    deck = +Counter(chosen["deck"])
    for env in play(chosen, seed, picks):
        assert naive_rules.all_cards(env.get_position()) == deck


@quick
@given(options(), seeds, choices)
def test_rewards_sum_to_zero_and_follow_from_the_scores(chosen, seed, picks):
    totals = np.zeros(chosen["num_players"])
    for env in play(chosen, seed, picks):
        rewards = [env.rewards[agent] for agent in env.possible_agents]
        assert abs(sum(rewards)) < 1e-5
        totals += rewards
    implied = naive_rules.win_rewards if chosen["reward"] == "win" else naive_rules.points_rewards
    assert totals.tolist() == pytest.approx(implied(env.get_position()["scores"]), abs=1e-5)


@pytest.mark.slow
@quick
@given(positions())
def test_every_legal_action_steps_and_no_other_does(case):
    chosen, given_position = case
    rules = naive_rules.Rules(**chosen)
    env = zwijn_v0.raw_env(**chosen)
    env.reset(seed=0, options={"position": given_position})
    before = env.get_position()
    actions = legal(env)
    assert actions == rules.legal_actions(before)

    for action in range(-1, 277):
        if action not in actions:
            with pytest.raises(IllegalActionError):
                env.step(action)
    assert env.get_position() == before

    for action in actions:
        env.reset(options={"position": copy.deepcopy(before)})
        env.step(action)
        after = env.get_position()
        outcome = rules.apply(before, action, after)
        assert bool(after.get("over")) == outcome.over
        for key in ("hands", "scores") if outcome.over else naive_rules.POSITION_KEYS:
            assert naive_rules.plain(after)[key] == outcome.position[key], (action, key)
