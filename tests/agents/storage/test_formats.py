"""A small file of each stored format's each version keeps opening, and meaning the same."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from zwijn_agents import load_agent, load_critic, read_records, resume
from zwijn_agents._storage.runs import read_metrics
from zwijn_env import BatchEnv, GameConfig

FORMATS = Path(__file__).parents[2] / "data" / "formats"
ANSWERS = FORMATS / "policy-1-answers.json"


def fixed_match():
    """The batch, its step and the action, at each move of a match that nobody's choices steer."""
    games = BatchEnv(1, seed=1)
    step = games.reset()
    for turn in range(150):
        legal = np.flatnonzero(step.action_mask[0])
        action = legal[-1 - turn % 2] if len(legal) > 2 else legal[-1]
        yield games, step, action
        step = games.step([action])


def answers(agent):
    return [
        float(agent.probabilities(step.observation, step.action_mask)[0, action])
        for _, step, action in fixed_match()
    ]


def critics_answers(path):
    critic = load_critic(path)
    return [critic.values(games.state())[0, step.player[0]] for games, step, _ in fixed_match()]


def test_a_format_1_policy_still_gives_the_same_probabilities():
    stored = json.loads(ANSWERS.read_text())
    assert answers(load_agent(FORMATS / "policy-1.safetensors")) == pytest.approx(stored, abs=1e-3)
    assert sum(0.01 < chance < 0.99 for chance in stored) > 20


def test_a_format_1_critic_still_gives_the_same_values():
    stored = json.loads((FORMATS / "critic-1-answers.json").read_text())
    assert critics_answers(FORMATS / "policy-1.safetensors") == pytest.approx(stored, abs=1e-3)
    assert np.std(stored) > 0.05


def champion_v1_answers():
    critic = load_critic("champion-v1")
    chances = [
        step.rewards[0, 0] > 0 if step.done[0] else critic.values(games.state())[0, 0]
        for games, step, _ in fixed_match()
    ]
    return {"policy": answers(load_agent("champion-v1")), "critic": np.array(chances, float)}


def test_a_format_1_race_scorer_and_match_critic_still_give_the_same_answers():
    """The shipped file serves as the stored one. A change to their features shows here."""
    stored = json.loads((FORMATS / "champion-v1-answers.json").read_text())
    for network, found in champion_v1_answers().items():
        assert found == pytest.approx(stored[network], abs=1e-3)
        assert np.std(found) > 0.05


def test_a_format_1_record_of_house_rules_still_replays():
    (record,) = read_records(FORMATS / "record-1-house-rules.jsonl")
    rules = {"lucky_alone": "any", "farmer_passes": True, "boar_pig": "match"}
    assert record.config == GameConfig(num_players=3, hand_size=5, three_dung_score=0, **rules)
    *_, env = record.replay()
    assert tuple(info["score"] for info in env.infos.values()) == record.scores


def test_a_format_1_record_still_replays():
    finished, left = read_records(FORMATS / "record-1.jsonl")
    assert (finished.players, finished.over, left.over) == (("greedy", "random"), True, False)
    for record in (finished, left):
        *_, env = record.replay()
        assert tuple(info["score"] for info in env.infos.values()) == record.scores


each_run = pytest.mark.parametrize("name", sorted(path.name for path in FORMATS.glob("*run-*")))


def stored_tensors(folder):
    tensors = load_file(folder / "trainer.safetensors")
    return tensors, json.loads(zlib.decompress(tensors.pop("ranks").tobytes()))


@pytest.mark.slow
@each_run
def test_a_stored_run_is_read_whole(name, tmp_path):
    """A finished run that is resumed saves what it has loaded: all weights, moments and games."""
    folder = shutil.copytree(FORMATS / name, tmp_path / name)
    (folder / "policy.safetensors").unlink()
    stamp = (folder / "trainer.safetensors").stat().st_ino
    resume(folder)
    assert (folder / "trainer.safetensors").stat().st_ino != stamp
    np.testing.assert_equal(stored_tensors(folder), stored_tensors(FORMATS / name))
    np.testing.assert_equal(
        *(load_file(f / "policy.safetensors") for f in (folder, FORMATS / name))
    )


@pytest.mark.slow
@each_run
def test_a_stored_run_still_plays_and_goes_on_learning(name, tmp_path):
    folder = shutil.copytree(FORMATS / name, tmp_path / name)
    assert all(0 < chance <= 1 for chance in answers(load_agent(folder)))
    before = json.loads((folder / "run.json").read_text())
    rows = read_metrics(folder)
    resume(folder, steps=before["steps"] + 1)
    assert json.loads((folder / "run.json").read_text())["updates"] == before["updates"] + 1
    assert read_metrics(folder)[:-1] == rows
    (old, _), (new, _) = stored_tensors(FORMATS / name), stored_tensors(folder)
    assert new.keys() == old.keys()
    counts = [key for key in old if key.endswith(".step")]
    assert counts
    for key in counts:  # the optimiser counts on from where it stood
        assert new[key] == old[key] * (before["updates"] + 1) / before["updates"]
