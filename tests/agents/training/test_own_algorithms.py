"""A subclass of PPO: what its methods get, what is stored of it, and how its mistakes are told."""

import copy
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from zwijn_agents import TrainingError, TrainSettings, compare, resume, train, train_seeds
from zwijn_agents._storage.runs import read_metrics
from zwijn_agents.networks import Perceptron
from zwijn_agents.training import PPO
from zwijn_env import InputError, layout

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[3] / "examples"


class Damped(PPO):
    def __init__(self, setup, weight=0.1):
        super().__init__(setup)
        self.weight = weight

    def loss(self, batch):
        sharpness = batch.move_log_probs.exp().square().mean()
        self.log("sharpness", sharpness)
        return super().loss(batch) + self.weight * sharpness

    def rewards(self, step):
        rewards = super().rewards(step)
        rewards[range(len(rewards)), step.mover] -= 0.01 * (step.actions == 0)
        return rewards


class HandsOn(Damped):
    def __init__(self, setup, extra=2, **options):
        super().__init__(setup, **options)


class Restless(PPO):
    """It has chance, a buffer, a weight and an optimiser of its own."""

    def __init__(self, setup):
        super().__init__(setup)
        self.scale = torch.nn.Parameter(torch.rand(()))
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))

    def loss(self, batch):
        noise = torch.rand(()) + self.generator.random() + self.updates
        return super().loss(batch) * noise + self.scale.square()

    def make_optimiser(self):
        own = {"params": [self.scale, *self.critic.parameters()], "lr": 0.5}
        return torch.optim.RMSprop([{"params": self.policy.parameters()}, own], lr=1, momentum=0.5)

    def after_update(self):
        self.updates += 1
        self.log("scale", self.scale)
        self.log("second_rate", self.optimiser.param_groups[1]["lr"])

    def schedule(self, share_done):
        return super().schedule(share_done) | {"learning_rate": 1e-3}


def example(file, name):
    return runpy.run_path(str(EXAMPLES / f"{file}.py"))[name]


@pytest.mark.parametrize("settings", [{"advantages": "gae"}, {"advantages": "paired"}])
def test_a_subclass_that_changes_nothing_trains_the_same(settings, tiny, weights, tmp_path):
    class Same(PPO):
        pass

    ours, theirs = (tiny(algo=algo, **settings) for algo in (PPO, Same))
    assert ours.algo == "ppo"
    assert weights(train(ours.replace(out=tmp_path / "a"))) == weights(
        train(theirs.replace(out=tmp_path / "b"))
    )


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        (("guess_the_hand", "GuessTheHand"), {}),
        (("shaped_reward", "FewerCards"), {"players": "2,3"}),
        (("moving_average", "Pulled"), {}),
        (("moving_average", "Pulled"), {"policy": "recurrent", "layers": 8}),
        (Restless, {}),
    ],
    ids=str,
)
def test_its_run_resumes_exactly(algo, settings, tiny, weights, tmp_path):
    own = tiny(algo=example(*algo) if isinstance(algo, tuple) else algo, **settings)
    whole = weights(train(own.replace(out=tmp_path / "whole")))
    train(own.replace(out=tmp_path / "parts"), callback=lambda row: row["steps"] < 1024)
    assert weights(resume(tmp_path / "parts")) == whole
    plain = weights(train(tiny(out=tmp_path / "plain", **settings)))
    assert any(whole[key] != plain[key] for key in plain if key[1].startswith("policy."))


def test_its_weights_learn_at_their_groups_share_of_the_schedule(tiny, tmp_path):
    rows = read_metrics(train(tiny(algo=Restless, out=tmp_path)))
    assert rows[-1]["scale"] < rows[0]["scale"]
    assert {(row["learning_rate"], row["second_rate"]) for row in rows} == {(1e-3, 5e-4)}


def test_the_shaped_reward_of_a_round_adds_up_to_the_dealt_cards(self_play):
    ppo = self_play(algo=example("shaped_reward", "FewerCards"), players=3, max_turns=8).ppo
    ppo.per_card, games, paid = 1, ppo.setup.games, 0
    for _ in range(8):
        with torch.no_grad():
            step = games.step(ppo._choose(games).actions)
        paid += ppo.rewards(step) - step.win_progress
    np.testing.assert_allclose(paid[step.round_done], 7)
    assert step.round_done.sum() > 50


def test_the_command_stores_its_options_and_its_run_plays_without_it(zwijn, tiny_flags):
    source = Path(__file__).read_text()
    source = source[source.index("class Damped") : source.index("class HandsOn")]
    Path("my_ppo.py").write_text(f"from zwijn_agents.training import PPO\n{source}")
    for name, weight in (("low", 0.1), ("high", 0.3)):
        flags = "--algo=my_ppo:Damped", f"--algo-options=weight={weight}", f"--out={name}"
        assert zwijn("train", *tiny_flags, *flags).status == 0
    assert "sharpness" in read_metrics(Path("low"))[0]
    Path("my_ppo.py").unlink()
    differing = json.loads(zwijn("compare", "low", "high", "--matches=4", "--json").out)["settings"]
    assert differing == {"algo_options": {"low": {"weight": 0.1}, "high": {"weight": 0.3}}}


def test_its_defaults_are_stored_and_a_callback_is_told_the_seed(tiny, tmp_path):
    seeds = []
    settings = tiny(algo=HandsOn, steps=1, out=tmp_path)
    train_seeds(settings, [3, 5], callback=lambda metrics: seeds.append(metrics["seed"]))
    stored = TrainSettings.from_toml(tmp_path / "seed-3" / "settings.toml")
    assert (seeds, stored.algo_options) == ([3, 5], {"extra": 2, "weight": 0.1})
    assert len(compare([tmp_path], matches=4).groups[0].win_rates) == 2


@pytest.mark.parametrize("policy", ["race-scorer", "recurrent"])
@pytest.mark.parametrize(("advantages", "tried"), [("gae", 1), ("paired", 2)])
def test_a_batch_holds_what_the_manual_says(policy, advantages, tried, tiny, tmp_path):
    seen = []

    class Looking(PPO):
        def loss(self, batch):
            inputs, rows = batch.inputs, len(batch.state)
            assert torch.equal(batch.state[:, :260], inputs.observation)
            assert torch.equal(inputs.move_rows.unique(), torch.arange(rows))
            assert batch.move_log_probs.shape == batch.old_move_log_probs.shape
            assert batch.move_log_probs.shape == inputs.move_rows.shape
            assert batch.rows.tolist() == list(range(rows)) * tried
            assert batch.actions.shape == batch.log_prob.shape == batch.advantages.shape
            assert inputs.action_mask[batch.rows, batch.actions].all()
            by_action = torch.zeros(rows, 276)
            by_action[inputs.move_rows, inputs.move_actions] = batch.move_log_probs
            assert torch.equal(by_action[batch.rows, batch.actions], batch.log_prob)
            assert (len(batch.outputs["hidden"]), hasattr(inputs, "state")) == (rows, False)
            again = self.move_log_probs(copy.deepcopy(self.policy), batch)
            torch.testing.assert_close(again, batch.move_log_probs)
            seen.append(rows)
            return super().loss(batch)

    train(tiny(algo=Looking, policy=policy, advantages=advantages, steps=1024, out=tmp_path))
    assert len(seen) >= 16


def test_an_output_of_the_policy_trains_its_trunk(tiny, tmp_path):
    class Showing(Perceptron):
        def forward(self, inputs):
            inputs.outputs["first"] = self.layers[0](inputs.observation)
            return super().forward(inputs)

    class OnlyThat(PPO):
        def loss(self, batch):
            self.log("size", size := batch.outputs["first"].square().mean())
            return size

    rows = read_metrics(train(tiny(algo=OnlyThat, policy=Showing, optimiser="adam", out=tmp_path)))
    assert rows[-1]["size"] < rows[0]["size"] / 2


def test_a_step_holds_the_move_of_whoever_made_it(tiny, tmp_path):
    draws = []

    class Looking(PPO):
        def rewards(self, step):
            before, after = (layout.read(s, "hand_sizes") for s in (step.state_before, step.state))
            has_drawn = (step.actions == 0) & ~step.round_done
            assert (after[has_drawn, 1] > before[has_drawn, 0]).all()
            assert (layout.read(step.state, "player").argmax(1) != step.mover)[has_drawn].all()
            draws.extend(step.mover[has_drawn])
            return step.rewards

    train(tiny(algo=Looking, opponent="random", advantages="paired", steps=1, out=tmp_path))
    assert set(draws) == {0, 1}


MISTAKES = [
    ("loss", lambda _, batch: batch.log_prob, r"loss must return one number.*not shape \[\d+\]"),
    ("value_loss", lambda *_: 0.5, "value_loss must return one number as a tensor, not a float"),
    ("rewards", lambda _, step: step.rewards[:, 0], r"here \(64, 2\), not \(64,\)"),
    ("rewards", lambda _, step: step.rewards + np.nan, "a reward that is not finite"),
    ("schedule", lambda *_: {"entropy": 0}, "with a finite learning_rate and entropy"),
    ("advantages", lambda *_: [(np.zeros(3, int), np.zeros(3))], r"\[moves tried, rows\]"),
    ("after_update", lambda ppo: ppo.log("all", torch.ones(2)), "all must be one number"),
    ("after_update", lambda ppo: ppo.log("steps", 1), "be none of steps"),
    ("after_update", lambda ppo: ppo.log("=1+1", 1), "must start with a letter"),
    ("after_update", lambda ppo: ppo.log("entropy", 1), "give yours another name"),
    ("after_update", lambda ppo: ppo.add_module("head", torch.nn.Linear(1, 1)), "in __init__"),
    ("make_optimiser", lambda ppo: torch.optim.SGD(ppo.policy.parameters()), "of the critic"),
    ("__init__", lambda *_: None, r"must call super\(\).__init__"),
]


@pytest.mark.parametrize(("method", "wrong", "cause"), MISTAKES)
def test_a_mistake_is_named_and_leaves_no_folder(method, wrong, cause, tiny, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(tiny(algo=type("Wrong", (PPO,), {method: wrong}), out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("method", "spoil", "error"),
    [
        ("rewards", lambda value: value + np.inf, InputError),
        ("loss", lambda value: value * np.nan, TrainingError),
        ("loss", lambda _: 1 / 0, ZeroDivisionError),
    ],
)
def test_a_later_mistake_stops_the_run_with_its_work_saved(method, spoil, error, tiny, tmp_path):
    def later(ppo, given):
        value = getattr(super(kind, ppo), method)(given)
        return spoil(value) if ppo.share_done >= 0.5 and kind.is_broken else value

    kind = type("Later", (PPO,), {method: later, "is_broken": True})
    with pytest.raises(error):
        train(tiny(algo=kind, out=tmp_path))
    assert json.loads((tmp_path / "run.json").read_text())["steps"] == 1024
    kind.is_broken = False
    assert len(read_metrics(resume(tmp_path, algo=kind))) == 4


def test_the_match_critic_is_never_used_beside_another_reward(tiny, tmp_path):
    for name, init in (("new", None), ("from", "champion")):
        folder = train(tiny(algo=Damped, init=init, steps=1, out=tmp_path / name))
        assert TrainSettings.from_toml(folder / "settings.toml").critic == "round"
    with pytest.raises(InputError, match="fits only the win reward"):
        train(tiny(algo=Damped, critic="match", out=tmp_path / "asked"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"algo": Perceptron}, "must be a subclass of zwijn_agents.training.PPO"),
        ({"algo": Damped, "algo_options": {"wait": 1}}, "no option 'wait'; its options are weight"),
        ({"algo_options": {"weight": 1}}, "algo_options are for your own algo"),
        ({"algo": "pop"}, "did you mean 'ppo'"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, cause, tiny, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(tiny(out=tmp_path / "run", **settings))
