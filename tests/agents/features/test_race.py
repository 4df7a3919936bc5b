"""The race scorer and the match critic: what they read, and that they train, resume and play."""

from itertools import combinations_with_replacement

import numpy as np
import pytest

from zwijn_agents import load_agent, resume, train
from zwijn_agents._players.numpy_networks import NumpyCritic
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._weights import CHAMPION
from zwijn_agents.features import RACE_MOVE_NAMES, RACE_SITUATION_NAMES, describe, encode_rules
from zwijn_agents.features._decisions import Decisions, States
from zwijn_agents.features._match_critic import encode_matches
from zwijn_agents.features._race import MOST_CARDS, OUT, SAVED, race_index, race_table
from zwijn_agents.networks._base import TorchNetwork, ask_critic
from zwijn_agents.networks._loading import load_network
from zwijn_env import CARDS, BatchEnv, GameConfig, InputError, actions
from zwijn_env._internal import kernel

V1 = {"policy": "race-scorer", "critic": "match", "critic_layers": (16, 8, 8), "players": "2-6"}
V1 |= {"advantages": "paired", "prune": 0.05}


@kernel
def index_of(counts):
    return race_index(counts)


def race_of(*hand):
    return race_table()[index_of(np.array([hand.count(card) for card in CARDS]))]


def played(players, games=60, moves=70, **options):
    batch, greedy = BatchEnv(games, seed=1, num_players=players, **options), load_agent("greedy", 0)
    step = batch.reset()
    for _ in range(moves):
        step = batch.step(greedy.act_batch(step.observation, step.action_mask))
    return batch, step


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    return train(tiny(out=tmp_path_factory.mktemp("race") / "run", **V1))


def test_a_hand_goes_out_in_the_race_on_just_the_tops_where_it_does_in_the_game():
    hands = [h for size in (1, 2) for h in combinations_with_replacement(CARDS[:-1], size)]
    cases = [(hand, top) for hand in hands for top in range(1, 11)]
    positions = [{"hands": [list(hand), ["farmer"]], "top": top} for hand, top in cases]
    masks = BatchEnv(len(cases), num_players=2).reset(positions=positions).action_mask
    for (hand, top), mask in zip(cases, masks, strict=True):
        goes_out = any(len(actions.decode(a).cards) == len(hand) for a in np.flatnonzero(mask))
        assert (race_of(*hand)[OUT, top - 1] == 1) == goes_out, (hand, top)


def test_the_race_counts_points_and_has_no_row_for_a_large_hand():
    assert race_of(3, 5)[SAVED, 8 - 1] == 8 / 16
    assert race_of(3, 5, "dung").tolist() == race_of(3, 5).tolist()
    assert race_table()[:-1].any(axis=(1, 2)).all()  # so no two hands share a row
    assert not race_of(*range(1, MOST_CARDS + 2)).any()


@pytest.mark.parametrize("players", [2, 4, 6])
def test_the_race_scorer_reads_the_move_scorers_columns_and_no_hidden_card(players):
    """In training it is handed states, in which all hands follow the observation."""
    batch, step = played(players)
    rows, states = np.arange(60), batch.state()
    situation, moves = Decisions(states, step.action_mask, rows).race()
    basic = describe(step.observation, step.action_mask)
    np.testing.assert_array_equal(situation[:, : basic.situation.shape[1]], basic.situation)
    np.testing.assert_array_equal(moves[:, : basic.moves.shape[1]], basic.moves)
    states[:, step.observation.shape[1] :] = np.nan
    blind = Decisions(states, step.action_mask, rows).race()
    assert (blind[0].tobytes(), blind[1].tobytes()) == (situation.tobytes(), moves.tobytes())


def test_every_feature_is_finite_in_a_lopsided_position():
    hand = [*range(1, 11)] * 4 + ["boar"] * 3 + ["dung"] * 3
    position = {"hands": [hand, ["boar"], ["boar"]], "top": 3, "scores": [10**6, -(10**6), 0]}
    batch = BatchEnv(2, num_players=3, rounds=1)
    step = batch.reset(positions=[position, position | {"pending": "boar", "player": 1}])
    found = Decisions(step.observation, step.action_mask, np.arange(2)).race()
    for features in (*found, encode_matches(States.of(batch.state(), hide_deals=False))):
        assert np.abs(features).max() < 100


def test_the_match_critic_sees_a_new_deal_only_if_asked():
    batch = BatchEnv(5, seed=0)
    batch.reset()
    hidden, shown = (encode_matches(States.of(batch.state(), hide_deals=h)) for h in (True, False))
    assert (len(np.unique(hidden, axis=0)), len(np.unique(shown, axis=0))) == (1, 5)


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 5])
def test_it_plays_without_torch_as_it_does_in_it(trained, players):
    stored, agent, (_, step) = read_checkpoint(trained), load_agent(trained), played(players)
    rows = np.arange(60)
    turn, memory = Decisions(step.observation, step.action_mask, rows), np.zeros((60, 0), "f4")
    logits, _ = TorchNetwork(load_network(stored, "policy", "")).logits(turn, memory)
    np.testing.assert_allclose(agent._network.logits(turn, memory)[0], logits, atol=1e-4)
    seen = step.observation, step.action_mask
    alone = [agent.act({"observation": o, "action_mask": m}) for o, m in zip(*seen, strict=True)]
    assert alone == agent.act_batch(*seen).tolist()


@pytest.mark.parametrize(("score", "bonus"), [(-30, 1), (0, 0.6), (45, 0)])
def test_three_heaps_count_by_the_rules_only_for_a_network_that_reads_those(score, bonus):
    config = GameConfig(2, three_dung_score=score)
    batch, rules = BatchEnv(1, config=config), encode_rules(config)
    step = batch.reset(positions=[{"hands": [[3, 5, 9, *["dung"] * 3], [1]], "top": 8}])
    turn = Decisions(step.observation, step.action_mask, np.arange(1), rules)
    situation, moves = turn.race(by_rules=True)
    pair = dict(zip(RACE_MOVE_NAMES, moves[-1], strict=True))
    assert situation[0, RACE_SITUATION_NAMES.index("penalty")] == (17 + score) / 64
    assert (pair["penalty"], pair["points_shed"]) == ((9 + score) / 64, 8 / 16)
    assert pair["dung_three"] == pytest.approx(bonus)
    np.testing.assert_array_equal(turn.race()[1], describe(*step[:2], race=True).moves)

    games = States.of(batch.state(), rules, hide_deals=False)
    standard = encode_matches(States.of(batch.state(), hide_deals=False))
    np.testing.assert_array_equal(encode_matches(games), standard)
    assert np.array_equal(encode_matches(games, by_rules=True), standard) == (score == -30)


def test_the_champion_plays_alike_on_every_path_where_three_heaps_earn_no_bonus():
    options = {"hand_size": 12, "three_dung_score": 45}
    config, (batch, step) = GameConfig(2, **options), played(2, games=400, moves=5, **options)
    stored, agent = read_checkpoint(CHAMPION), load_agent("champion", 0, config)
    turn = Decisions(step.observation, step.action_mask, np.arange(400), encode_rules(config))
    assert (turn.race(by_rules=True)[1] != turn.race()[1]).any(axis=1).sum() > 100
    memory = np.zeros((400, 0), "f4")
    logits, _ = TorchNetwork(load_network(stored, "policy", "")).logits(turn, memory)
    np.testing.assert_allclose(agent._network.logits(turn, memory)[0], logits, atol=1e-2)
    seen = step.observation, step.action_mask
    alone = [agent.act({"observation": o, "action_mask": m}) for o, m in zip(*seen, strict=True)]
    assert alone == agent.act_batch(*seen).tolist()

    games = States.of(batch.state(), encode_rules(config))
    rewards = ask_critic(load_network(stored, "critic", ""), games)[:, :2]
    np.testing.assert_allclose(2 * NumpyCritic(stored, "")(games) - 1, rewards, atol=1e-4)


def test_the_public_features_have_a_name_for_each_column():
    step = BatchEnv(1, num_players=2).reset(positions=[{"hands": [[3, 5, "dung"], [1]], "top": 8}])
    basic, race = (describe(*step[:2], race=race) for race in (False, True))
    np.testing.assert_array_equal(race.moves[:, : basic.moves.shape[1]], basic.moves)
    situation = dict(zip(RACE_SITUATION_NAMES, race.situation[0], strict=True))
    pair = dict(zip(RACE_MOVE_NAMES, race.moves[-1], strict=True))
    assert (len(situation), len(pair)) == (race.situation.shape[1], race.moves.shape[1])
    assert [situation[name] for name in ("dung_1", "dung_2", "place_1_size")] == [1, 0, 0.5]
    assert (pair["any_top_out"], pair["too_large"]) == (2, 0)


@pytest.mark.slow
def test_a_run_resumes_exactly(tiny, trained, weights, tmp_path):
    folder = train(tiny(out=tmp_path / "run", **V1), callback=lambda _: False)
    assert weights(resume(folder)) == weights(trained)


@pytest.mark.slow
def test_init_brings_its_critic_unless_the_reward_is_another(tiny, trained, tmp_path):
    for reward, kind, layers in (("win", "match", [16, 8, 8]), ("points", "round", [128, 64])):
        stored = read_checkpoint(train(tiny(init=trained, reward=reward, out=tmp_path / reward)))
        assert (stored.architecture, stored.critic_kind) == ("race-scorer", kind)
        assert stored.critic_options["layers"] == layers


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"critic": "match", "reward": "points"}, "goes with reward 'win'"),
        ({"critic": "match", "points_weight": 0.1}, "no points_weight"),
        ({"prune": 0.01, "policy": "recurrent"}, "a setting of policy move-scorer or race-scorer"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tiny, changes, cause):
    with pytest.raises(InputError, match=cause):
        tiny(**changes)
