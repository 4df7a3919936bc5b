"""A user's critic, the built-in ones, and `load_critic`."""

import numpy as np
import pytest
import torch

from zwijn_agents import load_agent, load_critic, resume, train
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents.features import encode_rules
from zwijn_agents.features._decisions import States
from zwijn_agents.networks import Critic
from zwijn_agents.networks._base import DEFINED, ask_critic
from zwijn_agents.networks._loading import load_network
from zwijn_env import BatchEnv, GameConfig, InputError

pytestmark = pytest.mark.slow


def make_critic(scale=1):
    class Mine(Critic):
        def __init__(self, width=8):
            super().__init__()
            layers = torch.nn.LazyLinear(width), torch.nn.Dropout(0.2), torch.nn.Linear(width, 6)
            self.layers = torch.nn.Sequential(*layers)

        def forward(self, inputs):
            values = scale * self.layers(torch.cat([inputs.state, inputs.rules], dim=1))
            return values.where(torch.arange(6) < 4, torch.nan)  # beyond every table here

    return Mine


def played(config, moves=30, **options):
    games, agent = BatchEnv(200, seed=0, config=config, **options), load_agent("greedy", seed=0)
    step = games.reset()
    for _ in range(moves):
        actions = np.zeros(200, int)
        actions[~step.done] = agent.act_batch(*(part[~step.done] for part in step[:2]))
        step = games.step(actions)
    return games, step


def test_a_users_critic_learns_resumes_and_is_not_needed_for_play(tiny, weights, tmp_path):
    settings = tiny(critic=(kind := make_critic()), critic_options={"width": 4}, players="2,3")
    whole = train(settings.replace(out=tmp_path / "whole"))
    train(settings.replace(out=tmp_path / "parts"), callback=lambda _: False)
    early = load_critic(tmp_path / "parts").values(states := played(GameConfig(3))[0].state())
    assert weights(resume(tmp_path / "parts")) == weights(whole)
    values = load_critic(whole).values(states)
    assert (values.shape, np.allclose(values, early)) == ((200, 3), False)

    make_critic(-1)
    np.testing.assert_array_equal(load_critic(whole).values(states), values)
    again = train(tiny(init=whole, players=3, steps=1, learning_rate=1e-9, out=tmp_path / "again"))
    np.testing.assert_allclose(load_critic(again).values(states), values, atol=1e-5)

    DEFINED[:] = [each for each in DEFINED if each._architecture != kind._architecture]
    load_agent(whole)
    with pytest.raises(InputError, match=r"the critic .*Mine is not defined"):
        load_critic(whole)


def test_a_critic_of_the_wrong_shape_is_named_before_the_run(tiny, tmp_path):
    class Narrow(make_critic()):
        def forward(self, inputs):
            return super().forward(inputs)[:, :1]

    with pytest.raises(InputError, match=r"values of shape \[rows, 6\], here \[7, 6\], not shape"):
        train(tiny(critic=Narrow, out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("kind", ["round", "match", "perceptron"])
def test_a_built_in_critic_gives_the_same_without_torch(kind, tiny, tmp_path):
    folder = train(tiny(critic=kind, players="2,3", variants="random", out=tmp_path))
    config, critic = GameConfig(3, hand_size=4), load_network(read_checkpoint(folder), "critic", "")
    games, step = played(config)
    expected = ask_critic(critic, States.of(games.state(), encode_rules(config), False))
    expected = (2 * expected + 1) / 3 if kind == "match" else expected
    values = load_critic(folder, config).values(games.state())
    from_mover = np.take_along_axis(values, (step.player[:, None] + np.arange(3)) % 3, axis=1)
    np.testing.assert_allclose(from_mover, expected, atol=1e-5)
    assert (load_critic(folder).values(games.state()) != values).any()


def test_the_champions_values_are_the_chances_of_the_match_by_seat():
    config, critic = GameConfig(3, rounds=1), load_critic("champion")
    chances = critic.values(played(config, 15, autoreset=False)[0].state())
    games, step = played(config, 400, autoreset=False)
    winners = step.scores == step.scores.min(axis=1, keepdims=True)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert chances[winners].mean() > 0.4
    shares = winners / winners.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(critic.values(games.state())[step.done], shares[step.done], 1e-6)


def test_what_a_critic_cannot_value_is_refused(tiny, tmp_path):
    games, step = played(GameConfig(3), 1)
    with pytest.raises(InputError, match=r"BatchEnv.state\(\), of shape \(games, 350\)"):
        load_critic("champion").values(step.observation)
    with pytest.raises(InputError, match="knows 2 seats, and not 3"):
        load_critic(train(tiny(critic="round", steps=1, out=tmp_path / "a"))).values(games.state())
    with pytest.raises(InputError, match="holds no critic"):
        load_critic(train(tiny(algo="sb3", steps=1, out=tmp_path / "b")))
