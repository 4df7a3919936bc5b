import json
import sys

import gymnasium
import numpy as np
import pytest

from zwijn_agents import AgentError, evaluate, load_agent
from zwijn_env import GameConfig, View, layout, zwijn_v0

ID = "zwijn_agents:Zwijn-v0"
SHORT = GameConfig(num_players=3, rounds=1, max_turns=12)

PLAYERS = """
import numpy as np
from zwijn_env import View

class Base:
    def __init__(self, config, seed):
        self.config, self.seed = config, seed

class Alone(Base):
    def act(self, observation):
        return View.of(observation).legal_moves[-1].action

class Together(Base):
    def act_batch(self, observations, action_masks):
        return 275 - action_masks[:, ::-1].argmax(axis=1)

class Both(Together):
    def act(self, observation):
        raise AssertionError("a batch should go through act_batch")

class Remembering(Base):
    def new_memory(self):
        return 0
    def act_with_memory(self, observation, memory):
        return np.flatnonzero(observation["action_mask"])[-1], memory + 1

class Dice(Base):
    def __init__(self, config, seed):
        self.generator = np.random.default_rng(seed)
    def act(self, observation):
        return self.generator.choice(np.flatnonzero(observation["action_mask"]))

class Grunter(Base):
    def act(self, observation):
        return 275

class Broken(Base):
    def act(self, observation):
        return 1 / 0

def forgetful(config, seed):
    pass

def narrow(path):
    pass
"""


@pytest.fixture(autouse=True)
def own_package(tmp_path, monkeypatch):
    (tmp_path / "my_lab").mkdir()
    (tmp_path / "my_lab" / "__init__.py").touch()
    (tmp_path / "my_lab" / "players.py").write_text(PLAYERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("my_lab", "my_lab.players"):
        sys.modules.pop(name, None)


class Counter:
    """Counts its own moves. In a match of one round, the turn's number says how many it made."""

    def __init__(self):
        self.counts = []

    def new_memory(self):
        return 0

    def act_with_memory(self, observation, memory):
        view = View.of(observation)
        turn = layout.read(observation["observation"], "turn")[0]
        assert memory == turn // len(view.hand_sizes)
        self.counts.append(memory)
        return view.legal_moves[-1].action, memory + 1


class BatchCounter(Counter):
    def act_batch_with_memory(self, observations, action_masks, memories):
        seats = layout.read(observations, "seated").sum(axis=1)
        assert memories == (layout.read(observations, "turn")[:, 0] // seats).tolist()
        self.counts += memories
        return np.zeros(len(memories), int), [memory + 1 for memory in memories]


class FailsOnSeven:
    """Draws, but fails when the top is a 7: by raising, or by an illegal move."""

    name = "superstitious"

    def __init__(self, raises):
        self._raises = raises

    def act_batch(self, observations, action_masks):
        seven = layout.read(observations, "top")[:, 6] == 1
        if self._raises and seven.any():
            raise KeyError("seven")
        return 275 * seven


def test_one_way_of_playing_gives_one_result_whichever_methods_it_has():
    results = [
        evaluate([f"my_lab.players:{name}", "champion-v0"], SHORT, matches=12).deal_scores
        for name in ("Alone", "Together", "Both", "Remembering")
    ]
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])
    other = evaluate(["my_lab.players:Dice", "champion-v0"], SHORT, matches=12)
    assert (other.deal_scores != results[0]).any()


@pytest.mark.parametrize("name", ["Alone", "Together"])
def test_a_loaded_agent_has_both_methods_its_options_and_its_seed(name):
    agent = load_agent(f"my_lab.players:{name}", seed=5, config=SHORT)
    assert (agent.config, agent.seed) == (SHORT, 5)
    env = zwijn_v0.env(num_players=2)
    env.reset(options={"position": {"hands": [[4, 10], [9]], "top": 4}})
    seen = env.observe("player_0")
    assert agent.act(seen) == 4
    assert agent.act_batch(seen["observation"][None], seen["action_mask"][None]).tolist() == [4]


@pytest.mark.parametrize("name", ["Alone", "Together", "Remembering"])
def test_the_command_plays_it_as_python_does(name, zwijn):
    spec, flags = f"my_lab.players:{name}", ["--players=3", "--rounds=1", "--max-turns=12"]
    outcome = zwijn("evaluate", spec, "random", *flags, "--matches=6", "--json")
    assert outcome.status == 0
    assert json.loads(outcome.out) == evaluate([spec, "random"], SHORT, matches=6).to_dict()


def test_an_environment_s_seed_reaches_an_opponent_s_factory():
    envs = gymnasium.make_vec(ID, num_envs=16, opponent="my_lab.players:Dice", config=SHORT)
    np.testing.assert_equal(envs.reset(seed=1), envs.reset(seed=1))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("my_lab.nothing:Alone", "No module named 'my_lab.nothing'"),
        ("my_lab.players:Nobody", "has no attribute 'Nobody'"),
        ("my_lab.players:narrow", "missing 1 required positional argument: 'path'"),
        ("my_lab.players:forgetful", "is not an agent"),
    ],
)
def test_a_factory_that_gives_no_agent_is_explained(spec, message, zwijn):
    outcome = zwijn("evaluate", spec, "greedy")
    assert outcome.status == 2
    assert spec in outcome.err
    assert message in outcome.err


@pytest.mark.parametrize("kind", [Counter, BatchCounter])
def test_in_the_arena_each_match_and_seat_counts_its_own_moves(kind):
    agent = kind()
    evaluate(["random", agent], SHORT, matches=6)
    assert (agent.counts.count(0), max(agent.counts)) == (12, 3)


@pytest.mark.parametrize("kind", [Counter, BatchCounter])
def test_an_opponent_forgets_at_a_reset_in_the_middle_of_a_match(kind):
    agent = kind()
    env = gymnasium.make(ID, opponent=agent, config=SHORT)
    for seed in (0, None, None):
        env.reset(seed=seed)
        env.step(0)
        env.step(0)
    assert agent.counts.count(0) == agent.counts.count(1) == 6


@pytest.mark.filterwarnings("ignore:.*The match is forfeited")
@pytest.mark.parametrize("kind", [Counter, BatchCounter])
def test_opponents_in_a_vector_forget_only_the_matches_that_end(kind):
    agent = kind()
    envs = gymnasium.make_vec(ID, num_envs=3, opponent=agent, config=SHORT)
    envs.reset(seed=0)
    envs.step([0, 275, 0])  # a forfeit puts one game out of step with the others
    for _ in range(12):
        envs.step([0, 0, 0])
    assert agent.counts.count(0) >= 18
    assert max(agent.counts) == 3


@pytest.mark.parametrize(
    ("raises", "fault"), [(True, "raised KeyError: 'seven'"), (False, "made an illegal move")]
)
@pytest.mark.parametrize(
    "play",
    [
        lambda agent: evaluate(["random", agent], SHORT, matches=90),
        lambda agent: gymnasium.make_vec(ID, 90, opponent=agent, config=SHORT).reset(seed=0),
    ],
    ids=["arena", "gymnasium"],
)
def test_a_fault_in_a_batch_comes_with_the_position_that_caused_it(play, raises, fault):
    with pytest.raises(AgentError, match=f"the agent 'superstitious' {fault}") as caught:
        play(FailsOnSeven(raises))
    position = caught.value.position
    assert json.loads(str(caught.value).partition("The position: ")[2]) == position
    assert isinstance(caught.value.__cause__, KeyError) == raises
    env = zwijn_v0.env(config=SHORT)
    env.reset(options={"position": position})
    assert View.of(env.last()[0]).top == 7


def test_the_learner_cannot_move_for_an_opponent_that_failed():
    env = gymnasium.make(ID, opponent=FailsOnSeven(raises=True), num_players=2)
    position = {"hands": [[1, 2], [3, 4]], "top": 7}
    env.reset(options={"position": position})
    with pytest.raises(AgentError):
        env.step(0)
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        env.step(0)
    env.reset(options={"position": position | {"top": 8}})
    assert View.of(env.step(0)[0]).hand_sizes == (3, 3)


@pytest.mark.parametrize(
    ("name", "fault"),
    [("Grunter", "made an illegal move: action 275"), ("Broken", "raised ZeroDivisionError")],
)
def test_the_command_names_the_agent_at_fault_with_the_position(name, fault, zwijn):
    outcome = zwijn("evaluate", "greedy", f"my_lab.players:{name}", "--matches=4", "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert f"the agent 'my_lab.players:{name}' {fault}" in outcome.err
    assert len(json.loads(outcome.err.partition("The position: ")[2])["hands"]) == 4
