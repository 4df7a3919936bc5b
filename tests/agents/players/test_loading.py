"""`load_agent` loads what it should, and says what is wrong with the rest."""

import json
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from zwijn_agents import load_agent
from zwijn_env import GameConfig

TWO = GameConfig(num_players=2)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gredy", "did you mean 'greedy'"),
        ("runs/nowhere", "runs/nowhere.*random.*greedy"),
        ("", "a name or a path"),
        (None, "a name or a path"),
        (7, "a name or a path"),
        ("no_such_module:make", "No module named 'no_such_module'"),
        ("json:no_such_factory", "no_such_factory"),
        ("builtins:dict", "not an agent"),
    ],
)
def test_a_bad_name_is_explained(spec, message):
    with pytest.raises(ValueError, match=message):
        load_agent(spec)


@pytest.mark.parametrize("option", [{"seed": -1}, {"seed": 0.5}, {"config": {"num_players": 2}}])
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        load_agent("greedy", **option)


@pytest.mark.parametrize("method", ["act", "act_batch"])
def test_a_factory_gets_config_and_seed_and_needs_one_method(
    method, monkeypatch, positions, observe
):
    methods = {
        "act": lambda observation: int(observation["action_mask"].argmax()),
        "act_batch": lambda observations, masks: masks.argmax(axis=1),
    }
    module = types.ModuleType("my_agents")
    module.make = lambda **given: types.SimpleNamespace(given=given, **{method: methods[method]})
    monkeypatch.setitem(sys.modules, "my_agents", module)
    agent = load_agent("my_agents:make", seed=5, config=TWO)
    assert agent.given == {"config": TWO, "seed": 5}
    observations, masks = observe(positions(TWO)[:3], TWO)
    masks = np.eye(masks.shape[1], dtype=np.int8)[[4, 9, 2]]
    assert agent.act_batch(observations, masks).tolist() == [4, 9, 2]
    assert agent.act({"observation": observations[1], "action_mask": masks[1]}) == 9


def test_a_file_and_its_folder_give_the_same_agent(checkpoint, positions, observe):
    batch = observe(positions(TWO), TWO)
    by_file, by_folder = load_agent(checkpoint), load_agent(str(checkpoint.parent))
    np.testing.assert_array_equal(by_file.probabilities(*batch), by_folder.probabilities(*batch))


def test_a_folder_without_a_policy_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not a run's folder"):
        load_agent(tmp_path)


@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_a_file_that_was_cut_short_is_refused(length, checkpoint, tmp_path):
    (path := tmp_path / "cut.safetensors").write_bytes(checkpoint.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"cut\.safetensors is damaged"):
        load_agent(path)


def test_a_pickle_is_refused_without_being_run(tmp_path):
    class LeavesATrace:
        def __reduce__(self):
            return (tmp_path / "trace").touch, ()

    (path := tmp_path / "model.pt").write_bytes(pickle.dumps(LeavesATrace()))
    with pytest.raises(ValueError, match="not a checkpoint"):
        load_agent(path)
    assert not (tmp_path / "trace").exists()


@pytest.mark.parametrize("metadata", [None, {"format": "pt"}, {"zwijn": "{"}, {"zwijn": "[]"}])
def test_the_tensors_of_another_program_are_refused(metadata, tmp_path):
    save_file({"weight": np.zeros(3, np.float32)}, path := tmp_path / "other.safetensors", metadata)
    with pytest.raises(ValueError, match="lacks the header"):
        load_agent(path)


def rewritten(checkpoint, folder, tensors=None, **changes):
    with safe_open(checkpoint, "np") as file:
        header = json.loads(file.metadata()["zwijn"]) | changes
    path = folder / "changed.safetensors"
    save_file(tensors or load_file(checkpoint), path, {"zwijn": json.dumps(header)})
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "format 99.*upgrade"),
        ({"env_version": 99}, "environment version 99"),
        ({"kind": "trainer's state"}, "not a policy"),
        ({"architecture": "oracle"}, "oracle"),
        ({"sizes": {"move_layers": [3]}}, "damaged"),
        ({"sizes": {"widths": [3]}}, "damaged"),
        ({"game_options": [{"num_players": 9}]}, "num_players"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(changes, message, checkpoint, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_agent(rewritten(checkpoint, tmp_path, **changes))


@pytest.mark.parametrize("damage", ["missing", "shorter", "not finite"])
def test_damaged_weights_are_refused_in_one_line(damage, checkpoint, tmp_path):
    tensors = load_file(checkpoint)
    name, tensor = tensors.popitem()
    if damage != "missing":
        tensors[name] = tensor[:-1] if damage == "shorter" else tensor * np.nan
    with pytest.raises(ValueError, match=r"^.* is damaged.*\Z"):
        load_agent(rewritten(checkpoint, tmp_path, tensors))


@pytest.mark.slow
def test_the_built_in_players_and_the_features_never_import_torch():
    script = """
import sys, zwijn_env, zwijn_agents.features
step = zwijn_env.BatchEnv(2).reset()
zwijn_agents.features.describe(step.observation, step.action_mask)
from zwijn_agents._cli.main import main
assert main(["evaluate", "greedy", "random", "--matches", "4"]) == 0
assert main(["evaluate", "champion", "search:2", "--matches=4", "--rounds=1"]) == 0
assert main(["hint", "--hand=3,5,9", "--top=8", "--others=4"]) == 0
assert not {"torch", "stable_baselines3"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
