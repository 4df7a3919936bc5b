"""A user's network gets all that the default gets, and a mistake in one is explained."""

import io
import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

from zwijn_agents import TrainSettings, evaluate, load_agent, resume, train
from zwijn_agents.features import MOVE_NAMES, SITUATION_NAMES, describe
from zwijn_agents.networks import MoveScorer, Perceptron, Policy
from zwijn_agents.networks._base import DEFINED
from zwijn_agents.networks._loading import frozen_copy
from zwijn_env import BatchEnv, GameConfig

pytestmark = pytest.mark.slow
TWO = GameConfig(num_players=2)
BRIEF = "--players 2 --games 8 --rollout-steps 4 --steps 1 --max-turns 30"

MY_NETS = """
import torch
from zwijn_agents.networks import Policy

class Small(Policy):
    def __init__(self, width=64):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(260, width), torch.nn.ReLU(), torch.nn.Linear(width, 276)
        )

    def forward(self, inputs):
        return self.layers(inputs.observation)

class Narrow(Small):
    def forward(self, inputs):
        return super().forward(inputs)[:, :10]

class Picks(Small):
    def forward(self, inputs):
        return super().forward(inputs).argmax(dim=1)

class Forbids(Small):
    def forward(self, inputs):
        return super().forward(inputs) - torch.inf

class NoMemoryArgument(Small):
    memory_size = 4

class KeepsItsMemory(Small):
    memory_size = 4
    def forward(self, inputs, memory):
        return super().forward(inputs)

class Needy(Small):
    def __init__(self, depth):
        super().__init__()

class Empty(Policy):
    def forward(self, inputs):
        return inputs.action_mask.float()

class Plain(torch.nn.Module):
    pass

class Detached(Small):
    def forward(self, inputs):
        return super().forward(inputs).detach()

class InAList(Small):
    def __init__(self, **options):
        super().__init__(**options)
        self.more = [torch.nn.Linear(276, 276)]
    def forward(self, inputs):
        return self.more[0](super().forward(inputs))

class Lazy(Small):
    def __init__(self):
        super().__init__()
        self.spare = torch.nn.LazyLinear(3)

class InPlace(Small):
    def forward(self, inputs):
        return super().forward(inputs).tanh().mul_(2)

class KeepsItsGraph(Small):
    last = 0
    def forward(self, inputs):
        logits = super().forward(inputs)
        if self.training:
            logits, self.last = logits + self.last, logits.square().mean()
        return logits

class RootOfZero(Small):
    def forward(self, inputs):
        return (0 * super().forward(inputs)).sqrt()

class Sparse(Small):
    def __init__(self):
        super().__init__()
        self.register_buffer("links", torch.eye(3).to_sparse())

class Grows(Small):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(0))
    def forward(self, inputs):
        if self.training:
            self.seen = torch.cat([self.seen, torch.ones(1)])
        return super().forward(inputs)

class NeedsABatch(Small):
    def forward(self, inputs):
        logits = super().forward(inputs)
        return logits / (logits - logits.mean(dim=0)).abs().mean()

class BadLearner(Small):
    def forward(self, inputs):
        return super().forward(inputs) + (int("only in learning") if self.training else 0)

class BadStart(Small):
    def __init__(self):
        open("no such file")

class BadMove(Small):
    def forward(self, inputs):
        if len(inputs.observation) > 20:
            int("my own bug")
        return super().forward(inputs)
"""


@pytest.fixture(autouse=True)
def my_nets(tmp_path, monkeypatch):
    """The module's file. Calling the fixture forgets its classes, as a new process would."""
    (tmp_path / "my_nets.py").write_text(MY_NETS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        sys.modules.pop("my_nets", None)
        DEFINED[:] = [kind for kind in DEFINED if kind.__module__ not in ("my_nets", "__main__")]

    yield forget
    forget()


class Everything(Policy):
    """Every kind of module that needs care, and every input."""

    def __init__(self, widths=(8,)):
        super().__init__()
        (width,) = widths + ()  # noqa: RUF005  # a list would fail here
        self.raw, self.situation = nn.LazyLinear(width), nn.Linear(len(SITUATION_NAMES), width)
        self.norms = nn.Sequential(nn.BatchNorm1d(width), nn.LayerNorm(width), nn.Dropout(0.3))
        self.attention = nn.MultiheadAttention(width, 2, dropout=0.1, batch_first=True)
        self.action, self.tied = nn.Embedding(276, width), nn.Linear(width, 276, bias=False)
        self.tied.weight = self.action.weight
        self.bias = nn.Embedding(276, 1, sparse=True)
        self.move, self.unused = nn.Linear(len(MOVE_NAMES), 1), nn.Linear(2, 2)
        self.frozen = nn.Linear(width, width).requires_grad_(False)
        self.scale, self.convolve = nn.Parameter(torch.tensor(0.1)), nn.Conv1d(2, 2, 1)
        self.register_buffer("causal", torch.full((2, 2), -torch.inf).triu(1))
        self.register_buffer("share", torch.tensor(0.5), persistent=False)

    def forward(self, inputs):
        raw = self.norms(self.raw(inputs.observation.mul_(self.share)))
        tokens = self.convolve(torch.stack([raw, self.situation(inputs.situation.relu_())], dim=1))
        hidden = self.frozen(self.attention(tokens, tokens, tokens, attn_mask=self.causal)[0][:, 1])
        logits = self.tied(hidden).masked_fill(~inputs.action_mask, -torch.inf)
        per_move = self.move(inputs.moves) + self.bias(inputs.move_actions)
        return logits[inputs.move_rows, inputs.move_actions] * self.scale + per_move[:, 0]


def test_the_commands_of_the_manual_work_and_a_new_process_knows_the_class(zwijn, tiny_flags):
    network = "--policy", "my_nets:Small", "--policy-options", "width=128"
    assert zwijn("train", *network, *tiny_flags, "--out", "runs/small").status == 0
    assert zwijn("train", "--resume", "runs/small", "--steps", "2560").status == 0
    assert load_file("runs/small/policy.safetensors")["policy.layers.0.weight"].shape == (128, 260)
    command = "evaluate runs/small greedy --matches 10 --json --import my_nets"
    printed = subprocess.check_output([Path(sys.executable).with_name("zwijn"), *command.split()])
    assert json.loads(printed)["matches"] == 10


def test_a_checkpoint_never_causes_an_import(zwijn, tiny, my_nets):
    train(tiny(policy="my_nets:Small", out="run", steps=1))
    my_nets()
    for command in ("evaluate run", "train --init run --steps 1", "train --opponent run"):
        status, _, err = zwijn(*command.split())
        assert (status, len(err.splitlines())) == (2, 1)
        assert "my_nets:Small is not defined" in err
        assert "--import my_nets;" in err
        assert "my_nets" not in sys.modules


@pytest.mark.parametrize("policy", ["my_nets:Small", "recurrent"])
@pytest.mark.parametrize(
    "command",
    [
        "evaluate run --players 2 --matches 4 --sample",
        "tournament run random --players 2 --matches 4 --sample",
        "hint --agent run --hand 3,5 --top 8 --others 4",
        "play run --sample --seed 1",
        "exploit run --init run --steps 1 --matches 4 --sample --rounds 4",
        f"train {BRIEF} --opponent run --check-against run --check-matches 4",
        f"train {BRIEF} --algo sb3 --opponent run --sample --check-matches 0",
    ],
)
def test_its_run_works_in_every_command(command, policy, zwijn, tiny, my_nets, monkeypatch):
    train(tiny(policy=policy, out="run", games=8, steps=1, max_turns=30))
    my_nets()
    monkeypatch.setattr("sys.stdin", io.StringIO("draw\n" * 20))
    status, _, err = zwijn(*command.split(), "--import", "my_nets", "--import", "json")
    assert status == 0, err


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"advantages": "paired", "optimiser": "soap", "players": "2,5", "grunt": "manual"},
        {"pool_share": 0.5, "pool_every": 1, "pool_size": 2, "epochs": 2},
        {"games": 2, "steps": 64, "opponent": "greedy"},  # minibatches of one row, and of none
    ],
)
def test_any_module_trains_and_resumes_exactly(settings, tiny, weights, tmp_path):
    common = {"policy": Everything, "policy_options": {"widths": [8]}, "max_turns": 8, **settings}
    generator = torch.get_rng_state()
    whole = train(tiny(out=tmp_path / "whole", check_steps=1, check_matches=2, **common))
    assert torch.equal(torch.get_rng_state(), generator)
    parts = train(tiny(out=tmp_path / "parts", **common), callback=lambda _: False)
    first = load_file(parts / "policy.safetensors")
    torch.rand(1)
    assert weights(resume(parts)) == weights(whole)

    last = load_file(whole / "policy.safetensors")
    changed = {name.split(".")[1] for name in last if (first[name] != last[name]).any()}
    assert changed >= {"raw", "norms", "attention", "action", "tied", "bias", "scale", "convolve"}
    assert not changed & {"frozen", "unused", "causal"}
    np.testing.assert_array_equal(last["policy.tied.weight"], last["policy.action.weight"])
    assert last["policy.norms.0.running_mean"].any()
    step, agent = BatchEnv(5, seed=0, config=TWO).reset(), load_agent(whole)
    together = agent.probabilities(step.observation, step.action_mask)
    alone = agent.probabilities(step.observation[:1], step.action_mask[:1])
    np.testing.assert_allclose(alone[0], together[0], atol=1e-5)


class Awkward(Policy):
    """A transposed weight, a closure, statistics that change in play, and a bare `train`."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(260, 276).T / 100)
        self.calls = nn.Parameter(torch.zeros(()), requires_grad=False)
        self.register_buffer("one", torch.ones(()))
        self.apply_weight = lambda observation: observation @ self.weight.T

    def train(self, mode=True):
        super().train(mode)

    def forward(self, inputs):
        self.calls += 1
        return (self.apply_weight(inputs.observation) * self.one.fill_(1)).squeeze()


def test_an_awkward_module_is_copied_saved_and_resumed_whole(tiny, weights, tmp_path):
    common = {"policy": Awkward, "pool_share": 0.5, "pool_size": 1, "max_turns": 30}
    whole = train(tiny(out=tmp_path / "whole", check_steps=1, check_matches=2, **common))
    parts = train(tiny(out=tmp_path / "parts", **common), callback=lambda _: False)
    assert weights(resume(parts)) == weights(whole)
    stored = load_file(whole / "trainer.safetensors")
    assert stored["average.calls"] == stored["policy.calls"] > 50
    evaluate([whole, "greedy"], TWO, matches=2)  # with batches of one row

    inputs, policy = SimpleNamespace(observation=torch.ones(2, 260)), Awkward()
    snapshot = frozen_copy(policy, {})
    nn.init.zeros_(policy.weight)
    assert snapshot(inputs).any()


def test_a_copy_of_a_built_in_network_learns_just_as_that_does(tiny, weights, tmp_path):
    class Mine(MoveScorer):
        def forward(self, inputs):
            logits = super().forward(inputs)
            inputs.moves.detach().numpy()[:] *= 1 if torch.is_grad_enabled() else 0
            dense = logits.new_zeros(len(inputs.observation), 276)
            return dense.index_put((inputs.move_rows, inputs.move_actions), logits)

    ours = train(tiny(out=tmp_path / "ours", preset="plain"))
    assert weights(train(tiny(out=tmp_path / "mine", policy=Mine, preset="plain"))) == weights(ours)


def test_the_inputs_are_the_public_features_and_are_made_only_if_read(tiny, tmp_path, monkeypatch):
    seen = []

    class Spy(Perceptron):
        def forward(self, inputs):
            seen.append(inputs)
            return super().forward(inputs)

    agent = load_agent(train(tiny(out=tmp_path / "run", policy=Spy, steps=1)))
    step = BatchEnv(9, seed=3, config=TWO).reset()
    agent.act_batch(step.observation, step.action_mask)
    assert {name for inputs in seen for name in inputs._tensors} == {"observation"}
    inputs = seen[-1]
    for name, array in describe(inputs.observation, inputs.action_mask)._asdict().items():
        np.testing.assert_array_equal(getattr(inputs, name), array)


def test_init_takes_over_the_network_and_its_options(tiny, tmp_path):
    start = train(tiny(out=tmp_path / "a", policy="my_nets:Small", policy_options="width=5"))
    folder = train(tiny(out=tmp_path / "b", init=start, seed=1, steps=1, learning_rate=1e-9))
    before, after = (load_file(each / "policy.safetensors") for each in (start, folder))
    for name, tensor in before.items():
        np.testing.assert_allclose(after[name], tensor, atol=1e-6)
    stored = TrainSettings.from_toml(folder / "settings.toml")
    assert (stored.policy, stored.policy_options) == ("my_nets:Small", {"width": 5})
    for other in ({"policy": "move-scorer"}, {"policy_options": "width=6"}):
        with pytest.raises(ValueError, match=r"a my_nets:Small with .*'width': 5.* do not fit"):
            train(tiny(out=tmp_path / "c", init=start, **other))
    assert not (tmp_path / "c").exists()


def test_a_class_that_has_changed_is_named(zwijn, tiny, my_nets, contents, tmp_path):
    before = contents(train(tiny(policy="my_nets:Small", out="run", steps=1)))
    (tmp_path / "my_nets.py").write_text(
        MY_NETS.replace("260, width)", "260, 32)").replace("(width, 276", "(32, 276")
    )
    my_nets()
    for command in ("evaluate run --import my_nets", "train --resume run --steps 5000"):
        status, _, err = zwijn(*command.split())
        assert (status, len(err.splitlines())) == (2, 1)
        assert "my_nets:Small" in err
        assert "layers.0.weight is [64, 260] in the file, and [32, 260] in the network" in err
    assert contents(Path("run")) == before


def test_the_optimiser_follows_weights_that_a_class_lists_in_another_order(tiny, tmp_path):
    def define(names):
        class Twins(Policy):
            def __init__(self):
                super().__init__()
                for name in names:
                    self.add_module(name, nn.Linear(260, 276))

            def forward(self, inputs):
                return self.a(inputs.observation) + 3 * self.b(inputs.observation)

        return Twins

    folder = train(tiny(out=tmp_path / "run", policy=define("ab")))
    before = load_file(folder / "trainer.safetensors")
    define("ba")
    after = load_file(resume(folder) / "trainer.safetensors")
    np.testing.assert_array_equal(after["optimiser.2.mean"], before["optimiser.0.mean"])


def test_a_scripts_class_is_found_when_the_script_is_imported(zwijn, my_nets, tmp_path):
    start = "from zwijn_agents import TrainSettings, train\nif __name__ == '__main__':\n"
    start += "    train(TrainSettings(policy=Small, games=4, steps=1, check_matches=0, out='run'))"
    (tmp_path / "my_nets.py").write_text(MY_NETS + start)
    runpy.run_path("my_nets.py", run_name="__main__")
    my_nets()
    assert "--import MODULE" in zwijn("evaluate", "run").err
    assert zwijn("evaluate", "run", "--matches=4", "--import=my_nets").status == 0
    assert zwijn("train", "--resume=run", "--steps=300", "--import=my_nets").status == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("my_nets:Narrow", ["my_nets:Narrow", "[rows, 276]", "not shape [7, 10]"]),
        ("my_nets:Picks", ["my_nets:Picks", "not torch.int64"]),
        ("my_nets:Forbids", ["my_nets:Forbids", "finite"]),
        ("my_nets:NoMemoryArgument", ["NoMemoryArgument", "forward(self, inputs, memory)"]),
        ("my_nets:KeepsItsMemory", ["KeepsItsMemory", "the logits and the new memory"]),
        ("my_nets:Small --policy-options widht=3", ["my_nets:Small", "its options are width"]),
        ("my_nets:Small --policy-options 3", ["as width=128"]),
        ("my_nets:Small --layers 3", ["my_nets:Small", "perceptron or recurrent"]),
        ("my_nets:Detached", ["my_nets:Detached", "no gradient"]),
        ("my_nets:InAList", ["my_nets:InAList", "nn.ModuleList"]),
        ("my_nets:InAList --policy-options widht=3", ["my_nets:InAList", "no option 'widht'"]),
        ("my_nets:Lazy", ["my_nets:Lazy", "lazy layer", "spare.weight"]),
        ("my_nets:InPlace", ["my_nets:InPlace cannot learn", "inplace operation"]),
        ("my_nets:KeepsItsGraph", ["my_nets:KeepsItsGraph cannot learn", "a second time"]),
        ("my_nets:RootOfZero", ["my_nets:RootOfZero cannot learn", "layers.0.weight is not fin"]),
        ("my_nets:Sparse", ["my_nets:Sparse cannot be saved", "Sparse layout"]),
        ("my_nets:Grows", ["my_nets:Grows cannot be loaded", "policy.seen is [2]"]),
        ("my_nets:NeedsABatch", ["my_nets:NeedsABatch cannot play a single turn", "not finite"]),
        ("Small", ["no network is called 'Small'"]),
        ("my_nets:Needy", ["my_nets:Needy", "--policy-options depth="]),
        ("my_nets:Empty", ["my_nets:Empty", "no weights"]),
        ("my_nets:Plain", ["my_nets:Plain", "subclass of zwijn_agents.networks.Policy"]),
        ("my_nets:Smal", ["my_nets:Smal", "did you mean 'Small'"]),
        ("my_net:Small", ["my_net:Small", "no module 'my_net'"]),
        ("my_nets.py:Small", ["my_nets.py:Small", "as nets.mine"]),
        ("perseptron", ["did you mean 'perceptron'"]),
        ("perceptron --policy-options width=3", ["perceptron is sized by layers"]),
        ("perceptron --move-layers 3", ["of policy move-scorer or race-scorer, not of perceptron"]),
        ("perceptron --algo sb3", ["of algo ppo"]),
        ("perceptron --import nowhere", ["no module 'nowhere'"]),
    ],
)
def test_a_mistake_gets_one_message_and_no_folder(flags, words, zwijn, tiny_flags):
    status, _, err = zwijn("train", *tiny_flags, "--out=run", "--policy", *flags.split())
    assert (status, len(err.splitlines())) == (2, 1)
    assert [word for word in words if word not in err] == []
    assert not Path("run").exists()


def test_an_error_in_the_users_code_keeps_its_traceback(zwijn, tiny, tiny_flags, tmp_path):
    (tmp_path / "broken_nets.py").write_text("int('at import')")
    (tmp_path / "lacking_nets.py").write_text("import no_such_library")
    for policy, error, words in (
        ("my_nets:BadStart", FileNotFoundError, "no such file"),
        ("my_nets:BadMove", ValueError, "my own bug"),
        ("my_nets:BadLearner", ValueError, "only in learning"),
        ("broken_nets:Net", ValueError, "at import"),
        ("lacking_nets:Net", ModuleNotFoundError, "no_such_library"),
    ):
        with pytest.raises(error, match=words) as caught:
            zwijn("train", *tiny_flags, "--policy", policy)
        assert caught.traceback[-1].path.parent == tmp_path
    train(tiny(policy="my_nets:BadMove", out="run", games=8, steps=1))
    with pytest.raises(RuntimeError, match="my own bug") as caught:
        zwijn("evaluate", "run", "--players=2")
    assert isinstance(caught.value.__cause__, ValueError)


@pytest.mark.parametrize(
    ("given", "options"),
    [
        ("width=128,rate=1e-3", {"width": 128, "rate": 0.001}),
        ("layers=64,32, act=relu bias=false", {"layers": [64, 32], "act": "relu", "bias": False}),
        ("sizes=[1, 2],name='7',norm=None", {"sizes": [1, 2], "name": "7", "norm": None}),
        ({"width": np.int64(3), "sizes": (1, 2)}, {"width": 3, "sizes": [1, 2]}),
        ({"note": "a b=c", "norm": None}, {"note": "a b=c", "norm": None}),
    ],
)
def test_options_are_read_and_stored(given, options, tmp_path):
    settings = TrainSettings(policy="my_nets:Small", policy_options=given)
    (tmp_path / "a.toml").write_text(settings.to_toml())
    assert TrainSettings.from_toml(tmp_path / "a.toml").policy_options == options


def test_the_perceptron_learns(tiny, tmp_path):
    size = {"games": 256, "rollout_steps": 16, "steps": 100_000, "layers": 64, "critic_layers": 32}
    tuned = {"epochs": 1, "learning_rate": 5e-3, "entropy": 0.03}  # for so short a run
    folder = train(tiny(out=tmp_path / "run", policy="perceptron", **size, **tuned))
    assert evaluate([folder, "random"], TWO, matches=400).agents[0].win_rate_ci[0] > 0.7
