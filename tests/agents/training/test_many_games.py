"""Variants, random rules and a mix of opponents in one run, and the rules as an input."""

import shutil
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from zwijn_agents import (
    TrainSettings,
    evaluate,
    exact_exploit,
    hint,
    load_agent,
    resume,
    train,
)
from zwijn_agents.features import RULE_NAMES, encode_rules
from zwijn_agents.networks import Perceptron
from zwijn_agents.training import PPO
from zwijn_env import BatchEnv, GameConfig, InputError, layout

pytestmark = pytest.mark.slow
FILE = """
players = "2,3"
rounds = 2
deck = {lucky = 1}
variants = [{}, {boar_pig = "match"}, {hand_size = 5, deck = {boar = 0}}]
opponent = {self = 2, greedy = 1, "older" = 1}
"""
SEEN = []


class Noting(Perceptron):
    def forward(self, inputs):
        SEEN.append((inputs.rules.numpy(), inputs.observation.numpy()))
        return super().forward(inputs)


class Told:
    """An opponent that checks the rules that it was told."""

    def __init__(self, config, seed):
        self.config = config

    def act_batch(self, observations, masks):
        first = layout.read(observations, "turn")[:, 0] == 0
        assert (layout.read(observations[first], "hand").sum(axis=1) == self.config.hand_size).all()
        SEEN.append(self.config.hand_size)
        return masks.argmax(axis=1)


def rules_seen(work):
    SEEN.clear()
    work()
    return {tuple(row) for rules, _ in SEEN for row in rules}


def test_a_file_of_variants_and_opponents_is_divided_moved_and_resumed(
    zwijn, tiny_flags, run, self_play, weights
):
    shutil.copytree(run, "older")
    Path("mix.toml").write_text(FILE)
    flags = *tiny_flags[1:], "--games=96", "--config=mix.toml"
    assert zwijn("train", *flags, "--out=whole").status == 0
    settings = TrainSettings.from_toml("whole/settings.toml", out="parts")
    train(settings, callback=lambda _: False)

    games = self_play(**settings.to_dict()).ppo.setup.games
    shutil.rmtree("older")
    assert weights(resume(shutil.move("parts", "moved"))) == weights(Path("whole"))
    found = Counter(
        (config, given and Path(given).name)
        for table in games._tables
        for config, given in zip(table.batch.configs, table.given, strict=True)
    )
    changes = {}, {"boar_pig": "match"}, {"hand_size": 5, "deck": {"boar": 0, "lucky": 1}}
    assert found == {
        (GameConfig(size, **{"rounds": 2, "deck": {"lucky": 1}} | change), name): count
        for size in (2, 3)
        for change in changes
        for name, count in {None: 8, "greedy": 4, "older": 4}.items()
    }


def test_each_row_reads_the_rules_of_its_own_game(tiny, tmp_path):
    seen = rules_seen(lambda: train(tiny(policy=Noting, variants="random", out=tmp_path)))
    assert len(seen) > 50
    assert (np.array(list(seen)) != 0).any(axis=0).all()
    rules, observations = map(np.concatenate, zip(*SEEN, strict=True))
    cards = sum(layout.read(observations, name) for name in ("hand", "laid", "unseen"))
    np.testing.assert_array_equal(8 * rules[:, RULE_NAMES.index("deck_boar")] + 5, cards[:, 11])


def test_whatever_runs_an_agent_gives_it_the_rules(tiny, tmp_path):
    own, other = GameConfig(2, hand_size=5), GameConfig(2, rounds=1, boar_pig="match")
    folder = train(tiny(policy=Noting, hand_size=5, steps=1, out=tmp_path))
    step, agent = BatchEnv(9, seed=0, config=other).reset(), load_agent(folder)
    small = GameConfig(
        2, 1, max_turns=1, hand_size=2, deck=dict.fromkeys(range(3, 11), 0) | {"dung": 0}
    )

    class Wrapper:
        def act(self, observation):
            return agent.act(observation)

    def in_gymnasium():
        env = gymnasium.make("Zwijn-v0", opponent=agent, config=other)
        env.reset(seed=0)
        env.step(0)

    told = load_agent(folder, config=other)
    for config, work in [
        (own, lambda: agent.act_batch(*step[:2])),
        (own, lambda: evaluate([agent, "greedy"], matches=2)),
        (other, lambda: told.act_batch(*step[:2])),
        (other, lambda: evaluate([agent, "greedy"], other, matches=2)),
        (other, lambda: evaluate([Wrapper(), "greedy"], other, matches=2)),
        (other, lambda: hint({"hands": [[3, 5], [1]], "top": 8}, agent, other)),
        (other, in_gymnasium),
        (small, lambda: pytest.importorskip("pyspiel") and exact_exploit(agent, small)),
    ]:
        assert rules_seen(work) == {tuple(encode_rules(config))}


def test_an_opponent_is_told_the_rules_of_its_games(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("zwijn_agents.Told", Told, raising=False)
    SEEN.clear()
    variants = [{"hand_size": 4}, {"hand_size": 9}]
    train(tiny(opponent="zwijn_agents:Told", variants=variants, steps=1, out=tmp_path))
    assert set(SEEN) == {4, 9}


def test_a_scorer_that_reads_the_rules_plays_one_move_as_it_plays_a_batch(tiny, tmp_path):
    folder = train(tiny(init="champion-v0", variants="random", learning_rate=0.02, out=tmp_path))
    config = GameConfig(2, hand_size=12, boar_pig="match", deck={"lucky": 12})
    seen, agent = (
        BatchEnv(300, seed=0, config=config).reset()[:2],
        load_agent(folder, config=config),
    )
    alone = [agent.act({"observation": o, "action_mask": m}) for o, m in zip(*seen, strict=True)]
    assert alone == agent.act_batch(*seen).tolist() != load_agent(folder).act_batch(*seen).tolist()


def test_the_variants_travel_with_the_run(tiny, tmp_path):
    variants = [{"hand_size": 4}, {"boar_pig": "match"}]
    folder = train(tiny(variants=variants, rounds=1, steps=1, out=tmp_path))
    assert evaluate([folder, "greedy"], matches=2).config == GameConfig(2, 1, hand_size=4)
    again = TrainSettings(init=folder)
    assert (again.variants, again.tables) == (variants, [GameConfig(2, 1)])
    assert TrainSettings(init=folder, variants=[]).replace(seed=1).variants is None


def test_the_copies_of_games_keep_their_rules(tiny, tmp_path):
    class Looking(PPO):
        def rewards(self, step):
            dealt = layout.read(step.state, "hand_sizes")[:, 0]
            assert (dealt == [4, 9] * 32)[step.round_done].all()
            return step.rewards

    variants = [{"hand_size": 4}, {"hand_size": 9}]
    train(tiny(algo=Looking, variants=variants, advantages="paired", max_turns=3, out=tmp_path))


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("opponent", "self=2, greedy=1", {"self": 2, "greedy": 1}),
        ("opponent", "greedy=3", "greedy"),
        ("opponent", "self", None),
        ("variants", "Random", "random"),
        ("variants", '[{}, {hand_size = 5}, "random"]', [{}, {"hand_size": 5}, "random"]),
        ("variants", '[{"deck": "boar=0"}]', [{"deck": {"boar": 0}}]),
    ],
)
def test_a_flag_is_read(name, text, value):
    assert getattr(TrainSettings(**{name: text}), name) == value


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"variants": [{"hand_sise": 5}]}, "did you mean 'hand_size'"),
        ({"variants": [{"hand_size": 3}]}, "the variant .*must exceed the deck's"),
        ({"variants": "some"}, "must be random, or a list"),
        ({"variants": "random", "algo": "sb3"}, "a setting of algo ppo"),
        ({"opponent": "self=1,greedy=0"}, "the share of greedy must be a number above 0"),
        ({"opponent": "self=99,greedy=1", "games": 8}, "each table size, variant and opponent"),
    ],
)
def test_a_mistake_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        TrainSettings(**settings)
