"""Evaluation is fair, counts every match once, and is honest about its error."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest

from zwijn_agents import AgentError, compare, evaluate, load_agent, read_records, tournament, train
from zwijn_env import CARDS, BatchEnv, GameConfig, layout, zwijn_v0

TWO = GameConfig(num_players=2)
TIES = {card: 12 if card in (1, 2, 3) else 0 for card in CARDS}


@pytest.fixture(scope="module")
def five_cards(tiny, tmp_path_factory):
    return train(tiny(out=tmp_path_factory.mktemp("five"), steps=1, hand_size=5, rounds=1))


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
    result = evaluate(agents, config, matches, seed=1, keep_order=True)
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


class Dice:
    """Plays by chance, under a name of its own."""

    def __init__(self, name):
        self.name, self.act_batch = name, load_agent("random", seed=ord(name)).act_batch


@pytest.mark.parametrize(("players", "times"), [(3, 5), (4, 2), (5, 1), (6, 1)])
def test_every_order_round_the_table_is_played_equally_often(players, times, tmp_path):
    names, config = "fbdaec"[:players], GameConfig(players, rounds=1, max_turns=6)
    seatings = list(itertools.permutations(names))
    result = evaluate(list(map(Dice, names)), config, times * len(seatings), record=tmp_path / "r")
    records = list(read_records(tmp_path / "r"))
    assert Counter(record.players for record in records) == dict.fromkeys(seatings, times)
    for agent in result.agents:
        scores = [record.scores[record.players.index(agent.name)] for record in records]
        assert agent.mean_score == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(("players", "matches"), [(3, 3), (4, 20), (5, 35), (6, 60)])
def test_the_order_of_the_names_changes_no_figure(players, matches):
    names = ["random", "expert", "greedy", "expert-v0", "Random", "Greedy"][:players]
    orders = names, names[::-1], [names[1], names[0], *names[2:]]
    results = [evaluate(order, GameConfig(players, rounds=1), matches) for order in orders]
    assert [[agent.name for agent in result.agents] for result in results] == list(orders)
    assert len({frozenset(result.agents) for result in results}) == 1


def test_too_few_deals_for_every_order_favour_none(tmp_path):
    config, followers = GameConfig(3, rounds=1, max_turns=15), Counter()
    for seed in range(40):
        evaluate(list(map(Dice, "abc")), config, 3, seed, record=tmp_path / str(seed))
        players = next(iter(read_records(tmp_path / str(seed)))).players
        followers[players[(players.index("a") + 1) % 3]] += 1
    assert 10 < followers["b"] < 30


def test_keep_order_keeps_the_neighbours_and_says_so(zwijn):
    names = "random", "greedy", "expert"
    command = "evaluate", *names, "--matches=12", "--rounds=1", "--keep-order"
    assert "in the order given" in zwijn(*command, "--record=r").out
    assert {r.players for r in read_records("r")} == {names[i:] + names[:i] for i in range(3)}
    assert json.loads(zwijn(*command, "--json").out)["keep_order"] is True


@pytest.mark.parametrize(
    ("players", "figures"),
    [(2, (0.872083, 0.851926, 0.889851, 47.906667)), (4, (0.76375, 0.739719, 0.786204, 64.056667))],
)
def test_two_agents_get_the_figures_that_they_always_got(players, figures):
    greedy = evaluate(["greedy", "random"], GameConfig(players), matches=1200).agents[0]
    found = greedy.win_rate, *greedy.win_rate_ci, greedy.mean_score
    assert found == pytest.approx(figures, abs=1e-6)


def test_the_game_is_that_of_the_first_run_that_is_named(zwijn, five_cards):
    own_game = GameConfig(2, hand_size=5, rounds=1)
    assert evaluate(["greedy", five_cards], matches=2).config == own_game
    three = evaluate(["greedy", five_cards, "random"], matches=3)
    assert three.config == GameConfig(3, hand_size=5, rounds=1)
    assert evaluate([five_cards, "greedy"], TWO, matches=2).config == TWO
    assert tournament([five_cards, "greedy"], matches=4).config == own_game
    assert compare(["random"], against=five_cards, matches=2).config == own_game
    for command in ("evaluate", "tournament", "compare"):
        status, out, err = zwijn(command, "greedy", five_cards, "--matches=4", "--max-turns=9")
        assert (status, err) == (0, "")
        assert all(words in out for words in ("2 players", "--hand-size 5", "--max-turns 9"))
    assert "--" not in zwijn("evaluate", "--matches=4").out


def test_a_slow_agent_that_fails_late_leaves_little_unfinished(tmp_path):
    class Tiring(Highest):
        moves = 0

        def act(self, observation):
            self.moves += 1
            return super().act(observation) if self.moves < 750 else None

    config = GameConfig(2, rounds=1, max_turns=10)  # so about five moves a match
    with pytest.raises(AgentError) as caught:
        evaluate([Tiring(), "random"], config, matches=200, record=tmp_path / "r")
    assert len(list(read_records(tmp_path / "r"))) > 130
    kept, whole = caught.value.partial_result, evaluate([Highest(), "random"], config, matches=200)
    assert (kept.matches > 130, kept.to_dict()["partial"], "partial" in str(kept)) == (True,) * 3
    assert kept.deal_wins.tolist() == whole.deal_wins[: len(kept.deal_seeds)].tolist()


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
    results = (evaluate(["random", "random"], config, 120, seed) for seed in range(200))
    intervals = (result.agents[0].win_rate_ci for result in results)
    assert 0.92 <= np.mean([low <= 0.5 <= high for low, high in intervals]) <= 0.985


def test_the_interval_takes_the_deal_as_its_unit():
    result = evaluate(["greedy", "random"], GameConfig(2, rounds=1, max_turns=4), matches=2000)
    low, high = result.agents[0].win_rate_ci
    error = result.deal_wins[:, 0].std(ddof=1) / 1000**0.5
    assert (high - low) / 2 == pytest.approx(1.96 * error, rel=0.02)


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
        ({"agents": ["greedy"] * 3, "config": GameConfig(4)}, "takes 2 or 4 agents, not 3"),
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
