"""A run plays and resumes with the options and the class that it trained with, or is refused."""

import enum
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from torch import nn

from zwijn_agents import load_agent, resume, train
from zwijn_agents.networks import Policy
from zwijn_env import BatchEnv, InputError

pytestmark = pytest.mark.slow
FORMATS = Path(__file__).parents[2] / "data" / "formats"

CELL = """
import torch
from zwijn_agents.networks import Policy

class Base(Policy):
    def __init__(self, widths=(8,), scale=1.0):
        super().__init__()
        (width,) = widths + ()
        self.first, self.last = torch.nn.Linear(260, width), torch.nn.Linear(width, 276)
        self.scale = scale

    def forward(self, inputs):
        return self.last(self.first(inputs.observation).relu()) * self.scale

class Net(Base):
    def __init__(self, shift=0.0, **options):
        super().__init__(**options)
        self.shift = shift

    def forward(self, inputs):
        return (super().forward(inputs) + self.shift).tanh()
"""


@pytest.fixture
def cell(request):
    """Runs that code with some replacements, in a module of this test's own, and gives `Net`."""

    def run(*replacements):
        code, names = CELL, {"__name__": "__main__"}
        for old, new in replacements:
            code = code.replace(old, new)
        own_name = f"Net{abs(hash(request.node.nodeid))}"
        exec(code.replace("Net", own_name), names)
        return names[own_name]

    return run


@pytest.fixture
def start(tiny, tmp_path):
    """Trains a class for the first of two updates, or for both."""

    def run(policy, name="run", whole=False, **settings):
        settings = tiny(out=tmp_path / name, policy=policy, games=8, steps=128, **settings)
        return train(settings, callback=lambda _: whole)

    return run


def answers(run):
    step = BatchEnv(9, seed=5, num_players=2).reset()
    return load_agent(run).probabilities(step.observation, step.action_mask)


def stored_options(run):
    with safe_open(run / "policy.safetensors", "np") as file:
        return json.loads(file.metadata()["zwijn"])["sizes"]


NEW_DEFAULTS = [("shift=0.0", "shift=1.0"), ("scale=1.0", "scale=3.0"), ("(8,)", "(4,)")]


@pytest.mark.parametrize("change", NEW_DEFAULTS)
def test_a_later_default_does_not_change_how_a_run_plays(change, cell, start):
    before = answers(run := start(cell()))
    cell(change)
    np.testing.assert_array_equal(answers(run), before)


def test_later_defaults_do_not_change_how_a_run_resumes(cell, start, weights):
    whole, part = start(cell(), "whole", whole=True), start(cell(), "part")
    cell(*NEW_DEFAULTS)
    assert weights(resume(part)) == weights(whole)


class Kind(enum.IntEnum):
    PLAIN = 1


class Parent(Policy):
    def __init__(self, width=4, rate=0.0, norm=None, blocks=[(1, 2)], *, bias=True):  # noqa: B006
        super().__init__()
        assert blocks == [(1, 2)]
        self.layers = nn.Sequential(nn.Linear(260, width), nn.Dropout(rate), nn.Linear(width, 276))

    def forward(self, inputs):
        return self.layers(inputs.observation)


class Overrides(Parent):
    def __init__(self, act=nn.ReLU, kind=Kind.PLAIN, by_size={2: 1}, **options):  # noqa: B006
        assert (kind.name, by_size) == ("PLAIN", {2: 1})
        super().__init__(6, bias=False, **{"rate": 0.25} | options)


class Closed(Parent):
    def __init__(self, name="x"):
        super().__init__()


@pytest.mark.parametrize(
    ("policy", "given", "stored"),
    [
        (Parent, {"rate": 0.5}, {"width": 4, "rate": 0.5, "blocks": [[1, 2]], "bias": True}),
        (Overrides, None, {"rate": 0.25, "blocks": [[1, 2]]}),
    ],
)
def test_what_is_stored_is_what_the_constructors_got(policy, given, stored, start):
    run = start(policy, policy_options=given)
    assert stored_options(resume(run)) == stored | {"norm": None}


def test_the_options_of_a_parent_that_gets_none_are_not_stored(start):
    assert stored_options(start(Closed)) == {"name": "x"}


def factory(activation):
    class Made(Policy):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(260, 8), activation, nn.Linear(8, 276))

        def forward(self, inputs):
            return self.layers(inputs.observation)

    return Made


@pytest.mark.parametrize("other", [nn.Tanh(), nn.LeakyReLU(1e-3)])
def test_each_run_of_one_factory_plays_with_its_own_class(other, start):
    before = answers(first := start(factory(nn.ReLU()), "first"))
    others = answers(second := start(factory(other), "second"))
    np.testing.assert_equal([answers(first), answers(second)], [before, others])


def test_init_goes_on_with_its_own_class_of_a_factory(start, tiny, tmp_path):
    first, _ = start(factory(nn.ReLU()), "first"), start(factory(nn.Tanh()), "second")
    again = train(tiny(init=first, steps=1, learning_rate=1e-9, out=tmp_path / "again"))
    np.testing.assert_allclose(answers(again), answers(first), atol=1e-5)


def test_a_run_never_resumes_with_another_class_of_its_name(start, weights, contents):
    own = factory(nn.ELU())
    whole, part = start(own, "whole", whole=True), start(own, "part")
    start(factory(nn.Sigmoid()), "other")
    before = contents(part)
    with pytest.raises(InputError, match="other logits than the class of that name"):
        resume(part, policy=factory(nn.Sigmoid()))
    assert contents(part) == before
    assert weights(resume(part, policy=own)) == weights(whole)


def test_a_class_that_was_defined_anew_does_not_take_over_an_earlier_run(cell, start):
    before = answers(run := start(cell()))
    cell((".relu()", ".sin()"))
    cell(("(width, 276)", "(width, 1 // 0)"))
    np.testing.assert_array_equal(answers(run), before)


@pytest.fixture
def only(cell):
    """Like `cell` in a new process, which has no earlier class of that name."""

    def run(earlier, *replacements):
        earlier._architecture = "gone:Gone"
        return cell(*replacements)

    return run


def test_an_innocent_edit_still_loads_and_resumes(cell, only, start):
    before = answers(run := start(first := cell()))
    only(first, ("self.scale", "self.gain"), (".relu()", ".clamp(min=0)"), ("0.0,", "0.0, new=1,"))
    np.testing.assert_array_equal(answers(run), before)
    assert json.loads((resume(run) / "run.json").read_text())["finished"]


def test_another_class_alone_is_refused_and_may_start_from_the_weights(cell, only, start):
    run = start(first := cell())
    edited = only(first, (".relu()", ".sin()"))
    with pytest.raises(InputError, match=r"run.*other logits than the class of that name"):
        load_agent(run)
    assert answers(start(edited, "next", init=run)).any()


class Stored(Policy):
    """The network of the stored files, whose classes were in a module `stored_nets`."""

    __module__ = "stored_nets"

    def __init__(self, width=2):
        super().__init__()
        self.first, self.last = nn.Linear(260, width), nn.Linear(width, 276)

    def forward(self, inputs):
        return self.last(self.first(inputs.observation).tanh())


@pytest.mark.parametrize("name", ["own-policy-1", "own-policy-1-fingerprint"])
def test_a_stored_checkpoint_of_a_users_network_still_plays(name):
    stored = json.loads((FORMATS / "own-policy-1-answers.json").read_text())
    assert answers(FORMATS / f"{name}.safetensors").max(axis=1) == pytest.approx(stored, abs=1e-4)
