"""Evaluation is fair, counts every match once, and is honest about its error."""

from collections import Counter

import numpy as np
import pytest

from zwijn_agents import AgentError, evaluate, load_agent, train
from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_env import CARDS, BatchEnv, GameConfig, layout, zwijn_v0

TWO = GameConfig(num_players=2)
TIES = {card: 12 if card in (1, 2, 3) else 0 for card in CARDS}


class Highest:
    """Plays its highest legal id, so that its matches can be played again."""

    def act(self, observation):
        return int(np.flatnonzero(observation["action_mask"])[-1])


class Drawer:
    def act(self, observation):
        return 0


class Lowest:
    def act(self, observation):
        return int(np.flatnonzero(observation["action_mask"])[:2][-1])


def replay(seated, config, seed):
    """The final scores of one match, played through PettingZoo."""
    env = zwijn_v0.raw_env(**config.to_dict())
    env.reset(seed=int(seed))
    while not any(env.terminations.values()):
        agent = seated[env.possible_agents.index(env.agent_selection)]
        env.step(agent.act(env.observe(env.agent_selection)))
    return [env.infos[name]["score"] for name in env.possible_agents]


@pytest.mark.parametrize(
    ("agents", "lineup", "options", "matches"),
    [
        ([Highest(), Lowest(), Drawer()], [0, 1, 2], {"rounds": 2, "max_turns": 60}, 15),
        ([Highest(), Lowest()], [0, 1, 1, 1], {"rounds": 1, "max_turns": 4, "deck": TIES}, 80),
    ],
    ids=["a seat each", "against copies, with shared wins"],
)
def test_the_figures_are_those_of_playing_each_match_alone(agents, lineup, options, matches):
    seats = len(lineup)
    config = GameConfig(num_players=seats, **options)
    result = evaluate(agents, config, matches, seed=1)
    wins, points = np.zeros((2, matches // seats, len(agents)))
    shared = 0
    for deal, seed in enumerate(result.deal_seeds):
        for rotation in range(seats):
            seating = np.roll(lineup, rotation)
            scores = replay([agents[index] for index in seating], config, seed)
            winners = scores.count(min(scores))
            shared += winners > 1
            for index, score in zip(seating, scores, strict=True):
                seats_played = seats * lineup.count(index)
                wins[deal, index] += (score == min(scores)) / winners / seats_played
                points[deal, index] += score / seats_played
    assert shared or "deck" not in options
    np.testing.assert_allclose(result.deal_wins, wins)
    np.testing.assert_allclose(result.deal_scores, points)
    assert [agent.win_rate for agent in result.agents] == pytest.approx(wins.mean(axis=0))
    assert [agent.mean_score for agent in result.agents] == pytest.approx(points.mean(axis=0))


def test_every_agent_opens_every_round_with_the_same_cards():
    class Watching:
        def __init__(self, name):
            self.agent, self.openings = load_agent(name, seed=0), Counter()

        def act_batch(self, observations, masks):
            for row in observations[layout.read(observations, "turn")[:, 0] == 0]:
                seen = (tuple(layout.read(row, name)) for name in ("round", "hand", "top"))
                self.openings[tuple(seen)] += 1
            return self.agent.act_batch(observations, masks)

    agents = [Watching(name) for name in ("greedy", "random", "greedy")]
    evaluate(agents, GameConfig(num_players=3), matches=30)
    assert list(agents[0].openings.values()) == [1] * 10 * 4
    assert agents[0].openings == agents[1].openings == agents[2].openings


@pytest.mark.parametrize(
    ("players", "asked", "played"), [(2, 1, 2), (3, 10, 12), (4, 8, 8), (6, 7, 12)]
)
def test_matches_are_rounded_up_to_whole_deals(players, asked, played):
    result = evaluate(["greedy", "random"], GameConfig(num_players=players, rounds=1), asked)
    assert result.matches == played
    assert result.deal_wins.shape == (played // players, 2)


def test_every_match_is_played_once_when_there_are_too_many_for_one_batch():
    class Counting:
        moves = 0

        def act_batch(self, observations, masks):
            self.moves += len(masks)
            return np.zeros(len(masks), int)

    agents, config = [Counting(), Counting()], GameConfig(num_players=2, rounds=1, max_turns=2)
    result = evaluate(agents, config, matches=5000)
    assert agents[0].moves == agents[1].moves == 5000
    assert len(set(result.deal_seeds)) == 2500
    batch = BatchEnv(2500, config=config)
    batch.reset(seeds=result.deal_seeds)
    scores = [batch.step(np.zeros(2500, int)) for _ in range(2)][-1].scores
    np.testing.assert_allclose(result.deal_scores[:, 0], scores.mean(axis=1))
    assert (result.deal_wins == 0.5).all()  # between equals, the luck of the cards cancels


def test_a_seed_fixes_the_result_and_the_deals_whoever_plays():
    first, again, other = (evaluate(["greedy", "random"], TWO, 40, seed) for seed in (1, 1, 2))
    assert first.to_dict() == again.to_dict()
    assert not set(first.deal_seeds) & set(other.deal_seeds)
    longer = evaluate(["greedy", "greedy"], TWO, 60, seed=1)
    np.testing.assert_array_equal(longer.deal_seeds[:20], first.deal_seeds)


@pytest.mark.slow
def test_training_and_evaluation_share_no_deal(tiny, tmp_path, monkeypatch):
    dealt, step = set(), BatchEnv.step

    def note_seeds(batch, *arguments, **options):
        dealt.update(batch.seeds.tolist())
        return step(batch, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(BatchEnv, "step", note_seeds)
        train(tiny(out=tmp_path, seed=0, rounds=1, max_turns=4, check_matches=20))
    assert len(dealt) > 500
    result = evaluate(["greedy", "random"], GameConfig(2, rounds=1, max_turns=4), 4000, seed=0)
    assert not dealt & set(result.deal_seeds.tolist())


@pytest.mark.slow
def test_intervals_cover_the_even_rate_of_equal_agents_95_times_in_100():
    config = GameConfig(num_players=2, rounds=1, max_turns=8)
    results = (evaluate(["random", "random"], config, 120, seed) for seed in range(400))
    intervals = (result.agents[0].win_rate_ci for result in results)
    assert 0.92 <= np.mean([low <= 0.5 <= high for low, high in intervals]) <= 0.98


def test_the_interval_takes_the_deal_as_its_unit():
    result = evaluate(["greedy", "random"], GameConfig(2, rounds=1, max_turns=4), matches=2000)
    low, high = result.agents[0].win_rate_ci
    error = result.deal_wins[:, 0].std(ddof=1) / 1000**0.5
    assert (high - low) / 2 == pytest.approx(1.96 * error, rel=0.02)


@pytest.mark.parametrize(
    ("deals", "outcomes", "chances", "most"),
    [
        (100, [0, 0.5, 1], [0.2, 0.6, 0.2], 0.97),
        (300, [0, 0.25, 0.5, 0.75], [0.27, 0.49, 0.21, 0.03], 0.97),
        (600, [0, 0.5, 1], [0.01, 0.98, 0.01], 0.985),
        (600, [0.5, 1], [0.995, 0.005], 1),
        (600, [0.5, 1], [0.985, 0.015], 0.985),
        (600, [0.25, 0.5], [0.99, 0.01], 1),
        (600, [0, 0.5], [0.99, 0.01], 0.995),
        (600, [0, 1], [0.01, 0.99], 0.985),
    ],
)
def test_intervals_cover_ordinary_nearly_equal_and_lopsided_tables(deals, outcomes, chances, most):
    samples = np.random.default_rng(0).choice(outcomes, (1000, deals), p=chances).astype(float)
    true = np.dot(outcomes, chances)
    assert (
        0.93 <= np.mean([low <= true <= high for low, high in map(rate_interval, samples)]) <= most
    )


@pytest.mark.parametrize(("usual", "other"), [(0.5, 1), (0.25, 0), (0, 0.5), (1, 0.5)])
def test_the_interval_widens_smoothly_as_deals_begin_to_differ(usual, other):
    samples = (np.where(np.arange(1800) < count, other, usual) for count in range(10))
    widths = np.diff([rate_interval(sample.astype(float)) for sample in samples]).ravel()
    assert (widths[1:] / widths[:-1]).tolist() == pytest.approx([1.1] * 9, abs=0.11)
    assert 3 * abs(other - usual) / 1800 < widths[0] < 0.003


def test_few_deals_never_claim_certainty():
    assert rate_interval(np.ones(1)) == (0, 1)
    assert rate_interval(np.ones(10)) == (pytest.approx(0.7, abs=0.1), pytest.approx(1))
    assert rate_interval(np.zeros(10)) == (pytest.approx(0), pytest.approx(0.3, abs=0.1))


@pytest.mark.slow
@pytest.mark.parametrize(("players", "rate"), [(2, 0.88), (4, 0.77)])
def test_greedy_beats_random_as_often_as_ever(players, rate):
    result = evaluate(["greedy", "random"], GameConfig(num_players=players), matches=12_000)
    assert result.agents[0].win_rate == pytest.approx(rate, abs=0.015)


def test_each_match_and_seat_has_its_own_memory():
    class Remembering:
        memories = 0

        def new_memory(self):
            self.memories += 1
            return -1

        def act_with_memory(self, observation, last_turn):
            (turn,) = layout.read(observation["observation"], "turn")
            assert turn == last_turn + 3 if last_turn >= 0 else turn < 3
            return 0, turn

    agent = Remembering()
    evaluate([Drawer(), agent], GameConfig(num_players=3, rounds=1, max_turns=9), matches=12)
    assert agent.memories == 12 * 2


@pytest.mark.parametrize("action", [273, 276, -1, 0.0, None])
def test_an_illegal_move_stops_the_evaluation_and_shows_its_position(action):
    agent = Drawer()
    agent.act = lambda observation: action
    with pytest.raises(AgentError, match="'Drawer' made an illegal move") as caught:
        evaluate([agent, "greedy"], TWO, matches=4)
    assert len(caught.value.position["hands"]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": "greedy"}, "must be a list"),
        ({"agents": ["greedy"] * 3}, "takes 2 or 4 agents, not 3"),
        ({"agents": [Drawer, "greedy"]}, "give an instance"),
        ({"agents": [object(), "greedy"]}, "not an agent"),
        ({"matches": 0}, "matches must be"),
        ({"matches": "4.000"}, "write it as 4000"),
        ({"seed": -1}, "seed must be"),
        ({"config": 2}, "config must be"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"agents": ["greedy", "random"]} | arguments)


@pytest.mark.parametrize("samples", [2, 150, 151, 1000, 10**7])
def test_the_critical_value_is_student_s(samples):
    from scipy.stats import t

    from zwijn_agents._evaluation.statistics import _critical_value

    assert _critical_value(samples) == pytest.approx(t.ppf(0.975, samples - 1), abs=1e-6)
